"""The shape ``contrast``: an item's text in several conditions, of which some should be likelier than others.

Nothing is trained on it. An item's answer is whether its expectation holds, and the right answer is that it does.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn, NotRequired, TypedDict, cast

import numpy as np

from discourse_probe.errors import DprobeError
from discourse_probe.log import counted
from discourse_probe.tasks.contrast_chance import chance_of, with_ties_at_chance
from discourse_probe.tasks.contrast_items import NOT_TRAINED, Contrast, ItemCondition
from discourse_probe.tasks.decoding import Decoder
from discourse_probe.tasks.examples import Splits, text_key
from discourse_probe.tasks.expectations import Term
from discourse_probe.tasks.fields import Malformed, Row, checked_label, checked_texts, shown
from discourse_probe.tasks.heads import Head
from discourse_probe.tasks.items import Address, Doubles, ItemBuilder, Items
from discourse_probe.tasks.metrics import Metrics, Outline, Outlines
from discourse_probe.tasks.reading import Reader
from discourse_probe.tasks.shape import Shape

_MOST_LISTED = 40
_INVISIBLE = re.compile("[\u00a0\u00ad\u200b\u2060\ufeff]")


class ContrastReader(Reader):
    """A row is a whole item, as the cache stores it. Users' tables have a row for each condition or pair."""

    fields = ("item", "regions", "conditions")
    placeholders = ("context",)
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
            notes = [f"It has no expectation. {how_to_expect(items)}."]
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


def how_to_expect(items: Sequence[Contrast]) -> str:
    names = list(dict.fromkeys(name for item in items for name in item.condition_names))
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return f'Give one as --expect "A>B", with conditions such as {", ".join(names[:_MOST_LISTED])}{more}'


def skipping(count: int) -> str:
    """What an expectation does with the items that it cannot be tested on."""
    return f"skips {counted(count, 'item')}, for want of a condition or region"


def _untested(items: Sequence[Contrast]) -> list[str]:
    """Notes on the items that have no expectation, or that one of theirs cannot be tested on."""
    skipped: Counter[str] = Counter()
    for item in items:
        testable = item.testable_expectations()
        skipped.update(text for text in item.expectations if text not in testable)
    notes = [f"{text} {skipping(count)}." for text, count in skipped.items()]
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
    """An example is one item, which no probe reads."""

    has_code_length = False
    control_answers = word_bags = surface_cues = _refuse_training

    def build(
        self, head: Head, examples: Sequence[Contrast], addresses: Sequence[Address], gold: list[Any]
    ) -> Items:
        return Items.from_targets(addresses, [[1]] * len(examples), gold)


class ContrastDecoder(Decoder):
    decode = _refuse_training


class Answer(TypedDict):
    """A prediction: what a model makes of an item's one expectation."""

    holds: float
    """1 or 0. A tie does not hold, but a baseline's counts ``if_untied``."""
    difference: float
    """The ``Expectation.margin``, which is 0 for a tie."""
    logprobs: dict[str, float]
    """By the name of each term."""
    if_untied: NotRequired[float]
    """For a tie, the chance that the expectation would hold if that were broken at random."""
    misses_first_word: NotRequired[bool]
    """Whether the compared texts differ in a first word that has no probability."""


def answer_for(item: Contrast, logprobs: Mapping[Term, float]) -> Answer:
    margin = item.expectation.margin(logprobs)
    by_name = {term.name: logprobs[term] for term in item.expectation.terms}
    answer = Answer(holds=int(margin > 0), difference=margin, logprobs=by_name)
    if not margin:
        answer["if_untied"] = with_ties_at_chance(item.expectation, logprobs)
    return answer


def untied(answer: Answer) -> Answer:
    """The answer with a tie counted at chance."""
    return {**answer, "holds": answer.get("if_untied", answer["holds"])}


class ContrastOutline(Outline):
    item: str
    chance: float
    rated_margin: float | None
    suite: str | None
    """The suite of a SyntaxGym item."""


class ContrastMetrics(Metrics):
    """Accuracy is the share of the items for which the expectation holds. Chance depends on its formula."""

    rules_in_words = "chance, or the no-context baseline where there is one"

    def outline(self, example: Contrast, gold: Any) -> ContrastOutline:
        suite = example.attributes.get("suite") if example.expectation.has_numbered_regions else None
        return ContrastOutline(
            id=text_key(example),
            doc=example.doc,
            gold=gold,
            item=example.item,
            chance=chance_of(example.expectation),
            rated_margin=example.rated_margin(),
            suite=suite,
        )

    def example_scores(self, metric: str, gold: Sequence[Any], predictions: Sequence[Answer]) -> Doubles:
        return np.array([answer["holds"] for answer in predictions], dtype=float)

    def chance_scores(self, outlines: Outlines) -> Doubles:
        return np.array([cast(ContrastOutline, outline)["chance"] for outline in outlines])

    def trivial_score(self, train: Sequence[Contrast], examples: Sequence[Contrast]) -> tuple[str, float]:
        return "none", math.nan


SHAPE = Shape(
    "contrast", "contrast", ContrastReader(), ContrastItems(), ContrastDecoder(), ContrastMetrics("")
)
