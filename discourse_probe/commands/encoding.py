"""The part of ``extract`` that needs the model: tokenising, estimating, encoding and storing."""

import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from discourse_probe.commands.inputs import address_of, examine, tokenise
from discourse_probe.commands.requests import Request, Work
from discourse_probe.errors import DprobeError
from discourse_probe.extraction.encoder import Encoder, Vectors
from discourse_probe.extraction.families import Family
from discourse_probe.extraction.inputs import Input
from discourse_probe.extraction.loading import load_weights
from discourse_probe.extraction.rows import Row
from discourse_probe.extraction.tokens import Tokens
from discourse_probe.notices import counted, duration, log, progress, size
from discourse_probe.storage import check_writable, digest
from discourse_probe.store.catalog import Catalog, Entry, Index
from discourse_probe.store.features import FeatureSet
from discourse_probe.store.headed import DamagedFile
from discourse_probe.store.shards import PER_ROW
from discourse_probe.store.snapshots import Snapshots
from discourse_probe.store.writer import ShardWriter

LARGE_BYTES = 20e9
LARGE_SECONDS = 2 * 3600


@dataclass
class _Plan:
    request: Request
    work: Work
    inputs: list[Input]
    features: FeatureSet
    todo: dict[tuple[int, ...], list[Row]]
    """The rows to encode, by the layers that they lack."""

    @property
    def rows(self) -> list[Row]:
        return [row for rows in self.todo.values() for row in rows]


def encode(
    requests: Sequence[Request], cache: Path, device: str, confirm: Callable[[str], bool] | None
) -> list[Work]:
    """Serve the requests for one model. Its weights load only if some row is not stored yet."""
    first = requests[0]
    name = first.model.spec.name
    family, tokens = examine(first.model, first.tokenizer)
    check_writable(cache)
    sets: dict[str, FeatureSet] = {}
    claimed: set[tuple[str, str]] = set()
    plans = [_plan(request, tokens, family, cache, sets, claimed) for request in requests]
    rows = [row for plan in plans for row in plan.rows]
    total = sum(map(len, rows))
    encoder = None
    if rows:
        needed = _bytes_needed(plans, family, cache)
        deepest = max(layers[-1] for plan in plans for layers in plan.todo)
        model = load_weights(first.model, first.precision)
        encoder = Encoder(model, family, tokens, first.protocol.states, deepest, device)
        seconds = total / encoder.tokens_per_second(rows)
        estimate = f"about {size(needed)} on disk and {duration(seconds)} on {device}"
        log.info(f"{name}: {counted(total, 'token')} to encode, {estimate}.")
        large = needed > LARGE_BYTES or seconds > LARGE_SECONDS
        if large and confirm and not confirm("This is a large job. Go on?"):
            raise DprobeError("Stopped before encoding. --limit, --task and --layers make the job smaller.")
    with progress(name, total, "tokens") as advance:
        for plan in plans:
            start = time.perf_counter()
            entry, index = _register(plan, cache)
            if encoder:
                _encode(plan, encoder, advance)
            shards = plan.features.shard_names(row for address in index.values() for row in address["rows"])
            Catalog(cache).save(entry.after_run(plan.request.limit, plan.work.layers, shards), index)
            plan.work.seconds += time.perf_counter() - start
    return [plan.work for plan in plans]


def _plan(
    request: Request,
    tokens: Tokens,
    family: Family,
    cache: Path,
    sets: dict[str, FeatureSet],
    claimed: set[tuple[str, str]],
) -> _Plan:
    """Tokenise a request, and find the rows that are neither stored nor ``claimed`` by an earlier plan."""
    start = time.perf_counter()
    layers = request.layers_of(family.depth)
    entry, inputs = tokenise(request, family, tokens)
    key = digest(entry.features)
    if key not in sets:
        sets[key] = FeatureSet(cache, entry.features)
        if sets[key].damaged:
            log.warning(f"Ignoring {counted(len(sets[key].damaged), 'damaged shard')} in {sets[key].folder}.")
    plan = _Plan(request, Work(entry, layers), inputs, sets[key], {})
    stored = (0, *layers)  # layer 0 costs no time, and is every table's baseline
    for row in (row for own in inputs for row in own.rows):
        if (key, row.key) not in claimed and (missing := plan.features.missing_layers(row.key, stored)):
            claimed.add((key, row.key))
            plan.todo.setdefault(missing, []).append(row)
    new = {row.key for row in plan.rows}
    plan.work.encoded = sum(any(row.key in new for row in own.rows) for own in inputs)
    plan.work.tokens = sum(map(len, plan.rows))
    plan.work.seconds = time.perf_counter() - start
    return plan


def _bytes_needed(plans: Sequence[_Plan], family: Family, cache: Path) -> int:
    vectors = sum(
        len(layers) * row.vectors(pooling)
        for plan in plans
        for layers, rows in plan.todo.items()
        for row in rows
        for pooling in plan.work.entry.poolings
    )
    needed, free = 2 * vectors * family.width, shutil.disk_usage(cache).free
    if needed > free:
        raise DprobeError(
            f"The features need about {size(needed)}, and {cache} has {size(free)} free. "
            f"Choose another --cache, or fewer --layers, or a --limit."
        )
    return needed


def _register(plan: _Plan, cache: Path) -> tuple[Entry, Index]:
    """Enter a plan in the catalog before it runs, so that older features are never taken for its own."""
    catalog, entry = Catalog(cache), plan.work.entry
    index: Index = {}
    for old in catalog.entries():
        if catalog.replaces(entry, old) and entry.same_rows(old):
            with suppress(DamagedFile):
                index = catalog.index(old)
            entry = replace(entry, runs=old.runs, shards=old.shards)
        elif catalog.replaces(entry, old) and old.commit != entry.commit:
            log.info(f"{entry.model} has other weights now: {entry.commit[:8]} replaces {old.commit[:8]}.")
    for example, own in zip(plan.request.examples, plan.inputs, strict=True):
        index[entry.example_key(example)] = address_of(own)
    Snapshots(cache).save(plan.request.dataset)
    catalog.save(entry, index)
    return entry, index


def _encode(plan: _Plan, encoder: Encoder, advance: Callable[[int], None]) -> None:
    entry = plan.work.entry
    counted_pooling = next((pooling for pooling in entry.poolings if pooling not in PER_ROW), "mean")
    for layers, rows in plan.todo.items():
        with ShardWriter(plan.features) as writer:
            for batch in encoder.batches(rows):
                vectors = encoder.encode(batch, layers, entry.poolings, entry.features["cls_position"])
                _check_finite(plan, batch, vectors)
                writer.add(
                    [row.key for row in batch], [row.vectors(counted_pooling) for row in batch], vectors
                )
                advance(sum(map(len, batch)))
        plan.work.bytes += writer.bytes


def _check_finite(plan: _Plan, batch: Sequence[Row], vectors: Vectors) -> None:
    entry = plan.work.entry
    for (layer, pooling), array in vectors.items():
        if np.isfinite(array).all():
            continue
        owners = np.repeat(np.arange(len(batch)), [row.vectors(pooling) for row in batch])
        row = batch[owners[np.isfinite(array).all(axis=1).argmin()]]
        example = next(
            e for e, own in zip(plan.request.examples, plan.inputs, strict=True) if row in own.rows
        )
        cure = "Its weights may be damaged." if entry.precision == "fp32" else "Try --precision fp32."
        raise DprobeError(
            f"{entry.model} gives NaN or infinity in layer {layer} for the {entry.task} example that begins "
            f"{example.texts[0][:50]!r}. {cure}"
        )
