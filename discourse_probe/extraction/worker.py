"""What a worker does in stage one: load a model once, and turn batches of rows into shards."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from discourse_probe.errors import DprobeError
from discourse_probe.extraction.batching import Batch, Batching
from discourse_probe.extraction.document_pass import Bundle, Output, WindowStates, pooled_spans
from discourse_probe.extraction.encoder import Encoder
from discourse_probe.extraction.host_copy import Vectors
from discourse_probe.extraction.poolings import get_pooling
from discourse_probe.extraction.preparation import examine
from discourse_probe.extraction.rows import Row
from discourse_probe.models.checkpoints import Checkpoint
from discourse_probe.models.families import Family
from discourse_probe.models.tokenizer import Tokenizer
from discourse_probe.parallel.executor import Place
from discourse_probe.parallel.resident import resident_model
from discourse_probe.parallel.torch_state import running_model
from discourse_probe.store.writer import ShardWriter
from discourse_probe.tasks.protocols import StateSettings

Advance = Callable[[int], None]


@dataclass(frozen=True)
class Model:
    """All that a worker needs to load a model."""

    checkpoint: Checkpoint
    tokenizer: Checkpoint | None
    precision: str
    states: StateSettings
    deepest: int
    with_attention: bool = False
    examined: tuple[Family, Tokenizer] | None = field(default=None, compare=False)
    """Spares a worker in the command's own process from loading the tokenizer again."""


@dataclass(frozen=True)
class BatchGroup:
    """Batches that lack the same layers."""

    folder: Path
    batches: Sequence[Batch]
    layers: tuple[int, ...]
    poolings: Sequence[str]
    cls: int | None

    def store(self, model: Model, advance: Advance | None, place: Place) -> tuple[list[Path], int]:
        """Returns the shards that it wrote, and the tokens that it ran."""
        tokens = 0
        with running_model(place.all_threads), ShardWriter(self.folder) as writer:
            encoder = _encoder(model, place)
            for batch, vectors in encoder.encode(self.batches, self.layers, self.poolings, self.cls):
                _write(writer, batch.rows, vectors)
                tokens += batch.tokens
                if advance:
                    advance(batch.tokens)
        return writer.shards, tokens


@dataclass(frozen=True)
class DocumentGroup:
    """Documents whose spans lack some of the ``layers``. The model loads only if a window has to be encoded."""

    bundles: list[Bundle]
    layers: tuple[int, ...]
    token_set: Path

    def store(self, model: Model, advance: Advance | None, place: Place) -> tuple[list[Path], int]:
        """Returns the shards that it wrote, and the tokens that it ran."""
        tokens, writers = sum(bundle.tokens for bundle in self.bundles), dict[Output, ShardWriter]()
        with running_model(place.all_threads), ExitStack() as writing:
            encoder = _encoder(model, place) if tokens else None
            states = WindowStates(self.bundles, self.layers, encoder, self.token_set, advance)
            for output, rows, vectors in pooled_spans(self.bundles, states):
                if output not in writers:
                    writers[output] = writing.enter_context(ShardWriter(output.folder))
                _write(writers[output], rows, vectors)
        return [shard for writer in writers.values() for shard in writer.shards], tokens


class NotFinite(DprobeError):
    """A model gave NaN or infinity. The arguments are the layer and the row's key."""


def try_out(model: Model, row: Row, place: Place) -> tuple[Batching, float]:
    """How the model batches, and about how many tokens it encodes in a second."""
    with running_model(place.all_threads):
        encoder = _encoder(model, place)
        return encoder.batching, encoder.tokens_per_second(row)


def _encoder(model: Model, place: Place) -> Encoder:
    """This process's one copy of the model. The caller must be within ``running_model``."""

    def load() -> Encoder:
        family, tokens = model.examined or examine(model.checkpoint, model.tokenizer)
        return Encoder(
            model.checkpoint,
            family,
            tokens,
            model.states,
            model.deepest,
            place.devices,
            model.precision,
            with_attention=model.with_attention,
        )

    return resident_model(model, place.devices, load)


def _write(writer: ShardWriter, rows: Sequence[Row], vectors: Vectors) -> None:
    for (layer, pooling), array in vectors.items():
        if array.dtype != np.float16 and not np.isfinite(array).all():
            owners = np.repeat(np.arange(len(rows)), [row.vectors(get_pooling(pooling)) for row in rows])
            raise NotFinite(layer, rows[owners[np.isfinite(array).all(axis=1).argmin()]].key)
    _, pooling = next(iter(vectors))  # the poolings of one pass agree on a row's count
    writer.add([row.key for row in rows], [get_pooling(pooling).count(row.spans) for row in rows], vectors)
