"""Names for the models and datasets that are given by path. Two living paths never get the same."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from discourse_probe.data.built_in import BUILT_IN
from discourse_probe.data.datasets import Dataset
from discourse_probe.files.decoding import without_gz
from discourse_probe.files.digests import digest
from discourse_probe.files.names import readable
from discourse_probe.store.added_datasets import AddedDatasets


def is_named(spec: str, cache: Path) -> bool:
    """Whether this is the name of a dataset. Such a name wins over a folder; ``./NAME`` is the folder."""
    return spec in BUILT_IN or spec in AddedDatasets(cache).names()


def short_name(path: Path) -> str:
    return readable(without_gz(path).stem if path.is_file() else path.name)


def dataset_name(
    origin: Path, files: Mapping[str, str], tasks: Collection[str], known: Sequence[Dataset], cache: Path
) -> str:
    """The shortest name for a path that none of the ``known`` datasets has for other contents."""
    rivals = _rival_names(files, tasks, known)
    return next(name for name in _names_for(origin) if name not in rivals and not is_named(name, cache))


def with_free_name(dataset: Dataset, known: Sequence[Dataset], cache: Path) -> Dataset:
    """The dataset, renamed if a command that runs at the same time has taken its name since it was read."""
    if dataset.named or not dataset.origin:
        return dataset
    origin = dataset.origin
    earlier = [other.name for other in known if other.origin == origin]
    if earlier and dataset.name not in earlier:
        dataset = replace(dataset, name=earlier[0])
    if dataset.name not in _rival_names(dataset.files, [dataset.task], known, origin):
        return dataset
    return replace(dataset, name=dataset_name(Path(origin), dataset.files, [dataset.task], known, cache))


def _rival_names(
    files: Mapping[str, str], tasks: Collection[str], known: Sequence[Dataset], origin: str | None = None
) -> set[str]:
    rivals = set()
    for other in known:
        living = other.origin not in (None, origin) and os.path.exists(other.origin or "")
        if living and other.task in tasks and other.files != files:
            rivals.add(other.name)
    return rivals


def _names_for(path: Path) -> Iterator[str]:
    parts = [*map(readable, path.parts[1:-1]), short_name(path)]
    for count in range(1, len(parts) + 1):
        yield "-".join(parts[-count:])
    yield f"{parts[-1]}-{digest(str(path))[:8]}"
