import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest

import discourse_probe as dp
from discourse_probe.reporting.overviews import best_layers, every_layer
from discourse_probe.results.folders import stored_folders
from tests.reporting.stored import contents, results_of, store


@pytest.fixture
def results():
    folder = store("m", "relation", {1: [0.4, 0.6], 2: [0.9, 0.7], 3: [0.5, None]})
    return dp.Results(results_of(folder))


def plotted(figure, label="m"):
    return next(line for line in figure.axes[0].lines if line.get_label() == label).get_xydata()


def test_a_frame_has_a_row_of_plain_values_for_each_result(results):
    frame = results.to_pandas()
    np.testing.assert_allclose(
        frame.pivot(index="layer", columns="seed", values="test"), [[0.4, 0.6], [0.9, 0.7], [0.5, np.nan]]
    )
    assert frame[frame.best].layer.tolist() == [2, 2]
    assert frame.loc[0, ["lr", "baseline_majority"]].tolist() == [0.001, 0.5]
    assert frame.test_low[0] < 0.5 < frame.test_high[0]
    assert not any(isinstance(cell, list | dict) for cell in frame.to_numpy().flat)
    assert dp.to_pandas([]).test.empty


def test_pandas_is_optional(results, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(dp.DprobeError, match="pip install pandas"):
        results.to_pandas()


def test_a_plot_has_just_the_results_that_it_is_given(results):
    figure = results.plot()
    np.testing.assert_allclose(plotted(figure), [[1, 0.5], [2, 0.8], [3, np.nan]])
    assert figure._repr_png_()[0].startswith(b"\x89PNG")
    np.testing.assert_allclose(plotted(dp.plot(r for r in results[2:] if r.seed == 1)), [[2, 0.9], [3, 0.5]])
    with pytest.raises(dp.DprobeError, match="no result"):
        dp.plot([])
    shutil.rmtree("results")
    with pytest.raises(dp.DprobeError, match="missing or damaged"):
        results.plot()


def test_the_report_says_what_probe_said(tiny, tmp_path):
    dp.extract(f"short={tiny('bert')}", task="ordering", limit=20)
    results = dp.probe(lr=[1e-3, 1e-2], epochs=2, seeds=2, jobs=1)
    frame = results.to_pandas()
    np.testing.assert_allclose(
        plotted(results.plot(), "short"), frame.groupby("layer").test.mean().reset_index().to_numpy(float)
    )
    [sheet] = [item for item in contents() if item.name == ["best-layers"]]
    [row] = [dict(zip(sheet.columns, row, strict=True)) for row in sheet.rows if results[0].signature in row]
    best = frame[frame.best]
    assert row["layer"] == best.layer.iloc[0]
    assert [row["test"].mean, *row["test"].interval] == pytest.approx(
        best[["test", "test_low", "test_high"]].mean().tolist()
    )
    assert next(stored_folders(tmp_path / "results")).experiment.source == tiny("bert")


def test_versions_of_a_probe_with_one_name_are_told_apart():
    results = dp.Results()
    for definition, epochs in (("a" * 16, 3), ("b" * 16, 4)):
        [result] = results_of(store("m", "relation", {1: 0.6}, settings={"epochs": epochs}))
        settings = {**result.settings, "definition": definition}
        results.append(replace(result, probe="mine", settings=settings, notes=[f"Of {epochs} epochs."]))
    for overview in (every_layer(results), best_layers(results)):
        assert [row[overview.names.index("definition")] for row in overview.rows] == ["a" * 16, "b" * 16]
        assert "a" * 16 in overview.notes[0]
    assert "<td>bbbbbbbbbbbbbbbb</td>" in results._repr_html_()
    assert "definition" not in repr(dp.Results(results[:1]))


def test_the_best_layers_name_a_setting_that_differs():
    results = []
    for epochs in (3, 4):
        results += results_of(store("m", "relation", {1: 0.6}, settings={"epochs": epochs}))
    overview = best_layers(results)
    assert [row[overview.names.index("epochs")] for row in overview.rows] == ["3", "4"]
