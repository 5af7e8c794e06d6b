"""Settings as they are stored and hashed, such that a new field orphans nothing that users have stored."""

from collections.abc import Collection, Mapping
from dataclasses import MISSING, fields
from typing import Any, TypeVar

Settings = TypeVar("Settings")


def key_fields(settings: Any, always: Collection[str]) -> dict[str, Any]:
    """A dataclass as the JSON object that goes into a key.

    ``always`` names the fields of the first release, and must never change. Any other field is left out at its
    default, so that default must mean what dprobe did before the field existed.
    """
    stored = {}
    for field in fields(settings):
        value = getattr(settings, field.name)
        default = field.default if field.default_factory is MISSING else field.default_factory()
        if field.name in always or value != default:
            stored[field.name] = value
    return stored


def from_stored(kind: type[Settings], stored: Mapping[str, Any]) -> Settings:
    """A dataclass from its stored fields. Keys that it does not have are ignored."""
    known = {field.name for field in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: value for name, value in stored.items() if name in known})
