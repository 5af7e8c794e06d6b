"""Pooling the spans of a document from its windows' states, one window after another.

A run's sum is the difference of two running sums. So a span costs the same whatever its length, and no token's
state outlives its window.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

import numpy as np
import torch

from discourse_probe.extraction.poolings import Pooling
from discourse_probe.extraction.rows import Row, SpanRow, Windows
from discourse_probe.store.shards import Floats
from discourse_probe.tasks.items import Doubles
from discourse_probe.tasks.places import Runs

States = Sequence[Floats]
"""``[tokens, width]`` for each layer: those of the tokens that one window answers for."""
Wanted = Sequence[tuple[SpanRow, Pooling]]

_LARGEST_HALF = float(np.finfo(np.float16).max)


def needed_windows(document: Windows, rows: Sequence[SpanRow]) -> list[int]:
    """Those that answer for a token of these spans. A span without tokens takes the first, to learn the width."""
    changes = [0] * (len(document.rows) + 1)
    for row in rows:
        for start, end in row.in_document or [(0, 1)]:
            changes[document.answering_for(start)] += 1
            changes[document.answering_for(end - 1) + 1] -= 1
    return [number for number, spans in enumerate(accumulate(changes)) if spans]


def pool_spans(
    document: Windows, wanted: Wanted, states_of: Callable[[Row], States]
) -> Iterator[tuple[int, States]]:
    """Each span's index and its ``[vectors, width]`` in each layer, as soon as its last window is read.

    ``states_of`` is called for each of the ``needed_windows``, in their order.
    """
    vectors = [_runs_of_vectors(row, pooling) for row, pooling in wanted]
    marks = _marks_by_window(document, vectors)
    marks_left = Counter((span, vector) for of_window in marks.values() for _, _, span, vector in of_window)
    sums: dict[tuple[int, int], Doubles] = {}  # these and the means have all layers side by side
    means: dict[int, dict[int, Floats]] = {}
    total = None
    for number in needed_windows(document, [row for row, _ in wanted]):
        states, first = states_of(document.rows[number]), document.bounds[number]
        *cuts, width = accumulate(layer.shape[1] for layer in states)
        if total is None:
            total = np.zeros(width)
            for span, (row, _) in enumerate(wanted):
                if not row.in_document:
                    yield span, np.split(np.zeros((len(vectors[span]), width), np.float16), cuts, axis=1)
        places = sorted({token - first for token, *_ in marks.get(number, ())} | {len(states[0])})
        running = dict(zip(places, total + _sums_before(states, places), strict=True))
        total = running[len(states[0])]
        for token, sign, span, vector in marks.pop(number, ()):
            sums[span, vector] = sign * running[token - first] + sums.get((span, vector), 0.0)
            marks_left[span, vector] -= 1
            if marks_left[span, vector]:
                continue
            length = sum(end - start for start, end in vectors[span][vector])
            means.setdefault(span, {})[vector] = _rounded(sums.pop((span, vector)) / length)
            if len(means[span]) == len(vectors[span]):
                of_span = means.pop(span)
                yield span, np.split(np.stack([of_span[key] for key in sorted(of_span)]), cuts, axis=1)


def _runs_of_vectors(row: SpanRow, pooling: Pooling) -> list[Runs]:
    """For each of a span's vectors, the document's tokens that it is the mean of."""
    [(_, length)], vectors = row.spans, []
    for low, high in row.token_runs(pooling, length, None):
        runs, before = [], 0
        for start, end in row.in_document:
            runs.append((max(start, start + low - before), min(end, start + high - before)))
            before += end - start
        vectors.append(tuple(run for run in runs if run[0] < run[1]))
    return vectors


def _marks_by_window(
    document: Windows, vectors: Sequence[Sequence[Runs]]
) -> dict[int, list[tuple[int, int, int, int]]]:
    """The ends of every run: each as its token, the sign of the running sum there, its span and its vector."""
    marks: dict[int, list[tuple[int, int, int, int]]] = {}
    for span, of_span in enumerate(vectors):
        for vector, runs in enumerate(of_span):
            for start, end in runs:
                marks.setdefault(document.answering_for(start), []).append((start, -1, span, vector))
                marks.setdefault(document.answering_for(end - 1), []).append((end, 1, span, vector))
    return marks


def _sums_before(states: States, places: Sequence[int]) -> Doubles:
    """``[places, layers * width]``. Float64 adds float16 without rounding, so no span depends on what precedes it."""
    by_layer = []
    for layer in states:
        running = torch.zeros((len(layer) + 1, layer.shape[1]), dtype=torch.float64)
        running[1:] = torch.from_numpy(layer)
        by_layer.append(running.cumsum_(dim=0)[places])
    return torch.cat(by_layer, dim=1).numpy()


def _rounded(mean: Doubles) -> Floats:
    """In float16, unless a value would not fit."""
    single = torch.from_numpy(mean).float()
    return (single.half() if np.abs(mean).max() <= _LARGEST_HALF else single).numpy()
