"""The options of stage two that choose among cached features."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from discourse_probe.config.framing import NONE
from discourse_probe.config.options import FeatureOptions, Options
from discourse_probe.extraction.poolings import get_pooling
from discourse_probe.models.checkpoints import model_text
from discourse_probe.models.matching import entries_meant
from discourse_probe.store.catalog import Entry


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
            models=list(map(model_text, options.models.model)),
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
        if self.features.pooling or entry.default_pooling in entry.poolings or get_pooling(first).shares_pass:
            return self.features.pooling or entry.default_pooling
        return first

    def max_tokens_for(self, entry: Entry) -> list[int]:
        return list(self.features.token_limits(entry.task, entry.usual_max_tokens))
