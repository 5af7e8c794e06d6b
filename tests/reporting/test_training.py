import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest

import discourse_probe as dp
from discourse_probe.exhibits.charts import Chart, StepLines, StepMap
from discourse_probe.exhibits.drawing import draw
from discourse_probe.reporting.edit_words import experiments_of
from discourse_probe.reporting.overviews import at_last_checkpoints
from discourse_probe.reporting.training.section import TrainingRuns
from tests.reporting.stored import curves_in, store
from tests.tiny import make_model


def store_run(scores, spelling="org/m@step{}", task="relation"):
    """Half of the examples have the commonest label, so the baseline is 0.5."""
    for step, score in scores.items():
        store(spelling.format(step), task, {1: score}, source=spelling.format(step))


def charts(kind):
    exhibits = TrainingRuns(curves_in(), []).exhibits()
    return [item for item in exhibits if isinstance(item, Chart) and isinstance(item.panels[0], kind)]


def sentences():
    [finding] = TrainingRuns(curves_in(), []).findings()
    return finding.sentences[:-1]


def rows_of(name):
    return list(csv.DictReader(Path("report/tables", name).read_text().splitlines()))


@pytest.mark.parametrize("spelling", ["org/m@step{}", "/runs/a/checkpoint-{}"])
def test_dev_picks_the_layer_of_the_line_and_the_map_has_them_all_in_training_order(spelling):
    store("x", "relation", {1: 0.7, 2: 0.8}, dev={1: 0.9, 2: 0.1}, source=spelling.format("2k"))
    store("y", "relation", {2: 0.4}, source=spelling.format(0))
    store("z", "relation", {1: 0.9, 2: 1}, source=spelling.format(160000))
    store("other", "relation", {1: 0.6, 2: 0.6})
    [axes] = draw(*charts(StepLines)).axes
    lines = {line.get_label(): line for line in axes.lines}
    run = spelling.partition("@")[0].partition("/checkpoint")[0]
    assert lines[run].get_xydata().tolist() == [[0, 0.4], [2000, 0.7], [160000, 1]]
    assert list(lines["majority"].get_ydata()) == [0.5, 0.5]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["0", "3k", "10k", "30k", "100k"]
    assert axes.get_xscale() == "symlog"
    assert axes.get_xlim()[0] < 0
    [chart] = charts(StepMap)
    assert draw(chart).axes[0].collections[0].get_array().tolist() == [[None, 0.7, 0.9], [0.4, 0.8, 1]]
    assert chart.panels[0].chosen == [(0, 1), (1, 2)]


def test_evenly_saved_steps_have_a_linear_axis():
    store_run({500: 0.5, 1000: 0.6, 1500: 0.7})
    assert draw(*charts(StepLines)).axes[0].get_xscale() == "linear"


def test_runs_stay_apart_even_under_one_name_and_so_do_stages():
    for folder, steps in (("a", (1, 2)), ("b", (3, 4))):
        for step in steps:
            store(f"out/checkpoint-{step}", "relation", {1: 0.6}, source=f"/{folder}/out/checkpoint-{step}")
    store_run({1: 0.5, 9: 0.6}, "org/o@stage1-step{}-tokens4B")
    store_run({1: 0.7, 2: 0.8}, "org/o@stage2-step{}-tokens4B")
    [[panel]] = [chart.panels for chart in charts(StepLines)]
    assert {line.label: line.x for line in panel.lines} == {
        "/a/out": [1, 2],
        "/b/out": [3, 4],
        "org/o@stage1": [1, 9],
        "org/o@stage2": [1, 2],
    }


def test_an_ability_is_dated_from_where_it_lasts():
    store_run({0: 0.5, 1: 0.95, 2: 0.5, 4: 0.95, 8: 1})
    assert sentences() == [
        "Shown to be above both the strongest baseline and step 0: from step 4, Relation on corpus (linear probe)."
    ]


def test_what_untrained_weights_give_a_probe_is_not_called_learned_until_a_corrected_test_says_so():
    """Six more right answers are significant alone, and not as one of four tests."""
    store_run({0: 0.9, 1: 0.9, 2: 0.9, 4: 0.9, 8: 0.96})
    [sentence] = sentences()
    assert sentence.startswith("Shown to be above the strongest baseline, but not shown to end above step 0")
    [sheet] = TrainingRuns(curves_in(), []).sheets().values()
    alone = binomtest(6, 6).pvalue
    assert alone < 0.05 < sheet.rows[-1][sheet.columns.index("p_first")] == pytest.approx(4 * alone, abs=0.02)
    assert not charts(StepLines)[0].panels[0].lines[0].marked


def test_forgetting_is_said():
    store_run({100: 0.95, 200: 0.95, 300: 0.5})
    assert sentences() == [
        "Shown to be below step 100: from step 300, Relation on corpus (linear probe).",
        "Not shown, once corrected for the checkpoints, to end above the strongest baseline: "
        "Relation on corpus (linear probe).",
    ]


def test_the_rest_of_the_page_has_the_last_checkpoint_and_the_files_have_all():
    scores = {0: 0.5, 1: 0.6, 2: 0.7, 4: 0.8, 8: 0.9}
    store_run(scores)
    store("other", "relation", {1: 0.6})
    report = dp.report()
    assert [row["model"] for row in rows_of("best-layers.csv")] == ["org/m@step8", "other"]
    assert {int(row["step"]): float(row["test"]) for row in rows_of("steps.csv")} == scores
    assert len({row["model"] for row in rows_of("scores.csv")}) == 6
    assert "org/m@step4" not in report.page.read_text()
    assert "2 models, 1 task and 1 dataset" in report.page.read_text()
    assert "org/m@step4" in report.study.read_text()
    assert "5 checkpoints of \\mbox{org/m}" in " ".join(report.methods.read_text().split())
    results, [note] = at_last_checkpoints(dp.load_results())
    assert {result.model for result in results} == {"org/m@step8", "other"}
    assert note.startswith("org/m@step8 is the last of 5")
    [line, *_] = [
        line for line in dp.plot(dp.load_results(model="org/m@step*")).axes[0].lines if line.get_marker()
    ]
    assert dict(line.get_xydata().tolist()) == scores


def test_contrasts_and_edits_are_drawn_at_each_checkpoint(tokenizer_of):
    for step in (1, 2):
        make_model("gpt2", seed=step).save_pretrained(f"run/checkpoint-{step}")
    tokenizer_of("gpt2").save_pretrained("run")
    asked = {"data": "suite-causality", "limit": 8}
    scored = dp.score("run", expect="good>bad", **asked)
    sites = dp.intervene("run", edit="swap", source="flipped_good", base="good", random_edits=1, **asked)
    report = dp.report()
    rows = rows_of("steps.csv")
    assert [float(row["test"]) for row in rows if row["test"]] == [result.test for result in scored]
    edited = [row for row in rows if row["shift"]]
    assert len(edited) == len({(site.model, site.region) for site in sites})
    for row in edited:
        layers = [site for site in sites if (site.model, site.region) == (row["model"], row["region"])]
        assert float(row["shift"]) == pytest.approx(np.mean([site.shift for site in layers]))
        assert float(row["control_shift"]) == pytest.approx(
            np.mean([site.control["shift"] for site in layers])
        )
    assert [figure["section"] for figure in report.figures].count("Over training") == 3

    def said(p, p_gap):
        """Of the two checkpoints, as if each had these p-values."""
        untouched = {**sites[0].untouched, "shows": True, "gap": {**sites[0].untouched["gap"], "p": p_gap}}
        edits = experiments_of(
            replace(site, verdict="used", p_corrected=p, untouched=untouched) for site in sites
        )
        [finding] = TrainingRuns(curves_in(), edits).findings()
        return finding.sentences[-2]

    assert "at some site, from step 1" in said(0.02, 0.02)
    assert "at no checkpoint shown" in said(0.03, 0.02)
    assert "no checkpoint is shown to have the behaviour" in said(0.02, 0.03)
    # To swap the verb's embedding is to change the verb, whatever the model has learned.
    sites = [site for site in sites if site.layer in (0, site.depth)]
    assert "at no checkpoint shown" in said(0.02, 0.02)
