"""How an option is declared: as one field of a frozen dataclass, which gives its flag, study key, help and check."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

from discourse_probe.errors import DprobeError, unknown

Parser = Callable[[str, Any], Any]
"""From an option's name and what was given for it to its checked value."""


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
    """Where that is not its field's."""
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
        """Check what was keywords, and return it in its field's form."""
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
        return {name: declaration for name, _, declaration in cls._declarations()}

    @classmethod
    def parse(cls, keywords: Mapping[str, Any]) -> Self:
        """Take this group's options from some keywords, and check them."""
        values = {}
        for name, field_name, declaration in cls._declarations():
            if is_set(keywords.get(name)):
                values[field_name] = declaration.parse(name, keywords[name])
        return cls(**values)

    @classmethod
    def _declarations(cls) -> Iterable[tuple[str, str, Option]]:
        for declared in fields(cls):
            declaration = declared.metadata["option"]
            yield declaration.name or declared.name, declared.name, declaration


def is_set(value: object) -> bool:
    """Whether a keyword was keywords. click passes False for an absent flag, and () for a repeatable one."""
    return value is not None and value is not False and not (isinstance(value, tuple) and not value)


def refuse_empty_choices(keywords: Mapping[str, object]) -> None:
    """Elsewhere an empty list chooses everything. Before a deletion it is more likely a search that found nothing."""
    for name, value in keywords.items():
        if isinstance(value, list | set | dict) and not value:
            raise DprobeError(f"{name} is empty, so it chooses nothing. Nothing was removed.")


def flag(name: str) -> str:
    """A keyword as the command spells it."""
    return f"--{name.replace('_', '-')}"
