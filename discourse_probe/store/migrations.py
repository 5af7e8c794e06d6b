"""Bringing what an earlier release stored up to date, as it is opened. Nothing is rewritten on disk.

Features that a release computed wrongly cannot be brought up to date. ``extraction/outdated.py`` finds those.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from discourse_probe.files.versions import FORMAT
from discourse_probe.tasks import BUILT_IN_TASKS
from discourse_probe.tasks.examples import Splits, to_json
from discourse_probe.tasks.protocols import BOUNDARY_LEAK

BEFORE_CORRECTIONS = -1
"""The ``checks`` of an entry that was made before dprobe corrected any model's features."""
_FORMAT_1_CORRECTIONS = {"one-bos", "block-states", "sparse-attention"}


def entry_format(reads_earlier_text: bool, corrections: Sequence[str]) -> int:
    """The version to store an entry with. A reader of version 1 would make other rows for it, and not notice."""
    return 2 if reads_earlier_text or not _FORMAT_1_CORRECTIONS.issuperset(corrections) else FORMAT


def current_entry(header: Mapping[str, Any]) -> dict[str, Any]:
    """A catalog entry, also as a saved probe holds it, with the keys that the first two releases lacked."""
    entry = {"checks": 0, "leaks_boundaries": BOUNDARY_LEAK in header["caveats"], **header}
    if entry.get("corrections") is None:
        entry |= {"corrections": [], "checks": BEFORE_CORRECTIONS}
    if not entry.get("shape_name"):  # the first release had only the built-in tasks
        entry["shape_name"] = BUILT_IN_TASKS[entry["task"]]
    if not entry.get("offered_poolings"):  # where the paper reads [CLS], the means take a pass of their own
        other_pass = ["mean"] if entry["default_pooling"] == "cls" else []
        entry["offered_poolings"] = list(dict.fromkeys([*entry["poolings"], *other_pass]))
    return entry


def current_snapshot(header: Mapping[str, Any]) -> dict[str, Any]:
    """A snapshot's header. The first two releases did not always say which reader made the examples."""
    return {"reader_version": 1, **header}


def earliest_snapshot_body(splits: Splits) -> dict[str, Any]:
    """Examples as the first release stored them, without places and attributes. A read-only cache keeps those."""
    return {split: list(map(to_json, examples)) for split, examples in splits.items()}


def current_experiment(stored: Mapping[str, Any]) -> dict[str, Any]:
    """An ``experiment.json`` with the keys that the first release kept only within its texts, or not at all."""
    _, has_tokenizer, rest = stored.get("subject", "").partition("|tokenizer:")
    return {
        "tokenizer": rest[:8] if has_tokenizer else None,
        "leaks_boundaries": BOUNDARY_LEAK in stored["notes"],
        "shape_name": BUILT_IN_TASKS.get(stored["task"]),
        **stored,
    }
