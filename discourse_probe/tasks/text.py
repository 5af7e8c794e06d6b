"""The shape ``text``: one text and its label."""

from dataclasses import dataclass, replace

from discourse_probe.tasks.examples import Example
from discourse_probe.tasks.labelled import ClassDecoder, ClassItems, ClassMetrics, LabelledReader
from discourse_probe.tasks.regression import CorrelationMetrics, NumberDecoder, NumberItems
from discourse_probe.tasks.shape import Shape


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
    fields = ("text", "label")
    span_fields = ("span",)
    placeholders = ("text",)
    texts_per_row = 1


_CUES = "a text's first two words, last word, first and last character, and length"
SHAPE = Shape(
    "text", "text", TextReader(Text), ClassItems(), ClassDecoder(), ClassMetrics(_CUES), "text_regression"
)
REGRESSION_SHAPE = replace(
    SHAPE,
    name="text_regression",
    reading=TextReader(Text, is_regression=True),
    items=NumberItems(),
    decoding=NumberDecoder(),
    metrics=CorrelationMetrics(_CUES),
)
