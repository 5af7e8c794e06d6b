"""Probing, and the commands that should answer at once."""

import json
import time
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import discourse_probe
from benchmarks.measuring import Bench, Figures, contender, dprobe, ratio
from benchmarks.stage_one import BERT, pairs, texts_file
from discourse_probe.config.options import Options
from discourse_probe.experiments.cached import find_entries
from discourse_probe.experiments.queries import Query
from discourse_probe.extraction.poolings import get_pooling
from discourse_probe.store.catalog import Catalog, rows_of
from discourse_probe.store.features import FeatureSet, set_folder

_RECIPE = {"layers": "0-11", "seeds": 3, "epochs": 20, "patience": 20, "batch_size": 64}
"""Nothing stops early, so all contenders take the same steps. Layer 0 is among the 12, as dprobe would add it."""
_PROBES, _LAYER = 36, 6


def _features(bench: Bench) -> dict[str, Any]:
    where = {"model": BERT, **bench.connective, "precision": "fp32", "cache": str(bench.cache)}
    discourse_probe.extract(device="cpu", **where)
    return where


def probes(bench: Bench) -> None:
    """12 layers x 3 seeds, linear, 20 epochs of 10,000 examples; the others are timed in part and extrapolated"""
    where = _features(bench)

    def ours(**options: Any) -> Figures:
        figures, printed = dprobe(
            "probe", "--json", device="cpu", results=bench.new_folder(), **where, **_RECIPE, **options
        )
        return figures | {
            "accuracy": fmean(result["test"] for result in json.loads(printed) if result["layer"] == _LAYER)
        }

    read = _PROBES * 20 * 11_000 * 5.5 / _LAYER  # train and dev in each epoch; layers 0-11 average 5.5 blocks
    found = bench.in_turn(
        {
            "dprobe, whole command": ours,
            "plain loop, 1 probe x 36": partial(
                contender, "plain_loop", layer=_LAYER, scale=_PROBES, **where
            ),
            "scikit-learn, 1 layer x 12": partial(contender, "scikit_learn", layer=_LAYER, scale=12, **where),
            "no cache, from 192 examples": partial(
                contender, "no_cache", model=BERT, texts=texts_file(bench, 64), layer=_LAYER, scale=read
            ),
            "dprobe, 1,000 examples": partial(ours, limit=1000),
        }
    )
    whole, *others, tenth = found
    for name in others:
        ratio(f"times as fast as {name}", found[name]["seconds"], found[whole]["seconds"])
    ratio("seconds, ten times the examples", found[whole]["seconds"], found[tenth]["seconds"])


def latency(bench: Bench) -> None:
    """whole commands, on the 12,000 cached pairs; and what a sweep spends on reading with digests"""
    where = _features(bench)
    bench.in_turn(
        {
            "extract, a cache hit": lambda: dprobe("extract", **where)[0],
            "load_features": partial(contender, "load_features", layer=_LAYER, **where),
            "cache list": lambda: dprobe("cache", "list", cache=bench.cache)[0],
            "--help": lambda: dprobe("--help")[0],
        }
    )
    [(entry, _)] = find_entries(Query.of(Options.parse(where)))
    features = FeatureSet(set_folder(bench.cache, entry.features))
    layers = [
        features.layer(rows_of(Catalog(bench.cache).index(entry)), layer, get_pooling("cls"))
        for layer in range(12)
    ]

    def check() -> Figures:
        start = time.perf_counter()
        for layer in layers:
            layer.check()
        return {"seconds": time.perf_counter() - start}

    bench.in_turn({"reading 12 layers, checked": check})


def memory(bench: Bench) -> None:
    """one epoch of segmentation over a token cache, once, with a third of its size for --max-memory"""
    texts = [f" {text}" for example in pairs(bench, 1800) for text in example.texts]
    path, cache = Path(bench.new_folder(), "units.jsonl"), bench.new_folder()
    path.write_text(
        "".join(json.dumps({"units": texts[at : at + 20]}) + "\n" for at in range(0, len(texts), 20))
    )
    figures, printed = dprobe("extract", "--json", model=BERT, data=path, precision="int8", cache=cache)
    size = json.loads(printed)[0]["bytes"]
    print(f"a cache of {size / 1e6:,.0f} MB, extracted with a peak of {figures['peak MB']:,.0f} MB")
    for limit in ({}, {"max_memory": size // 3}):
        figures, _ = dprobe("probe", cache=cache, results=bench.new_folder(), epochs=1, device="cpu", **limit)
        allowed = f"{size / 3e6:,.0f} MB" if limit else "no limit"
        print(f"{allowed}: {figures['seconds']:.1f} s, peak {figures['peak MB']:,.0f} MB", flush=True)
