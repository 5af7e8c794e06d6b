"""From ``--data`` to datasets, and adding a dataset to the cache."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from discourse_probe.data.adequacy import obstacle
from discourse_probe.data.datasets import SAMPLE, AddedDatasets, Dataset, check_name
from discourse_probe.data.paths import find_files, read_files
from discourse_probe.data.sample import SAMPLE_TASKS, load_sample
from discourse_probe.errors import DprobeError
from discourse_probe.notices import log
from discourse_probe.options import Names, PathLike, cache_folder, names, split_name
from discourse_probe.storage import digest, file_digest
from discourse_probe.store.snapshots import Snapshots
from discourse_probe.tasks import get_task


def add_data(
    name: str,
    path: Names | None = None,
    *,
    train: Names | None = None,
    dev: Names | None = None,
    test: Names | None = None,
    task: Names | None = None,
    lang: str = "en",
    licence: str | None = None,
    citation: str | None = None,
    replace: bool = False,
    cache: PathLike | None = None,
) -> dict[str, dict[str, int]]:
    """Copy data files into the cache as a named dataset. Returns the size of each split of each task.

    ``train``, ``dev`` and ``test`` name the files of a split. A missing dev split is cut from train.
    """
    check_name(name)
    tasks = [get_task(given).name for given in names(task)]
    named = {split: _paths(given) for split, given in (("train", train), ("dev", dev), ("test", test))}
    if not _paths(path) and not any(named.values()):
        raise DprobeError("Give the data's files or folder, or --train and --test.")
    files = find_files(_paths(path), named)
    by_task = read_files(files, tasks)
    if lacking := [given for given in tasks if given not in by_task]:
        raise DprobeError(f"The files have no examples of {' or '.join(lacking)}.")
    added = AddedDatasets(cache_folder(cache))
    if not replace and (taken := [own for own in added.tasks(name) if own in by_task]):
        raise DprobeError(f"{name} already has {', '.join(taken)}. Add --replace, or choose another name.")
    for own, splits in by_task.items():
        if why := obstacle(splits):
            log.warning(f"{own} on {name} cannot be probed: {why}.")
    source = [str(file.resolve()) for file, _ in files]
    added.save(name, by_task, {"lang": lang, "source": source, "licence": licence, "citation": citation})
    return {own: {split: len(rows) for split, rows in splits.items()} for own, splits in by_task.items()}


def _paths(given: Names | None) -> list[Path]:
    return [Path(path).expanduser() for path in names(given)]


def default_data(cache: Path, lang: str) -> list[str]:
    """Every added dataset in a language, or else the sample."""
    added = AddedDatasets(cache)
    chosen = [
        name
        for name in added.names()
        if any(added.about(name, task).get("lang") == lang for task in added.tasks(name))
    ]
    if chosen:
        log.info(f"No --data given: using {', '.join(chosen)}.")
    else:
        log.info(f"No --data given, and no dataset added for {lang!r}: using the built-in English sample.")
    return chosen or [SAMPLE]


def is_named(spec: str, cache: Path) -> bool:
    """Whether this is the name of a dataset. Such a name wins over a folder; ``./NAME`` is the folder."""
    return spec == SAMPLE or spec in AddedDatasets(cache).names()


def read_data(spec: str, tasks: Sequence[str], cache: Path, taken: Sequence[Dataset] = ()) -> list[Dataset]:
    """The tasks of one ``--data``: all that it has, or those among ``tasks``.

    A path gets a name that clashes neither with the cache's datasets nor with those in ``taken``.
    """
    added = AddedDatasets(cache)
    if is_named(spec, cache):
        held = SAMPLE_TASKS if spec == SAMPLE else added.tasks(spec)
        wanted = [task for task in tasks or held if task in held]
        return [load_sample(task) if spec == SAMPLE else added.load(spec, task) for task in wanted]
    name, source = split_name(spec)
    known = Snapshots(cache).outlines()
    if not os.path.exists(os.path.expanduser(source)):
        if stored := [own for own in known if own.name == spec]:
            return [stored_data(spec, own.task, cache) for own in stored if not tasks or own.task in tasks]
        choices = sorted({SAMPLE, *added.names(), *(own.name for own in known)})
        raise DprobeError(
            f"{source!r} is neither a path nor a dataset. The datasets are: {', '.join(choices)}."
        )
    if name is not None:
        check_name(name)
        if is_named(name, cache):
            raise DprobeError(f"{name} is already an added dataset. Choose another name for {source}.")
    path = Path(source).expanduser().resolve()
    files = find_files([Path(source).expanduser()])
    by_task = read_files(files, tasks)
    digests = {
        os.path.relpath(file.absolute(), Path(source).expanduser().absolute()): file_digest(file)
        for file, _ in files
    }
    if name is None:
        name = next((own.name for own in known if own.origin == str(path)), None)
    if name is None:
        # Another living path with other contents keeps its name, and this one gets a longer name.
        rivals = {
            own.name
            for own in [*known, *taken]
            if own.task in by_task and own.origin and os.path.exists(own.origin) and own.files != digests
        }
        name = next(own for own in _names_for(path) if own not in rivals and not is_named(own, cache))
    return [Dataset(name, task, splits, str(path), digests) for task, splits in by_task.items()]


def stored_data(name: str, task: str, cache: Path) -> Dataset:
    """A dataset as the cache has it."""
    added = AddedDatasets(cache)
    if name in added.names() and task in added.tasks(name):
        return added.load(name, task)
    dataset = Snapshots(cache).load(name, task)
    for file, expected in dataset.files.items():
        path = Path(dataset.origin or "") / file
        if os.access(path, os.R_OK) and path.is_file() and file_digest(path) != expected:
            log.warning(
                f"{path} has changed since it was read. Using the earlier examples of {name}; "
                f"for the new ones, give --data {dataset.origin}"
            )
            break
    return dataset


def _names_for(path: Path) -> Iterator[str]:
    parts = [*path.parts[1:-1], path.stem if path.is_file() else path.name]
    for count in range(1, len(parts) + 1):
        yield "-".join(parts[-count:])
    yield f"{parts[-1]}-{digest(str(path))[:8]}"
