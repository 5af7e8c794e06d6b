"""Records and curves are two views of one table of scores."""

from statistics import fmean

import pytest

import discourse_probe as dp
from tests.planted_cache import pair_rows, plant
from tests.reporting.stored import curves_in


def assert_same(estimate, by_seed, interval):
    assert estimate.mean == pytest.approx(fmean(by_seed))
    assert estimate.interval == pytest.approx(interval)
    assert interval[0] < interval[1]


def test_records_and_curves_agree_with_a_control_an_erasure_groups_and_test_folds(tiny, tokenizer_of):
    rows = pair_rows((120, 30, 30))
    for split_rows in rows.values():
        for number, row in enumerate(split_rows):
            row |= {"genre": ("news", "bio")[number // 3 % 2], "side": "ab"[number % 2]}
    plant(f"m={tiny('bert')}", tokenizer_of("wordpiece"), [0, 2, 2, 0], rows)
    evidence = {"control": True, "erase": "side", "by": "genre", "test_folds": 3}
    results = dp.probe(layers=[1, 2], seeds=2, epochs=3, lr=0.05, jobs=1, **evidence)
    [curve] = curves_in(by=["genre"])

    for layer in (1, 2):
        point, records = curve.points[layer], [result for result in results if result.layer == layer]
        first = records[0]
        assert point.dev.mean == pytest.approx(fmean(record.dev for record in records))
        for metric in ("accuracy", "macro_f1"):
            by_seed = [record.scores["test"][metric] for record in records]
            assert_same(point.scores("test")[metric], by_seed, first.intervals["test"][metric])
        for name, keys in {"control": ("test", "selectivity"), "erasure": ("random_test", "cost")}.items():
            for key in keys:
                by_seed = [record.evidence[name][key] for record in records]
                assert_same(point.scores(name)[key], by_seed, first.evidence[name]["intervals"][key])
        for genre in ("news", "bio"):
            by_seed = [record.by["genre"][genre]["test"] for record in records]
            assert_same(point.by_value("genre")[genre], by_seed, first.by["genre"][genre]["interval"])

    best = next(result for result in results if result.best)
    assert (curve.best, curve.signature) == (best.layer, best.signature)
    assert curve.chosen_layers == best.nested["layers"]
    assert_same(curve.at_best.test, [best.nested["test"]], best.nested["interval"])
    assert curve.baseline == pytest.approx(best.gain["baseline"])
    assert curve.verdict.gain.mean == pytest.approx(best.gain["difference"])
    for genre, gain in curve.groups["genre"].items():
        assert gain.to_json() == best.by["genre"][genre]["gain"]
