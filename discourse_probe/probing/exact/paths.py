"""``Path``: one linear model of one training split, which is solved for one penalty after another."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from discourse_probe.probing.exact.coordinates import LinearMap
from discourse_probe.probing.exact.lines import Lines
from discourse_probe.tasks.items import Items, Logits
from discourse_probe.tasks.problem import Problem


class Path(ABC):
    """A model minimises its summed loss plus the penalty times half the squared weights. Its intercept is free."""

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

    @staticmethod
    def first_penalty(width: int) -> float | None:
        """Where each penalty takes work, the usual ones are followed from about here, and only while dev gains."""
        return None

    @abstractmethod
    def solve(self, penalty: float, roughly: bool = False) -> LinearMap:
        """The map to the problem's logits. ``roughly`` is near enough to tell one penalty from another."""

    @abstractmethod
    def loss(self, items: Items, logits: Logits) -> float:
        """The summed loss of some other items."""
