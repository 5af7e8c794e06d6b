"""The catalog: which model has read which dataset, and which rows each example became."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, TypedDict

from discourse_probe.config.framing import NONE, Framing
from discourse_probe.config.spec import EncodingSettings, ModelSettings
from discourse_probe.data.datasets import Dataset
from discourse_probe.files.checksummed import DamagedFile, read_checksummed, read_header, write_checksummed
from discourse_probe.files.digests import digest
from discourse_probe.files.keys import from_stored
from discourse_probe.files.names import slug
from discourse_probe.files.versions import joined_versions
from discourse_probe.log import log
from discourse_probe.store.claims import exclusively
from discourse_probe.store.collector import collector_paused
from discourse_probe.store.features import FeatureSet
from discourse_probe.store.migrations import current_entry, entry_format
from discourse_probe.tasks import get_shape
from discourse_probe.tasks.examples import Example, text_key
from discourse_probe.tasks.items import Address
from discourse_probe.tasks.protocols import PROTOCOLS
from discourse_probe.tasks.shape import Shape

INPUT_VERSION = 1
"""Raise this when the same example would give other rows."""
_ROWS = (
    "features",
    "tokenizer",
    "protocol",
    "max_tokens",
    "input_version",
    "context",
    "prompt",
    "corrections",
)
"""The fields of an entry that decide an example's rows, and where they are stored."""

Index = dict[str, Address]
"""By ``Entry.example_key``."""


class Run(TypedDict):
    """An extraction that finished: its limit on examples, and its layers."""

    limit: int | None
    layers: list[int]


@dataclass(frozen=True, kw_only=True)
class Entry(EncodingSettings, ModelSettings):
    """One model's features for one task of a dataset, under one protocol."""

    data: str
    task: str
    poolings: list[str]
    default_pooling: str
    """The protocol's choice for this model and task, which may be in another entry."""
    source: str
    """The model as a Hub id or an absolute path."""
    local: bool
    tokenizer_source: str | None
    caveats: list[str]
    corrections: list[str] = field(default_factory=list)
    """The corrections that its rows and features have."""
    input_version: int = INPUT_VERSION
    runs: list[Run] = field(default_factory=list)
    """The extractions that finished."""
    shards: list[str] = field(default_factory=list)
    """The shards that held its rows when the last run finished. There are none while another is unfinished."""
    shape_name: str
    offered_poolings: list[str] = field(default_factory=list)
    """All poolings that apply to its model and task, some of which may need a pass of their own."""
    context: str = NONE
    template: str | None = None
    chat: bool = False
    prompt: str | None = None
    """The template as the model reads it: within the chat template, if it has one."""
    window: int | None = None
    """For texts or pairs in context, the tokens that the model read at once."""
    lowest_layer: int = 0
    """Attention has none below 1."""
    versions: dict[str, str] | None = None
    """The versions of the packages that extracted it, where they are known."""
    tokenizer_files: str | None = None
    """A digest of the files that shape its rows and that the commit leaves out, such as a chat template."""
    checks: int = 0
    """The ``CHECKS_VERSION`` under which it was last examined for wrongly stored features."""
    positions: int | None = None
    """The most tokens that the model reads at once, where that is known."""
    user_named: bool = False
    """Whether ``model`` was given as ``NAME=``, and not made from a path or an id."""

    @classmethod
    def from_header(cls, header: Mapping[str, Any]) -> "Entry":
        return from_stored(cls, current_entry(header))

    @cached_property
    def shape(self) -> Shape:
        return get_shape(self.shape_name)

    @cached_property
    def framing(self) -> Framing:
        return Framing.of(self)

    @property
    def format_version(self) -> int:
        """The lowest format version of a file that holds this entry."""
        return entry_format(self.framing.reads_earlier_text(self.shape), self.corrections)

    @property
    def usual_max_tokens(self) -> tuple[int, ...]:
        return PROTOCOLS[self.protocol].max_tokens(self.task, self.shape, self.framing.in_context)

    def with_baseline(self, layers: Sequence[int]) -> tuple[int, ...]:
        """The layers to store for these. Layer 0 costs no time, and is every table's baseline."""
        return tuple(layers) if self.lowest_layer else (0, *layers)

    def example_key(self, example: Example) -> str:
        """Identifies what the model reads of an example. That includes unit boundaries only if they show."""
        if self.framing.reads_earlier_text(self.shape):
            return digest([text_key(example), example.place and example.place.to_json()])
        if self.shape.reading.reads_spans(self.framing.in_context):
            place = self.shape.reading.place_of(example)
            return digest([place.document.key, place.spans])
        if example.pieces and PROTOCOLS[self.protocol].inputs.units_apart:
            return digest(["units", example.pieces])
        return text_key(example)

    def same_rows(self, other: "Entry") -> bool:
        """Whether an example has the same rows, in the same feature set, in both."""
        recorded_files = {self.tokenizer_files, other.tokenizer_files} - {None}
        return len(recorded_files) < 2 and all(getattr(self, name) == getattr(other, name) for name in _ROWS)

    def after_run(self, limit: int | None, layers: Sequence[int], shards: Sequence[str]) -> "Entry":
        run = Run(limit=limit, layers=sorted(layers))
        if set(layers) <= self.layers_at(limit):
            return replace(self, shards=list(shards))
        runs = []
        for earlier in self.runs:
            superseded = _covers(limit, earlier["limit"]) and set(earlier["layers"]) <= set(layers)
            if not superseded:
                runs.append(earlier)
        return replace(self, runs=[*runs, run], shards=list(shards))

    def lacks_rows(self, index: Index, dataset: Dataset, features: FeatureSet) -> bool:
        """Whether features that a finished extraction stored are gone."""
        for run in self.runs:
            examples = chain.from_iterable(dataset.limited(run["limit"]).values())
            addresses = {key: index[key] for key in map(self.example_key, examples) if key in index}
            if not features.has(rows_of(addresses), self.with_baseline(run["layers"])):
                return True
        return False

    def layers_at(self, limit: int | None) -> set[int]:
        """The layers that were extracted for at least that many examples."""
        return {layer for run in self.runs if _covers(run["limit"], limit) for layer in run["layers"]}

    def largest_limit(self, layers: Sequence[int] = ()) -> int | None:
        """The most examples for which these layers were extracted, or None for all."""
        limits = sorted((run["limit"] for run in self.runs), key=lambda limit: -(limit or float("inf")))
        for limit in limits:
            if set(layers) <= self.layers_at(limit):
                return limit
        return limits[0] if limits else None


def _covers(limit: int | None, other: int | None) -> bool:
    return limit is None or (other is not None and other <= limit)


def _merged(entry: Entry, old: Entry | None) -> Entry:
    if not (old and entry.same_rows(old)):
        return entry
    versions = old.versions and joined_versions(old.versions, entry.versions or {})
    return replace(entry, runs=old.runs, shards=old.shards, versions=versions)


def rows_of(index: Index) -> list[str]:
    return [row for address in index.values() for row in address["rows"]]


class Catalog:
    """The entries of a cache, each in a file with its index."""

    def __init__(self, cache: Path) -> None:
        self._folder = cache / "catalog"

    def entries(self) -> list[Entry]:
        entries = []
        for path in sorted(self._folder.glob("*.jsonl")):
            try:
                entries.append(Entry.from_header(read_header(path)))
            except DamagedFile as error:
                log.warning(error)
        return entries

    @collector_paused()
    def index(self, entry: Entry) -> Index:
        header, body = read_checksummed(self.path(entry))
        if not entry.same_rows(Entry.from_header(header)):
            raise DamagedFile(
                f"Another command has just replaced {entry.model} on {entry.data}. Run this again."
            )
        return dict(body)

    def enter(self, entry: Entry, index: Index) -> None:
        """Add examples to an entry. If it had other weights or rows, it starts afresh."""
        self._update(entry, index, lambda merged, _: replace(merged, shards=[]))

    def finish(self, entry: Entry, index: Index, dataset: Dataset, run: Run, features: FeatureSet) -> None:
        """Record that the features of these examples are all stored. It is whole only if earlier runs' still are."""

        def change(merged: Entry, whole: Index) -> Entry:
            after = merged.after_run(run["limit"], run["layers"], features.shard_names(rows_of(whole)))
            earlier = replace(after, runs=[other for other in after.runs if other != run])
            is_damaged = earlier.lacks_rows(whole, dataset, features)
            return replace(after, shards=merged.shards) if is_damaged else after

        self._update(entry, index, change)

    def _update(self, entry: Entry, index: Index, change: Callable[[Entry, Index], Entry]) -> None:
        """Change an entry, keeping other runs' examples. Where nothing changes, no write access is needed."""
        old, known = self._stored(entry)
        if old and index.items() <= known.items() and change(_merged(entry, old), known) == old:
            return
        with exclusively(self._folder):
            old, known = self._stored(entry)
            if old and old.commit != entry.commit:
                log.info(f"{old.model} has other weights now: {entry.commit[:8]} replaces {old.commit[:8]}.")
            whole = {**known, **index}
            header = {"format": entry.format_version, **asdict(change(_merged(entry, old), whole))}
            write_checksummed(self.path(entry), header, whole)

    def _stored(self, entry: Entry) -> tuple[Entry | None, Index]:
        """The stored entry that this one would replace, and as much of the index as still holds."""
        try:
            header, body = read_checksummed(self.path(entry))
        except DamagedFile:
            return None, {}
        old = Entry.from_header(header)
        return old, body if entry.same_rows(old) else {}

    def path(self, entry: Entry) -> Path:
        names = [entry.model, entry.data, entry.task, entry.protocol]
        framing = [entry.framing.non_default()] if entry.framing.non_default() else []
        key = digest([*names, entry.precision, entry.max_tokens, sorted(entry.poolings), *framing])[:12]
        return self._folder / f"{'-'.join(map(slug, names))}-{key}.jsonl"
