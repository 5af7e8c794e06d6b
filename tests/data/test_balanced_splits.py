"""The splits and folds that dprobe draws are balanced by examples, and keep documents whole."""

import json
import random
from collections import Counter
from pathlib import Path

import pytest

from discourse_probe.config.validation import Validation
from discourse_probe.data.splits import dev_tenth, split_groups
from discourse_probe.experiments.cross_validation import divide
from discourse_probe.files.digests import digest
from discourse_probe.tasks.pair import Pair
from tests.data.reading import read_path


def uneven_sizes(seed, documents=20):
    """Half of the documents have an example or two, and the others up to 40."""
    rng = random.Random(seed)
    return {f"{seed}-{n}": rng.randint(1, 2) if n % 2 else rng.randint(15, 40) for n in range(documents)}


def rows_of(sizes):
    return [
        {"left": f"{doc} left {n}", "right": f"{doc} right {n}", "label": "xy"[n % 2], "doc": doc}
        for doc, size in sizes.items()
        for n in range(size)
    ]


def write(path, rows):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def split_by_document(splits):
    pairs = {(example.doc, split) for split, examples in splits.items() for example in examples}
    assert len(pairs) == len(dict(pairs))
    return dict(pairs)


def is_near_a_tenth(size, total):
    return total / 20 <= size <= total / 5


def test_dev_and_test_are_near_a_tenth_and_a_balanced_draw_stays():
    kept = 0
    for seed in range(40):
        sizes = uneven_sizes(seed)
        total, by_hash = sum(sizes.values()), split_groups(sizes)
        splits = read_path(write("rows.jsonl", rows_of(sizes)))["pair"]
        assert sum(map(len, splits.values())) == total
        assert is_near_a_tenth(len(splits["dev"]), total)
        assert is_near_a_tenth(len(splits["test"]), total)
        hashed_sizes = Counter(by_hash[row["doc"]] for row in rows_of(sizes))
        drawn = split_by_document(splits)
        if all(is_near_a_tenth(hashed_sizes[split], total) for split in ("dev", "test")):
            assert drawn == by_hash
            kept += 1
    assert 5 < kept < 35


def test_the_dev_tenth_is_near_a_tenth_of_the_examples():
    changed = 0
    for seed in range(30):
        sizes = uneven_sizes(seed)
        write("data/train.jsonl", rows_of(sizes))
        write("data/test.jsonl", rows_of({"tested": 10}))
        splits = read_path("data")["pair"]
        dev = {doc for doc, split in split_by_document(splits).items() if split == "dev"}
        assert is_near_a_tenth(len(splits["dev"]), sum(sizes.values()))
        was_balanced = is_near_a_tenth(sum(sizes[doc] for doc in dev_tenth(sizes)), sum(sizes.values()))
        assert (dev == dev_tenth(sizes)) == was_balanced
        changed += not was_balanced
    assert changed > 3


@pytest.mark.parametrize("others", [[20, 20], [3] * 12, [2, 60]])
def test_a_document_with_most_of_the_examples_is_trained_on(others):
    for seed in range(10):
        sizes = {f"{seed}-{n}": size for n, size in enumerate([400, *others])}
        splits = read_path(write("rows.jsonl", rows_of(sizes)))["pair"]
        assert split_by_document(splits)[f"{seed}-0"] == "train"
        assert splits["dev"]
        assert len(splits["test"]) >= 12


def test_running_text_is_balanced_by_its_length():
    for seed in range(6):
        lengths = {doc: 3 + 2 * size for doc, size in uneven_sizes(seed).items()}
        rows = [
            {"id": doc, "text": " ".join(f"It is {doc} at {n:02}." for n in range(length))}
            for doc, length in lengths.items()
        ]
        drawn = split_by_document(read_path(write("texts.jsonl", rows), "ordering", lang="en")["ordering"])
        for split in ("dev", "test"):
            sentences = sum(lengths[doc] for doc in drawn if drawn[doc] == split)
            assert 0.04 < sentences / sum(lengths.values()) < 0.21


def examples_of(sizes):
    rows = [Pair(**row) for row in rows_of(sizes)]
    return {"train": rows[:-2], "dev": rows[-2:], "test": []}, rows


def test_folds_are_even_and_even_folds_stay_as_they_were_dealt():
    kept = 0
    for seed in range(40):
        sizes = uneven_sizes(seed, documents=14)
        splits, rows = examples_of(sizes)
        [outer_fold] = divide(splits, Validation(folds=5)).outer_folds
        folds = [{rows[place].doc for place in cut.dev} for cut in outer_fold.inner_folds]
        assert sum(map(len, folds)) == len(sizes)
        assert all(len(rows) / 10 <= len(cut.dev) <= len(rows) / 2.5 for cut in outer_fold.inner_folds)
        shuffled = sorted(sizes, key=lambda doc: digest(["fold", len(rows), doc]))
        dealt = [set(shuffled[fold::5]) for fold in range(5)]
        if all(len(rows) / 10 <= sum(map(sizes.get, fold)) <= len(rows) / 2.5 for fold in dealt):
            assert folds == dealt
            kept += 1
    assert 3 < kept < 37


def test_a_test_fold_does_not_choose_on_a_huge_document_or_a_tiny_one():
    for seed in range(10):
        sizes = {f"{seed}-{n}": size for n, size in enumerate([150, *[20] * 10, *[1] * 10])}
        for outer_fold in divide(examples_of(sizes)[0], Validation(test_folds=4)).outer_folds:
            train, dev, _ = map(len, outer_fold.final)
            assert 0.1 <= dev / (train + dev) <= 0.4
