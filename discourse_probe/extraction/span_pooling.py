"""Pooling the spans of a document from its windows' states, one window after another.

A run's sum is the difference of two running sums, and no token's state outlives its window.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, chain, pairwise

import numpy as np
import torch

from discourse_probe.extraction.poolings import Pooling
from discourse_probe.extraction.rows import Row, SpanRow, Windows
from discourse_probe.store.shards import Floats
from discourse_probe.tasks.items import Doubles
from discourse_probe.tasks.places import Run

States = Sequence[Floats]
"""``[tokens, width]`` for each layer: those of the tokens that one window answers for."""
Wanted = Sequence[tuple[SpanRow, Pooling]]

_LARGEST_HALF = float(np.finfo(np.float16).max)


def needed_windows(document: Windows, rows: Sequence[SpanRow]) -> list[int]:
    """The windows that answer for these spans. A span without tokens takes the first, to learn the width."""
    runs = [run for row in rows for run in row.in_document or [(0, 1)]]
    return sorted({number for run in runs for number, _, _ in _by_window(document, run)})


def pool_spans(
    document: Windows, wanted: Wanted, read_states: Callable[[Row], States]
) -> Iterator[tuple[int, States]]:
    """Each span's index and its ``[vectors, width]`` in each layer, as soon as its last window is read.

    ``read_states`` is called for each of the ``needed_windows``, in their order.
    """
    vectors = [vector_pieces(row, pooling) for row, pooling in wanted]
    pieces: dict[int, dict[int, list[tuple[int, int, int]]]] = defaultdict(lambda: defaultdict(list))
    """For each window and span: a vector, and a run of the window's tokens that counts for it."""
    for span, span_vectors in enumerate(vectors):
        for vector, runs in enumerate(span_vectors):
            for number, start, end in runs:
                pieces[number][span].append((vector, start, end))
    last_windows = [needed_windows(document, [row])[-1] for row, _ in wanted]
    for span, number in enumerate(last_windows):
        pieces[number].setdefault(span, [])
    sums: dict[int, Doubles] = {}  # [vectors, layers * width]
    for number in needed_windows(document, [row for row, _ in wanted]):
        states = read_states(document.rows[number])
        columns = list(pairwise(accumulate((layer.shape[1] for layer in states), initial=0)))
        width = columns[-1][1]
        edges = sorted({edge for _, *run in chain(*pieces[number].values()) for edge in run})
        running = _running_sums(states, edges)
        for span, span_pieces in pieces.pop(number).items():
            total = sums.setdefault(span, np.zeros((len(vectors[span]), width)))
            for vector, start, end in span_pieces:
                total[vector] += running[end] - running[start]
            if number == last_windows[span]:
                lengths = [[sum(end - start for _, start, end in runs)] for runs in vectors[span]]
                means = _rounded(sums.pop(span) / np.maximum(1, lengths))
                yield span, [means[:, start:end] for start, end in columns]


def _by_window(document: Windows, run: Run) -> Iterator[tuple[int, int, int]]:
    """Each window that answers for some of a run, with those tokens as its states number them."""
    start, end = run
    for number in range(document.answering_for(start), document.answering_for(end - 1) + 1):
        first, after = document.bounds[number : number + 2]
        yield number, max(start, first) - first, min(end, after) - first


def vector_pieces(row: SpanRow, pooling: Pooling) -> list[list[tuple[int, int, int]]]:
    """For each of a span's vectors, the tokens that it is the mean of: windows, each with a run of its states."""
    [(_, length)], vectors = row.spans, []
    for low, high in row.token_runs(pooling, length, None):
        runs, before = [], 0
        for start, end in row.in_document:
            runs.append((max(start, start + low - before), min(end, start + high - before)))
            before += end - start
        vectors.append([piece for run in runs if run[0] < run[1] for piece in _by_window(row.document, run)])
    return vectors


def _running_sums(states: States, places: Sequence[int]) -> dict[int, Doubles]:
    """For each of some ascending places, the sum of the tokens since the first, as ``[layers * width]``.

    Float64 adds float16 without rounding, so no span depends on what precedes it.
    """
    tokens = torch.cat(list(map(torch.from_numpy, states)), dim=1)
    running = {place: np.zeros(tokens.shape[1]) for place in places[:1]}
    for start, end in pairwise(places):
        running[end] = running[start] + tokens[start:end].float().numpy().sum(axis=0, dtype=np.float64)
    return running


def _rounded(mean: Doubles) -> Floats:
    """In float16, unless a value would not fit."""
    single = torch.from_numpy(mean).float()
    return (single.half() if np.abs(mean).max() <= _LARGEST_HALF else single).numpy()
