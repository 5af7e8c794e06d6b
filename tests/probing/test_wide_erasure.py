"""Erasure with fewer training examples than features."""

import tracemalloc

import numpy as np
import pytest
import torch
from concept_erasure import LeaceEraser
from sklearn.covariance import oas

import discourse_probe as dp
from discourse_probe.extraction.encoder import Encoder
from discourse_probe.probing.erasure import ErasedLayer, concept_matrix, fit_eraser
from tests.evidence.test_attributes import InMemory, attributed_rows
from tests.planted_cache import plant


def planted_features(count, width):
    rng = np.random.default_rng(0)
    classes = np.arange(count) % 3
    shared = rng.normal(size=(count, 4)) @ rng.normal(size=(4, width))
    features = rng.normal(size=(count, width)) + shared + rng.normal(size=(3, width))[classes]
    return (features * rng.uniform(0.1, 10, width) + 5).astype(np.float32), classes


def erased(features, classes, train_count, per_line=1, shrinkage=None):
    """The erased features, and the most memory that fitting the eraser took."""
    import scipy.linalg  # noqa: F401  (its import is no part of the fit)

    layer = InMemory(features.reshape(len(features) * per_line, -1))
    concept = concept_matrix([f"c{code}" for code in classes[:train_count]])
    tracemalloc.start()
    eraser = fit_eraser(layer, per_line, np.arange(train_count), concept, shrinkage)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return ErasedLayer(layer, per_line, eraser).take(np.arange(layer.shape[0])).reshape(features.shape), peak


def test_it_is_the_eraser_of_the_concept_erasure_package_without_a_square_of_the_width():
    features, classes = planted_features(60, 500)
    features = (features - features[:40].mean(axis=0)) / features[:40].std(axis=0)
    reference = LeaceEraser.fit(
        torch.tensor(features[:40]).double(),
        torch.eye(3).double()[classes[:40]],
        shrinkage=False,
        constrain_cov_trace=False,
        svd_tol=1e-7,
    )
    ours, peak = erased(features, classes, 40, shrinkage=1e-8)
    np.testing.assert_allclose(ours, reference(torch.tensor(features).double()), atol=1e-3)
    assert peak < 4 * 500**2


@pytest.mark.parametrize("per_line", [1, 2])
def test_it_is_the_formula_with_scikit_learns_shrunk_covariance(per_line):
    features, classes = planted_features(60, 500)
    features[:, 7] = 2
    mean, spread = features[:40].mean(axis=0, dtype=float), features[:40].std(axis=0, dtype=float)
    spread[7] = 1
    standardised = (features - mean) / spread
    shrinkage = oas(standardised[:40])[1]
    covariance = (1 - shrinkage) * np.cov(standardised[:40].T, bias=True) + shrinkage * np.eye(500)
    cross = standardised[:40].T @ np.eye(3)[classes[:40], 1:]
    solved = np.linalg.solve(covariance, cross)
    expected = standardised - standardised @ solved @ np.linalg.solve(cross.T @ solved, cross.T)
    ours, peak = erased(features, classes, 40, per_line)
    np.testing.assert_allclose((ours - mean) / spread, expected, atol=1e-4)
    assert peak < 4 * 500**2


def test_wide_features_are_erased_within_a_small_memory_limit(tiny, tokenizer_of, monkeypatch):
    widen = torch.randn(16, 8192, generator=torch.Generator().manual_seed(0))
    from_numpy = torch.from_numpy
    rows = {split: split_rows[:90] for split, split_rows in attributed_rows().items()}
    with monkeypatch.context() as patch:
        patch.setattr(
            "tests.planted_cache.torch",
            type("torch", (), {"from_numpy": lambda rows: from_numpy(rows) @ widen}),
        )
        plant(f"m={tiny('bert')}", tokenizer_of("wordpiece"), [0, 4, 0, 0], rows, layers=1)
    monkeypatch.setattr(Encoder, "pool", None)
    options = {"probe": "ridge", "layers": 1, "jobs": 1, "max_memory": "700MB"}
    [whole], [without_cue] = dp.probe(**options), dp.probe(erase="cue", **options)
    assert without_cue.test < 0.45 < 0.9 < whole.test
