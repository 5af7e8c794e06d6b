"""What a model reads besides an example's own texts: their document, or a template."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from discourse_probe.config.declaring import Value
from discourse_probe.errors import DprobeError
from discourse_probe.files.keys import from_stored, key_fields

if TYPE_CHECKING:  # a shape needs NumPy, which --help does without
    from discourse_probe.tasks.shape import Shape

NONE, DOCUMENT = "none", "document"
FRAMING_OPTIONS = ("context", "template", "chat")
PLACEHOLDER = re.compile(r"\{(\w+)\}", re.ASCII)
"""Any other brace in a template is only text."""


@dataclass(frozen=True)
class Framing:
    context: str = NONE
    template: str | None = None
    chat: bool = False

    @classmethod
    def of(cls, holder: Any) -> "Framing":
        """The framing of a record that has fields of the same names."""
        return from_stored(cls, {name: getattr(holder, name) for name in FRAMING_OPTIONS})

    @property
    def in_context(self) -> bool:
        return self.context == DOCUMENT

    @property
    def has_prompt(self) -> bool:
        return self.chat or self.template is not None

    @property
    def placeholders(self) -> list[str]:
        return PLACEHOLDER.findall(self.template or "")

    def reads_earlier_text(self, shape: "Shape") -> bool:
        """Whether an example in context follows the text before it, and is not pooled from the whole document.

        A template's words are not in the document. Nor are a choice's wrong candidates, and its answer is.
        """
        return self.in_context and (self.has_prompt or shape.reading.has_candidates)

    def non_default(self) -> dict[str, Any]:
        """The options that are not at their defaults."""
        return key_fields(self, always=())


def _template(_: str, value: object) -> str:
    if not isinstance(value, str) or not (value == NONE or PLACEHOLDER.search(value)):
        raise DprobeError(
            f"--template {value!r} has no place for the example. Give {{left}} and {{right}} for pairs, {{text}} "
            f"for texts, or {{context}} and {{candidate}} for choices."
        )
    return value


TEMPLATE = Value(_template, metavar="TEXT")
PLAIN = Framing()
