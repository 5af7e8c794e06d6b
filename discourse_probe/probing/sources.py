"""What ``probe`` trains and tests on: from its options to selections of the cache, with their labels and conditions."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from discourse_probe.config.framing import NONE
from discourse_probe.config.options import POOLINGS, FeatureOptions, Options
from discourse_probe.data.datasets import Dataset
from discourse_probe.data.label_maps import ORIGINAL, LabelMap, label_map
from discourse_probe.errors import DprobeError
from discourse_probe.log import log
from discourse_probe.probing.experiments import Subject
from discourse_probe.probing.missing_features import title
from discourse_probe.probing.probes import Probe
from discourse_probe.probing.queries import Query
from discourse_probe.probing.selection import Selection, find_entries, note_narrowing, select
from discourse_probe.probing.transfer import joined, tested_on
from discourse_probe.results.provenance import DataSource
from discourse_probe.store.catalog import Entry
from discourse_probe.store.sources import training_sets


def selections_for(probe: Probe, options: Options) -> list[Selection]:
    """One that cannot be had is an error if it is all there is, and otherwise left out with a warning."""
    query, labels = Query.of(options), label_map(options.data.labels)
    sets = training_sets(options.data.data, options.cache)
    single = [str(parts[0]) for parts in sets if len(parts) == 1]
    groups = []
    if single or not sets:
        groups += [[selection] for selection in _fitting(replace(query, data=single), probe)]
    for first, *others in (parts for parts in sets if len(parts) > 1):
        groups += _with_counterparts(
            _fitting(replace(query, data=[str(first)]), probe), list(map(str, others)), query
        )
    note_narrowing(list(chain(*groups)), query)
    sources, refusals = [], []
    for parts in groups:
        try:
            sources.append(joined([part.narrowed(labels, options.data.where) for part in parts]))
        except DprobeError as error:
            refusals.append((title(parts[0].entry), error))
    _report(refusals, sources)
    check_labels_apply(labels, sources)
    targets = [
        str(name) for name in chain(*training_sets(options.data.eval_data, options.cache, to_train=False))
    ]
    return _transfers(sources, targets, query, labels) if targets else sources


def check_labels_apply(labels: LabelMap | None, subjects: Sequence[Subject]) -> None:
    if (
        labels
        and labels.name != ORIGINAL
        and subjects
        and all(subject.labels != labels for subject in subjects)
    ):
        raise DprobeError(f"--labels has no effect on {subjects[0].title}: it knows none of its labels.")


def _fitting(query: Query, probe: Probe) -> list[Selection]:
    """A task that the probe cannot take is an error if it was asked for, or is all there is."""
    fitting: list[tuple[Entry, Dataset]] = []
    misfits: dict[str, dict[str, None]] = {}
    for entry, dataset in find_entries(query):
        cause = probe.obstacle_in_shape(dataset.shape)
        if cause:
            misfits.setdefault(cause, {})[entry.task] = None
        else:
            fitting.append((entry, dataset))
    for cause, tasks in misfits.items():
        message = f"There is no {probe.name} probe for {', '.join(tasks)}: {cause}."
        if query.tasks or not fitting:
            raise DprobeError(message)
        log.info(message)
    return [_to_probe(entry, dataset, query) for entry, dataset in fitting]


def _to_probe(entry: Entry, dataset: Dataset, query: Query) -> Selection:
    selection = select(entry, dataset, query)
    return replace(selection, sources=[DataSource.of(dataset, selection.limit, query.cache)])


def _with_counterparts(
    selections: Sequence[Selection], names: Sequence[str], query: Query
) -> list[list[Selection]]:
    """Each selection with the same features of the named datasets, where all of them have its task."""
    groups, refusals = [], []
    for selection in selections:
        try:
            groups.append([selection, *(_counterpart(selection, name, query) for name in names)])
        except DprobeError as error:
            if query.tasks:
                raise
            refusals.append((title(selection.entry), error))
    _report(refusals, groups)
    return groups


def _transfers(
    sources: Sequence[Selection], names: Sequence[str], query: Query, labels: LabelMap | None
) -> list[Selection]:
    """Each source with each named test split. Its own counts only where ``--data`` names it too."""
    cells, refusals = [], []
    targets: dict[object, Selection] = {}
    for source in (source for source in sources if source.examples["train"] or query.data):
        for name in names:
            key = name, repr(_alike(source, name, query))
            try:
                target = targets[key] = targets.get(key) or _counterpart(source, name, query)
                if target.entry.data != source.entry.data:
                    cells.append(tested_on(source, target, labels))
                elif query.data:
                    cells.append(source)
            except DprobeError as error:
                if query.data and query.tasks and key not in targets:  # it was never extracted
                    raise
                refusals.append((f"{title(source.entry)}, tested on {name}", error))
    if not cells and not refusals:
        raise DprobeError("--eval-data is the data that the probes train on. Name another with --data.")
    _report(refusals, cells)
    return cells


def _counterpart(selection: Selection, name: str, query: Query) -> Selection:
    alike = _alike(selection, name, query)
    return _to_probe(*find_entries(alike)[0], alike)


def _alike(selection: Selection, name: str, query: Query) -> Query:
    """The query for a selection's features of another dataset."""
    entry = selection.entry
    features = FeatureOptions(
        protocol=entry.protocol,
        precision=entry.precision,
        max_tokens=tuple(entry.max_tokens),
        pooling=selection.pooling.name if selection.pooling.name in POOLINGS else None,
        layers=selection.layers,
        context=entry.context,
        template=entry.template or NONE,
        chat=entry.chat,
    )
    return replace(
        query,
        models=[entry.model],
        data=[name],
        tasks=[entry.task],
        features=features,
        lang=None,
        by_name=True,
    )


def _report(refusals: Sequence[tuple[str, DprobeError]], remaining: Sequence[object]) -> None:
    if refusals and not remaining:
        raise refusals[0][1]
    for what, error in refusals:
        log.warning(f"Leaving out {what}. {error}")
