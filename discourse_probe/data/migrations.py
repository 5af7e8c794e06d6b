"""What is known about the datasets that earlier releases stored."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from discourse_probe.data.fetching.corpora import CORPORA
from discourse_probe.files.versions import FORMAT
from discourse_probe.tasks.attributes import OURS, attribute_names
from discourse_probe.tasks.examples import Example

_SECONDS_TO_COPY = 60


def upgraded_about(about: Mapping[str, Any]) -> dict[str, Any]:
    """An ``about.json`` with the keys that the first release did not write."""
    return {"reader_version": 1, "split_by_row": False, "drawn_dev": False, "labels": None, **about}


def unchanged_by_time(about: Path, names: Iterable[str]) -> set[str]:
    """The files that look unedited, beside an ``about.json`` that has no digests. It was written last."""
    latest = about.stat().st_mtime + _SECONDS_TO_COPY
    return {name for name in names if about.with_name(name).stat().st_mtime <= latest}


def missing_attribute_advice(data: str, examples: Sequence[Example], attribute: str) -> str:
    """How to get an attribute that a release may not have stored, as the end of a message. Else empty."""
    is_newer = attribute == "marker_words" and "marker" in attribute_names(examples)
    if any(example.attributes for example in examples) and not is_newer:
        return ""
    again = f"dprobe data fetch {data} --replace" if data in CORPORA else "reading its files again"
    return f". If an earlier dprobe stored it, {again} adds those that the files have"


def example_format(example: Example) -> int:
    """The version to store an example with. A reader of version 1 misses its other labels, and maps the wrong one."""
    return 2 if any(name.startswith(OURS) for name in example.attributes) else FORMAT
