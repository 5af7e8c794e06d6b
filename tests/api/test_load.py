"""Reading features and results back, and showing them."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import discourse_probe as dp
from tests.reporting.stored import store


@pytest.fixture
def cached(tiny, built_once):
    built_once(lambda: dp.extract(f"bert={tiny('bert')}", task=["nuclearity", "segmentation"], limit=12))


@pytest.mark.parametrize("task", ["nuclearity", "segmentation"])
def test_several_layers_are_the_single_ones_in_the_order_given(task, cached):
    def load(**layers):
        return dp.load_features("bert", task, split="dev", **layers)

    single = np.stack([load(layer=layer) for layer in range(4)])
    np.testing.assert_array_equal(load(all_layers=True), single)
    np.testing.assert_array_equal(load(layers="1-2"), single[1:3])
    np.testing.assert_array_equal(load(layers=np.array([3, 0])), single[[3, 0]])
    np.testing.assert_array_equal(load(layer=[2]), single[[2]])
    for layers in ({}, {"layer": 0, "layers": [1]}):
        with pytest.raises(dp.DprobeError, match="Give one of"):
            load(**layers)
    with pytest.raises(dp.DprobeError, match="layer 9"):
        load(layers=[1, 9])


def test_without_the_cache_the_results_are_what_probe_returned(cached, brief_codes):
    extras = {"control": True, "mdl": True, "mix": True, "save_probe": True}
    probed = dp.probe(task="nuclearity", layers=[1, 2], seeds=2, epochs=2, jobs=1, **extras)
    shutil.rmtree("cache")
    expected = [result.to_json() for result in probed]
    for folder in (None, "results", Path(probed[0].path).parent):
        assert [result.to_json() for result in dp.load_results(folder)] == expected
    assert not Path("cache").exists()


def test_results_show_as_a_table_in_which_names_stay_text():
    store("<b>因果", "relation", {1: [0.4, 0.6], 2: [0.9, 0.7], 3: [0.5, None]}, notes=["a <i>note"])
    results = dp.load_results()
    head, *rows, note = repr(results).splitlines()[:5]
    assert head.split()[:6] == ["model", "data", "task", "probe", "metric", "layer"]
    assert rows[1].split()[5:12] == ["2", "0.800", "±", "0.141", "0.800", "±", "0.141"]
    assert [row.endswith("*") for row in rows] == [False, True, False]
    assert "1 of 2 failed" in rows[2]
    assert note == "a <i>note"
    # Each Chinese character takes two columns.
    assert rows[0].index("corpus") + 2 == head.index("data")
    html = results._repr_html_()
    assert html.count("<td>&lt;b&gt;因果</td>") == 3
    assert "<p>a &lt;i&gt;note</p>" in html
    assert repr(dp.Results()) == "Results([])"


def test_rows_of_other_settings_are_told_apart():
    for lr, score in ((0.1, 0.4), (0.01, 0.8)):
        store("m", "relation", {1: score}, settings={"lr": lr})
    head, *rows = (line.split() for line in repr(dp.load_results()).splitlines()[:3])
    assert {row[head.index("lr")]: row[head.index("dev")] for row in rows} == {
        "0.1": "0.400",
        "0.01": "0.800",
    }
