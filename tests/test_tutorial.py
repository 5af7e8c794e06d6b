"""The tutorial's commands run on the real models and corpus, and print what it says that they do."""

import csv
import re
import shlex
from pathlib import Path

import pytest
import torch

PAGE = (Path(__file__).parents[1] / "docs/tutorial.md").read_text(encoding="utf-8")
PROBING, INTERVENING = PAGE.split("\n## 7. ")
SCORE = r"-?\d?\.\d+"
ROUNDING = 0.025
"""Another processor's features can tip a few predictions, a penalty, or the tie of two of DistilGPT-2's layers."""


def scores_in(line):
    return [float(score) for score in re.findall(SCORE, line)]


def is_like(printed, shown):
    """The same first cell and the same words, and nearly the same scores. Counts and marks may differ."""
    if printed.split()[:1] != shown.split()[:1] or re.findall("[a-z]+", printed) != re.findall(
        "[a-z]+", shown
    ):
        return False
    return scores_in(printed) == pytest.approx(scores_in(shown), abs=ROUNDING)


def test_the_tutorial(mirror, dprobe):
    printed, threads = [], torch.get_num_threads()
    for kind, block in re.findall(r"```(sh|text)\n(.*?)```", PROBING, re.DOTALL):
        if kind == "sh":
            done = dprobe(*shlex.split(block.replace("\\\n", " "))[1:])
            torch.set_num_threads(threads)
            assert done.exit_code == 0, done.output
            printed = done.output.splitlines()
            continue
        for shown in block.splitlines():
            assert any(is_like(line, shown) for line in printed), (shown, printed)

    rows = list(csv.DictReader(Path("paper/tables/best-layers.csv").read_text().splitlines()))
    columns = (
        "dev",
        "test",
        "test_low",
        "test_high",
        "baseline",
        "selectivity",
        "selectivity_low",
        "selectivity_high",
        "macro_f1",
    )
    for row, shown in zip(rows, re.findall(r"^\| Distil.*", PAGE, re.MULTILINE), strict=True):
        assert shown.startswith(f"| {row['model']} |")
        assert [float(row[name]) for name in columns] == pytest.approx(scores_in(shown), abs=ROUNDING)


def test_the_tutorials_intervention_runs_on_fewer_examples(mirror, dprobe):
    """At its full size it takes too long, so its scores are not compared."""
    for block in re.findall(r"```sh\n(.*?)```", INTERVENING, re.DOTALL):
        done = dprobe(*shlex.split(block.replace("--limit 1000", "--limit 40 --layers 5,6 --jobs 1"))[1:])
        assert done.exit_code == 0, done.output
    assert list(Path("used/figures").glob("erase-*-by-layer-answer.png"))
    rows = list(csv.DictReader(Path("used/tables/edits.csv").read_text().splitlines()))
    assert [row["layer"] for row in rows] == ["5", "6"]
