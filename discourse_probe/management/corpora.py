"""Downloading public corpora, and making datasets of them."""

import shlex
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from discourse_probe.config.objects import Rows
from discourse_probe.config.options import Options
from discourse_probe.config.reading import Reading
from discourse_probe.data.corpus import Corpus
from discourse_probe.data.fetching.corpora import (
    CORPORA,
    DISRPT,
    SOURCE,
    PublicCorpus,
    RemoteFile,
    expanded,
    get_corpus,
)
from discourse_probe.data.fetching.downloads import download
from discourse_probe.data.label_maps import ORIGINAL, LabelMap, label_map
from discourse_probe.data.paths import Files
from discourse_probe.errors import DprobeError, IncompleteFetch
from discourse_probe.files.atomic import check_writable
from discourse_probe.grouping import grouped
from discourse_probe.log import counted, log
from discourse_probe.management.datasets import listing, save_corpus
from discourse_probe.store.added_datasets import AddedDatasets
from discourse_probe.store.collector import collector_paused
from discourse_probe.store.upkeep import tidy
from discourse_probe.tasks import TASKS, check_tasks
from discourse_probe.tasks.examples import to_stored

_NAMED = 6


def fetch_corpora(
    names: Sequence[str],
    asked: Sequence[str],
    folder: Path,
    replace: bool = False,
    restore_spaces: bool = False,
    labels: LabelMap | None = None,
) -> list[dict[str, Any]]:
    """Download corpora into the cache in ``folder``, add the tasks ``asked`` for or else all, and list those.

    If a file cannot be had, the tasks that do not need it are kept, and ``IncompleteFetch`` is raised.
    """
    corpora = list(map(get_corpus, expanded(names)))
    if not corpora:
        raise DprobeError(f"Name a corpus: {', '.join([*CORPORA, DISRPT])}.")
    check_tasks(asked)
    lacking = [task for task in asked if not any(task in corpus.tasks for corpus in corpora)]
    if lacking:
        have = "; ".join(f"{corpus.name} has {', '.join(corpus.tasks)}" for corpus in corpora[:_NAMED])
        raise DprobeError(f"There is no {' or '.join(lacking)} to fetch: {have}.")
    added = AddedDatasets(folder)
    tidy(folder)
    records, problems = [], []
    for corpus in corpora:
        tasks = [task for task in corpus.tasks if task in asked or not asked]
        if not tasks:
            log.info(f"{corpus.name} has no {' or '.join(asked)}.")
            continue
        log.info(f"{corpus.name}\n  Licence: {corpus.licence}\n  Cite: {corpus.citation}")
        if corpus.note:
            log.info(f"  {corpus.note}")
        present = [] if replace else [task for task in tasks if _is_stored(corpus.name, task, added, labels)]
        if present:
            log.info(f"{corpus.name} already has {', '.join(present)}; --replace makes them again.")
        kept = [task for task in added.tasks(corpus.name) if task in present or task not in tasks]
        spaced = _restores_spaces(corpus.name, kept, added, restore_spaces)
        absent = [task for task in tasks if task not in present]
        try:
            problems += _fetch(corpus, absent, folder, spaced, labels)
        except DprobeError as error:
            if len(corpora) == 1:
                raise
            problems.append(f"{corpus.name}: {error}")
        records += listing(added, corpus.name, [task for task in added.tasks(corpus.name) if task in tasks])
    if problems:
        raise IncompleteFetch("\n".join(problems), records)
    if labels:
        stored = [added.about(record["data"], record["task"]).get("labels", ORIGINAL) for record in records]
        if labels.to_json() not in stored:
            log.warning("--labels has no effect on these tasks: it knows none of their labels.")
    return records


def default_tasks(name: str, folder: Path) -> list[str]:
    """The tasks of a corpus that a study wants if it names none.

    A corpus that is stored without spans and links stays so. Such a study would else need the network again.
    """
    offered, stored = get_corpus(name).tasks, AddedDatasets(folder).tasks(name)
    further = [task for task in offered if task not in stored and TASKS[task] in ("span", "link")]
    if not stored or not further:
        return offered
    log.info(f"{name} was fetched without {', '.join(further)}. For more tasks: dprobe data fetch {name}")
    return [task for task in offered if task not in further]


def _is_stored(name: str, task: str, added: AddedDatasets, labels: LabelMap | None) -> bool:
    """Whether the cache has a task, and with these labels if they apply to it."""
    if task not in added.tasks(name):
        return False
    if not labels or labels.to_json() == added.about(name, task).get("labels", ORIGINAL):
        return True
    return not labels.applies_to(task, chain(*added.load(name, task).splits.values()))


def _restores_spaces(name: str, kept: Sequence[str], added: AddedDatasets, asked: bool) -> bool:
    """A corpus has one text, so its new tasks are spaced as those that are ``kept``."""
    unspaced = [task for task in kept if not added.about(name, task).get("reading", {}).get("restore_spaces")]
    if asked and unspaced:
        raise DprobeError(
            f"{name} has {', '.join(unspaced)} without --restore-spaces. Fetch those too with --replace, or "
            f"keep both texts in two --cache folders."
        )
    if not asked and len(unspaced) < len(kept):
        log.info(f"{name} has its spaces restored, and keeps them so.")
        return True
    return asked


def _fetch(
    corpus: PublicCorpus, tasks: Sequence[str], cache: Path, restore_spaces: bool, labels: LabelMap | None
) -> list[str]:
    """Add the tasks whose files can all be had, and say what went wrong with the others."""
    needs = {task: corpus.files_of(task, restore_spaces) for task in tasks}
    if not needs:
        return []
    downloads = cache / "downloads"
    check_writable(downloads)
    needed = list(dict.fromkeys(chain.from_iterable(needs.values())))
    failures = download(needed, downloads, corpus.name)
    complete = [task for task, files in needs.items() if failures.keys().isdisjoint(files)]
    # PCC's one table of connectives is split as its trees are.
    splits = {Path(file.address).stem: file.split for file in corpus.files if file.split}
    about = {name: getattr(corpus, name) for name in ("lang", "licence", "citation", "note")}
    about["source"] = f"https://github.com/{corpus.repository}/tree/{corpus.commit}"
    reading = Reading(corpus.lang, restore_spaces=restore_spaces)
    if restore_spaces:
        about["reading"] = reading.key()
    labels = labels or label_map(corpus.labels)
    by_sources = grouped(complete, lambda task: tuple(file for file in needs[task] if file.role == SOURCE))
    for files, file_tasks in by_sources.items():
        sources = _sources(corpus, [(downloads / file.address, file.split) for file in files])
        with collector_paused():
            read = Corpus(sources, file_tasks, reading, splits, labels=labels, needs_train=corpus.has_train)
            read.remarks.heading = f"In the files for {', '.join(file_tasks)}:"
            sizes = save_corpus(AddedDatasets(cache), corpus.name, read, about)
        if read.remarks.has_skipped("row"):
            for task, by_split in sizes.items():
                parts = " + ".join(f"{size:,}" for size in by_split.values())
                log.info(f"  That leaves {counted(sum(by_split.values()), 'example')} of {task}: {parts}.")
    failed = {task: files for task, files in needs.items() if task not in complete}
    return [_failure(corpus, failed, failures, cache)] if failed else []


def _sources(corpus: PublicCorpus, files: Files) -> Files | Rows:
    if not corpus.read:
        return files
    return Rows({None: [to_stored(example) for path, _ in files for example in corpus.read(path)]})


def _failure(
    corpus: PublicCorpus,
    failed: Mapping[str, Sequence[RemoteFile]],
    failures: Mapping[RemoteFile, str],
    cache: Path,
) -> str:
    lines = [
        f"{corpus.name} lacks {', '.join(failed)}, because {counted(len(failures), 'file')} could not be had:"
    ]
    lines += [f"  {file.address}: {cause}" for file, cause in list(failures.items())[:_NAMED]]
    if len(failures) > _NAMED:
        lines.append(f"  and {len(failures) - _NAMED} more")
    lines.append(
        "Run the command again to retry just those, or set DPROBE_MIRROR to a URL or folder that has them."
    )
    elsewhere = [] if cache == Options.parse({}).cache else ["--cache", str(cache)]
    for files in failed.values():
        had = {file.split: str(cache / "downloads" / file.address) for file in files if file not in failures}
        if len(files) == 3 and set(had) == {"dev", "test"}:
            words = [f"{corpus.name}-small", "--lang", corpus.lang]
            words += ["--train", had["dev"], "--test", had["test"]]
            lines.append(
                f"To train on the dev file instead:\n  dprobe data add {shlex.join(words + elsewhere)}"
            )
    return "\n".join(lines)
