"""What ``extract`` is asked for, and what came of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from discourse_probe.config.framing import PLAIN, Framing
from discourse_probe.config.options import POOLINGS
from discourse_probe.config.values import format_layers
from discourse_probe.data.datasets import Dataset
from discourse_probe.errors import DprobeError
from discourse_probe.extraction.poolings import get_pooling
from discourse_probe.models.checkpoints import Checkpoint
from discourse_probe.store.catalog import Entry, Index, Run
from discourse_probe.tasks.examples import Example
from discourse_probe.tasks.protocols import Protocol


@dataclass(frozen=True)
class Request:
    """One model on one task of one dataset."""

    model: Checkpoint
    tokenizer: Checkpoint | None
    dataset: Dataset
    protocol: Protocol
    precision: str
    max_tokens: tuple[int, ...]
    pooling: str | None
    layers: tuple[int, ...] | None
    limit: int | None
    framing: Framing = PLAIN

    @cached_property
    def examples(self) -> list[Example]:
        return [example for split in self.dataset.limited(self.limit).values() for example in split]

    @cached_property
    def tokenizer_files(self) -> str:
        return (self.tokenizer or self.model).tokenizer_files(self.framing.chat)

    @property
    def reads_attention(self) -> bool:
        return self.pooling is not None and get_pooling(self.pooling).reads_attention

    @property
    def lowest_layer(self) -> int:
        return int(self.reads_attention)

    def layers_of(self, depth: int) -> tuple[int, ...]:
        check_layers(self.model.spec.name, self.layers or (), depth, self.lowest_layer)
        return self.layers or tuple(range(self.lowest_layer, depth + 1))

    def run_of(self, depth: int) -> Run:
        return Run(limit=self.limit, layers=list(self.layers_of(depth)))

    def matches(self, entry: Entry) -> bool:
        return (
            (entry.model, entry.commit) == (self.model.spec.name, self.model.commit)
            and entry.features.get("code") == self.model.code
            and entry.tokenizer == (self.tokenizer.commit if self.tokenizer else None)
            and entry.tokenizer_files in (None, self.tokenizer_files)
            and (entry.data, entry.task) == (self.dataset.name, self.dataset.task)
            and (entry.protocol, entry.precision) == (self.protocol.name, self.precision)
            and tuple(entry.max_tokens) == self.max_tokens
            and entry.framing == self.framing
            and (self.pooling or entry.default_pooling) in entry.poolings
        )


@dataclass
class Work:
    """What came of a request."""

    request: Request
    entry: Entry
    layers: tuple[int, ...]
    index: Index = field(default_factory=dict)
    """The rows of each of the request's examples, once they are stored."""
    encoded: int = 0
    tokens: int = 0
    seconds: float = 0.0
    bytes: int = 0


def check_layers(model: str, layers: Sequence[int], depth: int, lowest: int = 0) -> None:
    if lowest and 0 in layers:
        raise DprobeError(
            f"Layer 0 is the embeddings, which have no attention. Choose among {lowest}-{depth}."
        )
    beyond = [layer for layer in layers if layer > depth]
    if beyond:
        raise DprobeError(f"{model} has no layer {format_layers(beyond)}. Its layers are 0-{depth}.")


def no_such_pooling(
    pooling: str, model: str, task: str, protocol: str, poolings: Sequence[str]
) -> DprobeError:
    if set(poolings).isdisjoint(POOLINGS):
        return DprobeError(f"{task} reads every token, so --pooling does not apply to it.")
    cause = ": that input has no such token" if pooling in ("cls", "last") else ""
    return DprobeError(
        f"--pooling {pooling} does not apply to {model} on {task} under the {protocol} protocol{cause}. "
        f"Choose {', '.join(poolings[:-1])}{' or ' if poolings[1:] else ''}{poolings[-1]}."
    )
