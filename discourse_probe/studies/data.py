"""The datasets of a study. A public corpus is fetched when first named, and a ``[[dataset]]`` added if need be."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain

from discourse_probe.config.objects import Rows
from discourse_probe.config.options import Options
from discourse_probe.data.datasets import Dataset
from discourse_probe.data.fetching.corpora import CORPORA
from discourse_probe.data.label_maps import label_map
from discourse_probe.errors import DprobeError
from discourse_probe.experiments.sources import sources_to_test_on
from discourse_probe.extraction.fitting import fitting_datasets
from discourse_probe.extraction.pipeline import add_datasets
from discourse_probe.files.digests import digest
from discourse_probe.log import log
from discourse_probe.management.corpora import default_tasks, fetch_corpora
from discourse_probe.management.datasets import add_dataset
from discourse_probe.store.added_datasets import AddedDatasets
from discourse_probe.store.sources import read_data, training_sets
from discourse_probe.studies.records import Run, going_on
from discourse_probe.studies.study_files import Keywords
from discourse_probe.tasks import task_order


class StudyData:
    """Each dataset is read once, however many models and experiments have it. One that cannot be had is left out."""

    def __init__(self, done: Run) -> None:
        self._done = done
        self._failed = list(done.left_out)
        self._read: dict[tuple[str, tuple[str, ...], str], list[Dataset]] = {}

    def training_sets(self, specs: Sequence[str | Rows], options: Options) -> list[list[Dataset]]:
        """For each ``--data`` and task, the datasets that train together."""
        known: dict[tuple[str, str], Dataset] = {}
        sets: dict[object, list[Dataset]] = {}
        for sources in training_sets(specs, options.cache, to_train=options.needs_train):
            by_task: dict[str, list[Dataset]] = {}
            for source in sources:
                for dataset in self._datasets(source, options, known, is_named=bool(options.data.data)):
                    by_task.setdefault(dataset.task, []).append(dataset)
            for task, parts in by_task.items():
                if len(parts) < len(sources):
                    log.info(f"Leaving out {task} on {'+'.join(map(str, sources))}: not every part has it.")
                elif options.data.data or parts[0].splits["train"] or not options.needs_train:
                    sets[task, frozenset(part.name for part in parts)] = parts
        return list(sets.values())

    def targets(self, tasks: Collection[str], options: Options) -> list[Dataset]:
        """The datasets of each ``--eval-data``, for some tasks."""
        wanted = options.data.task or tuple(sorted(tasks, key=task_order))
        options = replace(options, data=replace(options.data, task=wanted))
        known: dict[tuple[str, str], Dataset] = {}
        for source in sources_to_test_on(options) if tasks else ():
            self._datasets(source, options, known, is_named=True)
        return [dataset for dataset in known.values() if dataset.task in tasks]

    def _datasets(
        self, source: str | Rows, options: Options, known: dict[tuple[str, str], Dataset], is_named: bool
    ) -> list[Dataset]:
        """The wanted tasks of one source, which are added to those ``known`` too."""
        is_awaited = source in self._done.to_fetch and source not in CORPORA
        if is_awaited or any(omission["what"] == source for omission in self._failed):
            return []
        if isinstance(source, str) and source in CORPORA and not self._fetched(source, options):
            return []
        with going_on(self._done, str(source)):
            key = str(source), options.data.task, digest(options.reading.key())
            if key not in self._read:
                taken = list(chain(*self._read.values()))
                self._read[key] = read_data(
                    source,
                    options.data.task,
                    options.cache,
                    options.reading,
                    taken,
                    needs_train=options.needs_train,
                )
            if not self._read[key] and is_named:
                raise DprobeError(f"It has no examples of {' or '.join(options.data.task)}.")
            fitting = fitting_datasets(self._read[key], options)
            add_datasets(known, fitting)
            return fitting
        return []

    def _fetched(self, corpus: str, options: Options) -> bool:
        """Fetch the wanted tasks that the cache lacks of a public corpus. False if it then has none of them."""
        cache, offered = options.cache, CORPORA[corpus].tasks
        wanted = [task for task in options.data.task or default_tasks(corpus, cache) if task in offered]
        absent = [task for task in wanted if task not in AddedDatasets(cache).tasks(corpus)]
        if not absent:
            return True
        if not options.action.dry_run:
            with going_on(self._done, corpus):
                fetch_corpora([corpus], absent, cache)
        elif corpus not in self._done.to_fetch:
            self._done.to_fetch.append(corpus)
        return not set(wanted).isdisjoint(AddedDatasets(cache).tasks(corpus))


def provide(declared: Sequence[Keywords], experiments: Sequence[Options], done: Run) -> None:
    """Add or fetch the declared datasets that are used. One that cannot be had is left out with its experiments."""
    common = experiments[0]
    specs = list(chain(*(options.data.every_dataset for options in experiments)))
    used = {name for spec in specs if isinstance(spec, str) for name in (spec, *spec.split("+"))}
    for keywords in declared:
        name = keywords["name"]
        if name in used or not all(options.data.data for options in experiments):
            with going_on(done, name):
                options = Options.parse({**keywords, "cache": common.cache})
                _provide(keywords, options, common.action.dry_run, done)


def _provide(keywords: Keywords, options: Options, is_dry_run: bool, done: Run) -> None:
    name, tasks, added = keywords["name"], options.data.task, AddedDatasets(options.cache)
    has_files = any(key in keywords for key in ("path", "train", "dev", "test"))
    is_stored = bool(added.tasks(name)) and set(tasks) <= set(added.tasks(name))
    if is_dry_run and not is_stored:
        done.to_fetch += [] if name in done.to_fetch else [name]
    elif not has_files and not is_dry_run:
        labels, spaced = label_map(options.data.labels), options.reading.restore_spaces
        wanted = tasks or (default_tasks(name, options.cache) if name in CORPORA else ())
        if labels or spaced or not is_stored or not set(wanted) <= set(added.tasks(name)):
            fetch_corpora([name], wanted, options.cache, restore_spaces=spaced, labels=labels)
    elif has_files and not (is_dry_run or (is_stored and "version" in keywords)):
        add_dataset(name, keywords.get("path", ()), options)
    for task in tasks if "version" in keywords else ():
        if task in added.tasks(name) and added.load(name, task).version != keywords["version"]:
            log.warning(
                f"The texts or labels of {task} on {name} are not those that this study was written from."
            )
