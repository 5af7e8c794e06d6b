"""No text is a wrong candidate on one side of a split or fold, and the answer on the other."""

import json
import random
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
import pytest
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from discourse_probe import DprobeError
from discourse_probe.config.validation import Validation
from discourse_probe.data.sample import load_sample
from discourse_probe.experiments.cross_validation import divide
from discourse_probe.tasks.choice import Choice
from discourse_probe.tasks.examples import to_json
from tests.data.reading import read_path
from tests.data.test_building import documents, write_jsonl

VALIDATIONS = [Validation(folds=5), Validation(test_folds=5), Validation(folds=2, test_folds=3)]


@cache
def built_nsp(document_count):
    return read_path(write_jsonl(documents(document_count)), "nsp")["nsp"]


def candidates_of(examples):
    return {candidate for example in examples for candidate in example.candidates}


def train_and_held_out(splits, validation):
    examples = list(chain(*splits.values()))
    for outer_fold in divide(splits, validation).outer_folds:
        sides = [(cut.train, cut.dev) for cut in outer_fold.choosing]
        for train, held_out in [*sides, (outer_fold.final.train, outer_fold.final.test)]:
            yield [examples[place] for place in train], [examples[place] for place in held_out]


def choices(count, block):
    """Each has the answers of three others in its block as wrong candidates, and names no document."""
    rng = random.Random(0)
    examples = []
    for n in range(count):
        others = rng.sample([other for other in range(count) if other // block == n // block], 4)
        numbers = [n, *[other for other in others if other != n][:3]]
        rng.shuffle(numbers)
        examples.append(Choice((f"context {n}",), tuple(f"ending {k}" for k in numbers), numbers.index(n)))
    return examples


@pytest.mark.parametrize("validation", VALIDATIONS)
@pytest.mark.parametrize("count", [30, 120, None])
def test_folds_of_built_nsp_share_no_candidate(count, validation):
    splits = built_nsp(count) if count else load_sample("nsp").splits
    for train, held_out in train_and_held_out(splits, validation):
        assert held_out
        assert not candidates_of(train) & candidates_of(held_out)


@pytest.mark.parametrize("limit", [None, 150])
def test_remembering_candidates_scores_chance(limit):
    splits = built_nsp(120)
    splits = {**splits, "train": random.Random(0).sample(splits["train"], limit or len(splits["train"]))}
    rng, hits = np.random.default_rng(0), []
    for train, held_out in train_and_held_out(splits, Validation(folds=5)):
        vectoriser = DictVectorizer()
        texts = vectoriser.fit_transform([{text: 1} for example in train for text in example.candidates])
        is_right = [place == example.answer for example in train for place in range(4)]
        memory = LogisticRegression(C=100).fit(texts.toarray(), is_right)
        for example in held_out:
            scores = vectoriser.transform([{text: 1} for text in example.candidates]) @ memory.coef_[0]
            hits.append(np.argmax(scores + 1e-9 * rng.random(4)) == example.answer)
    assert np.mean(hits) == pytest.approx(0.25, abs=0.06)


def test_a_users_choices_that_share_candidates_stay_in_one_split_and_fold():
    Path("rows.jsonl").write_text(
        "".join(json.dumps(to_json(choice)) + "\n" for choice in choices(300, block=6))
    )
    splits = read_path("rows.jsonl")["choice"]
    assert sum(map(len, splits.values())) == 300
    for validation in (Validation(), *VALIDATIONS):
        for train, held_out in train_and_held_out(splits, validation):
            assert not candidates_of(train) & candidates_of(held_out)


def test_folds_that_cannot_keep_candidates_apart_are_refused():
    examples = choices(200, block=200)
    with pytest.raises(DprobeError, match=r"of 200 answers would be wrong candidates in another fold"):
        divide({"train": examples[:180], "dev": examples[180:], "test": []}, Validation(folds=5))


def test_stock_candidates_join_nothing():
    examples = [Choice((f"context {n}",), ("yes", "no", "neither"), n % 2) for n in range(100)]
    cross_validation = divide({"train": examples[:90], "dev": examples[90:], "test": []}, Validation(folds=5))
    assert cross_validation.joined_groups == 0
    assert [len(cut.dev) for cut in cross_validation.outer_folds[0].inner_folds] == [20] * 5
