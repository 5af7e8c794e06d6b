"""The options of stage two that choose among cached features."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from discourse_probe import options
from discourse_probe.checkpoints import parse_model
from discourse_probe.options import Numbers
from discourse_probe.protocols import PROTOCOLS, get_protocol
from discourse_probe.store.catalog import Entry
from discourse_probe.tasks import TASKS, get_task


@dataclass(frozen=True)
class Query:
    """The options that choose among cached features. Empty or None means any."""

    cache: Path
    models: Sequence[str]
    data: Sequence[str]
    tasks: Sequence[str]
    protocol: str | None
    precision: str | None
    max_tokens: Numbers | None
    pooling: str | None
    layers: tuple[int, ...] | None
    limit: int | None
    lang: str | None = None

    def __post_init__(self) -> None:
        for task in self.tasks:
            get_task(task)
        if self.protocol is not None:
            get_protocol(self.protocol)
        options.check_choice("precision", self.precision, options.PRECISIONS)
        options.check_choice("pooling", self.pooling, options.POOLINGS)
        options.check_counts(limit=self.limit)

    def max_tokens_for(self, entry: Entry) -> list[int]:
        default = PROTOCOLS[entry.protocol].max_tokens(TASKS[entry.task])
        return list(options.parse_max_tokens(self.max_tokens, entry.task, default))


def is_model(entry: Entry, model: str, entries: Sequence[Entry]) -> bool:
    """A name wins. Failing that, a model goes by its Hub id or folder too."""
    spec = parse_model(model)
    for name in (model, spec.name):
        if any(other.model == name for other in entries):
            return entry.model == name
    return entry.source == spec.location
