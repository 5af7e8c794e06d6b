"""The options of stage two that choose among cached features, and the datasets that one ``--data`` means."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from discourse_probe.config.framing import NONE
from discourse_probe.config.options import FeatureOptions, Options
from discourse_probe.config.values import split_name
from discourse_probe.data.datasets import Dataset
from discourse_probe.errors import DprobeError
from discourse_probe.models.checkpoints import model_text
from discourse_probe.models.matching import entries_meant
from discourse_probe.models.run_folders import at_revisions
from discourse_probe.store.catalog import Entry
from discourse_probe.store.naming import is_named, short_name
from discourse_probe.store.snapshots import Snapshots
from discourse_probe.store.sources import digests_under, refreshed


@dataclass(frozen=True, kw_only=True)
class Query:
    """Empty or None means any."""

    cache: Path
    models: Sequence[str]
    data: Sequence[str]
    tasks: Sequence[str]
    features: FeatureOptions
    limit: int | None
    lang: str | None = None
    by_name: bool = False
    """Whether ``models`` are the cache's own names, and never paths."""

    @classmethod
    def of(cls, options: Options) -> "Query":
        return cls(
            cache=options.cache,
            models=list(map(model_text, at_revisions(options.models))),
            data=list(map(str, options.data.data)),
            tasks=options.data.task,
            features=options.features,
            limit=options.data.limit,
            lang=options.reading.lang,
        )

    def entries_by_model(self, entries: Sequence[Entry]) -> dict[str, list[Entry]]:
        """For each of the ``models``, the entries that it means."""
        if self.by_name:
            return {name: [entry for entry in entries if entry.model == name] for name in self.models}
        return {model: entries_meant(model, entries, self.cache) for model in self.models}

    def fits_framing(self, entry: Entry) -> bool:
        """Whether an entry has the context and template that were given."""
        asked = self.features
        return (
            asked.context in (None, entry.context)
            and asked.template in (None, entry.template or NONE)
            and (entry.chat or not asked.chat)
        )

    def pooling_for(self, entry: Entry) -> str:
        """Where none was given, an entry that was extracted for another pooling than its default has that."""
        [first, *_] = entry.poolings
        if self.features.pooling or entry.default_pooling in entry.poolings or first == "mean":
            return self.features.pooling or entry.default_pooling
        return first

    def max_tokens_for(self, entry: Entry) -> list[int]:
        return list(self.features.token_limits(entry.task, entry.usual_max_tokens))


def datasets_meant(spec: str, cache: Path, entries: Sequence[Entry]) -> dict[tuple[str, str], Dataset | None]:
    """The name and task of each dataset that is meant. A path is read afresh, and comes with its examples."""
    if is_named(spec, cache):
        return {(entry.data, entry.task): None for entry in entries if entry.data == spec}
    name, source = split_name(spec)
    path, snapshots = Path(source).expanduser().resolve(), Snapshots(cache)
    stored = snapshots.outlines()
    meant = [outline for outline in stored if outline.origin == str(path) and name in (None, outline.name)]
    by_name = [outline for outline in stored if outline.name == (name or spec)]
    if not path.exists():
        return {(outline.name, outline.task): None for outline in meant or by_name}
    if not meant:
        digests = digests_under(path)
        if digests is None:  # a folder without data, which only happens to have the name
            return {(outline.name, outline.task): None for outline in by_name if outline.name == spec}
        # A path that was never extracted stands for the snapshots of its name whose files are the same, or gone.
        for outline in stored:
            if outline.origin and outline.name == (name or short_name(path)):
                meant += [outline] if outline.files == digests or not os.path.exists(outline.origin) else []
    extracted = {(entry.data, entry.task) for entry in entries}
    datasets: dict[tuple[str, str], Dataset | None] = {}
    for outline in meant:
        if (outline.name, outline.task) in extracted:
            dataset = replace(refreshed(outline, Path(source).expanduser(), cache), origin=str(path))
            datasets[outline.name, outline.task] = dataset
            with suppress(DprobeError):  # a read-only cache is probed all the same
                snapshots.save(dataset)
    return datasets
