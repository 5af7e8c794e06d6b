"""From the options of validation to what they mean on one subject."""

from collections.abc import Sequence
from dataclasses import replace

from discourse_probe.config.validation import Validation, ValidationOptions
from discourse_probe.data.checks import obstacle
from discourse_probe.data.narrowing import checked_values
from discourse_probe.data.small_dev import is_too_small
from discourse_probe.errors import DprobeError, unknown
from discourse_probe.experiments.subject import Subject
from discourse_probe.log import counted, log
from discourse_probe.statistics.groups import too_many_values
from discourse_probe.tasks.metrics import whole_sample
from discourse_probe.tasks.protocols import STANDARD

_USUAL_FOLDS = 5


def with_validation(subject: Subject, options: ValidationOptions) -> Subject:
    """The subject with its folds, metric and weights. An option that its task cannot take gives a warning."""
    if not subject.examples["train"]:
        return subject
    needs_folds = options.folds is None and not options.test_folds
    folds = _folds_for_small_dev(subject) if needs_folds else options.folds or None
    obstacles = _obstacles_to_options(subject, options)
    for message in obstacles.values():
        log.warning(message)
    is_main_metric = not options.select or options.select == subject.problem.metric
    validation = Validation(
        folds=folds,
        test_folds=options.test_folds,
        select=None if is_main_metric or "select" in obstacles else options.select,
        class_weight=None if "class_weight" in obstacles else options.class_weight,
    )
    return subject if validation == subject.validation else replace(subject, validation=validation)


def check_options_apply(subjects: Sequence[Subject], options: ValidationOptions) -> None:
    """Fail for an option that has no effect on any of the subjects."""
    obstacles = [_obstacles_to_options(subject, options) for subject in subjects]
    for name, message in obstacles[0].items():
        if all(name in others for others in obstacles):
            raise DprobeError(f"{message} Leave it out.")


def _folds_for_small_dev(subject: Subject) -> int | None:
    """The number of folds that choose in place of a dev split that is too small, if any can. It says so."""
    train, dev = subject.examples["train"], subject.examples["dev"]
    shape = subject.shape
    if subject.entry.protocol != STANDARD.name or obstacle(shape, {"train": train, "dev": dev, "test": dev}):
        return None
    outlines = list(map(shape.metrics.outline, dev, subject.problem.splits["dev"].gold))
    is_drawn = any(source.drawn_dev for source in subject.sources)
    if not is_too_small(shape, outlines, len(train), is_drawn):
        return None
    for folds in range(_USUAL_FOLDS, 1, -1):
        if not obstacle_in_folds(replace(subject, validation=Validation(folds=folds))):
            documents = {example.doc for example in dev}
            extent = f" in {counted(len(documents), 'document')}" if all(documents) else ""
            log.info(
                f"{subject.title}: dev has only {counted(len(dev), 'example')}{extent}, so {folds} folds of "
                f"train and dev choose the layer and settings. With --folds 0, dev does."
            )
            return folds
    return None


def _obstacles_to_options(subject: Subject, options: ValidationOptions) -> dict[str, str]:
    """The options that were given and do not apply to a subject's task, each with a message."""
    shape, place, obstacles = subject.shape, subject.task_on_data, {}
    if options.class_weight and not shape.items.has_classes:
        obstacles["class_weight"] = f"--class-weight has no effect on {place}, whose answers are not classes."
    if options.select and subject.examples["train"]:
        answered = zip(subject.examples["train"], subject.problem.splits["train"].gold, strict=True)
        example, answer = max(
            answered, key=lambda pair: shape.metrics.weight(pair[1])
        )  # one that has every score
        outline = shape.metrics.outline(example, answer)
        scores = shape.metrics.scores(subject.problem.metric, [outline], [answer], whole_sample)
        metrics = [name for name in scores.metrics if name not in shape.metrics.final_metrics]
        if options.select not in metrics:
            offered = ", ".join(metrics)
            obstacles["select"] = f"--select {options.select} has no effect on {place}, which has {offered}."
    return obstacles


def obstacle_in_folds(subject: Subject) -> str | None:
    """Why some training run of a subject has too little to learn from, if one has."""
    try:
        cross_validation = subject.cross_validation
    except DprobeError as error:
        return str(error)
    size = subject.validation.train_size
    for split in () if cross_validation.is_plain else cross_validation.training_runs:
        train, dev = subject.examples_at(split.train), subject.examples_at(split.dev)
        if cause := obstacle(subject.shape, {"train": train, "dev": dev, "test": dev}):
            return f"with --train-size {size}, {cause}" if size else f"in one of the folds, {cause}"
    return None


def check_groups(subjects: Sequence[Subject], attributes: Sequence[str]) -> None:
    """Fail for a ``--by`` that none of the subjects has, and say which lack one that others have."""
    for attribute in attributes:
        lacking = []
        for subject in subjects:
            if not (subject.attribute_columns.get(attribute) or subject.item_columns.get(attribute)):
                lacking.append(subject)
        if lacking and len(lacking) == len(subjects):
            first, item_columns = lacking[0], lacking[0].item_columns
            if first.shape.by_item and attribute not in (*first.attribute_columns, *item_columns):
                raise unknown("attribute", attribute, [*item_columns, *first.attribute_columns])
            if attribute not in item_columns:
                checked_values(first.entry.data, first.entry.task, first.all_examples, attribute)
            raise too_many_values(attribute)
        for title in dict.fromkeys(subject.title for subject in lacking):
            log.info(f"{title} has no groups by {attribute}.")
