"""What lower precision does to features and scores."""

from statistics import fmean
from typing import Any

import numpy as np

import discourse_probe
from benchmarks.measuring import Bench, lower_precisions
from benchmarks.speed import NEWER_MODELS
from benchmarks.stage_one import BERT


def error(bench: Bench) -> None:
    """the distance from fp32 features, over their distance from their own mean, for 50 pairs in each block"""
    for model in (BERT, "FacebookAI/roberta-base", "gpt2", *NEWER_MODELS):
        where: dict[str, Any] = {**bench.connective, "protocol": "standard", "cache": bench.new_folder()}
        features = {}
        for precision in ("fp32", "bf16", "int8"):
            [done] = discourse_probe.extract(model, precision=precision, limit=50, device="cpu", **where)
            features[precision] = [
                discourse_probe.load_features(model, precision=precision, layer=layer, limit=50, **where)
                for layer in done.layers[1:]
            ]
        exact = features.pop("fp32")
        for precision, layers in features.items():
            errors = [
                np.linalg.norm(rounded - true) / np.linalg.norm(true - true.mean(axis=0))
                for rounded, true in zip(layers, exact, strict=True)
            ]
            print(f"{model} {precision}: median {np.median(errors):.4f}, most {max(errors):.4f}", flush=True)


def scores(bench: Bench) -> None:
    """BERT's accuracy on the 1,000 test connectives in layers 1-12, as means of 3 seeds"""
    curves = {}
    for precision in ("fp32", *lower_precisions()):
        where: dict[str, Any] = {**bench.connective, "precision": precision, "cache": bench.cache}
        discourse_probe.extract(BERT, device="cpu", **where)
        results = discourse_probe.probe(BERT, device="cpu", results=bench.new_folder(), **where)
        curve = np.zeros(12)
        for layer in range(1, 13):
            curve[layer - 1] = fmean(result.test for result in results if result.layer == layer)
        curves[precision] = curve
        gaps = np.abs(curve - curves["fp32"])
        best = next(result.layer for result in results if result.best)
        print(f"{precision}: {curve.round(3)}, best on dev {best}")
        print(f"  difference from fp32: mean {gaps.mean():.4f}, most {gaps.max():.4f}", flush=True)
