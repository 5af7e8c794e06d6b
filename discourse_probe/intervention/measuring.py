"""From edits to what is stored of them: each example's answer and shift, and the damage on ordinary text."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any, Generic, NamedTuple, TypeVar, cast

import numpy as np

from discourse_probe.data.sample import load_sample
from discourse_probe.experiments.subject import Subject
from discourse_probe.files.digests import digest
from discourse_probe.intervention.behaviours import Question
from discourse_probe.intervention.damage import Damage, damage
from discourse_probe.intervention.editor import Editor
from discourse_probe.intervention.edits import Edit, Intervention
from discourse_probe.intervention.effects import Effect
from discourse_probe.intervention.folds import Fold
from discourse_probe.intervention.sites import EditSite
from discourse_probe.results.edits import EditOutcome
from discourse_probe.tasks import contrast

ORDINARY_TEXTS, WORDS_PER_TEXT = 40, 3
_ORDINARY_LENGTH = range(20, 400)
"""In characters."""
_DECIMALS = 6

Variants = Mapping[str, Edit]
"""An edit and those that stand beside it, by name."""
Arriving = TypeVar("Arriving")


class Answers(NamedTuple):
    """What one intervention does to some examples."""

    by_example: dict[int, tuple[Any, float]]
    """Each one's answer and shift."""
    effect: Effect


class Measured(NamedTuple):
    """What a site's variants do to all the test examples."""

    outcomes: dict[str, EditOutcome]
    predictions: dict[str, list[Any]]
    damage: Damage
    """The last variant's damage. All have the same texts, and the same untouched loss."""


class Arrivals(Generic[Arriving]):
    """The outcomes of a sweep, which runs no further than it must for the one that is asked for."""

    def __init__(self, sweep: Iterator[tuple[Intervention, Arriving]], stack: ExitStack) -> None:
        self._sweep = stack.enter_context(closing(cast(Generator[tuple[Intervention, Arriving]], sweep)))
        self._arrived: dict[Intervention, Arriving] = {}

    def take(self, wanted: Intervention) -> Arriving:
        while wanted not in self._arrived:
            intervention, outcome = next(self._sweep)
            self._arrived[intervention] = outcome
        return self._arrived.pop(wanted)


class Measurer:
    """Runs edits on one subject's questions, which go by the numbers of their examples."""

    def __init__(
        self, editor: Editor, subject: Subject, questions: Mapping[int, Question], is_per_token: bool
    ) -> None:
        self.editor, self._subject = editor, subject
        self._questions, self._is_per_token = questions, is_per_token
        self._ordinary_texts = ordinary_texts(subject)[1]
        self._damages: dict[Intervention, Damage] = {}

    def answers(
        self, numbers: Sequence[int], interventions: Sequence[Intervention]
    ) -> Iterator[tuple[Intervention, Answers]]:
        cases = list(dict.fromkeys(case for number in numbers for case in self._questions[number].cases))
        for intervention, effect in self.editor.sweep(cases, interventions):
            shifts = effect.shift / np.maximum(effect.tokens, 1) if self._is_per_token else effect.shift
            changes = dict(zip(cases, shifts.tolist(), strict=True))
            yield intervention, Answers({n: self._questions[n].outcome(changes) for n in numbers}, effect)

    def damages(self, interventions: Sequence[Intervention]) -> list[Damage]:
        self._damages.update(self._lacking_damages(interventions))
        return [self._damages[intervention] for intervention in interventions]

    def measure(
        self, folds: Sequence[Fold], edits: Mapping[EditSite, Sequence[Variants]]
    ) -> Iterator[tuple[EditSite, Measured]]:
        """Each site as soon as it is done. It has variants for each fold, and the first fold's damage."""

        def at(site: EditSite, fold: int) -> list[Intervention]:
            return [Intervention(site, edit) for edit in dict.fromkeys(edits[site][fold].values())]

        def everywhere(fold: int) -> list[Intervention]:
            return [intervention for site in edits for intervention in at(site, fold)]

        with ExitStack() as stack:
            sweeps = [
                Arrivals(self.answers(fold.tested, everywhere(n)), stack) for n, fold in enumerate(folds)
            ]
            damages = Arrivals(self._lacking_damages(everywhere(0)), stack)
            for site, variants in edits.items():
                by_fold = [
                    {new.edit: sweep.take(new) for new in at(site, n)} for n, sweep in enumerate(sweeps)
                ]
                harms = {}
                for new in at(site, 0):
                    harms[new.edit] = self._damages[new] if new in self._damages else damages.take(new)
                outcomes, predictions = {}, {}
                for name, first in variants[0].items():
                    parts = [answers[fold[name]] for answers, fold in zip(by_fold, variants, strict=True)]
                    predictions[name], outcomes[name] = self._outcome(parts, harms[first])
                yield site, Measured(outcomes, predictions, harms[first])

    def _lacking_damages(
        self, interventions: Sequence[Intervention]
    ) -> Iterator[tuple[Intervention, Damage]]:
        lacking = [intervention for intervention in interventions if intervention not in self._damages]
        return damage(self.editor, self._ordinary_texts, lacking, WORDS_PER_TEXT)

    def _outcome(self, parts: Sequence[Answers], harm: Damage) -> tuple[list[Any], EditOutcome]:
        by_example = {number: outcome for part in parts for number, outcome in part.by_example.items()}
        answers, shifts = map(list, zip(*(by_example[number] for number in sorted(by_example)), strict=True))
        problem = self._subject.problem
        right = self._subject.shape.metrics.example_scores(
            problem.metric, problem.splits["test"].gold, answers
        )
        state_norms = sum(float(part.effect.state_norms.sum()) for part in parts)
        change_norms = sum(float(part.effect.change_norms.sum()) for part in parts)
        return answers, EditOutcome(
            right=right.tolist(),
            shift=np.round(shifts, _DECIMALS).tolist(),
            added_loss=np.bincount(harm.texts, -harm.effect.shift).round(_DECIMALS).tolist(),
            size=change_norms / state_norms if state_norms else None,
            unedited=sum(int((part.effect.edited == 0).sum()) for part in parts),
        )


def ordinary_texts(subject: Subject) -> tuple[bool, list[str]]:
    """Whether they are the data's own, and the texts. A contrast's are made for a purpose, and never ordinary."""

    def drawn(texts: Iterator[str]) -> list[str]:
        return sorted({text for text in texts if len(text) in _ORDINARY_LENGTH}, key=digest)[:ORDINARY_TEXTS]

    texts = drawn(text for example in subject.labelled_examples for text in example.texts)
    if subject.shape is not contrast.SHAPE and len(texts) == ORDINARY_TEXTS:
        return True, texts
    return False, drawn(text for example in load_sample("ordering").splits["train"] for text in example.texts)
