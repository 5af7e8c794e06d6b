"""The shape ``pair``: two texts, and the label of what joins them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from discourse_probe.tasks.examples import Example, without_case_or_space
from discourse_probe.tasks.fields import checked_label, checked_text
from discourse_probe.tasks.labelled import Classification, OneLabel


@dataclass(frozen=True, slots=True)
class Pair(Example):
    left: str
    right: str
    label: str | float
    doc: str | None = None

    @property
    def texts(self) -> tuple[str, ...]:
        return self.left, self.right

    @property
    def classes(self) -> tuple[str, ...]:
        return (self.label,) if isinstance(self.label, str) else ()

    def loose_identity(self) -> tuple[str, ...]:
        """The two texts the other way round are another example."""
        return tuple(map(without_case_or_space, self.texts))


class TwoTexts(OneLabel):
    """The input of a pair, whatever its label is."""

    task = "pair"
    regression = "pair_regression"
    fields = ("left", "right", "label")
    max_tokens = (250, 250)
    texts_per_row = 2
    placeholders = ("left", "right")
    span_fields = ("left_span", "right_span")


class PairShape(TwoTexts, Classification):
    name = "pair"

    def _example(self, row: Mapping[str, Any], doc: str | None) -> Pair:
        left, right = checked_text(row["left"], "left"), checked_text(row["right"], "right")
        return Pair(left, right, checked_label(row["label"]), doc)


SHAPE = PairShape()
