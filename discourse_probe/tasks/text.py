"""The shape ``text``: one text and its label."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from discourse_probe.tasks.examples import Example
from discourse_probe.tasks.fields import checked_label, checked_text
from discourse_probe.tasks.labelled import Classification, OneLabel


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


class OneText(OneLabel):
    """The input of a text, whatever its label is."""

    task = "text"
    regression = "text_regression"
    fields = ("text", "label")
    cues_in_words = "a text's first two words, last word, first and last character, and length"
    max_tokens = (512,)
    texts_per_row = 1
    placeholders = ("text",)
    span_fields = ("span",)


class TextShape(OneText, Classification):
    name = "text"

    def _example(self, row: Mapping[str, Any], doc: str | None) -> Text:
        return Text(checked_text(row["text"], "text"), checked_label(row["label"]), doc)


SHAPE = TextShape()
