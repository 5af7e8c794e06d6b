"""A concept: a key's values for some texts. Erasers, directions and probes are fitted to it, fold by fold."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from discourse_probe.errors import DprobeError
from discourse_probe.grouping import grouped
from discourse_probe.intervention.behaviours import Reading
from discourse_probe.intervention.edits import Edit, Erase, Steer
from discourse_probe.intervention.folds import Fold
from discourse_probe.intervention.ridge import RidgeProbe, fit_ridge
from discourse_probe.intervention.states import States
from discourse_probe.probing.erasure import concept_matrix
from discourse_probe.tasks.attributes import MOST_GROUPS, Grouping
from discourse_probe.tasks.fields import some_labels
from discourse_probe.tasks.items import Doubles

_LEAST_SHARE_KNOWN = 2 / 3


class Concept:
    """``States`` are those of its ``texts``. A key that cannot be learned raises the cause."""

    def __init__(
        self, key: str, readings: Sequence[Reading], folds: Sequence[Fold], has_fresh_probes: bool
    ) -> None:
        if not has_fresh_probes:
            folds = [fold._replace(dev=[]) for fold in folds]
        used = {number for fold in folds for numbers in fold for number in numbers}
        self.key, self.all_readings = key, readings
        self._readings = [reading for reading in readings if reading.example in used]
        self.texts = [reading.text for reading in self._readings]
        self._fitted, self._dev, self._tested = [], [], []
        for fold in folds:
            tested = self._of_examples(fold.tested)
            dev = self._of_examples(fold.dev, apart_from=tested)
            self._fitted.append(self._of_examples(fold.fitted, apart_from=[*dev, *tested]))
            self._dev.append(dev)
            self._tested.append(tested)
        if has_fresh_probes and not all(self._dev):
            raise DprobeError("its dev texts are all tested too, so none is left to fit a fresh probe on")
        self._grouping = Grouping(self._values(sorted(set().union(*self._fitted))))
        self._classes = np.array([self.class_of(reading) for reading in self._readings])
        self._check()

    @property
    def rank(self) -> int:
        return max(len(concept_matrix(self._values(fitted)).T) for fitted in self._fitted)

    def class_of(self, reading: Reading) -> str:
        """A reading's value, or for many numbers their range."""
        return self._grouping.group_of(reading.value)

    def check_class(self, name: str) -> None:
        if not all(name in self._classes[fitted] for fitted in self._fitted):
            raise DprobeError(
                f"too few examples have {self.key}={name} to fit its direction. {self.key} has "
                f"{some_labels(self._grouping.names)}"
            )

    def eraser(self, states: States, fold: int) -> Edit:
        """LEACE, fitted on every state of the fold's texts."""
        fitted = self._fitted[fold]
        rows = np.flatnonzero(np.isin(states.cases, fitted))
        if not len(rows):  # a decoder has none of the context's tokens
            return Steer(np.zeros(states.values.shape[1]))
        fitted_states = States(np.searchsorted(fitted, states.cases[rows]), states.values[rows])
        return Erase.fit(fitted_states, concept_matrix(self._values(fitted)))

    def direction(self, states: States, fold: int, name: str) -> Doubles:
        """The mean state of a class, less that of the others."""
        means, is_member = self._means(states)[self._fitted[fold]], self._classes[self._fitted[fold]] == name
        return np.asarray(means[is_member].mean(axis=0) - means[~is_member].mean(axis=0))

    def probed(self, states: States, fold: int) -> tuple[RidgeProbe, dict[int, float]]:
        """A fold's probe, and for each of its test examples the share of its texts that the probe gets right."""
        means, fitted, tested = self._means(states), self._fitted[fold], self._tested[fold]
        probe = fit_ridge(means[fitted], self._classes[fitted].tolist())
        return probe, self._by_example(tested, probe.predict(means[tested]))

    def unseen(self, fold: int) -> list[int]:
        """The numbers of the texts that a fold's eraser is not fitted on, and that a fresh probe needs."""
        return [*self._dev[fold], *self._tested[fold]]

    def freshly_probed(self, states: States, fold: int) -> dict[int, float]:
        """The shares for a probe that is fitted on dev.

        On the eraser's own texts it would find nothing by construction, however much of the key is left in others.
        """
        means, dev, tested = self._means(states), self._dev[fold], self._tested[fold]
        probe = fit_ridge(means[dev], self._classes[dev].tolist())
        return self._by_example(tested, probe.predict(means[tested]))

    def majority(self) -> dict[int, float]:
        """Each example's share of right answers from always giving the class that is commonest in test."""
        tested = sorted(set().union(*self._tested))
        [(commonest, _)] = Counter(self._classes[tested].tolist()).most_common(1)
        return self._by_example(tested, [commonest] * len(tested))

    def _by_example(self, tested: Sequence[int], guesses: Sequence[str]) -> dict[int, float]:
        is_right = dict(zip(tested, self._classes[tested] == np.array(guesses), strict=True))
        by_example = grouped(tested, lambda number: self._readings[number].example)
        return {
            example: float(np.mean([is_right[n] for n in numbers])) for example, numbers in by_example.items()
        }

    def _means(self, states: States) -> Doubles:
        """One vector for each text: the mean of its states, or zero if it has none."""
        means = np.zeros((len(self.texts), states.values.shape[1]))
        numbers, starts, counts = np.unique(states.cases, return_index=True, return_counts=True)
        for number, start, count in zip(numbers, starts, counts, strict=True):
            means[number] = np.asarray(states.values[start : start + count]).sum(axis=0, dtype=float) / count
        return means

    def _of_examples(self, examples: Sequence[int], apart_from: Sequence[int] = ()) -> list[int]:
        """The numbers of some examples' texts, less any that are the same as the texts with certain numbers."""
        wanted, taken = set(examples), {self.texts[number] for number in apart_from}
        numbers = [number for number, reading in enumerate(self._readings) if reading.example in wanted]
        return [number for number in numbers if self.texts[number] not in taken]

    def _values(self, numbers: Sequence[int]) -> list[str]:
        return [self._readings[number].value for number in numbers]

    def _check(self) -> None:
        key, values_by_text = self.key, dict[object, set[str]]()
        for reading in self._readings:
            values_by_text.setdefault(reading.text, set()).add(reading.value)
        if 2 * sum(len(values) > 1 for values in values_by_text.values()) > len(values_by_text):
            raise DprobeError(
                f"most of its contexts occur with several values of {key}, so no state before the answer can hold "
                f"that. Choose a key that the context decides"
            )
        if not self._grouping.is_usable:
            raise DprobeError(f"{key} has more than {MOST_GROUPS} values, or long texts. Choose another key")
        known = 0
        for fitted, tested in zip(self._fitted, self._tested, strict=True):
            if len(set(self._classes[fitted])) < 2:
                raise DprobeError(
                    f"the examples that the edit is fitted on have fewer than 2 values of {key}"
                )
            known += np.isin(self._classes[tested], self._classes[fitted]).sum()
        if known < _LEAST_SHARE_KNOWN * sum(map(len, self._tested)):
            raise DprobeError(
                f"many test examples have a value of {key} that those which the edit is fitted on lack. Give more "
                f"examples, or choose a key with few classes, as a suite's cue is"
            )
