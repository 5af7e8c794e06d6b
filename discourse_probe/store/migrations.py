"""Bringing what an earlier release stored up to date, as it is opened."""

from collections.abc import Mapping
from typing import Any

from discourse_probe.tasks import BUILT_IN_TASKS
from discourse_probe.tasks.protocols import BOUNDARY_LEAK


def current_experiment(stored: Mapping[str, Any]) -> dict[str, Any]:
    """An ``experiment.json`` with the keys that the first release kept only within its texts, or not at all."""
    _, has_tokenizer, rest = stored.get("subject", "").partition("|tokenizer:")
    return {
        "tokenizer": rest[:8] if has_tokenizer else None,
        "leaks_boundaries": BOUNDARY_LEAK in stored["notes"],
        "shape_name": BUILT_IN_TASKS.get(stored["task"]),
        **stored,
    }
