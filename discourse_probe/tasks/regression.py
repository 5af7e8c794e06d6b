"""What the shapes whose label is a number share. The scores are Spearman's rho and Pearson's r."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from discourse_probe.tasks.decoding import Decoder
from discourse_probe.tasks.heads import Head
from discourse_probe.tasks.items import Address, Doubles, Items, Logits
from discourse_probe.tasks.labelled import (
    ClassDecoder,
    ClassItems,
    ClassMetrics,
    LabelledItems,
    LabelledReader,
)
from discourse_probe.tasks.metrics import Metrics, Outlines, Scores, Sums, answers_of, whole_sample
from discourse_probe.tasks.shape import Shape

_NO_VARIANCE = 1e-6


class NumberItems(LabelledItems):
    """The probe learns the standardised label by squared error, so that one learning rate suits any scale."""

    loss = "squared_error"
    has_code_length = False

    def labels(self, train: Sequence[float]) -> list[float]:
        return [float(np.mean(train)), float(np.std(train))]

    def outputs(self, head: Head) -> int:
        return 1

    def build(
        self, head: Head, examples: Sequence[Any], addresses: Sequence[Address], gold: list[float]
    ) -> Items:
        mean, deviation = head.labels
        return Items.from_targets(
            addresses, [[(label - mean) / deviation] for label in gold], gold, np.float32
        )


class NumberDecoder(Decoder):
    def decode(self, head: Head, items: Items, logits: Logits) -> list[float]:
        mean, deviation = head.labels
        return list((mean + deviation * logits[:, 0].astype(float)).tolist())

    def head_for_pooling(self, head: Head, common: Head) -> Head:
        """A fold with high labels is trained on low ones. Its own mean would give noise a negative correlation."""
        return Head([common.labels[0], head.labels[1]], head.settings)


class CorrelationMetrics(Metrics):
    metric = "spearman"
    lowest_score = -1.0

    def example_scores(self, metric: str, gold: Sequence[float], predictions: Sequence[float]) -> Doubles:
        """Rho is no mean over examples, so these are its linearisation: rho plus each example's influence."""
        x, y = _standardised(_ranks(gold)), _standardised(_ranks(predictions))
        rho = float(np.mean(x * y))
        return rho + x * y - rho / 2 * (x**2 + y**2) + _influence_through_ranks(gold, predictions)

    def main_score(
        self, metric: str, gold: Sequence[float], predictions: Sequence[float], sums: Sums
    ) -> Doubles:
        """A replicate keeps the sample's ranks, and is corrected to first order for how it would shift them."""
        shift = _influence_through_ranks(gold, predictions)
        totals = sums(np.stack([shift, np.ones_like(shift)], axis=1))
        return np.clip(_pearson(_ranks(gold), _ranks(predictions), sums) + totals[:, 0] / totals[:, 1], -1, 1)

    def scores(self, metric: str, outlines: Outlines, predictions: Sequence[float], sums: Sums) -> Scores:
        gold = answers_of(outlines)
        pearson = _pearson(np.array(gold), np.array(predictions), sums)
        return Scores({metric: self.main_score(metric, gold, predictions, sums), "pearson": pearson})

    def closeness(self, metric: str, gold: float, prediction: float) -> float:
        return -abs(gold - prediction)

    def trivial_score(self, train: Sequence[Any], examples: Sequence[Any]) -> tuple[str, float]:
        return "a random number", 0.0


def labelled_shapes(name: str, reader: type[LabelledReader], cues: str) -> tuple[Shape, Shape]:
    """The shape whose label is a class, and its counterpart for numbers."""
    regression = f"{name}_regression"
    classes = reader(is_regression=False), ClassItems(), ClassDecoder(), ClassMetrics(cues)
    numbers = reader(is_regression=True), NumberItems(), NumberDecoder(), CorrelationMetrics(cues)
    return Shape(name, name, *classes, regression), Shape(regression, name, *numbers, regression)


def _standardised(values: Doubles) -> Doubles:
    """The values with mean 0 and deviation 1. Constant values become zeros, and so correlate with nothing."""
    if values.min() == values.max():
        return np.zeros_like(values)
    return np.asarray((values - values.mean()) / values.std())


def _pearson(first: Doubles, second: Doubles, sums: Sums) -> Doubles:
    x, y = _standardised(first), _standardised(second)
    totals = sums(np.stack([x, y, x * x, y * y, x * y, np.ones_like(x)], axis=1))
    mean_x, mean_y, mean_xx, mean_yy, mean_xy = (totals[:, :5] / totals[:, 5:]).T
    variances = (mean_xx - mean_x**2) * (mean_yy - mean_y**2)
    correlation = (mean_xy - mean_x * mean_y) / np.sqrt(np.maximum(variances, _NO_VARIANCE))
    return np.where(variances > _NO_VARIANCE, np.clip(correlation, -1, 1), 0.0)


def _sums_below(values: Sequence[float], weights: Doubles) -> Doubles:
    """For each value, the weights of those below it, and half the weights of its equals."""
    _, groups = np.unique(values, return_inverse=True)
    by_group = np.bincount(groups, weights)
    return np.asarray((by_group.cumsum() - by_group / 2)[groups])


def _ranks(values: Sequence[float]) -> Doubles:
    """Ties share the mean of their ranks."""
    return _sums_below(values, np.ones(len(values)))


def _influence_through_ranks(first: Sequence[float], second: Sequence[float]) -> Doubles:
    """How each example moves rho by pushing up the ranks of the examples above it. The mean is 0."""
    ranks = _ranks(first), _ranks(second)
    x, y = map(_standardised, ranks)
    if not (x.any() and y.any()):
        return np.zeros(len(x))
    [rho] = _pearson(x, y, whole_sample)
    influence = (
        -_sums_below(first, y - rho * x) / ranks[0].std() - _sums_below(second, x - rho * y) / ranks[1].std()
    )
    return np.asarray(influence - influence.mean())
