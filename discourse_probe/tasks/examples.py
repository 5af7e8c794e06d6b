"""What examples of every shape have in common."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from discourse_probe.files.digests import digest
from discourse_probe.tasks.places import Place

Attributes = Mapping[str, str]


@dataclass(frozen=True, slots=True, kw_only=True)
class Example(ABC):
    """One row of a dataset. Each shape has a subclass, whose positional fields are the row's keys.

    The fields here are no part of an example's identity.
    """

    place: Place | None = field(default=None, compare=False, repr=False)
    """Where a text, a pair or a choice's context stands in its document's text, if that is known."""
    attributes: Attributes = field(default_factory=dict, compare=False, repr=False)

    if TYPE_CHECKING:  # each subclass has it as a field

        @property
        def doc(self) -> str | None:
            """The document that the example comes from."""

    @property
    @abstractmethod
    def texts(self) -> tuple[str, ...]:
        """All that a model reads of the example."""

    @property
    def classes(self) -> tuple[str, ...]:
        """The example's labels, where its answer is made of labels."""
        return ()

    @property
    def pieces(self) -> tuple[str, ...] | None:
        """The parts of the text that the paper tokenises one by one, if it does."""
        return None

    @property
    def whole_texts(self) -> tuple[str, ...]:
        """The texts that no two splits should share. They are longer than ``texts`` where those are marked in one."""
        return self.texts

    def identity(self) -> object:
        """A JSON value that identifies the example by what a model reads."""
        return self.texts

    def group_identity(self) -> object:
        """A JSON value shared by the examples that belong in one split, where they have no document."""
        return sorted(self.texts)

    def limit_rank(self) -> str:
        """``--limit`` takes the examples that rank first. The ranks are as good as random."""
        return text_key(self)

    def loose_identity(self) -> tuple[str, ...]:
        """What near copies share: their texts in any order, letter case and spacing."""
        return tuple(sorted(map(without_case_or_space, self.texts)))


Splits = dict[str, list[Example]]
Examples = Mapping[str, Sequence[Any]]
"""For each split, examples of one shape."""
Answers = Mapping[str, Sequence[Any]]
"""For each split, an answer for each example."""

_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")


def without_case_or_space(text: str) -> str:
    """A text as its copies have it too, whatever their Unicode form, and with or without a full stop."""
    plain = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text).casefold())
    return "".join(plain.split()).removesuffix(".")


def text_key(example: Example) -> str:
    """Identifies an example by what a model reads. Labels and unit boundaries play no part."""
    return digest(example.identity())


def to_json(example: Example) -> dict[str, Any]:
    """An example as one line of a dataset."""
    row: dict[str, Any] = {}
    names: tuple[str, ...] = example.__match_args__
    for name in names:
        value = getattr(example, name)
        if value is not None:
            row[name] = as_lists(value)
    return row


def to_stored(example: Example) -> dict[str, Any]:
    """An example as one line of the cache: with its attributes and its place, whose document is stored apart."""
    row = to_json(example)
    if example.place:
        row["place"] = example.place.to_json()
    if example.attributes:
        row["attributes"] = dict(example.attributes)
    return row


def placed(example: Example, place: Place) -> Example:
    return replace(example, place=place)


def as_lists(value: Any) -> Any:
    if hasattr(value, "to_json"):
        return value.to_json()
    return list(map(as_lists, value)) if isinstance(value, tuple) else value
