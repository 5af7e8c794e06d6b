"""The parts of a shape work apart from the shape that they were written for."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from discourse_probe.tasks import get_shape
from discourse_probe.tasks.examples import Example
from discourse_probe.tasks.items import Items
from discourse_probe.tasks.metrics import whole_sample
from discourse_probe.tasks.problem import Problem
from discourse_probe.tasks.protocols import STANDARD
from discourse_probe.tasks.reading import Reader


@dataclass(frozen=True)
class Word(Example):
    word: str
    label: str
    doc: str | None = None

    @property
    def texts(self):
        return (self.word,)


class WordReader(Reader):
    fields = ("word", "label")

    def _example(self, row, doc):
        return Word(row["word"], row["label"], doc)


def test_a_new_reader_takes_the_other_parts_as_they_are():
    shape = replace(get_shape("text"), name="word", reading=WordReader())
    words = [shape.reading.parse({"word": word, "label": label}) for word, label in ("ax", "by", "cy")]
    addresses = [{"rows": [word.word]} for word in words]
    problem = Problem(shape, {"train": words}, {"train": addresses}, 1, STANDARD.heads)
    items = problem.splits["train"]
    predictions = problem.predict(items, np.array([[1, 0], [1, 0], [0, 1]], dtype=np.float32))
    assert predictions == ["x", "x", "y"]
    assert problem.score(items, predictions) == pytest.approx(2 / 3)


def test_answers_that_no_probe_gave_are_scored_by_reading_and_metrics_alone():
    reading, metrics = get_shape("choice").reading, get_shape("choice").metrics
    outlines = []
    for context, answer in ((["a"], 0), (["b"], 1), (["a", "b"], 1)):
        example = reading.parse({"context": context, "candidates": ["c", "d"], "answer": answer})
        outlines.append(metrics.outline(example, reading.answer(example, {"rows": []})))
    scores = metrics.scores("accuracy", outlines, [1, 1, 1], whole_sample)
    assert scores.metrics["accuracy"][0] == pytest.approx(2 / 3)
    assert {length: score[0] for length, score in scores.parts.items()} == {"1": 0.5, "2": 1}


def test_an_items_lines_count_from_its_examples_first():
    items = Items.from_targets([], [[0, 1], [], [1]], [None] * 3)
    assert (items.positions.tolist(), items.example_numbers.tolist()) == ([0, 1, 0], [0, 0, 2])
    items = items.on_lines([3, 1, 2], items.positions, [2, 0, 1])
    assert (items.item_lines.tolist(), items.lines) == ([[0, 2], [1, 0], [4, 5]], 6)
