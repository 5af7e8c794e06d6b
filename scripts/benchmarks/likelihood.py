"""A model's own likelihoods."""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measuring import Bench, Figures, contender, ratio

GPT2, DISTILGPT2, ROBERTA = "gpt2", "distilgpt2", "roberta-base"
AGREEMENT = 0.005
"""In nats, between any contender's sum for a target and dprobe's. Rounding adds up to 0.001 on nsp."""

Pairs = list[tuple[str, str]]
"""Each context with its target."""


def likelihood(bench: Bench) -> None:
    """each target's summed log-probability, in float32"""
    sentences = _blimp(bench)
    _side_by_side(bench, "LIEDER", GPT2, _lieder(bench), batch_size=32)
    _side_by_side(bench, "nsp", GPT2, _nsp(bench, examples=6), batch_size=4)
    _side_by_side(bench, "BLiMP", ROBERTA, sentences[:48], batch_size=8)

    print(f"{DISTILGPT2} on BLiMP's sentences, each after its first word", flush=True)
    pairs = [tuple(sentence.split(" ", 1)) for _, sentence in sentences]
    sizes = {}
    for count in (len(pairs) // 10, len(pairs)):
        sizes[f"{count:,} sentences"] = partial(
            _dprobe, bench, DISTILGPT2, pairs[:count], bench.scratch / "sums.json"
        )
    medians = bench.in_turn(sizes)
    ratio("peak MB, ten times the sentences", *(medians[size]["peak MB"] for size in reversed(medians)))


def _side_by_side(bench: Bench, job: str, model: str, pairs: Pairs, batch_size: int) -> None:
    """``batch_size`` is minicons's."""
    print(f"{model} on {len(pairs)} targets of {job}", flush=True)
    sums = {name: Path(bench.new_folder(), "sums.json") for name in ("dprobe", "a sorted loop", "minicons")}
    peer = partial(_measure, bench, model=model, pairs=pairs, python=bench.peer_python())
    medians = bench.in_turn(
        {
            "dprobe": partial(_dprobe, bench, model, pairs, sums["dprobe"]),
            "a sorted loop": partial(peer, "sorted_loop", out=sums["a sorted loop"]),
            "minicons": partial(peer, "minicons", out=sums["minicons"], batch_size=batch_size),
        }
    )
    expected = np.array(json.loads(sums.pop("dprobe").read_text()))
    for name, path in sums.items():
        difference = np.abs(json.loads(path.read_text()) - expected).max()
        if not difference <= AGREEMENT:
            sys.exit(f"On {job}, {name} and dprobe differ by {difference:.2g} nats.")
        label = f"times as fast as {name}, which agrees within {difference:.0e} nats"
        ratio(label, medians[name]["seconds"], medians["dprobe"]["seconds"])


def _dprobe(bench: Bench, model: str, pairs: Pairs, out: Path) -> Figures:
    return _measure(bench, "dprobe", model, pairs, out, cache=bench.new_folder())


def _measure(bench: Bench, name: str, model: str, pairs: Pairs, out: Path, **options: Any) -> Figures:
    path = bench.scratch / "pairs.json"
    path.write_text(json.dumps(pairs))
    options |= {"model": model, "masked": model == ROBERTA, "pairs": str(path), "out": str(out)}
    return contender(name, script="scorers.py", **options)


def _lieder(bench: Bench) -> Pairs:
    pairs = []
    for row in _rows(bench, "lieder", "base_stimuli.jsonl"):
        context, target = row["sent"].split(". ")
        pairs.append((f"{context}.", target))
    return pairs


def _nsp(bench: Bench, examples: int) -> Pairs:
    pairs = []
    for row in json.loads((bench.authors / "nsp_choice/data/data_en/test.json").read_bytes())[:examples]:
        context = " ".join(sentence.strip() for sentence in row["context"])
        pairs += [(context, candidate.strip()) for _, candidate in row["answer"]]
    return pairs


def _blimp(bench: Bench) -> Pairs:
    pairs = []
    for row in _rows(bench, "blimp", "irregular_past_participle_verbs.jsonl"):
        pairs += [("", row["sentence_good"]), ("", row["sentence_bad"])]
    return pairs


def _rows(bench: Bench, corpus: str, name: str) -> list[dict[str, Any]]:
    return list(map(json.loads, bench.corpus_file(corpus, name).read_bytes().splitlines()))
