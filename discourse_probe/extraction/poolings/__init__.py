"""``Pooling``: how a row's hidden states become the vectors that are stored. Each kind is a module here."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import ClassVar

from discourse_probe.config.framing import Framing
from discourse_probe.config.options import POOLINGS
from discourse_probe.errors import unknown
from discourse_probe.tasks.reading import Reader
from discourse_probe.tasks.shape import Shape

Span = tuple[int, int]

_FIXED_POOLINGS = ("tokens",)
"""The poolings that no option chooses."""


@dataclass(frozen=True)
class RowForm:
    """What the rows of one model, task and protocol are like."""

    is_item: bool
    """Whether a row is one item, as a pair is. The sentences of an order are not, nor are a document's spans."""
    per_token: bool
    cls_position: int | None
    """Where [CLS] stands. It is negative where it counts from the end, as in XLNet."""
    causal: bool
    has_two_texts: bool = False
    """Whether an item is a pair of texts."""
    is_span: bool = False
    """Whether the rows are pooled from a pass over their document."""


class Pooling(ABC):
    """Unless it reads attention, every vector is the mean of a run of tokens, and so is as wide as the model."""

    name: ClassVar[str]
    shares_pass: ClassVar[bool] = False
    """Whether every extraction stores it. A feature set's key lists those, so a new pooling must not."""
    reads_attention: ClassVar[bool] = False
    """Whether its features come from the blocks' attention. They have no layer 0, and are also probed together."""
    reads_first_token: ClassVar[bool] = False
    """Whether a run of only a text's first token moves past a bare space token, which says nothing of the text."""

    @abstractmethod
    def applies_to(self, form: RowForm) -> bool: ...

    def count(self, spans: Sequence[Span]) -> int:
        """What a shard records of a row with these spans. The poolings of one pass must agree on it."""
        return len(spans)

    @abstractmethod
    def vectors(self, count: int) -> int:
        """The number of vectors that a row of that ``count`` gives in each layer."""

    @abstractmethod
    def token_runs(self, length: int, spans: Sequence[Span], cls_position: int | None) -> Sequence[Span]:
        """For each vector of a row of ``length`` tokens, the tokens that it is the mean of."""


def get_pooling(name: str) -> Pooling:
    if name not in (*POOLINGS, *_FIXED_POOLINGS):
        raise unknown("pooling", name, POOLINGS)
    pooling: Pooling = import_module(f"{__name__}.{name}").POOLING
    return pooling


def are_usual(poolings: Sequence[str]) -> bool:
    """Whether these are the poolings of a pass that no option asked for."""
    return all(get_pooling(name).shares_pass for name in poolings)


def applying_poolings(form: RowForm) -> list[str]:
    """The poolings that such rows can have, with the mean first."""
    names = dict.fromkeys(("mean", *POOLINGS, *_FIXED_POOLINGS))
    return [name for name in names if get_pooling(name).applies_to(form)]


def poolings_for(form: RowForm, wanted: str | None) -> tuple[str, ...]:
    """The poolings of the pass over such rows that has the ``wanted`` one, or else of the usual pass.

    Another pooling of the same states brings the usual ones along, which spares a second pass for them.
    """
    applying = applying_poolings(form)
    if form.is_span:  # a pass over a document serves many sets of spans, each with one pooling
        return (wanted if wanted in applying else applying[0],)
    usual = tuple(name for name in applying if get_pooling(name).shares_pass)
    if wanted not in applying or wanted in usual:
        return usual
    return (wanted,) if get_pooling(wanted).reads_attention else (*usual, wanted)


def span_form(reading: Reader) -> RowForm:
    """The form of a shape's rows where they are spans of a document. That is the same for any model."""
    return RowForm(False, False, None, False, reading.texts_per_row == 2, is_span=True)


def vectors_per_line(pooling: Pooling, shape: Shape, framing: Framing) -> int:
    """The stored vectors that stand side by side in a line of a probe's table. A pooled span is a row of its own."""
    texts = shape.reading.texts_per_row or 1
    reads_spans = shape.reading.reads_spans(framing.in_context) and not framing.reads_earlier_text(shape)
    return (
        texts * pooling.vectors(1) if reads_spans and not pooling.reads_attention else pooling.vectors(texts)
    )
