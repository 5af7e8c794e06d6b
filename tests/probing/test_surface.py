"""Every shape has a baseline that reads the surface of its texts, and a probe is held against it."""

import random
from pathlib import Path

import pytest

import discourse_probe as dp
from discourse_probe.probing import text_baselines
from discourse_probe.statistics.curves import in_metric
from tests.planted_cache import WORDS
from tests.reporting.stored import curves_in
from tests.rows import write_splits

RIDGE = {"probe": "ridge", "jobs": 1, "layers": 1}


@pytest.fixture(autouse=True)
def _no_text_baselines():
    """Overrides the fixture that switches them off in this folder."""


def some(rng, count=3):
    return " ".join(rng.choices(WORDS, k=count))


def pair(rng):
    """Both labels have the same words, so that a bag of words cannot tell."""
    first, second = rng.sample(["but", "and"], 2)
    return {"left": some(rng), "right": f"{first} {some(rng)} {second} {some(rng)}", "label": first}


def text(rng):
    mark = rng.choice(".?")
    return {"text": some(rng, 5) + mark, "label": mark + "!"}


def number(rng):
    count = rng.choice([1, 3, 7, 15])
    return {"text": " ".join(["the"] * count + [str(rng.random())[2:]]), "label": count}


def choice(rng):
    answer = rng.randrange(3)
    return {
        "context": some(rng),
        "candidates": [some(rng) + ".?"[n == answer] for n in range(3)],
        "answer": answer,
    }


def order(rng):
    places = rng.sample(range(3), 3)
    return {"sentences": [some(rng) + ":,."[place] for place in places], "order": places}


def units(rng):
    return {"units": [f"{some(rng, rng.randint(2, 4))}, " for _ in range(4)] + [some(rng)]}


def tags(rng):
    names = [rng.random() < 0.3 for _ in range(6)]
    tokens = [
        word.title() if is_name else word for word, is_name in zip(some(rng, 6).split(), names, strict=True)
    ]
    return {"tokens": tokens, "tags": ["B-X" if is_name else "O" for is_name in names]}


def tree(rng):
    """The top of the tree divides it at a colon."""
    gap = rng.randint(1, 2)
    texts = [some(rng) + (": " if place + 1 == gap else " ") for place in range(3)]
    return {"units": texts, "constituents": [[0, 3], [0, 2] if gap == 2 else [1, 3]]}


def dataset(row, name="data"):
    rng = random.Random(name)
    sizes = {"train": 80, "dev": 20, "test": 30}
    return write_splits(Path(name), {split: [row(rng) for _ in range(size)] for split, size in sizes.items()})


@pytest.mark.parametrize("row", [pair, text, number, choice, order, units, tags, tree])
def test_it_learns_what_the_surface_gives_away_and_is_the_one_to_beat(row, tiny):
    options = {"regression": row is number, "task": "tree" if row is tree else None}
    dp.extract(tiny("bert"), data=dataset(row), layers=1, **options)
    [result] = dp.probe(control=True, **RIDGE)
    assert result.baselines["surface"]["test"] > 0.9
    assert result.gain["baseline"] >= result.baselines["surface"]["test"]
    assert not result.gain["significant"]


def test_trees_without_labels_are_no_baseline_for_a_labelled_metric(tiny):
    dp.extract(tiny("bert"), task="tree", limit=6, layers=1)
    dp.probe(**RIDGE)
    [curve] = in_metric(curves_in(), "nuclearity_f1")
    assert curve.baseline is None


def test_it_is_fitted_once_for_all_models_and_test_sets(tiny, monkeypatch):
    dp.extract([f"m={tiny('bert')}", f"n={tiny('roberta')}"], data=[dataset(pair, name) for name in "ab"])
    [alone] = dp.probe("m", data="a", eval_data="b", results="alone", **RIDGE)
    fits, fit = [], text_baselines.BagOfWords._fit
    monkeypatch.setattr(
        text_baselines.BagOfWords, "_fit", lambda *arguments: fits.append(1) or fit(*arguments)
    )
    results = dp.probe(data="a", eval_data=["a", "b"], **RIDGE)
    assert (len(results), len(fits)) == (4, 1)
    assert [result.baselines["surface"] for result in results if result.eval_data] == [
        alone.baselines["surface"]
    ] * 2


def test_a_result_without_it_says_so_and_gains_it_without_training(tiny, dprobe):
    dp.extract(tiny("bert"), data=dataset(pair))
    dp.probe(**RIDGE)
    next(Path("results").rglob("surface.json")).unlink()
    assert any("surface baseline" in note and "not stored" in note for note in dp.load_results()[0].notes)
    done = dprobe("probe", "--probe", "ridge", "--layers", 1)
    assert ("Trained" in done.stderr, "surface  1.000" in done.stdout) == (False, True)


def test_many_classes_in_few_examples_draw_no_warning_from_scikit_learn(tiny, recwarn):
    def one_of_many(rng):
        return {"text": some(rng, 5), "label": f"class {rng.randrange(60)}"}

    dp.extract(tiny("bert"), data=dataset(one_of_many), layers=1)
    [result] = dp.probe(control=True, **RIDGE)
    assert "surface" in result.baselines
    assert not [warning for warning in recwarn if "unique classes" in str(warning.message)]
