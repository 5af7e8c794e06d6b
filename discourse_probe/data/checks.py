"""Whether a probe could learn anything from a dataset, and what a reader of its scores should know."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from discourse_probe.data.contradictions import contradiction_notes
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
    found = []
    if len(splits["test"]) < _FEW_TEST_EXAMPLES:
        found.append(f"With only {counted(len(splits['test']), 'test example')}, the scores mean little.")
    found += _alike_labels(classes_of(example for examples in splits.values() for example in examples))
    known = classes_of(splits["train"])
    for split in ("dev", "test"):
        unseen = [example for example in splits[split] if not known.issuperset(example.classes)]
        if unseen:
            count, listed = counted(len(unseen), f"{split} example"), some_labels(classes_of(unseen) - known)
            found.append(f"{count} with a label that train lacks ({listed}) counted as wrong.")
    found += shape.reading.doubts(splits)
    found += contradiction_notes(splits)
    near_copies = _near_copies(splits)
    if near_copies:
        found.append(
            f"Train has {counted(near_copies, 'test example')} in another order, letter case or spacing."
        )
    return found


def overlaps(keys: Mapping[str, Sequence[str]]) -> list[str]:
    """What to say of examples that are in two splits. ``keys`` has each example's ``text_key``, by split."""
    found = []
    for later, earlier in (("test", "train"), ("dev", "train"), ("test", "dev")):
        seen = set(keys[earlier])
        shared = sum(key in seen for key in keys[later])
        if shared:
            found.append(
                f"{shared:,} of the {counted(len(keys[later]), f'{later} example')} also in {earlier}: "
                f"the {later} score may reward memorising them."
            )
    return found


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
        first = spellings.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)
        if first != label:
            return [f"Labels that look alike count as different classes, such as {first!r} and {label!r}."]
    return []


def _near_copies(splits: Splits) -> int:
    """The number of test examples that train has, but not letter for letter."""
    exact = {example.texts for example in splits["train"]}
    loose = {hash(example.loose_identity()) for example in splits["train"]}
    return sum(
        example.texts not in exact and hash(example.loose_identity()) in loose for example in splits["test"]
    )


def _in_words(sizes: Mapping[str, int]) -> str:
    return f"{sizes['train']} train, {sizes['dev']} dev and {sizes['test']} test"
