"""What examples of every shape have in common."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Mapping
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
    """Where a text or a pair stands in its document's text, if that is known."""
    attributes: Attributes = field(default_factory=dict, compare=False, repr=False)

    if TYPE_CHECKING:  # each subclass has it as a field

        @property
        def doc(self) -> str | None:
            """The document that it comes from."""

    @property
    @abstractmethod
    def texts(self) -> tuple[str, ...]:
        """All that a model reads of it."""

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels that it has, where its answer is made of labels."""
        return ()

    @property
    def pieces(self) -> tuple[str, ...] | None:
        """The parts of its text that the paper tokenises one by one, if it does."""
        return None

    def identity(self) -> object:
        """A JSON value that identifies it by what a model reads."""
        return self.texts

    def group_identity(self) -> object:
        """A JSON value that it shares with the examples that belong in its split, where it has no document."""
        return sorted(self.texts)

    def loose_identity(self) -> tuple[str, ...]:
        """What it shares with its near copies: its texts in any order, letter case and spacing."""
        return tuple(sorted(map(without_case_or_space, self.texts)))


Splits = dict[str, list[Example]]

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
            row[name] = _as_lists(value)
    return row


def to_stored(example: Example) -> dict[str, Any]:
    """The same with its attributes and its place, whose document is stored apart."""
    row = to_json(example)
    if example.place:
        row["place"] = example.place.to_json()
    if example.attributes:
        row["attributes"] = dict(example.attributes)
    return row


def placed(example: Any, place: Place) -> Example:
    """A text or a pair with this place."""
    found: Example = replace(example, place=place)
    return found


def _as_lists(value: Any) -> Any:
    return list(map(_as_lists, value)) if isinstance(value, tuple) else value
