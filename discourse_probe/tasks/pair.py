"""The shape ``pair``: two texts, and the label of what joins them."""

from dataclasses import dataclass

from discourse_probe.tasks.examples import Example, without_case_or_space
from discourse_probe.tasks.labelled import LabelledReader
from discourse_probe.tasks.regression import labelled_shapes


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


class PairReader(LabelledReader):
    example_type = Pair
    fields = ("left", "right", "label")
    span_fields = ("left_span", "right_span")
    placeholders = ("left", "right")
    max_tokens = (250, 250)
    texts_per_row = 2


_CUES = "each text's first two words, last word, first and last character and length, and the pair's overlap"
SHAPE, REGRESSION_SHAPE = labelled_shapes("pair", PairReader, _CUES)
