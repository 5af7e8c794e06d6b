"""Items that pair any two lines, against scikit-learn and plain torch on features that are joined by hand."""

import random
from dataclasses import replace
from itertools import chain
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from concept_erasure import LeaceEraser
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from discourse_probe.prediction.answering import answer_items
from discourse_probe.probing import erasure, mdl
from discourse_probe.probing.feature_source import FeatureSource
from discourse_probe.probing.probes import get_probe
from discourse_probe.probing.transforms import saved_arrays
from discourse_probe.tasks import get_shape
from discourse_probe.tasks.problem import Problem
from discourse_probe.tasks.protocols import STANDARD
from discourse_probe.tasks.tags import Tagged
from tests.evidence.test_attributes import InMemory
from tests.probing import links
from tests.probing.planted import settings_of

SIZES = {"train": 60, "dev": 20, "test": 20}
SETTINGS = replace(settings_of(epochs=3, batch_size=8, standardise=False), penalty=(2.0,))
FITS = [SETTINGS.fit(0, 1)._replace(lr=0.1)]
PROBES = {
    "linear": "linear",
    "ridge": "ridge",
    "logistic": "logistic",
    "module": torch.nn.Linear,
    "estimator": LogisticRegression(),
}


def drawn_examples():
    """Each split's examples with their spans' features. A pair's class follows from both of its spans."""
    rng, normal = random.Random(0), np.random.default_rng(0).normal
    for split, size in SIZES.items():
        for _ in range(size):
            example = links.example(rng)
            spans = normal(0.2, 1, (example.span_count, 5)).astype(np.float32)
            tags = ["xyz"[np.argmax(spans[one, :3] - spans[other, :3])] for one, other in example.pairs]
            yield split, replace(example, tags=tuple(tags)), spans


DRAWN = list(drawn_examples())
SPANS = np.concatenate([spans for _, _, spans in DRAWN])


def linked_problem():
    examples = {split: [example for name, example, _ in DRAWN if name == split] for split in SIZES}
    addresses = {split: [{"rows": []}] * size for split, size in SIZES.items()}
    return Problem(links.SHAPE, examples, addresses, 1, STANDARD.heads)


def joined_problem():
    """The same examples as tagged words, each with a line of its own."""
    examples, addresses = {split: [] for split in SIZES}, {split: [] for split in SIZES}
    for split, example, _ in DRAWN:
        count = len(example.tags)
        examples[split].append(Tagged(("a",) * count, example.tags))
        addresses[split].append({"rows": [], "offsets": [[2 * n, 2 * n + 1] for n in range(count)]})
    return Problem(get_shape("tags"), examples, addresses, 1, STANDARD.heads)


def joined(features, splits=SIZES):
    rows, start = [], 0
    for split, example, _ in DRAWN:
        for one, other in example.pairs if split in splits else ():
            rows.append([*features[start + one], *features[start + other]])
        start += example.span_count
    return np.array(rows, dtype=np.float32)


def source_of(features, streamed=False, standardise=False, fitters=()):
    return FeatureSource({0: InMemory(features)}, fitters, "cpu", streamed, standardise, mixes=False)


def fitted_on(kind, source, problem):
    solver = get_probe(PROBES[kind]).solver()
    return solver.fit(solver.table(source, problem), problem, SETTINGS, FITS)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("kind", PROBES)
def test_every_solver_fits_what_it_does_on_the_joined_features(kind, streamed):
    linked, plain = linked_problem(), joined_problem()
    ours = fitted_on(kind, source_of(SPANS, streamed), linked).predict(linked.splits["test"])
    expected = fitted_on(kind, source_of(joined(SPANS)), plain).predict(plain.splits["test"])
    np.testing.assert_allclose(ours.logits, expected.logits, atol=2e-3)
    assert ours.scores()[0] > 0.55


@pytest.mark.parametrize("kind", ["linear", "logistic"])
def test_the_code_is_that_of_the_joined_features(kind, monkeypatch):
    monkeypatch.setattr(mdl, "_LEAST_STEPS", 1)  # for speed
    lengths = []
    for features, problem in ((SPANS, linked_problem()), (joined(SPANS), joined_problem())):
        solver = get_probe(kind).solver()
        [code] = mdl.online_code(solver, solver.table(source_of(features), problem), problem, SETTINGS, FITS)
        lengths.append(code["bits"])
    assert lengths[0] == pytest.approx(lengths[1], rel=1e-3)
    assert lengths[0] < 0.8 * code["uniform_bits"]


def spans_read_by(count):
    """The lines that the first examples' pairs read, and the example of each."""
    owners, start = {}, 0
    for number, (_, example, _) in enumerate(DRAWN[:count]):
        owners |= {start + span: number for span in chain(*example.pairs)}
        start += example.span_count
    return list(owners), list(owners.values())


def test_a_fold_is_scaled_by_the_spans_that_its_pairs_read():
    fold = linked_problem().for_code(np.arange(30))
    scaled = StandardScaler().fit(SPANS[spans_read_by(30)[0]]).transform(SPANS)
    tags = fold.splits["train"].targets
    theirs = LogisticRegression().fit(joined(scaled)[: len(tags)], tags)
    ours = fitted_on("estimator", source_of(SPANS, standardise=True), fold).predict(fold.splits["test"])
    np.testing.assert_allclose(ours.logits[0], theirs.decision_function(joined(scaled, ["test"])), atol=1e-2)


def test_the_eraser_is_that_of_the_concept_erasure_package_on_the_spans_that_train_reads(monkeypatch):
    monkeypatch.setattr(erasure, "_oracle_shrinkage", lambda *_: 0.0)
    problem, genres = linked_problem(), [int(spans[:, 4].mean() > 0.2) for _, _, spans in DRAWN]
    lines, examples = spans_read_by(SIZES["train"])
    concept = torch.tensor(genres).double()[examples]
    theirs = LeaceEraser.fit(torch.tensor(SPANS[lines]).double(), concept, shrinkage=False)
    ours = erasure.Erasure.of(problem, list(map(str, genres)), False).applied(InMemory(SPANS), problem)
    np.testing.assert_allclose(
        ours.take(np.arange(len(SPANS))), theirs(torch.tensor(SPANS).double()), atol=2e-3
    )


@pytest.mark.parametrize("is_random", [False, True])
@pytest.mark.parametrize("kind", ["linear", "ridge"])
def test_saved_weights_give_the_same_logits_for_new_pairs(kind, is_random):
    problem, genres = linked_problem(), ["ab"[number % 2] for number in range(len(DRAWN))]
    source = source_of(SPANS, standardise=True, fitters=[erasure.Erasure.of(problem, genres, is_random)])
    fitted, test = fitted_on(kind, source, problem), problem.splits["test"]
    arrays = fitted.weights(0) | saved_arrays([*source.transforms(problem, 0), *fitted.transforms(0)])
    saved = SimpleNamespace(probe=kind, fold_labels=None, folds=lambda: [(problem.head.labels, arrays)])
    answers, logits = answer_items(saved, problem, replace(test, offset=0), SPANS[None, test.offset :])
    assert [answers] == fitted.answers(test)
    np.testing.assert_allclose(logits, fitted.predict(test).logits[0], atol=1e-4)
