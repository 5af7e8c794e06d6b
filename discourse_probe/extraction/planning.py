"""What the cache lacks for some requests, found with the tokenizer alone."""

import shutil
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from discourse_probe.errors import DprobeError
from discourse_probe.extraction.poolings import Pooling, get_pooling
from discourse_probe.extraction.poolings.attention import VALUES_PER_HEAD
from discourse_probe.extraction.preparation import tokenise
from discourse_probe.extraction.requests import Request, Work
from discourse_probe.extraction.rows import Input, Row, SpanRow
from discourse_probe.files.digests import digest
from discourse_probe.log import size
from discourse_probe.models.families import Family
from discourse_probe.models.tokenizer import Tokenizer
from discourse_probe.store.features import Check, FeatureSet, set_folder

Todo = dict[tuple[int, ...], list[Row]]
"""Rows to encode, by the layers that they lack."""


@dataclass(eq=False)
class Plan:
    work: Work
    inputs: list[Input]
    features: FeatureSet
    todo: Todo
    """The rows that it lacks, without those of earlier plans."""

    @property
    def rows(self) -> list[Row]:
        return [row for rows in self.todo.values() for row in rows]

    @cached_property
    def poolings(self) -> list[Pooling]:
        return list(map(get_pooling, self.work.entry.poolings))

    @property
    def pools_spans(self) -> bool:
        """Whether its rows come from a pass over their documents."""
        return bool(self.inputs) and isinstance(self.inputs[0].rows[0], SpanRow)

    def lacking(self, rows: Iterable[Row]) -> Todo:
        stored = self.work.entry.with_baseline(self.work.layers)
        todo: Todo = {}
        for row in rows:
            missing = self.features.missing_layers(row.key, stored)
            if missing:
                todo.setdefault(missing, []).append(row)
        return todo

    def examples_among(self, keys: set[str]) -> int:
        return sum(model_input.has_row_among(keys) for model_input in self.inputs)

    def bytes(self, family: Family) -> int:
        return sum(self.row_bytes(family, layers, row) for layers, rows in self.todo.items() for row in rows)

    def row_bytes(self, family: Family, layers: Sequence[int], row: Row) -> int:
        width = VALUES_PER_HEAD * family.heads if self.poolings[0].reads_attention else family.width
        return 2 * width * len(layers) * sum(map(row.vectors, self.poolings))


def plan_all(
    requests: Sequence[Request], family: Family, tokens: Tokenizer, cache: Path, check: Check = "changed"
) -> list[Plan]:
    """A plan for each of one model's requests."""
    sets: dict[str, tuple[FeatureSet, set[str]]] = {}
    plans = []
    for request in requests:
        start = time.perf_counter()
        layers = request.layers_of(family.depth)
        entry, inputs = tokenise(request, family, tokens)
        key = digest(entry.features)
        if key not in sets:
            sets[key] = FeatureSet(set_folder(cache, entry.features), check), set()
        features, planned = sets[key]
        plan = Plan(Work(request, entry, layers), inputs, features, {})
        rows = {}
        for model_input in inputs:
            rows.update({row.key: row for row in model_input.rows if row.key not in planned})
        plan.todo = plan.lacking(rows.values())
        planned.update(rows)
        plan.work.seconds = time.perf_counter() - start
        plans.append(plan)
    return plans


def check_space(needed: int, cache: Path) -> None:
    free = shutil.disk_usage(cache).free
    if needed > free:
        raise DprobeError(
            f"The features need about {size(needed)}, and {cache} has {size(free)} free. "
            f"Choose another --cache, or fewer --layers, or a --limit; or free some with dprobe cache rm."
        )
