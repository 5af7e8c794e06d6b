"""From ``--data`` to datasets."""

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from discourse_probe.config.objects import Rows
from discourse_probe.config.reading import Reading
from discourse_probe.config.values import split_name
from discourse_probe.data.built_in import BUILT_IN
from discourse_probe.data.corpus import Corpus
from discourse_probe.data.datasets import READER_VERSION, SAMPLE, Dataset, Receipt, check_path_name
from discourse_probe.data.fetching.corpora import DISRPT, expanded
from discourse_probe.data.paths import Files, find_files
from discourse_probe.data.suites import ALL_SUITES, SUITES
from discourse_probe.errors import DprobeError
from discourse_probe.files.checksummed import DamagedFile
from discourse_probe.files.digests import digest, file_digest
from discourse_probe.log import log, muted
from discourse_probe.store.added_datasets import AddedDatasets
from discourse_probe.store.naming import dataset_name, is_named
from discourse_probe.store.snapshots import Snapshots
from discourse_probe.tasks import CONTRAST, TASKS, check_tasks, shape_of


def default_data(cache: Path, lang: str, *, needs_train: bool = True) -> list[str]:
    """Every added dataset in a language, or else the sample."""
    added = AddedDatasets(cache)
    chosen = []
    for name in added.names():
        if any(added.about(name, task).get("lang") == lang for task in added.tasks(name)):
            chosen.append(name)
    contrasts = [name for name in chosen if needs_train and holds_only_contrasts(name, cache)]
    if contrasts:
        log.info(f"Leaving out {', '.join(contrasts)}: dprobe score is the command for a contrast.")
        chosen = [name for name in chosen if name not in contrasts]
    if chosen:
        log.info(f"No --data given: using {', '.join(chosen)}.")
    else:
        lacking = f"no {'other ' if contrasts else ''}dataset added for {lang!r}"
        log.info(f"No --data given, and {lacking}: using the built-in English sample.")
    return chosen or [SAMPLE]


def holds_only_contrasts(spec: str, cache: Path) -> bool:
    """Whether a named dataset or a path has nothing to train on. A path is read to tell."""
    if spec in BUILT_IN:
        return spec in SUITES
    added = AddedDatasets(cache)
    if is_named(spec, cache):
        shapes = [shape_of(task, added.about(spec, task).get("shape_name")) for task in added.tasks(spec)]
        return bool(shapes) and not any(shape.reading.is_trained_on for shape in shapes)
    with suppress(DprobeError, OSError), muted():
        return Corpus(find_files([Path(split_name(spec)[1]).expanduser()])).tasks == [CONTRAST]
    return False


def check_stored_tasks(tasks: Sequence[str], cache: Path) -> None:
    """Fail for a task that is neither known nor in the cache."""
    if set(tasks) - set(TASKS):
        added = AddedDatasets(cache)
        stored = [task for name in added.names() for task in added.tasks(name)]
        check_tasks(tasks, [*stored, *(dataset.task for dataset in Snapshots(cache).outlines())])


def training_sets(specs: Sequence[str | Rows], cache: Path, to_train: bool = True) -> list[list[str | Rows]]:
    """The parts of each ``--data``: two for ``A+B``, unless a dataset or a path has that very name.

    ``disrpt`` stands for each of that shared task's corpora, or with ``to_train`` for those that have a train split.
    ``suites`` stands for each built-in suite.
    """
    sets: list[list[str | Rows]] = []
    for spec in specs:
        if isinstance(spec, Rows) or not _stands_for_several(spec, cache):
            sets.append([spec])
        elif spec == ALL_SUITES:
            sets += [[name] for name in SUITES]
        elif spec == DISRPT:
            sets += [[name] for name in expanded([spec], to_train)]
        else:
            parts = [part.strip() for part in spec.split("+")]
            sets.append(list(dict.fromkeys(parts)) if all(parts) else [spec])
    return sets


def _stands_for_several(spec: str, cache: Path) -> bool:
    if "+" not in spec and spec not in (DISRPT, ALL_SUITES):
        return False
    if is_named(spec, cache) or os.path.exists(os.path.expanduser(split_name(spec)[1])):
        return False
    return not any(spec in (outline.name, outline.origin) for outline in Snapshots(cache).outlines())


def read_data(
    spec: str | Rows,
    tasks: Sequence[str],
    cache: Path,
    reading: Reading,
    taken: Sequence[Dataset] = (),
    *,
    needs_train: bool = True,
) -> list[Dataset]:
    """The tasks of one ``--data``: all that it has, or those among ``tasks``.

    A path gets a name that clashes neither with the cache's datasets nor with those in ``taken``. ``--expect``
    only says that files hold a contrast: the datasets keep their own expectations, and so their version.
    Without ``needs_train``, a test split is enough.
    """
    file_tasks = tasks or ([CONTRAST] if reading.expect else [])
    reading = replace(reading, expect=None)
    if isinstance(spec, Rows):
        return _datasets(Corpus(spec, file_tasks, reading, needs_train=needs_train), spec.name, reading)
    added = AddedDatasets(cache)
    if is_named(spec, cache):
        built_in = BUILT_IN.get(spec)
        available = built_in.tasks if built_in else added.tasks(spec)
        wanted = [task for task in tasks or available if task in available]
        datasets = [built_in.load(task) if built_in else added.load(spec, task) for task in wanted]
        _warn_of_unused_options(spec, reading, datasets)
        return datasets
    known = Snapshots(cache).outlines()
    name, source = split_name(spec)
    if Path(source).expanduser().exists():
        return _read_path(
            name, Path(source).expanduser(), file_tasks, cache, reading, [*known, *taken], needs_train
        )
    stored = [dataset for dataset in known if dataset.name == spec]
    if not stored:
        choices = ", ".join(sorted({*BUILT_IN, *added.names(), *(dataset.name for dataset in known)}))
        raise DprobeError(
            f"{source!r} is neither a path nor a dataset. The datasets are: {choices}. "
            f"`dprobe data fetch` gets public corpora."
        )
    datasets = []
    for outline in stored:
        if not tasks or outline.task in tasks:
            path = _path_to_read_again(outline)
            if path:
                datasets += _read_path(
                    None, path, [outline.task], cache, outline.reading, [outline], needs_train
                )
            else:
                datasets.append(stored_data(spec, outline.task, cache))
    _warn_of_unused_options(spec, reading, datasets)
    return datasets


def _read_path(
    name: str | None,
    path: Path,
    tasks: Sequence[str],
    cache: Path,
    reading: Reading,
    known: Sequence[Dataset],
    needs_train: bool,
) -> list[Dataset]:
    if name is not None:
        check_path_name(name)
        if is_named(name, cache):
            raise DprobeError(f"{name} is already an added dataset. Choose another name for {path}.")
    origin = str(path.resolve())
    files = find_files([path])
    earlier = [dataset for dataset in known if dataset.origin == origin and name in (None, dataset.name)]
    shapes = {dataset.task: dataset.shape for dataset in known if dataset.task in tasks or dataset in earlier}
    digests = _digests(path, files)
    datasets = []
    for way, way_tasks in _readings(tasks, reading, earlier):
        remembered = [flag for flag in _as_flags(way) if flag not in _as_flags(reading)]
        if remembered:
            log.warning(f"Reading {path} with {' '.join(remembered)}, as before. {_to_change(way)}")
        splits = [split for _, split in files]
        key = digest([origin, digests, splits, way_tasks, way.key(), TASKS, READER_VERSION])
        unchanged = [dataset for dataset in earlier if (dataset.files, dataset.reading) == (digests, way)]
        datasets += _read_earlier(key, unchanged, cache) or _datasets(
            Corpus(files, way_tasks, way, stored_shapes=shapes, needs_train=needs_train), "", way, key
        )
    named, user_named = bool(name or earlier), bool(name or (earlier and earlier[0].user_named))
    name = name or (earlier[0].name if earlier else None)
    name = name or dataset_name(Path(origin), digests, [dataset.task for dataset in datasets], known, cache)
    return [
        replace(dataset, name=name, origin=origin, files=digests, named=named, user_named=user_named)
        for dataset in datasets
    ]


def _read_earlier(key: str, outlines: Sequence[Dataset], cache: Path) -> list[Dataset]:
    """The snapshots that the reading with this ``key`` gave, if all of them are still there."""
    names, tasks = {}, []
    for outline in outlines:
        if outline.receipt and outline.receipt["key"] == key:
            names[outline.task], tasks = outline.name, outline.receipt["tasks"]
    if names.keys() != set(tasks):
        return []
    try:
        datasets = [Snapshots(cache).load(names[task], task) for task in tasks]
    except DamagedFile:
        return []
    # Another command may have replaced one since its header was read.
    return datasets if all(dataset.receipt == Receipt(key=key, tasks=tasks) for dataset in datasets) else []


def _datasets(corpus: Corpus, name: str, reading: Reading, key: str | None = None) -> list[Dataset]:
    """Files are read each time if there is something to say of them, or if spaCy or other files have a part."""
    by_task = corpus.read()
    receipt = None
    if key and not (corpus.built_tasks or corpus.has_companions or corpus.remarks.lines()):
        receipt = Receipt(key=key, tasks=list(by_task))
    return [
        Dataset(name, task, splits, reading=reading, receipt=receipt, **corpus.dataset_fields(task))
        for task, splits in by_task.items()
    ]


def _readings(
    tasks: Sequence[str], asked: Reading, earlier: Sequence[Dataset]
) -> list[tuple[Reading, list[str]]]:
    """The ways to read a path, each with its tasks. A task keeps its own options until others are given."""
    before = {dataset.task: dataset.reading for dataset in earlier}
    for reading in before.values():
        asked = replace(asked, lang=asked.lang or reading.lang, encoding=asked.encoding or reading.encoding)
    is_remembered = any(reading.named_columns or reading.regression for reading in before.values())
    if asked.columns or asked.regions or not is_remembered:
        return [(asked, list(tasks))]
    ways = []
    for task in tasks or before:
        reading = before.get(task, asked)
        way = replace(asked, regions=reading.regions, regression=asked.regression or reading.regression)
        if asked.target:
            columns = {field: names for field, names in reading.columns.items() if field != "target"}
            ways.append((replace(way, columns=columns), [task]))
        else:
            ways.append((replace(way, columns=reading.columns, target=reading.target), [task]))
    return ways


def _as_flags(reading: Reading) -> list[str]:
    """The options that a path remembers, as they are typed."""
    values = [("column", f"{field}={name}") for field, names in reading.columns.items() for name in names]
    values += [("regions", ",".join(reading.regions or ())), ("target", reading.target or "")]
    values += [("encoding", reading.encoding or ""), ("lang", reading.lang or "")]
    flags = [f"--{option} {shlex.quote(value)}" for option, value in values if value]
    return [*flags, "--regression"] if reading.regression else flags


def _to_change(reading: Reading) -> str:
    if reading.regression:
        return "For classes again, give dprobe extract --column label=COLUMN without --regression."
    return f"Give dprobe {'score' if reading.is_for_contrasts else 'extract'} other values to change that."


def _warn_of_unused_options(name: str, reading: Reading, datasets: Sequence[Dataset]) -> None:
    if reading.regression and not all(dataset.shape.reading.is_regression for dataset in datasets):
        raise DprobeError(
            f"{name} was read without --regression, which applies to a path or to dprobe data add. Give its files."
        )
    values = {"column": reading.columns, "regions": reading.regions, "target": reading.target}
    for option, value in {**values, "encoding": reading.encoding}.items():
        if value:
            log.warning(f"--{option} has no effect on {name}, which was read earlier. It applies to a path.")


def _note_reading(dataset: Dataset) -> None:
    flags = _as_flags(replace(dataset.reading, lang=None))
    if flags:
        log.warning(
            f"{dataset.task} on {dataset.name} was read with {' '.join(flags)}. {_to_change(dataset.reading)}"
        )


def refreshed(outline: Dataset, path: Path, cache: Path) -> Dataset:
    """A snapshot as its files now have it. They are read only if they, or dprobe's readers, have changed."""
    _note_reading(outline)
    files = find_files([path])
    digests = _digests(path, files)
    if not _is_current(outline, digests):
        corpus = Corpus(files, [outline.task], outline.reading, stored_shapes={outline.task: outline.shape})
        if not corpus.built_tasks:
            splits, fields = corpus.read()[outline.task], corpus.dataset_fields(outline.task)
            return replace(outline, splits=splits, files=digests, reader_version=READER_VERSION, **fields)
        if digests != outline.files:  # building takes spaCy, which belongs to stage one
            raise DprobeError(
                f"{path} has changed since its {outline.task} examples were built. Run dprobe extract again."
            )
    return Snapshots(cache).load(outline.name, outline.task)


def _is_current(outline: Dataset, digests: dict[str, str]) -> bool:
    return digests == outline.files and outline.reader_version >= READER_VERSION


def digests_under(path: Path) -> dict[str, str] | None:
    """The digests of the data files under a path, or None if it has none that can be read."""
    with suppress(DprobeError, OSError), muted():
        return _digests(path, find_files([path]))
    return None


def _digests(path: Path, files: Files) -> dict[str, str]:
    return {os.path.relpath(file.absolute(), path.absolute()): file_digest(file) for file, _ in files}


def stored_data(name: str, task: str, cache: Path) -> Dataset:
    """A dataset as the cache has it."""
    added = AddedDatasets(cache)
    if name in added.names() and task in added.tasks(name):
        return added.load(name, task)
    dataset = Snapshots(cache).load(name, task)
    # That its labels are numbers is part of what a stored dataset is, and shows in its metric.
    _note_reading(replace(dataset, reading=replace(dataset.reading, regression=False)))
    return dataset


def current_data(name: str, task: str, cache: Path) -> Dataset:
    """A dataset as its files now have it. A cache is often probed where those are not, and then has its own copy."""
    snapshots = Snapshots(cache)
    for outline in [] if task in AddedDatasets(cache).tasks(name) else snapshots.outlines():
        path = _path_to_read_again(outline) if (outline.name, outline.task) == (name, task) else None
        if path:
            dataset = refreshed(outline, path, cache)
            with suppress(DprobeError):  # a read-only cache is probed all the same
                snapshots.save(dataset)
            return dataset
    return stored_data(name, task, cache)


def _path_to_read_again(outline: Dataset) -> Path | None:
    """A snapshot's files, if they are still there, and they or dprobe's readers have changed."""
    digests = digests_under(Path(outline.origin)) if outline.origin else None
    if digests is None or _is_current(outline, digests):
        return None
    if digests != outline.files:
        log.info(
            f"{outline.origin} has changed since {outline.task} on {outline.name} was read. Reading it again."
        )
    return Path(outline.origin or "")
