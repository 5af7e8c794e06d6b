"""Whether a probe could learn anything from a dataset, and what a reader of its scores should know."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from discourse_probe.log import counted
from discourse_probe.tasks import SPLITS
from discourse_probe.tasks.examples import Example, Splits
from discourse_probe.tasks.fields import some_labels
from discourse_probe.tasks.shape import Shape

_MINIMUM = {"train": 5, "dev": 1, "test": 1}
_FEW_TEST_EXAMPLES = 20
_NO_LABEL = re.compile(r"(?i:nan|na|n/a|<na>|null|#n/a|#nv|#[a-z/0]+[!?])|None|-1|-100|-999?|[?-]")


def obstacle(shape: Shape, splits: Splits) -> str | None:
    """Why a probe cannot be trained and scored on these examples, if it cannot."""
    sizes = {split: len(splits[split]) for split in SPLITS}
    if not shape.reading.is_trained_on:
        return None if splits["test"] else "it has no items"
    if is_for_testing(splits):
        return "it has no train split. Train on another dataset, and give this one to --eval-data"
    if any(sizes[split] < _MINIMUM[split] for split in SPLITS):
        return (
            f"it is too small to mean anything, with {_in_words(sizes)} examples. "
            f"The minimum is {_in_words(_MINIMUM)}, and a useful score takes hundreds"
        )
    classes = classes_of(splits["train"])
    if len(classes) == 1:
        return f"every training example has the label {classes.pop()!r}. The minimum is 2 classes"
    return shape.reading.obstacle(splits["train"])


def is_for_testing(splits: Splits) -> bool:
    return bool(splits["test"]) and not splits["train"]


def doubts(shape: Shape, splits: Splits) -> list[str]:
    """What a reader of the scores should know about the data."""
    notes = []
    if len(splits["test"]) < _FEW_TEST_EXAMPLES:
        notes.append(f"With only {counted(len(splits['test']), 'test example')}, the scores mean little.")
    notes += _alike_labels(classes_of(chain(*splits.values())))
    known = classes_of(splits["train"])
    for split in ("dev", "test"):
        unseen = [example for example in splits[split] if not known.issuperset(example.classes)]
        if unseen:
            count, listed = counted(len(unseen), f"{split} example"), some_labels(classes_of(unseen) - known)
            notes.append(f"{count} with a label that train lacks ({listed}) counted as wrong.")
    notes += shape.reading.doubts(splits)
    notes += _contradictions(splits)
    if near_copies := _near_copies(splits):
        count = counted(near_copies, "test example")
        notes.append(f"Train has {count} in another order, letter case or spacing.")
    return notes


def overlaps(keys: Mapping[str, Sequence[str]]) -> list[str]:
    """What to say of examples that are in two splits. ``keys`` has each example's ``text_key``, by split."""
    notes = []
    for later, earlier in (("test", "train"), ("dev", "train"), ("test", "dev")):
        seen = set(keys[earlier])
        shared = sum(key in seen for key in keys[later])
        if shared:
            notes.append(
                f"{shared:,} of the {counted(len(keys[later]), f'{later} example')} also in {earlier}: "
                f"the {later} score may reward memorising them."
            )
    return notes


def stand_in_labels(labels: Iterable[str]) -> list[str]:
    """What to say of labels that usually stand for a missing one."""
    suspect = {label for label in labels if _NO_LABEL.fullmatch(label)}
    if not suspect:
        return []
    return [f"A label that usually means a missing one counts as a class: {some_labels(suspect)}."]


def classes_of(examples: Iterable[Example]) -> set[str]:
    return {label for example in examples for label in example.classes}


def _alike_labels(labels: set[str]) -> list[str]:
    spellings: dict[str, str] = {}
    for label in sorted(labels):
        visible = "".join(filter(str.isprintable, unicodedata.normalize("NFKC", label)))
        first = spellings.setdefault(visible.casefold().rstrip("."), label)
        if first != label:
            return [f"Labels that look alike count as different classes, such as {first!r} and {label!r}."]
    return []


def _contradictions(splits: Splits) -> list[str]:
    """A note on how many texts have conflicting labels, and on the ceiling that this puts on test accuracy."""
    examples = [example for example in chain(*splits.values()) if example.classes]
    conflict_count = sum(len(labels) > 1 for labels in _labels_by_input(examples))
    if not conflict_count:
        return []
    noun = "pair" if len(examples[0].texts) == 2 else "text"
    verb = "stands" if conflict_count == 1 else "stand"
    note = f"{counted(conflict_count, noun)} {verb} on two or more rows with different labels"
    test = splits["test"]
    reachable = sum(max(labels.values()) for labels in _labels_by_input(test))
    if reachable < len(test) and all(len(example.classes) == 1 for example in test):
        ceiling = math.ceil(1000 * reachable / len(test)) / 1000
        note += f", so test accuracy cannot pass {ceiling:g}"
    return [f"{note}."]


def _labels_by_input(examples: Iterable[Example]) -> list[Counter[tuple[str, ...]]]:
    """The labels of each distinct input. The same words at two places of a document differ in their context."""
    labels: dict[object, Counter[tuple[str, ...]]] = {}
    for example in examples:
        labels.setdefault((example.texts, example.place), Counter())[example.classes] += 1
    return list(labels.values())


def _near_copies(splits: Splits) -> int:
    """The number of test examples that train has, but not letter for letter."""
    exact = {example.texts for example in splits["train"]}
    loose = {hash(example.loose_identity()) for example in splits["train"]}
    return sum(
        example.texts not in exact and hash(example.loose_identity()) in loose for example in splits["test"]
    )


def _in_words(sizes: Mapping[str, int]) -> str:
    return f"{sizes['train']} train, {sizes['dev']} dev and {sizes['test']} test"
