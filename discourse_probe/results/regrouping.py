"""An edited attribute moves no score that was not trained with it. Stored results just take its new values."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from discourse_probe.results.experiment import Experiment
from discourse_probe.results.folders import ATTRIBUTES, open_folder, stored_provenance
from discourse_probe.results.provenance import PROVENANCE, DataSource, Provenance
from discourse_probe.tasks import SPLITS
from discourse_probe.tasks.attributes import Grouping, Values, attribute_keys
from discourse_probe.tasks.examples import Example, text_key


def regroup(path: Path, made: Provenance, latest: Mapping[tuple[str, str], DataSource]) -> None:
    """Give the results in a folder the attributes of the ``latest`` datasets, which are by name and task."""
    edited = {}
    for dataset in made.datasets:
        now = latest.get((dataset.name, made.task))
        if now and now.version == dataset.version and now.attributes != dataset.attributes:
            edited[dataset.name] = dataset, now
    folder = open_folder(path) if edited else None
    if not folder or not folder.read(ATTRIBUTES):
        return
    columns = dict(folder.attribute_columns)
    for before, now in edited.values():
        columns = _with_new_values(columns, folder.experiment, before, now)
    folder.keep_attributes(columns)
    stored = stored_provenance(path)
    if stored and stored.dependencies is not None:
        datasets = [
            replace(source, attributes=edited[source.name][1].attributes) if source.name in edited else source
            for source in stored.datasets
        ]
        folder.write(PROVENANCE, replace(stored, datasets=datasets).to_json())


def _with_new_values(
    columns: Mapping[str, Values | None], experiment: Experiment, before: DataSource, now: DataSource
) -> dict[str, Values | None]:
    examples = dict(_examples_by_place(experiment, now, columns))
    keys, size = attribute_keys(examples.values()), experiment.size
    renewed = dict(columns)
    for name in [*(before.attributes or ()), *keys]:
        values = list(columns.get(name) or [None] * size)
        for place, example in examples.items():
            values[place] = example.attributes.get(keys.get(name, name))
        renewed[name] = values if Grouping(values).is_usable else None
        if not any(values):
            del renewed[name]
    return renewed


def _examples_by_place(
    experiment: Experiment, dataset: DataSource, columns: Mapping[str, Values | None]
) -> Iterator[tuple[int, Example]]:
    """The dataset's example for each of an experiment's that came from it, by its place among all splits."""
    start = 0
    for split in SPLITS:
        outlines = experiment.splits[split]
        copies: dict[tuple[str, str | None], list[Example]] = {}
        if not experiment.is_transfer or (split == "test") == (dataset.name == experiment.tested_on):
            for example in reversed(dataset.splits[split]):
                copies.setdefault((text_key(example), example.doc), []).append(example)
        wanted = Counter((outline["id"], outline["doc"]) for outline in outlines)
        for place, outline in enumerate(outlines, start):
            key = outline["id"], outline["doc"]
            candidates = copies.get(key)
            if candidates:
                index = -1 if len(candidates) <= wanted[key] else _likeliest(candidates, columns, place)
                yield place, candidates.pop(index)
            wanted[key] -= 1
        start += len(outlines)


def _likeliest(copies: Sequence[Example], columns: Mapping[str, Values | None], place: int) -> int:
    """Among copies that were not all used, the index of the last with most of the attributes stored for a place."""
    stored = {name: values[place] for name, values in columns.items() if values}
    latest = reversed(range(max(0, len(copies) - 100), len(copies)))
    return max(latest, key=lambda index: len(stored.items() & copies[index].attributes.items()))
