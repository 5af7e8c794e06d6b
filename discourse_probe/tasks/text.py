"""The shape ``text``: one text and its label."""

from dataclasses import dataclass

from discourse_probe.tasks.examples import Example
from discourse_probe.tasks.labelled import LabelledReader
from discourse_probe.tasks.regression import labelled_shapes


@dataclass(frozen=True, slots=True)
class Text(Example):
    text: str
    label: str | float
    doc: str | None = None

    @property
    def texts(self) -> tuple[str, ...]:
        return (self.text,)

    @property
    def classes(self) -> tuple[str, ...]:
        return (self.label,) if isinstance(self.label, str) else ()


class TextReader(LabelledReader):
    example_type = Text
    fields = ("text", "label")
    span_fields = ("span",)
    placeholders = ("text",)
    texts_per_row = 1


_CUES = "a text's first two words, last word, first and last character, and length"
SHAPE, REGRESSION_SHAPE = labelled_shapes("text", TextReader, _CUES)
