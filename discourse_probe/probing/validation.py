"""From the options of validation to the experiments that they mean on one selection."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from discourse_probe.config.validation import Validation, ValidationOptions
from discourse_probe.data.checks import obstacle
from discourse_probe.data.narrowing import checked_values, no_such_attribute
from discourse_probe.data.small_dev import is_too_small
from discourse_probe.errors import DprobeError
from discourse_probe.log import counted, log
from discourse_probe.probing.cross_validation import divide
from discourse_probe.probing.erasure import RARE, with_rare_pooled
from discourse_probe.probing.experiments import Subject
from discourse_probe.probing.selection import Selection
from discourse_probe.results.groups import too_many_values
from discourse_probe.tasks.attributes import MOST_GROUPS, Grouping, values_of
from discourse_probe.tasks.protocols import STANDARD
from discourse_probe.tasks.scores import whole_sample

_USUAL_FOLDS = 5


def with_validation(selection: Selection, options: ValidationOptions) -> list[Selection]:
    """The selection for each training size and erasure. An option that the task cannot take gives a warning."""
    if not selection.examples["train"]:
        return [selection]
    if options.folds is None and not options.test_folds:
        options = replace(options, folds=_folds_for_small_dev(selection))
    if options == ValidationOptions():
        return [selection]
    unusable = unusable_options(selection, options)
    for message in unusable.values():
        log.warning(message)
    is_main_metric = options.select == selection.problem.metric
    validation = Validation(
        folds=options.folds or None,
        test_folds=options.test_folds,
        select=None if is_main_metric or "select" in unusable else options.select,
        class_weight=None if "class_weight" in unusable else options.class_weight,
    )
    sizes = _train_sizes(selection, validation, options.train_size) if options.train_size else [None]
    return [
        replace(selection, validation=replace(validation, train_size=size, erase=attribute))
        for size, attribute in product(sizes, options.erase or [None])
    ]


def _folds_for_small_dev(selection: Selection) -> int | None:
    """The number of folds that choose in place of a dev split that is too small, if any can. It says so."""
    train, dev = selection.examples["train"], selection.examples["dev"]
    if selection.entry.protocol != STANDARD.name or obstacle(selection.shape, selection.examples):
        return None
    shape = selection.shape
    outlines = list(map(shape.metrics.outline, dev, selection.problem.splits["dev"].gold))
    is_drawn = any(source.drawn_dev for source in selection.sources if source.name != selection.eval_data)
    if not is_too_small(shape, outlines, len(train), is_drawn):
        return None
    for folds in range(_USUAL_FOLDS, 1, -1):
        if not obstacle_in_division(replace(selection, validation=Validation(folds=folds))):
            documents = {example.doc for example in dev}
            extent = f" in {counted(len(documents), 'document')}" if all(documents) else ""
            log.info(
                f"{selection.title}: dev has only {counted(len(dev), 'example')}{extent}, so {folds} folds of "
                f"train and dev choose the layer and settings. With --folds 0, dev does."
            )
            return folds
    return None


def unusable_options(selection: Selection, options: ValidationOptions) -> dict[str, str]:
    """The options that were given and do not apply to a selection's task, each with a message."""
    shape, found = selection.shape, {}
    place = f"{selection.entry.task} on {selection.entry.data}"
    if options.class_weight and not shape.items.has_classes:
        found["class_weight"] = f"--class-weight has no effect on {place}, whose answers are not classes."
    if options.select and selection.examples["train"]:
        example, answer = selection.examples["train"][0], selection.problem.splits["train"].gold[0]
        metrics = shape.metrics.scores(
            selection.problem.metric, [shape.metrics.outline(example, answer)], [answer], whole_sample
        ).metrics
        metrics = {name: score for name, score in metrics.items() if name not in shape.metrics.final_metrics}
        if options.select not in metrics:
            found["select"] = (
                f"--select {options.select} has no effect on {place}, which has {', '.join(metrics)}."
            )
    return found


def obstacle_in_division(selection: Selection) -> str | None:
    """Why some training run of a selection has too little to learn from, if one has."""
    try:
        cross_validation = selection.cross_validation
    except DprobeError as error:
        return str(error)
    validation = selection.validation
    for cut in () if cross_validation.is_plain else cross_validation.training_runs:
        train, dev = selection.examples_at(cut.train), selection.examples_at(cut.dev)
        cause = obstacle(selection.shape, {"train": train, "dev": dev, "test": dev})
        if cause:
            where = (
                f"with --train-size {validation.train_size}"
                if validation.train_size
                else "in one of the folds"
            )
            return f"{where}, {cause}"
    return None


def obstacle_to_erasure(selection: Selection) -> str | None:
    attribute = selection.validation.erase
    if not attribute:
        return None
    train = selection.examples["train"]
    values = values_of(train, attribute)
    if not any(values):
        return f"it has {no_such_attribute(selection.entry.data, train, attribute)}"
    pooled = with_rare_pooled(values)
    grouping = Grouping(pooled)
    if not grouping.is_usable or 3 * pooled.count(RARE) > len(values) - values.count(None):
        return (
            f"{attribute!r} has more than {MOST_GROUPS} values, with over a third of its examples among the rare "
            f"ones, or long texts, which is too much to erase"
        )
    if len(grouping.names) < 2:
        return f"every training example has {attribute}={grouping.names[0]}, so there is nothing to erase"
    return None


def check_groups(subjects: Sequence[Subject], attributes: Sequence[str]) -> None:
    """Fail for a ``--by`` that none of the subjects has, and say which lack one that others have."""
    for attribute in attributes:
        lacking = [subject for subject in subjects if not subject.attribute_columns.get(attribute)]
        if lacking and len(lacking) == len(subjects):
            checked_values(lacking[0].entry.data, lacking[0].entry.task, lacking[0].all_examples, attribute)
            raise too_many_values(attribute)
        for title in dict.fromkeys(subject.title for subject in lacking):
            log.info(f"{title} has no groups by {attribute}.")


def _train_sizes(selection: Selection, validation: Validation, asked: tuple[int, ...]) -> list[int | None]:
    """A size beyond the data becomes the data's own."""
    try:
        most = max(len(cut.train) for cut in divide(selection.examples, validation).training_runs)
    except DprobeError:
        return [None]  # which is refused with the cause
    if asked[-1] > most:
        entry = selection.entry
        log.info(
            f"{entry.task} on {entry.data} has {counted(most, 'example')} to train on, so the curve ends there."
        )
    return list(dict.fromkeys(min(size, most) for size in asked))
