"""What ``probe`` trains and tests on: from its options to cached subjects, with their labels and conditions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from discourse_probe.config.framing import NONE
from discourse_probe.config.objects import Rows
from discourse_probe.config.options import POOLINGS, FeatureOptions, Options
from discourse_probe.data.datasets import Dataset
from discourse_probe.data.label_maps import ORIGINAL, LabelMap, label_map
from discourse_probe.errors import DprobeError
from discourse_probe.experiments.cached import CachedSubject, find_entries, note_narrowing, select
from discourse_probe.experiments.joining import joined
from discourse_probe.experiments.missing_features import title
from discourse_probe.experiments.queries import Query
from discourse_probe.experiments.subject import Subject
from discourse_probe.log import log
from discourse_probe.results.provenance import DataSource
from discourse_probe.store.catalog import Entry
from discourse_probe.store.sources import training_sets
from discourse_probe.tasks.shape import Shape

ShapeObstacle = Callable[[Shape], str | None]


class CachedSubjects:
    """A subject that cannot be had is an error if it is all there is, and otherwise left out with a warning."""

    def __init__(self, options: Options) -> None:
        self._options, self._query = options, Query.of(options)
        self._targets: dict[tuple[str, str], CachedSubject] = {}
        self.left_out: list[tuple[str, DprobeError]] = []
        """The test sets that could not be had."""

    def sources(self, probe: str, obstacle_in_shape: ShapeObstacle) -> list[Subject]:
        """The subjects to train on, with their labels and conditions."""
        options, query, labels = self._options, self._query, label_map(self._options.data.labels)
        sets = training_sets(options.data.data, options.cache)
        single = [str(parts[0]) for parts in sets if len(parts) == 1]
        groups = []
        if single or not sets:
            subjects = _fitting(replace(query, data=single), probe, obstacle_in_shape)
            groups += [[subject] for subject in subjects]
        for first, *others in sets:
            if others:
                subjects = _fitting(replace(query, data=[str(first)]), probe, obstacle_in_shape)
                groups += _with_counterparts(subjects, list(map(str, others)), query)
        note_narrowing(list(chain(*groups)), query)
        sources, left_out = [], []
        for parts in groups:
            try:
                sources.append(joined([part.narrowed(labels, options.data.where) for part in parts]))
            except DprobeError as error:
                left_out.append((title(parts[0].entry), error))
        report_left_out(left_out, sources)
        check_labels_apply(labels, sources)
        return sources

    def test_sets(self, source: Subject) -> Iterator[Subject]:
        """A source's features of each ``--eval-data``. Its own dataset counts only where ``--data`` names it too."""
        query = self._query
        names = sources_to_test_on(self._options) if source.examples["train"] or query.data else []
        for name in map(str, names):
            key = name, repr(_alike(source, name, query))
            try:
                self._targets[key] = self._targets.get(key) or _counterpart(source, name, query)
            except DprobeError as error:
                if query.data and query.tasks:  # it was never extracted
                    raise
                self.left_out.append((f"{title(source.entry)}, tested on {name}", error))
                continue
            if query.data or self._targets[key].entry.data != source.entry.data:
                yield self._targets[key]


def sources_to_test_on(options: Options) -> list[str | Rows]:
    """The names, paths or rows of ``--eval-data``."""
    return list(chain(*training_sets(options.data.eval_data, options.cache, to_train=False)))


def check_labels_apply(labels: LabelMap | None, subjects: Sequence[Subject]) -> None:
    has_effect = any(subject.labels == labels for subject in subjects)
    if labels and labels.name != ORIGINAL and subjects and not has_effect:
        raise DprobeError(f"--labels has no effect on {subjects[0].title}: it knows none of its labels.")


def _fitting(query: Query, probe: str, obstacle_in_shape: ShapeObstacle) -> list[CachedSubject]:
    """A task that the probe cannot take is an error if it was asked for, or is all there is."""
    fitting: list[tuple[Entry, Dataset]] = []
    obstacles: dict[str, dict[str, None]] = {}
    for entry, dataset in find_entries(query):
        if cause := obstacle_in_shape(dataset.shape):
            obstacles.setdefault(cause, {})[entry.task] = None
        else:
            fitting.append((entry, dataset))
    for cause, tasks in obstacles.items():
        message = f"There is no {probe} probe for {', '.join(tasks)}: {cause}."
        if query.tasks or not fitting:
            raise DprobeError(message)
        log.info(message)
    return [_to_probe(entry, dataset, query) for entry, dataset in fitting]


def _to_probe(entry: Entry, dataset: Dataset, query: Query) -> CachedSubject:
    subject = select(entry, dataset, query)
    return replace(subject, sources=[DataSource.of(dataset, subject.limit, query.cache)])


def _with_counterparts(
    subjects: Sequence[CachedSubject], names: Sequence[str], query: Query
) -> list[list[CachedSubject]]:
    """Each subject with the same features of the named datasets, where all of them have its task."""
    groups, left_out = [], []
    for subject in subjects:
        try:
            groups.append([subject, *(_counterpart(subject, name, query) for name in names)])
        except DprobeError as error:
            if query.tasks:
                raise
            left_out.append((title(subject.entry), error))
    report_left_out(left_out, groups)
    return groups


def _counterpart(subject: Subject, name: str, query: Query) -> CachedSubject:
    alike = _alike(subject, name, query)
    return _to_probe(*find_entries(alike)[0], alike)


def _alike(subject: Subject, name: str, query: Query) -> Query:
    """The query for a subject's features of another dataset."""
    entry = subject.entry
    features = FeatureOptions(
        protocol=entry.protocol,
        precision=entry.precision,
        max_tokens=tuple(entry.max_tokens),
        pooling=subject.pooling.name if subject.pooling.name in POOLINGS else None,
        layers=subject.layers,
        context=entry.context,
        template=entry.template or NONE,
        chat=entry.chat,
    )
    named = replace(query, models=[entry.model], data=[name], tasks=[entry.task])
    return replace(named, features=features, lang=None, by_name=True)


def report_left_out(left_out: Sequence[tuple[str, DprobeError]], remaining: Sequence[object]) -> None:
    if left_out and not remaining:
        raise left_out[0][1]
    for what, error in left_out:
        log.warning(f"Leaving out {what}. {error}")
