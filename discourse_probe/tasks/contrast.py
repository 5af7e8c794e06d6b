"""The shape ``contrast``: an item's text in several conditions, of which some should be likelier than others.

Nothing is trained on it. An item's answer is whether its expectation holds, and the right answer is that it does.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from discourse_probe.errors import DprobeError
from discourse_probe.log import counted
from discourse_probe.tasks.contrast_items import NOT_TRAINED, Contrast, ItemCondition
from discourse_probe.tasks.decoding import Decoder
from discourse_probe.tasks.examples import Splits
from discourse_probe.tasks.fields import Malformed, Row, checked_label, checked_texts, shown
from discourse_probe.tasks.heads import Head
from discourse_probe.tasks.items import Address, ItemBuilder, Items, Logits
from discourse_probe.tasks.metrics import Metrics
from discourse_probe.tasks.reading import Reader
from discourse_probe.tasks.shape import Shape

_INVISIBLE = re.compile("[\u00a0\u00ad\u200b\u2060\ufeff]")


class ContrastReader(Reader):
    """A row is a whole item, as the cache stores it. Users' tables have a row for each condition or pair."""

    fields = ("item", "regions", "conditions")
    is_trained_on = False

    def _example(self, row: Row, doc: str | None) -> Contrast:
        regions, target = checked_texts(row["regions"], "regions", 1), row.get("target")
        if len(set(regions)) < len(regions):
            raise Malformed(f'"regions" has a name twice: {shown(list(regions))}')
        if target is not None and target not in regions:
            raise Malformed(f'"target" must be one of the regions, but is {shown(target)}')
        if not isinstance(row["conditions"], list) or not row["conditions"]:
            raise Malformed(f'"conditions" must be a list of them, but is {shown(row["conditions"])}')
        conditions = tuple(_condition(condition, len(regions)) for condition in row["conditions"])
        [(name, count)] = Counter(condition.name for condition in conditions).most_common(1)
        if count > 1:
            raise Malformed(f"item {row['item']} has the condition {name} twice")
        return Contrast(
            checked_label(row["item"], "item"),
            regions,
            target,
            conditions,
            checked_texts(row.get("expectations") or (), "expectations", 0),
            doc,
            _rating(row),
            checked_texts(row.get("lacking") or (), "lacking", 0) or None,
        )

    def answer(self, example: Contrast, address: Address) -> bool:
        return True

    def categories(self, example: Contrast) -> Sequence[str]:
        return example.condition_names

    def sequences(self, example: Contrast, running_text: bool) -> list[list[str]]:
        return [list(condition.texts) for condition in example.conditions]

    def doubts(self, splits: Splits) -> list[str]:
        items = [item for item in splits["test"] if isinstance(item, Contrast)]
        if items and not any(item.expectations for item in items):
            names = ", ".join(items[0].condition_names[:20])
            notes = [f'It has no expectation. Give one as --expect "A>B", with conditions such as {names}.']
        else:
            notes = _untested(items)
        if alike := sum(map(_has_alike_conditions, items)):
            notes.append(
                f"Two conditions that are compared have the very same text in {counted(alike, 'item')}."
            )
        if repeats := len(items) - len({item.texts for item in items}):
            notes.append(f"The texts of an earlier item come again in {counted(repeats, 'item')}.")
        if odd := [item.item for item in items if _INVISIBLE.search("".join(item.texts))]:
            notes.append(
                f"A no-break space or an invisible character changes the tokens of {counted(len(odd), 'item')}, "
                f"such as item {odd[0]}."
            )
        return notes


def _condition(row: object, region_count: int) -> ItemCondition:
    if not isinstance(row, Mapping):
        raise Malformed(f'a condition must be an object with "name" and "texts", but is {shown(row)}')
    name, texts = checked_label(row.get("name"), "name"), checked_texts(row.get("texts"), "texts", 1)
    if len(texts) != region_count:
        raise Malformed(f"{name} has {counted(len(texts), 'text')} for {counted(region_count, 'region')}")
    columns = row.get("columns") or {}
    if not isinstance(columns, Mapping):
        raise Malformed(f'"columns" must be an object, but is {shown(columns)}')
    values = tuple((key, checked_label(value, key)) for key, value in columns.items() if value is not None)
    return ItemCondition(name, texts, _rating(row), values)


def _rating(row: Row) -> float | None:
    rating = row.get("rating")
    if rating is None:
        return None
    if not isinstance(rating, int | float) or not abs(rating) < 1e30:
        raise Malformed(f'"rating" must be a number, but is {shown(rating)}')
    return float(rating)


def _untested(items: Sequence[Contrast]) -> list[str]:
    """Notes on the items that have no expectation, or that one of theirs cannot be tested on."""
    skipped: Counter[str] = Counter()
    for item in items:
        testable = item.testable_expectations()
        skipped.update(text for text in item.expectations if text not in testable)
    notes = [
        f"{text} skips {counted(count, 'item')}, for want of a condition or region."
        for text, count in skipped.items()
    ]
    if count := sum(not item.expectations for item in items):
        notes.append(f"There is no expectation for {counted(count, 'item')}.")
    return notes


def _has_alike_conditions(item: Contrast) -> bool:
    for expectation in item.testable_expectations().values():
        compared = {term.condition for term in expectation.terms}
        if len({item.condition(name).texts for name in compared}) < len(compared):
            return True
    return False


def _refuse_training(*_: Any, **__: Any) -> NoReturn:
    raise DprobeError(f"Nothing can be trained on this data: {NOT_TRAINED}.")


class ContrastItems(ItemBuilder):
    """An example is one item, whose logit is the margin by which its expectation holds."""

    loss = "sigmoid"
    has_code_length = False

    def build(
        self, head: Head, examples: Sequence[Contrast], addresses: Sequence[Address], gold: list[Any]
    ) -> Items:
        return Items.from_targets(addresses, [[1]] * len(examples), gold)

    control_answers = word_bags = surface_cues = _refuse_training


class ContrastDecoder(Decoder):
    """A tie does not bear an expectation out."""

    def decode(self, head: Head, items: Items, logits: Logits) -> list[bool]:
        return list((logits[:, 0] > 0).tolist())


class ContrastMetrics(Metrics):
    """Accuracy is the share of the items for which the expectation holds. Chance depends on its formula."""

    baselines = ()

    def trivial_score(self, train: Sequence[Contrast], examples: Sequence[Contrast]) -> tuple[str, float]:
        return "none", math.nan


SHAPE = Shape(
    "contrast", "contrast", ContrastReader(), ContrastItems(), ContrastDecoder(), ContrastMetrics("")
)
