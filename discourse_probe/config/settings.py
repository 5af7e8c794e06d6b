"""How a setting of an experiment is declared: as one field, which says how each view of results shows it."""

from collections.abc import Callable
from dataclasses import MISSING, dataclass, field, fields
from typing import Any

Words = str | Callable[[Any], object]
"""A format over a spec's fields, such as ``"limit {limit}"``, or a function of the spec."""


@dataclass(frozen=True)
class Setting:
    """A view leaves out a setting that has no words for it, and one that is at its default."""

    default: Any = MISSING
    label: Words = ""
    """In a legend, a caption or a listing."""
    heading: Words = ""
    """Above a table of scores."""
    signed: Words = ""
    signed_as: str = ""
    """The name in a signature, where that is not the field's."""
    filter_help: str = ""
    """With a help, the option of the same name chooses among stored results."""
    unset: object = None
    """What that option calls the default."""
    unset_label: str = ""
    """With such words for the default, ``compare`` sets the results with the setting against those without."""
    is_keyed: bool = False
    """Whether it is in a result's key, once it is set. The default must mean what dprobe did before."""
    in_records: bool = False
    """Whether records show it, though no option chooses by it."""

    @property
    def is_public(self) -> bool:
        return self.in_records or bool(self.filter_help)

    def is_set(self, value: object) -> bool:
        return bool(value) and value != self.default


def setting(default: Any = MISSING, compare: bool = True, **views: Any) -> Any:
    """Declare a field of a spec. ``views`` are the other fields of ``Setting``."""
    declared = Setting(default, **views)
    return field(default=default, metadata={"setting": declared}, repr=declared.is_public, compare=compare)


def settings_in(*parts: type) -> dict[str, Setting]:
    """The declarations of some dataclasses, by name and in order."""
    return {declared.name: declared.metadata["setting"] for part in parts for declared in fields(part)}
