"""What ``--labels`` and ``--where`` make of a dataset's examples. Neither changes what a model reads."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from discourse_probe.config.conditions import Condition
from discourse_probe.data.datasets import SAMPLE
from discourse_probe.data.fetching.corpora import CORPORA
from discourse_probe.data.label_maps import ORIGINAL, LabelMap
from discourse_probe.errors import DprobeError
from discourse_probe.log import log
from discourse_probe.tasks import TASKS, shape_of
from discourse_probe.tasks.attributes import MISSING, Values, attribute_names, values_of
from discourse_probe.tasks.examples import Example, Splits
from discourse_probe.tasks.fields import some_labels
from discourse_probe.tasks.numbers import NumberStyle


@dataclass(frozen=True)
class Narrowed:
    examples: Splits
    kept: dict[str, list[int]]
    """Where each example stood in its split."""
    labels: LabelMap | None
    """The map that the examples have their labels from."""
    notes: list[str]


def narrow(
    name: str,
    task: str,
    splits: Splits,
    stored: LabelMap | None,
    asked: LabelMap | None,
    where: Sequence[Condition],
) -> Narrowed:
    """Relabel the examples of a task, and then keep those that meet the conditions.

    ``stored`` is the map that they have already. It holds unless another is ``asked`` for that applies to them.
    """
    examples = list(chain(*splits.values()))
    labels = asked if asked and asked.applies_to(task, examples) else stored
    notes = labels.notes(examples) if labels else []
    wanted = [not (labels and labels.leaves_out(example)) for example in examples]
    if labels and labels != stored:
        examples = list(map(labels.relabelled, examples))
    for condition in where:
        if task in TASKS and (view := shape_of(task).by_item):
            view.check_condition(examples, condition.name)
        met = meeting(condition, checked_values(name, task, examples, condition.name), f"{task} on {name}")
        wanted = [so_far and meets for so_far, meets in zip(wanted, met, strict=True)]
    chosen, kept, start = {}, {}, 0
    for split, split_examples in splits.items():
        kept[split] = [index for index in range(len(split_examples)) if wanted[start + index]]
        chosen[split] = [examples[start + index] for index in kept[split]]
        start += len(split_examples)
    return Narrowed(chosen, kept, None if labels and labels.name == ORIGINAL else labels, notes)


def checked_values(name: str, task: str, examples: Sequence[Example], attribute: str) -> Values:
    """One attribute of a dataset's examples. It fails if none of them has it."""
    values = values_of(examples, attribute)
    if not any(values):
        raise DprobeError(f"{task} on {name} has {no_such_attribute(name, examples, attribute)}.")
    return values


def no_such_attribute(name: str, examples: Sequence[Example], attribute: str) -> str:
    """The end of a message on the dataset of that name. A release may not have stored the attribute."""
    cause = f"no attribute {attribute!r}, only {', '.join(attribute_names(examples))}"
    is_newer = attribute == "marker_words" and "marker" in attribute_names(examples)
    if name == SAMPLE or (any(example.attributes for example in examples) and not is_newer):
        return cause
    again = f"dprobe data fetch {name} --replace" if name in CORPORA else "reading its files again"
    return f"{cause}. If an earlier dprobe stored it, {again} adds those that the files have"


def meeting(condition: Condition, values: Values, place: str) -> list[bool]:
    """Whether each value meets a condition. A value of the condition that nothing has is more likely a slip."""
    present = {MISSING if value is None else value for value in values}
    style = NumberStyle(present)
    numbers = {value: number for value in present if (number := style.number_of(value)) is not None}
    matched: set[str] = set()
    absent = []
    for text in condition.values:
        for wanted in _alternatives(text, present, style):
            ends = _ends(wanted, style)
            if ends and ".." in wanted:
                _check_range(f"{condition.name}={wanted}", ends, present - numbers.keys(), place)
            matching = present & {wanted}
            if ends:
                matching |= {value for value, number in numbers.items() if ends[0] <= number <= ends[1]}
            matched |= matching
            if not matching:
                absent.append(wanted)
    if absent:
        message = (
            f"No example of {place} has {condition.name}={','.join(absent)}. It has {some_labels(present)}."
        )
        if not matched and not condition.negated:
            raise DprobeError(message)
        log.warning(message)
    return [((MISSING if value is None else value) in matched) != condition.negated for value in values]


def _alternatives(text: str, present: set[str], style: NumberStyle) -> list[str]:
    """A comma parts values, but for one within a value, or within a range over numbers that have commas."""
    if text in present or (style.has_commas and ".." in text and _ends(text, style)):
        return [text]
    return [part.strip() for part in text.split(",")]


def _ends(wanted: str, style: NumberStyle) -> tuple[float, float] | None:
    """The lowest and highest number of a range such as ``2..5`` or ``6..``, or of a single number."""
    low, dots, high = wanted.partition("..")
    lowest = style.number_of(low.strip() or "-1e99")
    highest = style.number_of(high.strip() or "1e99") if dots else lowest
    return None if lowest is None or highest is None or not wanted else (lowest, highest)


def _check_range(condition: str, ends: tuple[float, float], not_numbers: set[str], place: str) -> None:
    """Fail where a range would drop examples that may well lie in it."""
    if ends[0] > ends[1]:
        raise DprobeError(
            f"--where {condition} ends before it starts. A comma parts two values; write 1.5 for 1,5."
        )
    unread = {value for value in not_numbers if re.search(r"\d", value)}
    if unread:
        raise DprobeError(
            f"--where {condition} needs plain numbers, and {place} has {some_labels(unread)}. Write those with a "
            f"decimal point, and without a unit or a mark between thousands."
        )
