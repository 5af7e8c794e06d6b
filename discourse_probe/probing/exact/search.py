"""Choosing a penalty on the dev splits of some problems together: a dataset's own, or those of its folds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from discourse_probe.probing.exact.coordinates import LinearMap
from discourse_probe.probing.exact.designs import Design
from discourse_probe.probing.exact.lines import Lines
from discourse_probe.probing.exact.paths import Path
from discourse_probe.tasks.problem import Problem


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
    def __init__(
        self, tables: Sequence[Lines], paths: Sequence[Path], problems: Sequence[Problem], by_loss: bool
    ) -> None:
        """Each problem has a table and a path. With ``by_loss``, dev's score has no say."""
        self._paths, self._problems, self._by_loss = paths, problems, by_loss
        self._designs = [
            Design(lines, problem.splits["dev"].table_lines)
            for lines, problem in zip(tables, problems, strict=True)
        ]
        self._gold = list(chain(*(problem.splits["dev"].gold for problem in problems)))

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
        for path, problem, design, linear_map in zip(
            self._paths, self._problems, self._designs, maps, strict=True
        ):
            logits = linear_map.of(design).T
            answers.append(problem.predict(problem.splits["dev"], logits))
            loss += path.loss(problem.splits["dev"], logits)
        score = 0.0 if self._by_loss else self._problems[0].score_answers(self._gold, list(chain(*answers)))
        return Trial(penalty, maps, answers, score, loss)
