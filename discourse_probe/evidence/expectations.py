"""A contrast's expectations. Each is an experiment of its own, whichever method gives the ``Answer`` to its items."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from discourse_probe.data.fetching.corpora import CORPORA
from discourse_probe.errors import DprobeError
from discourse_probe.evidence.interface import Evidence, Planning
from discourse_probe.experiments.subject import Subject
from discourse_probe.log import counted, log
from discourse_probe.results.folders import NO_CONTEXT
from discourse_probe.statistics.contrasts import (
    answers_in,
    mean_difference,
    outlines_in,
    rating_correlation,
)
from discourse_probe.statistics.curves import Curve
from discourse_probe.statistics.runs import Runs
from discourse_probe.statistics.table import Estimate, Measure
from discourse_probe.tasks.contrast import how_to_expect, skipping
from discourse_probe.tasks.contrast_items import Contrast
from discourse_probe.tasks.examples import Example

NAME = "contrast"
DIFFERENCE = Measure(NAME, "difference", "difference", "difference", has_frame_interval=True)
RATING_R = Measure(NAME, "rating_r", "rating_r", "r with ratings", has_frame_interval=True)


class Expectations(Evidence):
    name = NAME
    measures = (DIFFERENCE, RATING_R)

    def experiments(self, subject: Subject, planning: Planning) -> list[Subject]:
        """A subject for each expectation, with the items that it can be tested on and no other expectation."""
        items = _items(subject.examples["test"])
        if not items:
            return [subject]
        places: dict[str, list[int]] = {}
        for place, item in enumerate(items):
            for text in item.testable_expectations():
                places.setdefault(text, []).append(place)
        holders = Counter(text for item in items for text in dict.fromkeys(item.expectations))
        if not holders:
            raise DprobeError(f"{subject.entry.data} has no expectation. {how_to_expect(items)}.")
        for text in holders.keys() - places.keys():
            message = (
                f"{text} {skipping(holders[text])}, and those are all that are left of {subject.entry.data}."
            )
            if not places:
                raise DprobeError(message)
            log.warning(message)
        notes, subjects = [*subject.notes, *_notes_on_data(subject, items)], []
        for text in filter(places.__contains__, holders):
            tested, skipped = places[text], holders[text] - len(places[text])
            examples: list[Example] = [items[place].expecting(text) for place in tested]
            addresses = [subject.addresses["test"][place] for place in tested]
            subjects.append(
                replace(
                    subject,
                    examples={**subject.examples, "test": examples},
                    addresses={**subject.addresses, "test": addresses},
                    notes=[*notes, f"It {skipping(skipped)}."] if skipped else notes,
                )
            )
        return subjects

    def spec_fields(self, subject: Subject) -> dict[str, Any]:
        items = _items(subject.examples["test"])
        if not items:
            return {}
        [text], owners = items[0].expectations, set[str]()
        for source in subject.sources:
            owners.update(item.item for item in _items(source.splits["test"]) if text in item.expectations)
        return {"expectation": text, "is_own_expectation": all(item.item in owners for item in items)}

    def scores(self, runs: Runs) -> dict[str, Estimate]:
        if not runs.experiment.expectation:
            return {}
        correlation = rating_correlation(runs)
        return {DIFFERENCE.key: mean_difference(runs), **({RATING_R.key: correlation} if correlation else {})}

    def record(self, runs: Runs, scores: Mapping[str, Estimate], seed: int) -> dict[str, Any]:
        if not scores:
            return {}
        answers = answers_in(runs)
        counts = {
            "holds": sum(answer["holds"] for answer in answers),
            "ties": sum("if_untied" in answer for answer in answers),
            "rated_items": scores[RATING_R.key].examples if RATING_R.key in scores else 0,
        }
        return {**counts, **super().record(runs, scores, seed)}

    def notes(self, asked: Sequence[Runs], best: Runs) -> list[str]:
        return list(_notes_on_answers(best)) if best.experiment.expectation else []

    def clause(self, curve: Curve) -> str:
        if not curve.has(RATING_R):
            return ""
        return (
            "$r$ is Pearson's correlation, over items, of the model's difference with the same difference of the "
            "human ratings, and its interval is the jackknife's on Fisher's $z$"
        )


def _items(examples: Sequence[Example]) -> list[Contrast]:
    return [example for example in examples if isinstance(example, Contrast)]


def _notes_on_data(subject: Subject, items: Sequence[Contrast]) -> Iterator[str]:
    for source in subject.sources:
        if source.is_corpus and (note := CORPORA[source.name].note):
            yield f"{source.name}: {note}" if subject.parts else note
    if count := sum(not item.expectations for item in items):
        yield f"There is no expectation for {counted(count, 'item')} of {subject.entry.data}."


def _notes_on_answers(runs: Runs) -> Iterator[str]:
    answers = answers_in(runs)
    if any("if_untied" in answer for answer in answers):
        yield "Some items tie, and a tie does not hold."
    if count := sum("misses_first_word" in answer for answer in answers):
        yield (
            f"In {counted(count, 'item')} the compared texts differ in their first word, whose first token has no "
            f"probability under --no-bos."
        )
    elif runs.experiment.settings.get("no_bos") and not runs.folder.read(NO_CONTEXT):
        yield "There is no no-context baseline. Under --no-bos it needs targets that open with the same word."
    rated = [outline["rated_margin"] for outline in outlines_in(runs) if outline["rated_margin"] is not None]
    if len(set(rated)) > 1 and min(rated) * max(rated) > 0:
        yield (
            "People's ratings favour the same side in every item, so r says only whether the model's preference "
            "grows with theirs."
        )
