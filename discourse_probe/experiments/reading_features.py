"""Cached features, and their examples, for a user's own analyses."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from discourse_probe.config.options import Options
from discourse_probe.data.label_maps import label_map
from discourse_probe.errors import DprobeError, unknown
from discourse_probe.experiments.cached import CachedSubject, find_entries, note_narrowing, select
from discourse_probe.experiments.queries import Query
from discourse_probe.experiments.sources import check_labels_apply
from discourse_probe.store.collector import collector_paused
from discourse_probe.tasks import SPLITS
from discourse_probe.tasks.attributes import attribute_rows

_MOST_THREADS = 4


@collector_paused()
def read_features(options: Options, split: str, order: list[int] | None) -> NDArray[np.float32]:
    """``[layers, lines, width]`` for one split, with the layers in the ``order`` given, or else all that are cached."""
    subject = only_selection(options, split)
    rows = [row for address in subject.addresses[split] for row in address["rows"]]
    layers = [subject.features.layer(rows, layer, subject.pooling) for layer in order or subject.layers]
    if len({layer.shape for layer in layers}) > 1:
        raise DprobeError(
            "These layers differ in width, so they do not fit in one array. Load them one by one."
        )
    (vectors, width), per_line = layers[0].shape, subject.vectors_per_line
    lines = _chosen_lines(subject, split)
    line_count = vectors // per_line if lines is None else len(lines)
    features = np.empty((len(layers), line_count, width * per_line), np.float32)
    for index, layer in enumerate(layers):
        if lines is None:
            layer.read_into(features[index].reshape(layer.shape), min(_MOST_THREADS, os.cpu_count() or 1))
        else:
            features[index] = layer.whole().reshape(vectors // per_line, width * per_line)[lines]
    return features


@collector_paused()
def examples_of(options: Options, split: str) -> list[dict[str, Any]]:
    subject, rows = only_selection(options, split), []
    for example, address in zip(subject.examples[split], subject.addresses[split], strict=True):
        rows.append(subject.shape.reading.row_of(example))
        if "offsets" in address and subject.shape.items.feature_lines(example, address) is None:
            rows[-1]["offsets"] = address["offsets"]
    return attribute_rows(rows, subject.examples[split])


def _chosen_lines(subject: CachedSubject, split: str) -> list[int] | None:
    """The lines of a split's table that stand for its items, where those are not all."""
    chosen, start = [], 0
    for example, address in zip(subject.examples[split], subject.addresses[split], strict=True):
        lines = subject.shape.items.feature_lines(example, address)
        if lines is None:
            return None
        chosen += [start + line for line in lines]
        start += len(address["offsets"])
    return chosen


def only_selection(options: Options, split: str = "train") -> CachedSubject:
    """The one set of cached features that the options mean."""
    if split not in SPLITS:
        raise unknown("split", split, SPLITS)
    query = Query.of(options)
    entries = find_entries(query)
    if len(entries) > 1:
        choices = ""
        for entry, _ in entries:
            choices += f"\n  model={entry.model!r}, data={entry.data!r}, protocol={entry.protocol!r}"
        raise DprobeError(
            f"The cache has several sets of features for {query.tasks[0]}. Choose one:{choices}"
        )
    subject = select(*entries[0], query)
    note_narrowing([subject], query)
    labels = label_map(options.data.labels)
    subject = subject.narrowed(labels, options.data.where)
    check_labels_apply(labels, [subject])
    return subject
