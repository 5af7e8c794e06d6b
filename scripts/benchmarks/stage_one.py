"""Extraction."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import discourse_probe
from benchmarks.measuring import Bench, Figures, contender, ratio
from discourse_probe.config.reading import Reading
from discourse_probe.store.sources import read_data
from discourse_probe.tasks.examples import Example, to_json

BERT = "bert-base-uncased"
MODELS = (BERT, "gpt2")


def pairs(bench: Bench, limit: int | None) -> list[Example]:
    [dataset] = read_data(bench.connective["data"], ["connective"], bench.scratch, Reading())
    return [example for split in dataset.limited(limit).values() for example in split]


def texts_file(bench: Bench, limit: int) -> str:
    path = Path(bench.new_folder(), "texts.txt")
    lines = [" ".join(example.texts) + "\n" for example in pairs(bench, limit)]
    path.write_text("".join(lines), encoding="utf-8")
    return str(path)


def _extract(bench: Bench, **options: Any) -> Figures:
    return contender("extract", **{**bench.connective, "cache": bench.new_folder(), **options})


def peers(bench: Bench) -> None:
    """every layer of 402 connective pairs, whole and as written"""
    python, texts = bench.peer_python(), texts_file(bench, 134)
    for model in MODELS:
        peer = partial(contender, python=python, model=model, texts=texts)
        ours = partial(_extract, bench, model=model, limit=134, protocol="standard", max_tokens=250)
        others = {
            "a sorted loop": partial(peer, "sorted_loop"),
            "minicons": partial(peer, "minicons"),
            "NeuroX": partial(peer, "neurox", out=bench.new_folder()),
        }
        found = bench.in_turn({f"dprobe {model}": ours, **others})
        for name in others:
            ratio(f"times as fast as {name}", found[name]["seconds"], found[f"dprobe {model}"]["seconds"])


def nsp(bench: Bench) -> None:
    """GPT-2 on 36 of the authors' English examples, with each context encoded once or for every candidate"""
    files, caches = bench.authors / "nsp_choice/data/data_en", {}

    def run(share: bool) -> Figures:
        cache = caches[share] = bench.new_folder()
        discourse_probe.add_data("nsp", train=files / "dev.json", test=files / "test.json", cache=cache)
        return contender("extract", model="gpt2", data="nsp", limit=12, share=share, cache=cache)

    found = bench.in_turn({"shared": partial(run, True), "whole": partial(run, False)})
    ratio("times as fast", found["whole"]["seconds"], found["shared"]["seconds"])
    ratio("times fewer tokens", found["whole"]["tokens"], found["shared"]["tokens"])
    shared = discourse_probe.load_features("gpt2", "nsp", layer=12, cache=caches[True])
    whole = discourse_probe.load_features("gpt2", "nsp", layer=12, cache=caches[False])
    print(
        f"  relative difference of the features: {np.linalg.norm(shared - whole) / np.linalg.norm(whole):.1e}"
    )


def growth(bench: Bench) -> None:
    """BERT's first layer alone, which leaves the most to all that is not arithmetic"""
    real = [to_json(example) for example in pairs(bench, None)]
    # Beyond the real 12,000, each left text meets other pairs' right texts.
    rows = []
    for shift in range(9):
        for index, row in enumerate(real):
            rows.append(json.dumps(row | {"right": real[index - shift]["right"]}) + "\n")

    def run(count: int, cache: str | None = None) -> Figures:
        path = bench.scratch / "pairs.jsonl"
        path.write_text("".join(rows[:count]))
        return _extract(bench, model=BERT, layers=1, data=str(path), cache=cache or bench.new_folder())

    found = bench.in_turn({"1,000 examples": partial(run, 1000), "10,000 examples": partial(run, 10000)})
    for figure in ("seconds", "peak MB"):
        ratio(f"{figure}, ten times the examples", *(found[size][figure] for size in reversed(found)))
    most = run(100_000)
    print(f"  100,000 examples, once: {most['seconds']:.0f} s, peak {most['peak MB']:,.0f} MB")
    cache = bench.new_folder()
    run(1000, cache)
    print(f"  examples encoded after 1,000 grew to 1,010: {run(1010, cache)['examples']}")
