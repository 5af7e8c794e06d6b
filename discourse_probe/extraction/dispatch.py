"""Sharing out the rows that some plans lack: among the runs that use the cache, and among this run's workers."""

import math
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

from discourse_probe.errors import DprobeError
from discourse_probe.extraction.batching import Batch, Batching, chunks
from discourse_probe.extraction.document_pass import Bundle, Output, bundles_of, token_folder
from discourse_probe.extraction.planning import Plan, Todo
from discourse_probe.extraction.rows import Row, SpanRow
from discourse_probe.extraction.worker import BatchGroup, DocumentGroup, Model, NotFinite, try_out
from discourse_probe.log import counted, duration, log, size
from discourse_probe.models.families import Family
from discourse_probe.models.tokenizer import Tokenizer
from discourse_probe.parallel.executor import Executor
from discourse_probe.parallel.resident import unload
from discourse_probe.store.claims import Claims, exclusively
from discourse_probe.store.features import Check, FeatureSet
from discourse_probe.store.writer import SHARD_SECONDS

LARGE_BYTES = 20e9
LARGE_SECONDS = 2 * 3600
_GROUPS_PER_WORKER = 4
_POLL_SECONDS = 0.5

_Whole = TypeVar("_Whole", Batch, Bundle)


def sequences_of(rows: Sequence[Row]) -> list[Row]:
    """The rows that are sequences for the model, with each window once."""
    return list({row.window or row.key: row for row in rows if not isinstance(row, SpanRow)}.values())


def windows_to_encode(plans: Sequence[Plan], cache: Path) -> list[Row]:
    """The windows that the spans of some plans will lack, once the other plans have stored theirs."""
    todo = {plan: plan.todo for plan in plans if plan.pools_spans and plan.todo}
    if not todo:
        return []
    coming = {row.key for plan in plans if plan.work.entry.shape.reading.per_token for row in plan.rows}
    bundles = _document_group(todo, cache, coming, "none").bundles
    return [window for bundle in bundles for window in bundle.to_encode]


def _document_group(
    todo: Mapping[Plan, Todo], cache: Path, coming: Collection[str] = (), check: Check = "changed"
) -> DocumentGroup:
    """All the work for the spans of some plans. The windows that are ``coming`` count as stored."""
    spans, lacking = [], set[int]()
    for plan, by_layers in todo.items():
        for layers, rows in by_layers.items():
            output = Output(plan.features.folder, layers, plan.poolings[0].name)
            spans += [(row, output) for row in rows]
            lacking.update(layers)
    stored = FeatureSet(token_folder(cache, next(iter(todo)).work.entry.features), check)
    bundles = bundles_of(spans, lambda row: row.key in coming or not stored.missing_layers(row.key, lacking))
    return DocumentGroup(bundles, tuple(sorted(lacking)), stored.folder)


class Dispatcher:
    """One model on some workers."""

    def __init__(
        self, plans: Sequence[Plan], family: Family, tokens: Tokenizer, workers: Executor, cache: Path
    ) -> None:
        request = plans[0].work.request
        deepest = max(layers[-1] for plan in plans for layers in plan.todo)
        self._family, self._workers, self._cache = family, workers, cache
        self.name = request.model.spec.name
        self._model = Model(
            request.model,
            request.tokenizer,
            request.precision,
            request.protocol.states,
            deepest,
            request.reads_attention,
            (family, tokens) if workers.in_this_process else None,
        )
        workers.tidy = unload
        windows = windows_to_encode(plans, cache)
        rows = sorted(chain(windows, *(sequences_of(plan.rows) for plan in plans)), key=len)
        self._batching, self._rate = Batching(1, 0, 0), math.inf
        if rows:  # or else all that is lacking can be pooled from stored tokens
            median_row = rows[len(rows) // 2]
            [(self._batching, self._rate)] = workers.run([partial(try_out, self._model, median_row)])
        self.tokens = sum(map(len, windows))
        for plan in plans:
            for lacking in () if plan.pools_spans else plan.todo.values():
                self.tokens += sum(batch.tokens for batch in self._batching.batches(lacking))

    @property
    def seconds(self) -> float:
        """About how long the encoding will take."""
        return self.tokens / self._rate / self._workers.processes

    def announce(self, needed: int) -> None:
        """Say what the job will take. ``needed`` is its size on disk."""
        seconds, precision = self.seconds, self._model.precision
        if self.tokens:
            estimate = f"about {size(needed)} on disk and {duration(seconds)} on {self._workers.name}"
            in_precision = "" if precision == "fp32" else f" in {precision}"
            log.info(f"{self.name}: {counted(self.tokens, 'token')} to encode{in_precision}, {estimate}.")
        else:
            log.info(f"{self.name}: pooling spans from the cached tokens, about {size(needed)} on disk.")

    def ask_if_large(self, needed: int, confirm: Callable[[str], bool] | None) -> None:
        large = needed > LARGE_BYTES or self.seconds > LARGE_SECONDS
        if large and confirm and not confirm("This is a large job. Go on?"):
            raise DprobeError("Stopped before encoding. --limit, --task and --layers make the job smaller.")

    def carry_out(self, plans: Sequence[Plan], advance: Callable[[int], None]) -> None:
        """Encode the rows that no other run has claimed, and wait for the rest or for that run's death."""
        waiting = {plan: plan.rows for plan in plans}
        claims = {plan: Claims(plan.features.folder) for plan in plans}
        encoded: dict[Plan, set[str]] = {plan: set() for plan in plans}
        told = False
        while any(waiting.values()):
            with ExitStack() as held:
                todo = {}
                for plan in filter(waiting.get, plans):
                    mine, waiting[plan] = self._claim(plan, waiting[plan], claims[plan], held)
                    encoded[plan].update(row.key for row in mine)
                    if mine:
                        todo[plan] = plan.lacking(mine)
                if todo:
                    self._encode(todo, advance)
                elif any(waiting.values()):
                    if not told:
                        count = counted(sum(map(len, waiting.values())), "of these row")
                        log.info(f"Another run is encoding {count}. Waiting for it.")
                    told = True
                    time.sleep(_POLL_SECONDS)
        for plan in plans:
            plan.features.refresh()  # another plan of this pass may have written its rows
            plan.work.encoded = plan.examples_among(encoded[plan])

    def _claim(
        self, plan: Plan, rows: Sequence[Row], claims: Claims, held: ExitStack
    ) -> tuple[list[Row], list[Row]]:
        """Of the rows that are still lacking, those that are now this run's, and those that are another's."""
        with exclusively(plan.features.folder):
            taken = claims.taken()
            plan.features.refresh()
            lacking = list(chain.from_iterable(plan.lacking(rows).values()))
            mine = [row for row in lacking if row.key not in taken]
            witness = held.enter_context(claims.take(row.key for row in mine)) if mine else None
        if witness:
            self._workers.check_sight(witness)
        return mine, [row for row in lacking if row.key in taken]

    def _encode(self, todo: Mapping[Plan, Todo], advance: Callable[[int], None]) -> None:
        """A pass that several plans share counts as the first one's."""
        first, here = next(iter(todo)), self._workers.in_this_process
        tasks = [partial(group.store, self._model, advance if here else None) for group in self._groups(todo)]
        written = []
        try:
            for shards, tokens in self._workers.run(tasks):
                written += shards
                first.work.tokens += tokens
                advance(0 if here else tokens)
        except NotFinite as error:
            raise _not_finite(list(todo), *error.args) from None
        for plan in todo:
            plan_shards = [path for path in written if path.parent == plan.features.folder]
            written = [path for path in written if path.parent != plan.features.folder]
            plan.features.refresh(plan_shards)
            if plan.features.damaged:
                raise plan.features.damaged[0]
            plan.work.bytes += sum(path.stat().st_size for path in plan_shards)

    def _groups(self, todo: Mapping[Plan, Todo]) -> Iterator[BatchGroup | DocumentGroup]:
        plan = next(iter(todo))
        if plan.pools_spans:
            whole = _document_group(todo, self._cache)
            yield from (replace(whole, bundles=bundles) for bundles in self._divided(whole.bundles))
            return
        poolings, cls_position = plan.work.entry.poolings, plan.work.entry.features["cls_position"]
        for layers, rows in todo[plan].items():
            row_bytes = partial(plan.row_bytes, self._family, layers)
            batching = replace(self._batching, row_bytes=row_bytes, tapers=self._batching.end_to_end)
            for batches in self._divided(batching.batches(rows)):
                yield BatchGroup(plan.features.folder, batches, layers, poolings, cls_position)

    def _divided(self, batches: list[_Whole]) -> list[list[_Whole]]:
        """Groups of whole batches or bundles, so that any number of workers gives the same features."""
        if self._workers.in_this_process:
            return [batches]
        even = sum(batch.tokens for batch in batches) / (_GROUPS_PER_WORKER * self._workers.processes)
        return list(chunks(batches, lambda batch: batch.tokens, min(even, self._rate * SHARD_SECONDS)))


def _not_finite(plans: Sequence[Plan], layer: int, key: str) -> DprobeError:
    plan = next(plan for plan in plans if plan.examples_among({key}))
    entry = plan.work.entry
    has_row = [model_input.has_row_among({key}) for model_input in plan.inputs]
    example = plan.work.request.examples[has_row.index(True)]
    cure = "Its weights may be damaged." if entry.precision == "fp32" else "Try --precision fp32."
    return DprobeError(
        f"{entry.model} gives NaN or infinity in layer {layer} for the {entry.task} example that begins "
        f"{example.texts[0][:50]!r}. {cure}"
    )
