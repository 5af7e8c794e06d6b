"""The trained baselines of links: the probe's softmax over candidates, on cues in place of features.

The candidates of a span that have the same cues score the same, so they are counted and not listed. Each model is
solved by L-BFGS, and decoded as a probe is.
"""

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from discourse_probe.experiments.cross_validation import TrainDevSplit
from discourse_probe.probing.text_baselines import TextBaseline, TextModel
from discourse_probe.tasks.examples import Example
from discourse_probe.tasks.items import Address, Doubles, Ints, Items, Logits
from discourse_probe.tasks.link_candidates import COLUMNS, DISTANCE_STEPS, OUTSIDE, RIGHT, LinkScheme
from discourse_probe.tasks.link_cues import PAIR_CODES, PAIR_CUES, distance_codes, pair_codes
from discourse_probe.tasks.link_examples import Linked
from discourse_probe.tasks.problem import Problem

_NEAR_STEPS = (1, 2, 3, 5, 9)
"""Where each range of distances begins, within which the other cues have one weight."""
_FEWEST_SPANS = 3
_MOST_ITERATIONS = 100
_UNSEEN = -30.0


class _Document(NamedTuple):
    example: Linked
    cues: list[list[str]]
    """The cues of each span."""


class LinkDistance(TextBaseline):
    """A weight for each step of distance, and one for having no head. A link gets train's commonest label."""

    strengths: Sequence[float] = (1.0,)
    codes_of: Callable[[Linked, LinkScheme], Ints] = staticmethod(distance_codes)

    def span_cues(self, example: Any, address: Address) -> list[list[str]]:
        return [[]] * len(example.spans)

    def read_items(self, examples: Iterable[Example], addresses: Iterable[Address]) -> list[list[Any]]:
        documents = []
        for example, address in zip(examples, addresses, strict=True):
            assert isinstance(example, Linked)
            documents.append([_Document(example, self.span_cues(example, address))])
        return documents

    def model(self, problem: Problem, run: TrainDevSplit) -> TextModel:
        return _LinkModel(self.codes_of, problem, self.items_at(run.train), self.items_at(run.dev))


class LinkSurface(LinkDistance):
    """Also the cues of each pair, and a weight for each word and cue of a span with each group of candidates."""

    strengths = (0.1,)
    codes_of = staticmethod(pair_codes)

    def span_cues(self, example: Any, address: Address) -> list[list[str]]:
        items, head = self.problems.problem.shape.items, self.problems.problem.head
        by_span = zip(
            items.word_bags(head, example, address), items.surface_cues(head, example, address), strict=True
        )
        return [[*bag, *cues] for bag, cues in by_span]


class _LinkModel(TextModel):
    def __init__(
        self,
        codes_of: Callable[[Linked, LinkScheme], Ints],
        problem: Problem,
        train: Sequence[_Document],
        dev: Sequence[_Document],
    ) -> None:
        super().__init__(problem, dev)
        self._codes_of, self._scheme = codes_of, LinkScheme.of(problem.head)
        self._groups, self._pair_design = _pair_design()
        # Every span gets one cue in common, so that there is always a vocabulary.
        fewest = min(_FEWEST_SPANS, len(problem.splits["train"]))
        self._vectoriser = CountVectorizer(
            analyzer=lambda cues: ["", *cues], binary=True, min_df=fewest, dtype=float
        )
        self._cues = self._vectoriser.fit_transform(cues for document in train for cues in document.cues)
        self._train, self._weights = train, dict[float, tuple[Doubles, Doubles]]()
        self._labeller = self._fit_labeller(problem.splits["train"])

    def logits(self, strength: float, items: Sequence[_Document]) -> Logits:
        if strength not in self._weights:
            self._weights[strength] = self._solve(strength)
        by_code, by_cue = self._weights[strength]
        logits, labels = [np.empty((0, self.problem.outputs), np.float32)], len(self._scheme.labels)
        for example, span_cues in items:
            codes, cues = self._codes_of(example, self._scheme), self._vectoriser.transform(span_cues)
            scores = np.zeros((len(codes), self.problem.outputs), np.float32)
            scores[:, :COLUMNS] = by_code[codes] + np.take_along_axis(
                cues @ by_cue, self._groups[codes], axis=1
            )
            if self._labeller:
                scores[:, COLUMNS : COLUMNS + labels] = _UNSEEN
                scores[:, COLUMNS + self._labeller.classes_] = self._labeller.predict_log_proba(cues)
            logits.append(scores)
        return np.concatenate(logits)

    def _fit_labeller(self, train: Items) -> LogisticRegression | None:
        labels = train.targets.max(axis=1)
        if len(np.unique(labels[labels >= 0])) < 2:
            return None
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            warnings.filterwarnings("ignore", "The number of unique classes")  # a guess that they are numbers
            return LogisticRegression(C=0.3, tol=1e-3).fit(self._cues[labels >= 0], labels[labels >= 0])

    def _counted_candidates(self) -> tuple[Ints, Ints, Doubles, Doubles]:
        """For each span and code, in that order: those two, and how many candidates and right heads have the code."""
        train, by_document = self.problem.splits["train"], []
        for start, (example, _) in zip(train.bounds.tolist(), self._train, strict=False):
            codes, cells = (
                self._codes_of(example, self._scheme),
                train.targets[start : start + len(example.spans)],
            )
            spans, columns = np.nonzero((cells != OUTSIDE) & (cells >= RIGHT).any(axis=1, keepdims=True))
            keys, places = np.unique(
                (start + spans) * PAIR_CODES + codes[spans, columns], return_inverse=True
            )
            counts = np.bincount(places), np.bincount(places, cells[spans, columns] >= RIGHT)
            by_document.append((*np.divmod(keys, PAIR_CODES), *counts))
        spans, codes, candidates, right = map(np.concatenate, zip(*by_document, strict=True))
        return spans, codes, candidates.astype(float), right

    def _solve(self, strength: float) -> tuple[Doubles, Doubles]:
        """Each code's score, and ``[cues, groups]``. The cues' weights have a penalty of ``1 / strength``."""
        spans, codes, candidates, right = self._counted_candidates()
        group_count, design, cues = self._groups.max() + 1, self._pair_design, self._cues
        cells = spans * group_count + self._groups[codes]
        _, starts, sizes = np.unique(spans, return_index=True, return_counts=True)
        is_right = np.flatnonzero(right)
        _, right_starts, right_sizes = np.unique(spans[is_right], return_index=True, return_counts=True)

        def split(weights: Doubles) -> tuple[Doubles, Doubles]:
            return design @ weights[: design.shape[1]], weights[design.shape[1] :].reshape(-1, group_count)

        def by_weight(by_entry: Doubles) -> Doubles:
            by_cell = np.bincount(cells, by_entry, cues.shape[0] * group_count).reshape(-1, group_count)
            return np.append(design.T @ np.bincount(codes, by_entry, PAIR_CODES), cues.T @ by_cell)

        penalties = np.append(np.ones(design.shape[1]), np.full(cues.shape[1] * group_count, 1 / strength))
        # Common cues have steep losses. Scaling each weight by how often it is right lets L-BFGS converge far sooner.
        scales = (penalties + by_weight(right / np.repeat(np.add.reduceat(right, starts), sizes)) / 2) ** -0.5

        def loss_and_gradient(scaled: Doubles) -> tuple[float, Doubles]:
            weights = scaled * scales
            by_code, by_cue = split(weights)
            scores = by_code[codes] + (cues @ by_cue).ravel()[cells]
            total, error = _log_sum_and_shares(scores, candidates, starts, sizes)
            right_total, shares = _log_sum_and_shares(
                scores[is_right], right[is_right], right_starts, right_sizes
            )
            error[is_right] -= shares
            loss = total - right_total + (penalties * weights**2).sum() / 2
            return loss, scales * (by_weight(error) + penalties * weights)

        options = {"maxiter": _MOST_ITERATIONS, "ftol": 1e-5, "maxcor": 5}
        solved = minimize(
            loss_and_gradient, np.zeros(len(scales)), jac=True, method="L-BFGS-B", options=options
        )
        return split(solved.x * scales)


def _log_sum_and_shares(scores: Doubles, counts: Doubles, starts: Ints, sizes: Ints) -> tuple[float, Doubles]:
    """A softmax over each run of scores, which stand for several each: the summed log-normalisers, and the shares."""
    highest = np.maximum.reduceat(scores, starts)
    shares = counts * np.exp(scores - np.repeat(highest, sizes))
    totals = np.add.reduceat(shares, starts)
    return float((highest + np.log(totals)).sum()), shares / np.repeat(totals, sizes)


def _pair_design() -> tuple[Ints, Any]:
    """Each code's group, and which weights add up to its score: one for each cue, and one for that within the group.

    A group is a range of distances in one direction, with or without a match of words; or it is no head.
    """
    steps, match, *others = np.unravel_index(np.arange(PAIR_CODES), PAIR_CUES)
    signed = steps - DISTANCE_STEPS // 2
    ranges = np.sign(signed) * np.searchsorted(_NEAR_STEPS, np.abs(signed), side="right")
    groups = np.unique(2 * ranges + ((match > 0) & (signed != 0)), return_inverse=True)[1]
    columns = [steps]
    for cue, size in zip((match, *others), PAIR_CUES[1:], strict=True):
        columns += [cue, groups * size + cue]
    one_hot = [sparse.csr_array((np.ones(PAIR_CODES), (np.arange(PAIR_CODES), column))) for column in columns]
    return groups, sparse.hstack(one_hot, format="csr")
