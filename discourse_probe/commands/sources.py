"""From ``--data`` to datasets."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from discourse_probe.data.corpus import Corpus
from discourse_probe.data.datasets import SAMPLE, AddedDatasets, Dataset, check_name
from discourse_probe.data.paths import Files, find_files
from discourse_probe.data.sample import SAMPLE_TASKS, load_sample
from discourse_probe.data.settings import Reading
from discourse_probe.errors import DprobeError
from discourse_probe.notices import log, muted
from discourse_probe.options import split_name
from discourse_probe.storage import digest, file_digest
from discourse_probe.store.snapshots import Snapshots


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


def read_data(
    spec: str, tasks: Sequence[str], cache: Path, reading: Reading, taken: Sequence[Dataset] = ()
) -> list[Dataset]:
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
    given = Path(source).expanduser()
    if not given.exists():
        if stored := [own for own in known if own.name == spec]:
            return [stored_data(spec, own.task, cache) for own in stored if not tasks or own.task in tasks]
        choices = ", ".join(sorted({SAMPLE, *added.names(), *(own.name for own in known)}))
        raise DprobeError(
            f"{source!r} is neither a path nor a dataset. The datasets are: {choices}. "
            f"`dprobe data fetch` gets public corpora."
        )
    if name is not None:
        check_name(name)
        if is_named(name, cache):
            raise DprobeError(f"{name} is already an added dataset. Choose another name for {source}.")
    origin = str(given.resolve())
    earlier = [own for own in known if own.origin == origin and name in (None, own.name)]
    files = find_files([given])
    digests = _digests(given, files)
    by_task = {
        task: (splits, own)
        for own, some in _readings(tasks, reading, earlier)
        for task, splits in Corpus(files, some, own).read().items()
    }
    name = name or (earlier[0].name if earlier else None)
    if name is None:
        # Another living path with other contents keeps its name, and this one gets a longer name.
        rivals = {
            own.name
            for own in [*known, *taken]
            if own.task in by_task and own.origin and os.path.exists(own.origin) and own.files != digests
        }
        name = next(own for own in _names_for(Path(origin)) if own not in rivals and not is_named(own, cache))
    return [Dataset(name, task, splits, origin, digests, own) for task, (splits, own) in by_task.items()]


def _readings(
    tasks: Sequence[str], given: Reading, earlier: Sequence[Dataset]
) -> list[tuple[Reading, list[str]]]:
    """The ways to read a path, each with its tasks. A task keeps its own options until others are given."""
    before = {own.task: own.reading for own in earlier}
    given = replace(given, lang=given.lang or next((own.lang for own in before.values()), None))
    if given.columns or not any(own.columns for own in before.values()):
        return [(given, list(tasks))]
    return [(replace(given, columns=before.get(task, given).columns), [task]) for task in tasks or before]


def refreshed(outline: Dataset, given: Path, cache: Path) -> Dataset:
    """A snapshot as its files now have it. They are read only if they have changed."""
    files = find_files([given])
    digests = _digests(given, files)
    if digests == outline.files:
        return Snapshots(cache).load(outline.name, outline.task)
    corpus = Corpus(files, [outline.task], outline.reading)
    if corpus.built_tasks:  # that takes spaCy, which belongs to stage one
        raise DprobeError(
            f"{given} has changed since its {outline.task} examples were built. Run dprobe extract again."
        )
    return replace(outline, splits=corpus.read()[outline.task], files=digests)


def _digests(given: Path, files: Files) -> dict[str, str]:
    return {os.path.relpath(file.absolute(), given.absolute()): file_digest(file) for file, _ in files}


def stored_data(name: str, task: str, cache: Path) -> Dataset:
    """A dataset as the cache has it."""
    added = AddedDatasets(cache)
    if name in added.names() and task in added.tasks(name):
        return added.load(name, task)
    dataset = Snapshots(cache).load(name, task)
    origin, now = Path(dataset.origin or ""), dataset.files
    if dataset.origin:
        with suppress(DprobeError, OSError), muted():  # a cache is often probed where its data is not
            now = _digests(origin, find_files([origin]))
    if changed := sorted(file for file, _ in now.items() ^ dataset.files.items()):
        log.warning(
            f"{origin / changed[0]} has changed since {name} was read. Using the earlier examples; "
            f"for the new ones, give --data {origin}"
        )
    return dataset


def _names_for(path: Path) -> Iterator[str]:
    parts = [*path.parts[1:-1], path.stem if path.is_file() else path.name]
    for count in range(1, len(parts) + 1):
        yield "-".join(parts[-count:])
    yield f"{parts[-1]}-{digest(str(path))[:8]}"
