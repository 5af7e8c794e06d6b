"""Rerun what can be rerun of Koto, Lau and Baldwin (NAACL 2021), and set it beside their Tables 9-12.

AUTHORS is a clone of github.com/fajri91/discourse_probing. It prints the tables of docs/reproduction.md, and
exits with 1 if a model is too far from the published English connective scores.
"""

import argparse
import json
import random
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import correlation, fmean
from typing import Any

from matplotlib.figure import Figure

import discourse_probe

TOLERANCE = 0.015
BERT, ROBERTA, CHINESE = "bert-base-uncased", "roberta-base", "bert-base-chinese"
OTHERS = ("albert-base-v2", "gpt2", "facebook/bart-base", "t5-small", "bert-large-uncased")
OPENINGS = "koto-en-openings"
ORDERING_LENGTHS = range(3, 8)
MOST_OF_EACH_LENGTH = 1800
"""The authors' train and dev files have 9,000 orderings, in equal shares of the five lengths."""
Scores = dict[int, float]


@dataclass(frozen=True)
class Column:
    """One of the paper's columns. The limits keep the whole script within three hours of two cores."""

    model: str
    task: str
    data: str
    limit: int | None = None
    seeds: int = 3


COLUMNS = [
    *(Column(model, "connective", "koto-en") for model in (BERT, ROBERTA, *OTHERS)),
    Column(BERT, "ordering", "koto-en-dev"),
    Column(BERT, "ordering", OPENINGS),
    Column(CHINESE, "ordering", "koto-zh-dev", limit=500),
    Column(BERT, "nsp", "koto-en-dev", limit=300),
    Column(CHINESE, "nsp", "koto-zh-dev", limit=200),
    *(
        Column(model, task, "gum", limit=1000)
        for task in ("nuclearity", "relation")
        for model in (BERT, ROBERTA)
    ),
    *(Column(model, "segmentation", "gum", seeds=1) for model in (BERT, ROBERTA)),
]


def authors_file(authors: Path, task: str, lang: str, split: str) -> Path:
    return authors / {"nsp": "nsp_choice"}.get(task, task) / "data" / f"data_{lang}" / f"{split}.json"


def english_rows(authors: Path, task: str, split: str) -> list[dict[str, Any]]:
    return list(json.loads(authors_file(authors, task, "en", split).read_text("utf-8")))


def opening_of(row: dict[str, Any]) -> list[str]:
    """The sentences of an ordering or nsp example as they stood. The authors took both from an article's start."""
    if "order" in row:
        sentences = [sentence for _, sentence in sorted(zip(row["order"], row["sentences"], strict=True))]
    else:
        sentences = row["context"] + [sentence for is_right, sentence in row["answer"] if is_right]
    return [sentence.strip() for sentence in sentences]


def orderings_of_openings(authors: Path) -> list[dict[str, Any]]:
    """English orderings made as the authors' are, from the articles in their ordering dev file and nsp files.

    An article that has any sentence in common with the ordering test is left out.
    """
    tested = {sentence for row in english_rows(authors, "ordering", "test") for sentence in opening_of(row)}
    openings = []
    for task, split in (("ordering", "dev"), ("nsp", "dev"), ("nsp", "test")):
        openings += map(opening_of, english_rows(authors, task, split))
    longest_by_first_sentence = {opening[0]: opening for opening in sorted(openings, key=len)}
    articles = [opening for opening in longest_by_first_sentence.values() if tested.isdisjoint(opening)]
    generator = random.Random(0)
    rows = []
    for length in ORDERING_LENGTHS:
        long_enough = [number for number, article in enumerate(articles) if len(article) >= length]
        for number in generator.sample(long_enough, min(len(long_enough), MOST_OF_EACH_LENGTH)):
            order = generator.sample(range(length), length)
            sentences = [articles[number][place] for place in order]
            rows.append({"sentences": sentences, "order": order, "doc": f"article-{number}"})
    return rows


def add(column: Column, authors: Path, cache: str | None) -> None:
    if column.data == OPENINGS:
        rows = {"train": orderings_of_openings(authors), "test": english_rows(authors, "ordering", "test")}
        discourse_probe.add_data(column.data, rows, replace=True, cache=cache)
    elif column.data.endswith("-dev"):
        lang = column.data.split("-")[1]
        train, test = (authors_file(authors, column.task, lang, split) for split in ("dev", "test"))
        discourse_probe.add_data(column.data, train=train, test=test, replace=True, cache=cache)
    else:
        discourse_probe.fetch_data(column.data, task=column.task, cache=cache)


def ours(column: Column, protocol: str, args: argparse.Namespace) -> Scores:
    where: dict[str, Any] = {"data": column.data, "task": column.task, "limit": column.limit}
    where |= {"protocol": protocol, "precision": args.precision, "cache": args.cache}
    discourse_probe.extract(column.model, **where)
    results = discourse_probe.probe(column.model, seeds=column.seeds, results=args.results, **where)
    layers = sorted({own.layer for own in results if own.layer})
    return {layer: fmean(own.test for own in results if own.layer == layer) for layer in layers}


def published(column: Column) -> Scores:
    rows = discourse_probe.published_scores()
    return {
        row["layer"]: row["score"]
        for row in rows
        if (row["model"], row["task"]) == (column.model, column.task)
    }


def difference(first: Scores, second: Scores) -> float:
    return fmean(abs(first[layer] - second[layer]) for layer in first)


def show(column: Column, curves: dict[str, Scores]) -> None:
    theirs = curves["published"]
    for name, own in curves.items():
        digits, best = 2 if own is theirs else 3, max(own, key=own.__getitem__)
        scores = " ".join(f"{score:.{digits}f}".replace("0.", ".") for score in own.values())
        shape = correlation(list(own.values()), list(theirs.values()))
        against = " | " if own is theirs else f"{difference(own, theirs):.4f} | {shape:.2f}"
        title = f"{column.model}, {column.task}, {column.data}"
        print(f"| {title} | {name} | {scores} | {best} | {against} |", flush=True)


def draw(found: list[tuple[Column, dict[str, Scores]]], path: Path) -> None:
    rows = -(-len(found) // 6)
    figure = Figure(figsize=(15, 2.5 * rows + 0.4), layout="constrained")
    styles = {"published": ("#555555", "--"), "paper": ("#0072B2", "o-"), "paper-no-leak": ("#D55E00", "s-")}
    lines = {}
    for number, (column, curves) in enumerate(found, 1):
        axes = figure.add_subplot(rows, 6, number)
        for name, own in curves.items():
            colour, style = styles[name]
            [lines[name]] = axes.plot(list(own), list(own.values()), style, color=colour, markersize=3)
        remark = "" if column.task == "connective" else ", other data"
        remark = ", cut from openings" if column.data == OPENINGS else remark
        axes.set_title(f"{column.model}\n{column.task}{remark}", fontsize=10)
        axes.set_xticks([1, *range(4, len(own) + 1, 4)])
    figure.legend(
        lines.values(),
        [own if own == "published" else f"dprobe, {own}" for own in lines],
        loc="outside upper center",
        ncols=3,
    )
    figure.supxlabel("layer")
    figure.supylabel("test score")
    figure.savefig(path, dpi=80)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("authors", type=Path)
    parser.add_argument("--model", action="append", help="only this model's columns; repeatable")
    parser.add_argument("--task", action="append", help="likewise")
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--figure", type=Path, default="reproduction.png")
    parser.add_argument("--cache")
    parser.add_argument("--results")
    args = parser.parse_args()
    columns = [
        own
        for own in COLUMNS
        if own.model in (args.model or [own.model]) and own.task in (args.task or [own.task])
    ]
    if not columns:
        parser.error("no column has that model and task")
    found = []
    print("| column | source | score by layer, from 1 | highest | mean absolute difference | correlation |")
    for column in columns:
        add(column, args.authors, args.cache)
        protocols = ["paper", *["paper-no-leak"] * (column.task == "segmentation")]
        curves = {"published": published(column)} | {own: ours(column, own, args) for own in protocols}
        show(column, curves)
        found.append((column, curves))
    draw(found, args.figure)
    connective = [curves for column, curves in found if column.task == "connective"]
    return int(not all(difference(own["paper"], own["published"]) <= TOLERANCE for own in connective))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except discourse_probe.DprobeError as error:
        sys.exit(str(error))
