"""How an option, or a setting of an experiment, is declared: as one field of a frozen dataclass.

An option's field gives its flag, study key, help and check. A setting's says how each view of results shows it.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, Literal, Self

from discourse_probe.errors import DprobeError, unknown

Parser = Callable[[str, Any], Any]
"""From an option's name and its raw value to its checked value."""
Words = str | Callable[[Any], object]
"""A format over a spec's fields, such as ``"limit {limit}"``, or a function of the spec."""
_FLAGS = {"source": "--from", "base": "--into"}
"""The flags that differ from their keywords, since Python reserves ``from``."""


@dataclass(frozen=True)
class Value:
    """A kind of value that options take."""

    parse: Parser
    toml_types: tuple[type, ...] = (str,)
    """The types that a study may give. The flag has the type of the only one, or else takes text."""
    metavar: str | None = None
    repeatable: bool = False
    """Whether the flag may be given several times."""
    is_list: bool = False
    """Whether the flag takes several values with commas between them."""


@dataclass(frozen=True)
class Option:
    """All that is known of one option. Its help ends with the default, in brackets."""

    value: Value
    help: str
    name: str = ""
    """The keyword, where that is not its field's name."""
    metavar: str | None = None
    choices: tuple[str, ...] = ()
    in_python: str = ""
    """What the keyword takes besides."""
    study: Literal["experiment", "top"] | None = "experiment"
    """Where a study may give it, if ``run`` has it."""
    alias: str | None = None
    """Another spelling: in a study its plural, and otherwise a second flag."""
    is_path: bool = False
    """Whether a study's value counts from the study's folder."""

    def parse(self, name: str, raw: Any) -> Any:
        """Check a keyword's value, and return it in its field's form."""
        value = self.value.parse(name, raw)
        for choice in value if self.value.repeatable else [value]:
            if self.choices and isinstance(choice, str) and choice not in self.choices:
                raise unknown(name, choice, self.choices)
        return value


def option(value: Value, help: str, default: Any = None, **details: Any) -> Any:
    """Declare a field of a ``Group``. ``details`` are the other fields of ``Option``."""
    metadata = {"option": Option(value, help, **details)}
    if default == {}:
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Group:
    """Options that are used together. The fields hold checked values."""

    @classmethod
    def declared(cls) -> dict[str, Option]:
        """The options by keyword, in the order of the fields."""
        return {
            entry.metadata["option"].name or entry.name: entry.metadata["option"] for entry in fields(cls)
        }

    def without(self, names: Collection[str]) -> Self:
        """With the options of these names at their defaults."""
        values = {}
        for entry, name in zip(fields(self), self.declared(), strict=True):
            if name not in names:
                values[entry.name] = getattr(self, entry.name)
        return type(self)(**values)

    @classmethod
    def parse(cls, keywords: Mapping[str, Any]) -> Self:
        """Take this group's options from some keywords, and check them."""
        values = {}
        for entry, (name, declaration) in zip(fields(cls), cls.declared().items(), strict=True):
            if is_set(keywords.get(name)):
                values[entry.name] = declaration.parse(name, keywords[name])
        return cls(**values)


def is_set(value: object) -> bool:
    """Whether a keyword was passed. click passes False for an absent flag, and () for a repeatable one."""
    return value is not None and value is not False and not (isinstance(value, tuple) and not value)


def refuse_empty_choices(keywords: Mapping[str, object]) -> None:
    """Elsewhere an empty list chooses everything. Before a deletion it is more likely a search that found nothing."""
    for name, value in keywords.items():
        if isinstance(value, list | set | dict) and not value:
            raise DprobeError(f"{name} is empty, so it chooses nothing. Nothing was removed.")


def flag(name: str) -> str:
    """A keyword as the command spells it."""
    return _FLAGS.get(name, f"--{name.replace('_', '-')}")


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


def settings_in(part: type) -> dict[str, Setting]:
    """The declarations of a dataclass, by name and in order."""
    return {declared.name: declared.metadata["setting"] for declared in fields(part)}
