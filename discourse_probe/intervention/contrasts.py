"""A contrast as a behaviour: its expectation's margin, or under a swap the odds of the two conditions' targets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, cast

from discourse_probe.errors import DprobeError
from discourse_probe.experiments.subject import Subject
from discourse_probe.intervention.behaviours import (
    LABEL,
    Behaviour,
    Changes,
    Question,
    Reading,
    TokenCount,
    normalisation_of,
)
from discourse_probe.intervention.sites import Positions
from discourse_probe.intervention.texts import Case, Text
from discourse_probe.likelihood.method import normalised_scores
from discourse_probe.likelihood.requests import Request, running_text
from discourse_probe.likelihood.scorer import Scorer
from discourse_probe.likelihood.stretches import Stretch
from discourse_probe.log import counted
from discourse_probe.results.folders import StoredRun
from discourse_probe.tasks.attributes import MISSING, attribute_names, values_of
from discourse_probe.tasks.contrast import answer_for
from discourse_probe.tasks.contrast_items import Contrast
from discourse_probe.tasks.expectations import Term
from discourse_probe.tasks.fields import some_labels

CONDITION = "condition"
_FLIPPED = "flipped_"
"""Opens the name of a condition's counterpart in the built-in suites."""
_ONE_CONTEXT = (
    "its conditions differ only in their targets, so there are no other states to swap in. A swap needs items with "
    "two contexts, as --data suite-causality and the other suites have. Here, use --edit erase or --edit steer"
)


@dataclass(frozen=True)
class _OfExpectation(Question):
    item: Contrast
    untouched: Mapping[Term, float]
    edited: Mapping[Term, Case]
    """The terms that the edit acts on."""
    sign: int = 1
    weights: Mapping[Case, int] | None = None
    """Each case's weight in the measure, where that is not the expectation's margin."""

    @property
    def cases(self) -> list[Case]:
        return [*self.edited.values(), *(self.weights or ())]

    def outcome(self, changes: Changes) -> tuple[Any, float]:
        logprobs = dict(self.untouched)
        for term, case in self.edited.items():
            logprobs[term] += changes[case]
        answer = answer_for(self.item, logprobs)
        if self.weights:
            return answer, sum(weight * changes[case] for case, weight in self.weights.items())
        return answer, self.sign * (answer["difference"] - self.item.expectation.margin(self.untouched))


class ContrastBehaviour(Behaviour):
    """Every text that the expectation compares is edited."""

    def __init__(self, subject: Subject, token_count: TokenCount) -> None:
        super().__init__(subject, token_count)
        self._items = cast(list[Contrast], subject.examples["test"])
        self._first = len(subject.all_examples) - len(self._items)

    @property
    def regions(self) -> dict[str, Positions]:
        regions = self._named_positions(text for item in self._items for text in self._texts(item).values())
        if len(regions) == 1:
            raise DprobeError(
                "it compares whole texts, so there is no context to edit. Give its rows a context and a target"
            )
        return regions

    def questions(
        self, numbers: Sequence[int], scorer: Scorer, untouched: StoredRun, toward: Mapping[int, bool]
    ) -> list[Question]:
        questions: list[Question] = []
        for number in numbers:
            item = self._items[number - self._first]
            stored = untouched["predictions"]["test"][number - self._first]["logprobs"]
            logprobs = {term: stored[term.name] for term in item.expectation.terms}
            questions.append(
                replace(self._question(item, logprobs), sign=1 if toward.get(number, True) else -1)
            )
        return questions

    def readings(self, key: str) -> list[Reading]:
        by_item = values_of(self._items, key)
        columns = dict.fromkeys(
            name for item in self._items for condition in item.conditions for name, _ in condition.columns
        )
        is_by_condition = key in columns or (key == CONDITION and not any(by_item))
        if key == LABEL and not (is_by_condition or any(by_item)):
            by_item = list(map(self._favoured_target, self._items))
        if not (is_by_condition or any(by_item)):
            keys = dict.fromkeys([*columns, *attribute_names(self._items), CONDITION])
            cause = "its expectation favours no one target as a label" if key == LABEL else f"it has no {key}"
            raise DprobeError(f"{cause}. Its keys are {', '.join(keys)}")
        stand_in = self._stand_in(
            _target(text) for item in self._items for text in self._texts(item).values()
        )
        readings = []
        for number, (item, value) in enumerate(zip(self._items, by_item, strict=True), self._first):
            for name, text in self._read_texts(item, is_by_condition):
                if is_by_condition:
                    value = dict(item.condition(name).columns).get(key, value) if key in columns else name
                readings.append(Reading(number, _with_target(text, stand_in), value or MISSING))
        return list(dict.fromkeys(readings))

    def check_steering(self, key: str, toward: str, readings: Sequence[Reading]) -> None:
        if len({(reading.example, reading.value) for reading in readings}) > len(self._items):
            raise DprobeError(f"the texts that an item compares differ in {key}, so it has no one class")
        if len(values := {reading.value for reading in readings}) != 2:
            raise DprobeError(
                f"steering takes two classes that call for opposite answers, and {key} has {some_labels(values)}. "
                f"Choose two with --where"
            )

    def _question(self, item: Contrast, logprobs: Mapping[Term, float]) -> _OfExpectation:
        return _OfExpectation(item, logprobs, {term: Case(text) for term, text in self._texts(item).items()})

    def _read_texts(self, item: Contrast, is_by_condition: bool) -> list[tuple[str, Text]]:
        """The texts to fit on, each with its condition."""
        return [(term.condition, text) for term, text in self._texts(item).items()]

    def _texts(self, item: Contrast) -> dict[Term, Text]:
        """The text of each term that is not empty."""
        terms = [term for term in item.expectation.terms if not Stretch.of(item, term).is_empty]
        return {
            term: self._text(item, term.condition, term.condition, item.regions_of(term)) for term in terms
        }

    def _text(self, item: Contrast, context: str, target: str, scored: range) -> Text:
        """One condition's context with another's target. Text that the model never reads is left out."""
        regions = list(item.condition(context).texts)
        regions[scored.start : scored.stop] = item.condition(target).texts[scored.start : scored.stop]
        if not self.reads_later_text:
            regions[scored.stop :] = [""] * (len(regions) - scored.stop)
        return Text(item.regions, tuple(regions), item.regions[scored.start : scored.stop])

    def _favoured_target(self, item: Contrast) -> str | None:
        """For ``A>B`` in one context, A's target."""
        texts, weights = self._texts(item), item.expectation.sum.weights
        if item.expectation.operator != ">" or not len(texts) == len(weights) == 2:
            return None
        if len({_with_target(text, "-") for text in texts.values()}) > 1:
            return None
        return _target(texts[_favoured(item)])


class SwapBehaviour(ContrastBehaviour):
    """The texts in the base's context are run with the states that the source's context gives."""

    def __init__(
        self, subject: Subject, token_count: TokenCount, source: str | None, base: str | None
    ) -> None:
        super().__init__(subject, token_count)
        names = list(dict.fromkeys(name for item in self._items for name in item.condition_names))
        for name in {source, base} - {None, *names}:
            raise DprobeError(f"it has no condition {name}, only {some_labels(names)}")
        if not any(self._differ_in_context(*pair) for pair in combinations(names, 2)):
            raise DprobeError(_ONE_CONTEXT)
        if not (source or base):
            base = _favoured(self._items[0]).condition
        self.source = source or self._counterpart(base or "", names)
        self.base = base or self._counterpart(self.source, names)
        self._check_conditions()

    @property
    def has_one_target(self) -> bool:
        return all(len(self._measure(item)) == 1 for item in self._items)

    def gaps(self, scorer: Scorer, untouched: StoredRun) -> list[float]:
        """For each item, the measure in the source's own context less that in the base's."""
        by_item = []
        for item in self._items:
            terms = []
            for (base, source), weight in self._measure(item).items():
                terms += [(self._request(source or base), weight), (self._request(base), -weight)]
            by_item.append(terms)
        requests = [request for terms in by_item for request, _ in terms]
        # Under PMI a target's own probability cancels out.
        scores = normalised_scores(
            scorer, requests, "mean" if normalisation_of(untouched) == "mean" else "sum"
        )
        return [sum(weight * scores[request] for request, weight in terms) for terms in by_item]

    def _question(self, item: Contrast, logprobs: Mapping[Term, float]) -> _OfExpectation:
        edited = {}
        for term in self._in_base_context(item):
            edited[term] = self._case(item, term.condition, item.regions_of(term))
        return _OfExpectation(item, logprobs, edited, weights=self._measure(item))

    def _read_texts(self, item: Contrast, is_by_condition: bool) -> list[tuple[str, Text]]:
        """An item's own attributes are known to hold only of the context that it tests."""
        base, source = self._case(item, self.base, self._scored(item))
        return [(self.base, base), (self.source, source or base)] if is_by_condition else [(self.base, base)]

    def _measure(self, item: Contrast) -> dict[Case, int]:
        """The source's target less the base's; or where they are the same, that one."""
        scored = self._scored(item)
        return {self._case(item, self.base, scored): -1} | {self._case(item, self.source, scored): 1}

    def _case(self, item: Contrast, target: str, scored: range) -> Case:
        return Case(
            self._text(item, self.base, target, scored), self._text(item, self.source, target, scored)
        )

    def _scored(self, item: Contrast) -> range:
        """The regions that the expectation scores in the base's context."""
        ranges = [item.regions_of(term) for term in self._in_base_context(item)]
        return range(min(scored.start for scored in ranges), max(scored.stop for scored in ranges))

    def _in_base_context(self, item: Contrast) -> list[Term]:
        terms = []
        for term, text in self._texts(item).items():
            if text == self._text(item, self.base, term.condition, item.regions_of(term)):
                terms.append(term)
        return terms

    def _request(self, text: Text) -> Request:
        joined, ends = running_text(text.regions)
        borders = [0, *ends]
        stretch = Stretch(joined, borders[text.target.start], borders[text.target.stop], is_target=True)
        return stretch.request(self.is_causal, self.subject.entry.chat)

    def _differ_in_context(self, first: str, second: str) -> bool:
        for item in self._items:
            if {first, second} <= set(item.condition_names):
                for term in self._texts(item):
                    scored = item.regions_of(term)
                    if len({self._text(item, name, term.condition, scored) for name in (first, second)}) > 1:
                        return True
        return False

    def _counterpart(self, name: str, names: Sequence[str]) -> str:
        others = [other for other in names if self._differ_in_context(name, other)]
        others = [
            other for other in others if other in (_FLIPPED + name, name.removeprefix(_FLIPPED))
        ] or others
        if len(others) != 1:
            raise DprobeError(
                f"give --from and --into, each with one of its conditions: {some_labels(names)}"
            )
        return others[0]

    def _check_conditions(self) -> None:
        pair = f"{self.source} and {self.base}"
        if lacking := sum(not {self.source, self.base} <= set(item.condition_names) for item in self._items):
            raise DprobeError(
                f"a swap needs both {pair}, which {counted(lacking, 'item')} cannot give. Use --where"
            )
        if not self._differ_in_context(self.source, self.base):
            raise DprobeError(
                f"{pair} have the same context, so there is nothing to swap. Choose another --from"
            )
        if not all(map(self._in_base_context, self._items)):
            raise DprobeError(
                f"{self._items[0].expectations[0]} reads nothing in the context of {self.base}. Give an --expect "
                f"that names {self.base}, or swap the other way"
            )
        for item in self._items:
            self._measure(item)  # refuses an empty target


def _favoured(item: Contrast) -> Term:
    return max(item.expectation.comparisons[0].sum.weights, key=lambda weighted: weighted[1])[0]


def _target(text: Text) -> str:
    return running_text([text.regions[index] for index in text.target])[0].strip()


def _with_target(text: Text, target: str) -> Text:
    regions = list(text.regions)
    regions[text.target.start : text.target.stop] = [target, *[""] * (len(text.target) - 1)]
    return replace(text, regions=tuple(regions))
