"""``Path``: one linear model of one training split, which is solved for one penalty after another until dev picks."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from discourse_probe.probing.exact.coordinates import LinearMap
from discourse_probe.probing.exact.designs import Design
from discourse_probe.probing.exact.lines import Lines
from discourse_probe.tasks.items import Items, Logits
from discourse_probe.tasks.problem import Problem


class Path(ABC):
    """A model minimises its summed loss plus the penalty times half the squared weights. Its intercept is free."""

    def __init__(self, lines: Lines, problem: Problem) -> None:
        self.lines, self.problem = lines, problem

    @classmethod
    @abstractmethod
    def of(cls, lines: Lines, problems: Sequence[Problem], penalties: Sequence[float]) -> Sequence["Path"]:
        """A path for each problem's training split. If there are several, all but the last are its folds."""

    @classmethod
    def on_tables(
        cls, tables: Sequence[Lines], problems: Sequence[Problem], penalties: Sequence[float]
    ) -> list["Path"]:
        """``of`` for problems that each have a table. Folds can share work only where it is the same one."""
        if all(table is tables[0] for table in tables):
            return list(cls.of(tables[0], problems, penalties))
        return [
            cls.of(table, [problem], penalties)[0] for table, problem in zip(tables, problems, strict=True)
        ]

    @staticmethod
    @abstractmethod
    def usual_penalties(items: int, width: int) -> list[float]:
        """The penalties to try, from the strongest down."""

    def first_penalty(self) -> float | None:
        """Where each penalty takes work, the usual ones are followed from about here, and only while dev gains."""
        return None

    @abstractmethod
    def solve(self, penalty: float, roughly: bool = False) -> LinearMap:
        """The map to the problem's logits. ``roughly`` is near enough to tell one penalty from another."""

    @abstractmethod
    def loss(self, items: Items, logits: Logits) -> float:
        """The summed loss of some other items."""


@dataclass(frozen=True)
class Trial:
    """One penalty, with each problem's model and its answers on dev."""

    penalty: float
    maps: list[LinearMap]
    answers: list[list[Any]]
    score: float
    loss: float

    @property
    def rank(self) -> tuple[float, float]:
        """Dev's loss breaks a tie of its score."""
        return round(self.score, 12), -self.loss


class PenaltySearch:
    """Chooses a penalty on the dev splits of some paths together: a dataset's own, or those of its folds."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._designs = [Design(path.lines, path.problem.splits["dev"].table_lines) for path in paths]
        self._gold = list(chain(*(path.problem.splits["dev"].gold for path in paths)))

    def among(self, penalties: Sequence[float]) -> Trial:
        """The best of all the penalties, which go from the strongest down."""
        return max(map(self._trial, penalties), key=lambda trial: trial.rank)

    def walking(self, penalties: Sequence[float], first: float) -> Trial:
        """Go down from about ``first`` until dev's score and loss both get worse; or up, if they do at once."""
        start = min(range(len(penalties)), key=lambda place: abs(math.log(penalties[place] / first)))
        best = self._trial(penalties[start], roughly=True)
        least_loss = best.loss
        for direction in (penalties[start + 1 :], penalties[:start][::-1]):
            for penalty in direction if best.penalty == penalties[start] else ():
                trial = self._trial(penalty, roughly=True)
                if trial.rank > best.rank:
                    best = trial
                elif trial.loss >= least_loss:
                    break
                least_loss = min(trial.loss, least_loss)
        return self._trial(best.penalty)

    def _trial(self, penalty: float, roughly: bool = False) -> Trial:
        maps, answers, loss = [path.solve(penalty, roughly) for path in self._paths], [], 0.0
        for path, design, linear_map in zip(self._paths, self._designs, maps, strict=True):
            dev, logits = path.problem.splits["dev"], linear_map.of(design).T
            answers.append(path.problem.predict(dev, logits))
            loss += path.loss(dev, logits)
        problem = self._paths[0].problem
        score = 0.0 if problem.is_for_code else problem.score_answers(self._gold, list(chain(*answers)))
        return Trial(penalty, maps, answers, score, loss)
