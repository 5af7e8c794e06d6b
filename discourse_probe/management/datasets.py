"""Adding, listing, showing and removing datasets."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from discourse_probe.config.objects import Row, Rows
from discourse_probe.config.options import Options
from discourse_probe.data import checks
from discourse_probe.data.built_in import BUILT_IN
from discourse_probe.data.contrast_files import expecting
from discourse_probe.data.corpus import Corpus
from discourse_probe.data.datasets import Dataset, check_name
from discourse_probe.data.label_maps import ORIGINAL, label_map
from discourse_probe.data.narrowing import narrow
from discourse_probe.data.paths import Files, find_files
from discourse_probe.data.records import DataSummary
from discourse_probe.data.suites import ALL_SUITES, SUITES
from discourse_probe.data.summary import summarise
from discourse_probe.errors import DprobeError
from discourse_probe.files.atomic import check_writable
from discourse_probe.files.checksummed import DamagedFile
from discourse_probe.files.digests import digest, file_digest
from discourse_probe.log import log
from discourse_probe.store.added_datasets import AddedDatasets, Sizes
from discourse_probe.store.catalog import Catalog
from discourse_probe.store.sources import check_stored_tasks, read_data, training_sets
from discourse_probe.store.upkeep import tidy
from discourse_probe.tasks import SPLITS, task_order
from discourse_probe.tasks.examples import text_key

_Sources = Mapping[str | None, Sequence[str | Rows]]
"""The paths or rows of each split, and under None those that name no split."""
_LARGEST_CHECKED = 200_000


def add_dataset(name: str, sources: Sequence[str | Rows], options: Options) -> list[dict[str, Any]]:
    """Read files or rows into the cache as a named dataset, and return the listing of its new tasks."""
    check_name(name)
    tasks, reading, described = options.data.task, options.reading, options.dataset
    sources_by_split = {None: sources, "train": described.train, "dev": described.dev, "test": described.test}
    files, source, contents = _gathered(sources_by_split)
    noun = "rows" if isinstance(files, Rows) else "files"
    labels = label_map(options.data.labels)
    needs_train = not described.test or bool(described.train)
    corpus = Corpus(files, tasks, reading, labels=labels, needs_train=needs_train)
    if labels and labels.name != ORIGINAL and not any(map(corpus.label_map_for, corpus.tasks)):
        raise DprobeError(f"--labels has no effect on these {noun}: it knows none of their labels.")
    lacking = [task for task in tasks if task not in corpus.tasks]
    if lacking:
        raise DprobeError(f"The {noun} have no examples of {' or '.join(lacking)}.")
    added = AddedDatasets(options.cache)
    tidy(options.cache)
    about: dict[str, Any] = {
        "lang": corpus.lang,
        "source": source,
        "licence": described.licence,
        "citation": described.citation,
        "reading": reading.key(),
    }
    made_from = digest([about, contents, *([labels.to_json()] if labels else [])])
    taken = [] if options.action.replace else [task for task in added.tasks(name) if task in corpus.tasks]
    made_otherwise = [task for task in taken if added.about(name, task).get("made_from") != made_from]
    if made_otherwise:
        raise DprobeError(
            f"{name} already has {', '.join(made_otherwise)}. Add --replace, or choose another name."
        )
    _warn_if_read_otherwise(corpus, taken, added, name, noun)
    if set(taken) == set(corpus.tasks):
        log.info(f"{name} was already made from these very {noun}. --replace makes it again.")
        return listing(added, name, taken)
    check_writable(added.root)
    about |= {"made_from": made_from, "paths": _paths_by_option(sources_by_split)}
    sizes = save_corpus(added, name, corpus, about, kept=taken)
    for task, counts in sizes.items():
        if sum(counts.values()) <= _LARGEST_CHECKED:
            for note in _notes(added.load(name, task)):
                log.warning(f"{task}: {note}")
    return listing(added, name, sorted([*taken, *sizes], key=task_order))


def save_corpus(
    added: AddedDatasets, name: str, corpus: Corpus, about: Mapping[str, Any], kept: Sequence[str] = ()
) -> Sizes:
    """Store the tasks of a corpus, but for those that are ``kept`` as they were stored before."""

    def describe(task: str) -> dict[str, Any]:
        labels = corpus.label_map_for(task)
        return {**about, **corpus.dataset_fields(task), **({"labels": labels.to_json()} if labels else {})}

    examples = ((task, split, example) for task, split, example in corpus.examples() if task not in kept)
    return added.save(name, examples, describe)


def list_datasets(cache: Path) -> list[dict[str, Any]]:
    added = AddedDatasets(cache)
    records = []
    for name, built_in in BUILT_IN.items():
        for task in built_in.tasks:
            records.append(_record(name, task, {**built_in.about, "sizes": _sizes(built_in.load(task))}))
    return records + [record for name in added.names() for record in listing(added, name, added.tasks(name))]


def remove_datasets(
    names: Sequence[str], options: Options, confirm: Callable[[list[dict[str, Any]]], bool] | None
) -> list[dict[str, Any]]:
    """Delete added datasets, or some of their tasks, and return their listing. ``confirm`` gets that first."""
    added = AddedDatasets(options.cache)
    chosen = {}
    if not names:
        raise DprobeError("Name the dataset to remove. dprobe data list shows them.")
    for name in names:
        if name in BUILT_IN:
            raise DprobeError(f"{name!r} is built in, and cannot be removed.")
        if name not in added.names():
            raise DprobeError(
                f"{name!r} is no added dataset. Those are: {', '.join(added.names()) or 'none'}. "
                f"For the features of a path, use dprobe cache rm --data."
            )
        chosen[name] = list(options.data.task) or added.tasks(name)
        available = added.tasks(name)
        for task in chosen[name]:
            if task not in available:
                raise DprobeError(f"{name} has no {task}, only {', '.join(available)}. Nothing was removed.")
    records = []
    for name, tasks in chosen.items():
        records += listing(added, name, tasks, count=False)
    if confirm and not confirm(records):
        raise DprobeError("Nothing was removed.")
    entries = Catalog(options.cache).entries()
    for name, tasks in chosen.items():
        added.remove(name, tasks)
        if any(entry.data == name and entry.task in tasks for entry in entries):
            log.info(
                f"Its features stay, with their copy of the examples. dprobe cache rm --data {name} frees them."
            )
    return records


def show_dataset(name: str | Rows, options: Options) -> list[DataSummary]:
    """A summary of each task of a dataset, a path or some rows."""
    cache, tasks = options.cache, options.data.task
    if name == ALL_SUITES and training_sets([name], cache) != [[name]]:
        return [summary for suite in SUITES for summary in show_dataset(suite, options)]
    check_stored_tasks(tasks, cache)
    datasets = read_data(name, tasks, cache, options.reading)
    available = {dataset.task for dataset in datasets}
    lacking = [task for task in tasks if task not in available]
    if lacking:
        raise DprobeError(f"{name} has no examples of {' or '.join(lacking)}.")
    summaries = []
    for dataset in datasets:
        about: dict[str, Any] = {}
        if dataset.name in BUILT_IN:
            about = BUILT_IN[dataset.name].about
        elif not dataset.origin:
            about = AddedDatasets(cache).about(dataset.name, dataset.task)
        stored, asked = label_map(dataset.labels), label_map(options.data.labels)
        splits = expecting(dataset.splits, options.reading.expect or ())
        narrowed = narrow(dataset.name, dataset.task, splits, stored, asked, options.data.where)
        shown = replace(dataset, splits=narrowed.examples)
        notes = [*filter(None, [about.get("note")]), *narrowed.notes, *_notes(shown)]
        summaries.append(summarise(shown, about, notes))
    return summaries


def listing(
    added: AddedDatasets, name: str, tasks: Sequence[str], count: bool = True
) -> list[dict[str, Any]]:
    """A record for each task. Without ``count`` no examples are read, so a damaged dataset is listed too."""
    records = []
    for task in tasks:
        try:
            about = added.about(name, task)
        except DamagedFile:
            if count:
                raise
            about = {}
        if "sizes" not in about:  # a folder that was put there by hand
            about["sizes"] = _sizes(added.load(name, task)) if count else dict.fromkeys(SPLITS, 0)
        records.append(_record(name, task, about))
    return records


def _warn_if_read_otherwise(
    corpus: Corpus, stored: Sequence[str], added: AddedDatasets, name: str, noun: str
) -> None:
    """Warn if the files give other examples now: an earlier dprobe misread them, or the dataset was edited."""
    tasks = [task for task in corpus.labelled_tasks if task in stored]
    if changed := [task for task in tasks if corpus.labelled(task) != added.load(name, task).splits]:
        log.warning(f"The {noun} give other examples of {', '.join(changed)} than {name} has. Add --replace.")


def _sizes(dataset: Dataset) -> dict[str, int]:
    return {split: len(examples) for split, examples in dataset.splits.items()}


def _record(name: str, task: str, about: dict[str, Any]) -> dict[str, Any]:
    described = {key: about.get(key) for key in ("lang", "licence", "citation", "note")}
    return {"data": name, "task": task, **{split: about["sizes"][split] for split in SPLITS}, **described}


def _notes(dataset: Dataset) -> list[str]:
    shape, splits = dataset.shape, dataset.splits
    if not shape.reading.is_trained_on:
        return checks.doubts(shape, splits)
    if checks.is_for_testing(splits):
        return ["It has no train split, and serves for --eval-data."]
    cause = checks.obstacle(shape, splits)
    if cause:
        return [f"It cannot be probed: {cause}."]
    keys = {split: list(map(text_key, examples)) for split, examples in splits.items()}
    labels = checks.classes_of(chain(*splits.values()))
    return [*checks.doubts(shape, splits), *checks.overlaps(keys), *checks.stand_in_labels(labels)]


def _paths_by_option(sources_by_split: _Sources) -> dict[str, list[str]]:
    """What a study needs to add the dataset again. It is empty for rows."""
    paths = {}
    for split, sources in sources_by_split.items():
        if sources and isinstance(sources[0], str):
            paths[split or "path"] = [str(Path(str(source)).expanduser().resolve()) for source in sources]
    return paths


def _gathered(sources_by_split: _Sources) -> tuple[Files | Rows, list[str], object]:
    """Gather the sources of each split, or of none. Returns what to read, its origins and its contents' digests."""
    sources = [source for split_sources in sources_by_split.values() for source in split_sources]
    if not sources:
        raise DprobeError("Give the data's files or folder, or --train and --test.")
    if not any(isinstance(source, Rows) for source in sources):
        paths = {}
        for split, split_sources in sources_by_split.items():
            paths[split] = [Path(str(source)).expanduser() for source in split_sources]
        files = find_files(paths[None], {split: paths[split] for split in SPLITS})
        origins = [str(path.resolve()) for split_sources in paths.values() for path in split_sources]
        return files, origins, [[file.name, split, file_digest(file)] for file, split in files]
    by_split: dict[str | None, list[Row]] = {}
    for split, split_sources in sources_by_split.items():
        for source in split_sources:
            if not isinstance(source, Rows):
                raise DprobeError("Give either files or rows, not both.")
            if split and len(source.by_split) > 1:
                raise DprobeError(
                    f"The data given as {split} has splits of its own ({', '.join(map(str, source.by_split))}). "
                    f"Give one of them, or give the whole without naming a split."
                )
            for name, rows in source.by_split.items():
                by_split.setdefault(split or name, []).extend(rows)
    if None in by_split and len(by_split) > 1:
        by_split.setdefault("train", []).extend(by_split.pop(None))
    if sources_by_split["test"] and len(by_split) == 1:
        by_split["train"] = []  # or the one table would be taken for all the data, and be divided
    return Rows(by_split), [], Rows(by_split).name
