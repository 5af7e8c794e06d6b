"""The baselines that need no language model: linear models of scikit-learn's on what each item's text shows."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_union
from sklearn.svm import LinearSVC

from discourse_probe.experiments.cross_validation import OuterFold, TrainDevSplit
from discourse_probe.experiments.run_problems import RunProblems
from discourse_probe.probing.estimator_logits import fit_estimator, logits_of
from discourse_probe.tasks.examples import Example, Splits
from discourse_probe.tasks.items import Address, Addresses, Ints, Logits
from discourse_probe.tasks.problem import Problem

_UNSEEN = -30.0

_Item = tuple[list[str], list[str]]
"""An item's words and its cues."""


class TextModel(ABC):
    """The models of one training split, by their strength."""

    def __init__(self, problem: Problem, dev: Sequence[Any]) -> None:
        self.problem, self.strength, self._dev = problem, 0.0, dev

    @abstractmethod
    def logits(self, strength: float, items: Sequence[Any]) -> Logits: ...

    def dev_answers(self, strength: float) -> list[Any]:
        return self.problem.predict(self.problem.splits["dev"], self.logits(strength, self._dev))

    def answers(self, problem: Problem, split: str, items: Sequence[Any]) -> list[Any]:
        """The answers at the ``strength`` that dev chose."""
        return problem.predict(problem.splits[split], self.logits(self.strength, items))


class TextBaseline(ABC):
    """A model of the text alone in each training run of an experiment. Dev picks its regularisation."""

    strengths: Sequence[float]
    choosing_folds: int | None = None
    """How many of the folds pick the strength, where that is not all."""

    def __init__(self, problems: RunProblems, examples: Splits, addresses: Addresses) -> None:
        self.problems = problems
        self._items = self.read_items(chain(*examples.values()), chain(*addresses.values()))
        outer_folds = problems.cross_validation.outer_folds
        dev_answers, self._finals = zip(*map(self._fit, outer_folds), strict=True)
        test_answers = []
        for outer_fold, final in zip(outer_folds, self._finals, strict=True):
            test_answers.append(final.answers(final.problem, "test", self.items_at(outer_fold.final.test)))
        self.predictions = {
            "dev": problems.cross_validation.pooled("dev", dev_answers),
            "test": problems.cross_validation.pooled("test", test_answers),
        }
        """The dev and test answers, decoded as a probe's are."""

    def predictions_for(
        self, problems: RunProblems, examples: Splits, addresses: Addresses
    ) -> dict[str, list[Any]]:
        """The predictions for problems that differ only in their test split."""
        [final], [outer_fold] = self._finals, problems.cross_validation.outer_folds
        items = list(chain(*self.read_items(examples["test"], addresses["test"])))
        return {**self.predictions, "test": final.answers(problems.final(outer_fold), "test", items)}

    @abstractmethod
    def read_items(self, examples: Iterable[Example], addresses: Iterable[Address]) -> list[list[Any]]:
        """What its models take of each example."""

    @abstractmethod
    def model(self, problem: Problem, run: TrainDevSplit) -> TextModel: ...

    def items_at(self, examples: Ints) -> list[Any]:
        return [item for example in examples.tolist() for item in self._items[example]]

    def _fit(self, outer_fold: OuterFold) -> tuple[list[Any], TextModel]:
        """An outer fold's dev answers, and the model that gives its test answers."""
        final = self.model(self.problems.final(outer_fold), outer_fold.final)
        folds = list(map(self.model, self.problems.folds(outer_fold), outer_fold.inner_folds)) or [final]

        def score(strength: float) -> float:
            gold, answers = [], []
            for fold in folds[: self.choosing_folds]:
                gold += fold.problem.splits["dev"].gold
                answers += fold.dev_answers(strength)
            return final.problem.score_answers(gold, answers)

        final.strength = max(self.strengths, key=score)
        return outer_fold.dev_in_order([fold.dev_answers(final.strength) for fold in folds]), final


class BagOfWords(TextBaseline):
    """Logistic regression on TF-IDF words, or ridge regression for numbers."""

    strengths: Sequence[float] = (0.1, 1.0, 10.0)
    cue_weight = 0.0
    """The value of a cue, beside words whose vector has a length of 1."""

    def cues(self, example: Example, address: Address, count: int) -> list[list[str]]:
        """The cues of each of an example's ``count`` items."""
        return [[]] * count

    def classifier(self, strength: float) -> Any:
        return LogisticRegression(C=strength, max_iter=300)

    def read_items(self, examples: Iterable[Example], addresses: Iterable[Address]) -> list[list[_Item]]:
        problem, items = self.problems.problem, []
        for example, address in zip(examples, addresses, strict=True):
            bags = problem.shape.items.word_bags(problem.head, example, address)
            items.append(list(zip(bags, self.cues(example, address, len(bags)), strict=True)))
        return items

    def model(self, problem: Problem, run: TrainDevSplit) -> TextModel:
        return _LinearModel(self, problem, self.items_at(run.train), self.items_at(run.dev))


class Surface(BagOfWords):
    """The words and a shape's ``surface_cues``. It runs by default, so it takes the quicker support vector machine."""

    strengths = (0.1, 0.4)
    choosing_folds = 1
    cue_weight = 0.5

    def cues(self, example: Example, address: Address, count: int) -> list[list[str]]:
        return self.problems.problem.shape.items.surface_cues(self.problems.problem.head, example, address)

    def classifier(self, strength: float) -> Any:
        return LinearSVC(C=strength, dual=True, tol=0.1, random_state=0)


class _LinearModel(TextModel):
    def __init__(
        self, kind: BagOfWords, problem: Problem, train: Sequence[_Item], dev: Sequence[_Item]
    ) -> None:
        super().__init__(problem, dev)
        self._kind, self._estimators = kind, dict[float, Any]()
        # Every item gets one word and one cue in common, so that texts without any still give a vocabulary.
        words = TfidfVectorizer(analyzer=lambda item: ["", *item[0]], binary=True)
        cues = CountVectorizer(analyzer=lambda item: ["", *item[1]], binary=True)
        self._vectoriser = make_union(words, cues)
        self._vectoriser.set_params(transformer_weights={"countvectorizer": kind.cue_weight})
        self._train, self._dev_vectors = self._vectoriser.fit_transform(train), self._vectors(dev)

    def _vectors(self, items: Sequence[_Item]) -> Any:
        return self._vectoriser.transform(items) if items else np.empty((0, 0))

    def logits(self, strength: float, items: Sequence[_Item]) -> Logits:
        """Log-probabilities are float32. Sentences with no known word tie, and their rounding decides an order."""
        problem, vectors = self.problem, self._dev_vectors if items is self._dev else self._vectors(items)
        if strength not in self._estimators:
            is_regression = problem.shape.items.loss == "squared_error"
            estimator = Ridge(alpha=1 / strength) if is_regression else self._kind.classifier(strength)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                warnings.filterwarnings(
                    "ignore", "The number of unique classes"
                )  # a guess that they are numbers
                self._estimators[strength] = fit_estimator(estimator, self._train, problem)
        estimator = self._estimators[strength]
        if not (isinstance(estimator, LogisticRegression) and vectors.shape[0]):
            return logits_of(estimator, vectors, problem)
        logits = np.full((vectors.shape[0], max(problem.outputs, 2)), _UNSEEN, dtype=np.float32)
        logits[:, estimator.classes_] = estimator.predict_log_proba(vectors)
        return logits[:, 1:] - logits[:, :1] if problem.shape.items.loss == "sigmoid" else logits
