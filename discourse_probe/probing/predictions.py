"""What fitted probes say about some items."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from discourse_probe.tasks.items import Items
from discourse_probe.tasks.problem import Problem

Answers = list[Any] | None
"""A probe's answer to each example, or None if it has diverged."""


class Predictions:
    """The logits ``[probes, items, outputs]`` of some probes."""

    def __init__(self, problem: Problem, items: Items, logits: NDArray[np.float32]) -> None:
        self._problem, self._items, self.logits = problem, items, logits
        self.is_sound = np.asarray(np.isfinite(logits).all(axis=(1, 2)))

    def answers(self) -> list[Answers]:
        return [
            self._problem.predict(self._items, logits) if sound else None
            for logits, sound in zip(self.logits_to_decode(), self.is_sound, strict=True)
        ]

    def scores(self) -> list[float]:
        """Each probe's dev metric, or for a code its negative loss. It is NaN for one that has diverged."""
        if self._problem.is_for_code:
            return [-bits for bits in self.bits()]
        return [
            math.nan if answers is None else self._problem.score(self._items, answers)
            for answers in self.answers()
        ]

    def bits(self, scales: Sequence[float] | None = None) -> list[float]:
        """What the right answers cost in each probe's code, or NaN for a probe that has diverged.

        ``scales`` multiplies each probe's scores. At 0 its code is the uniform one.
        """
        nats = self._nats(np.array(scales or [1.0] * len(self.logits), dtype=np.float32)[:, None, None])
        return [
            cost / math.log(2) if sound else math.nan for cost, sound in zip(nats, self.is_sound, strict=True)
        ]

    def logits_to_decode(self) -> NDArray[np.float32]:
        return self.logits

    def _nats(self, factors: NDArray[np.float32]) -> list[float]:
        with np.errstate(all="ignore"):
            scaled = factors * self.logits.astype(np.float64)
            return [self._problem.nats(self._items, logits) for logits in scaled]
