"""The version of the stored formats."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

from discourse_probe.errors import DprobeError

VERSION = "0.2.0"
FORMAT = 1
"""The version that a file is written with, unless a reader of that version would misread it."""
NEWEST_FORMAT = 2


def check_format(version: object, path: Path) -> None:
    if isinstance(version, int) and version > NEWEST_FORMAT:
        raise DprobeError(
            f"{path} has format version {version}, and this dprobe reads up to {NEWEST_FORMAT}. Upgrade dprobe."
        )


def installed_versions() -> dict[str, str]:
    """The versions of the packages whose code makes a score. None of them is imported."""
    versions = {"dprobe": VERSION, "torch": _version("torch"), "transformers": _version("transformers")}
    return {package: version for package, version in versions.items() if version}


@cache
def _version(package: str) -> str | None:
    from importlib import metadata

    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:  # the exact probes need neither torch nor transformers
        return None


def joined_versions(earlier: Mapping[str, str], later: Mapping[str, str]) -> dict[str, str]:
    """For work that was done in several goes: each package with all its versions, between commas."""
    joined = dict(earlier)
    for package, version in later.items():
        known = earlier[package].split(", ") if package in earlier else []
        joined[package] = ", ".join(dict.fromkeys([*known, *version.split(", ")]))
    return joined
