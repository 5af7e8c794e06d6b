"""Rerun the paper's English connective experiment, and compare it with the published scores.

DATA is the folder dissent/data/data_en of github.com/fajri91/discourse_probing. The scores are those of
Tables 9-12 of Koto, Lau and Baldwin (NAACL 2021). The exit status is 1 if a model is too far from them.
"""

import argparse
import sys
from pathlib import Path
from statistics import fmean

import discourse_probe

TOLERANCE = 0.015


def published() -> dict[str, dict[int, float]]:
    scores: dict[str, dict[int, float]] = {}
    for row in discourse_probe.published_scores():
        if (row["language"], row["task"]) == ("en", "connective"):
            scores.setdefault(row["model"], {})[row["layer"]] = row["score"]
    return scores


def main() -> int:
    theirs = published()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", action="append", choices=theirs, help="default: BERT and RoBERTa")
    parser.add_argument("--cache")
    parser.add_argument("--results")
    args = parser.parse_args()

    worst = 0.0
    for model in args.model or ["bert-base-uncased", "roberta-base"]:
        discourse_probe.extract(model, data=args.data, task="connective", protocol="paper", cache=args.cache)
        results = discourse_probe.probe(
            model,
            data=args.data,
            task="connective",
            protocol="paper",
            layers=list(theirs[model]),
            cache=args.cache,
            results=args.results,
        )
        ours = {layer: fmean(r.test for r in results if r.layer == layer) for layer in theirs[model]}
        difference = fmean(abs(ours[layer] - score) for layer, score in theirs[model].items())
        worst = max(worst, difference)
        print(f"{model}: mean absolute difference {difference:.4f}")
        print("  layer     " + " ".join(f"{layer:5}" for layer in ours))
        print("  published " + " ".join(f"{score:5.2f}" for score in theirs[model].values()))
        print("  dprobe    " + " ".join(f"{score:5.3f}" for score in ours.values()), flush=True)
    return int(not worst <= TOLERANCE)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except discourse_probe.DprobeError as error:
        sys.exit(str(error))
