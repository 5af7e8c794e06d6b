"""``--eval-data``: train and tune on one dataset, and test on others."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from discourse_probe.data.checks import classes_of
from discourse_probe.data.fetching.corpora import CORPORA
from discourse_probe.data.label_maps import ORIGINAL, UNIFIED, LabelMap, label_map
from discourse_probe.errors import DprobeError
from discourse_probe.evidence.interface import Evidence, Planning
from discourse_probe.evidence.transfer_matrices import (
    matrices_of,
    matrix_in_words,
    transfer_note,
    transfer_section,
)
from discourse_probe.exhibits.charts import Chart
from discourse_probe.exhibits.citing import cited, listed, unbroken
from discourse_probe.exhibits.palette import Palette
from discourse_probe.exhibits.sheets import Sheet
from discourse_probe.experiments.joining import (
    ADVICE_ON_LABELS,
    check_alike,
    overlap_notes,
    with_foreign_labels,
)
from discourse_probe.experiments.subject import Subject
from discourse_probe.statistics.curves import Curve
from discourse_probe.tasks.fields import some_labels

_MOST_UNKNOWN = 0.1


class Transfer(Evidence):
    name = "transfer"

    def experiments(self, subject: Subject, planning: Planning) -> list[Subject]:
        if not planning.options.data.eval_data:
            return [subject]
        cells, labels = [], label_map(planning.options.data.labels)
        for target in planning.test_sets(subject):
            try:
                is_own = target.entry.data == subject.entry.data
                cells.append(subject if is_own else tested_on(subject, target, labels))
            except DprobeError as error:
                planning.leave_out(f"{subject.name}, tested on {target.entry.data}", error)
        return cells

    def section(self, curves: Sequence[Curve], palette: Palette) -> Iterator[Chart | Sheet]:
        return transfer_section(list(matrices_of(curves)))

    def set_apart(self, curves: Sequence[Curve]) -> list[Curve]:
        return [curve for matrix in matrices_of(curves) if matrix.is_large for curve in matrix.across]

    def task_findings(self, curves: Sequence[Curve]) -> list[str]:
        return [matrix_in_words(matrix) for matrix in matrices_of(curves) if matrix.is_large]

    def data_sentences(self, curves: Sequence[Curve]) -> Iterator[str]:
        across = [curve for curve in curves if curve.experiment.is_transfer]
        if not across:
            return
        sources, targets = {curve.experiment.data for curve in across}, []
        for curve in sorted(across, key=lambda curve: curve.experiment.tested_on):
            dataset, size = curve.provenance.datasets[-1], len(curve.experiment.splits["test"])
            described = f"{cited(dataset)} ({size:,} examples)"
            targets.append(unbroken(dataset.name) if dataset.name in sources else described)
        trained, tested = f"on {' or '.join(map(unbroken, sorted(sources)))}", f"on {listed(targets)}"
        if sources == {curve.experiment.tested_on for curve in across}:
            apart = {curve.experiment.data for curve in curves} - sources
            trained = "on one of these"
            trained += f" (but for {listed(map(unbroken, sorted(apart)))})" if apart else ""
            tested = "on the others" if len(across) >= len(sources) * (len(sources) - 1) else "on others"
        order = "with every choice made before that test"
        yield f"For transfer, we train {trained} and test {tested}, {order}."


def tested_on(source: Subject, target: Subject, asked: LabelMap | None) -> Subject:
    """Train and dev of a narrowed ``source``, with the test split of a ``target`` that is not narrowed yet.

    Unless labels are ``asked`` for, the target has those of its ``_possible_maps`` that agree best with the source's.
    """
    check_alike(source, target)
    name = target.entry.data
    empty = replace(target, examples={"train": [], "dev": []}, addresses={"train": [], "dev": []})
    only_test = empty.with_test_of([target])
    if not only_test.all_examples:
        raise DprobeError(f"{name} has no test examples of {source.entry.task}.")
    known = classes_of(source.examples["train"])
    maps = [asked] if asked else _possible_maps(source, target)
    ways = [only_test.narrowed(labels, source.where) for labels in maps]
    target = min(ways, key=lambda way: len(with_foreign_labels(way.all_examples, known, source.labels)))
    _check_labels(source, target, known)
    notes = [transfer_note(source.entry.data, name), *overlap_notes(source, target)]
    if absent := known - classes_of(target.all_examples):
        notes.append(f"No test example of {name} has the label {some_labels(absent)}.")
    if target.limit != source.limit and target.limit:
        notes.append(f"{name} has --limit {target.limit}.")
    return replace(
        source.with_test_of([target]),
        eval_data=name,
        sources=[*source.sources, *target.sources],
        parts=[*(source.parts or [source]), target],
        notes=[*(source.notes if source.parts else ()), *notes],
    )


def _possible_maps(source: Subject, target: Subject) -> list[LabelMap | None]:
    """The target's maps in order of preference. None leaves the target's labels as they are stored.

    A map that a user stored the target with always holds. A user's map for the source may rename one of its labels
    to another, so a target that already agrees does not get it.
    """
    [stored] = target.sources
    has_usual_map = target.labels and stored.is_corpus and target.labels.name == CORPORA[stored.name].labels
    if target.labels and not has_usual_map:
        return [None]
    if source.labels and source.labels.name != UNIFIED:
        return [None, source.labels]
    return [source.labels or label_map(ORIGINAL), None]


def _check_labels(source: Subject, target: Subject, known: set[str]) -> None:
    """A few unknown labels are scored as wrong, as they are within a dataset. Many mean another scheme."""
    test = target.all_examples
    strangers = with_foreign_labels(test, known, source.labels)
    if len(strangers) > _MOST_UNKNOWN * len(test):
        raise DprobeError(
            f"The {source.entry.task} labels do not agree: {len(strangers):,} of the {len(test):,} test examples "
            f"of {target.entry.data} have one that {source.entry.data} does not train on "
            f"({some_labels(classes_of(strangers) - known)}). It has {some_labels(known)}. {ADVICE_ON_LABELS}."
        )
