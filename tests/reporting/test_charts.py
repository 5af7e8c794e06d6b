import math

import numpy as np
import pytest

from discourse_probe import published_scores
from discourse_probe.exhibits.charts import Chart
from discourse_probe.exhibits.drawing import draw
from discourse_probe.tasks.examples import text_key
from discourse_probe.tasks.pair import Pair
from tests.reporting.stored import SIZE, contents, store

RISING = {0: 0.3, 1: 0.4, 2: 0.6}
HUB = "a" * 40


def charts(section):
    return [item for item in contents() if isinstance(item, Chart) and item.section == section]


def means(panel):
    by_label = {line.label: [point.mean for point in line.y] for line in panel.lines}
    assert len(by_label) == len(panel.lines)
    return {label: np.round(scores, 9).tolist() for label, scores in by_label.items()}


def test_the_drawn_line_has_the_means_deviations_baseline_and_boundary():
    scores = {1: [0.4, 0.5, 0.9], 2: [0.7, 0.7, 0.8], 3: [0.2, None, 0.3], 4: [0.6, 0.5]}
    store("t5", "relation", scores, encoder_depth=2)
    [chart] = charts("Scores by layer")
    [axes] = draw(chart).axes
    lines = {line.get_label(): line for line in axes.lines}
    expected = [[1, 0.6], [2, 2.2 / 3], [3, math.nan], [4, 0.55]]
    np.testing.assert_allclose(lines["t5"].get_xydata(), expected)
    assert list(lines["majority"].get_ydata()) == [0.5, 0.5]
    assert list(lines["decoder"].get_xdata()) == [2.5, 2.5]
    sd = np.std(scores[1], ddof=1)
    np.testing.assert_allclose(axes.collections[0].get_segments()[0], [[1, 0.6 - sd], [1, 0.6 + sd]])
    assert chart.notes == [
        "There is no score where a probe failed: layer 3.",
        "Fewer than 3 seeds are stored for layer 4.",
        "The surface baseline, often the strongest, is not stored. Run its dprobe probe again to add it.",
    ]


def test_the_average_scales_each_task_over_the_models_from_layer_1():
    table = np.array([[[0.1, 0.4, 0.6], [0.1, 0.5, 0.9]], [[0.0, 0.8, 0.2], [0.0, 0.7, 0.6]]])
    for model, by_task in zip("ab", table, strict=True):
        for task, scores in zip(("nsp", "relation"), by_task, strict=True):
            store(model, task, dict(enumerate(scores)))
    store("c", "nsp", {1: 1.0, 2: 0.0})
    store("a", "nsp", {1: 1.0, 2: 0.0}, limit=50)
    store("a", "nsp", {1: 1.0, 2: 0.0}, probe="mlp")
    chart, *others = charts("Scores by layer")
    probed = table[:, :, 1:]
    low, high = probed.min(axis=(0, 2), keepdims=True), probed.max(axis=(0, 2), keepdims=True)
    expected = ((probed - low) / (high - low)).mean(axis=1).round(9).tolist()
    assert means(chart.panels[-1]) == dict(zip("ab", expected, strict=True))
    assert "for lack of a task: c" in chart.caption
    assert [len(other.panels) for other in others] == [1, 1]


@pytest.mark.parametrize(
    ("change", "word"),
    [
        ({"data": "other"}, "other"),
        ({"limit": 50}, "limit 50"),
        ({"eval_data": "news"}, "tested on news"),
        ({"labels": "pqr"}, "data #"),
        ({"protocol": "paper-no-leak"}, "paper-no-leak"),
        ({"precision": "bf16"}, "bf16"),
        ({"pooling": "cls"}, "cls"),
        ({"probe": "mlp"}, "MLP"),
        ({"commit": "feedbeef" * 4}, "#feedbeef"),
        ({"settings": {"epochs": 3}}, "epochs 3"),
        ({"depth": 3}, "result "),
    ],
)
def test_other_settings_are_never_merged_and_are_named(change, word):
    store("m", "relation", RISING)
    store("m", "relation", {0: 0.1, 1: 0.2, 2: 0.9}, **change)
    store("m", "nsp", RISING)
    seen = {}
    for chart in charts("Scores by layer"):
        for panel in (panel for panel in chart.panels if panel.scale.startswith("relation")):
            for label, scores in means(panel).items():
                seen[f"{chart.caption} {panel.title} {panel.subtitle} {label}"] = scores
    assert sorted(seen.values()) == [[0.1, 0.2, 0.9], [0.3, 0.4, 0.6]]
    assert word in min(seen, key=seen.get)


def test_the_sample_stays_apart_from_real_data_and_comes_last():
    for task in ("nsp", "relation"):
        store("m", task, RISING, data="sample")
    for task in ("pair", "relation"):
        store("m", task, RISING, probe="mlp" if task == "relation" else "linear")
    store("m", "relation", RISING, data="sample", probe="mlp")
    shown = [[panel.subtitle for panel in chart.panels] for chart in charts("Scores by layer")]
    assert shown == [["corpus"], ["corpus"], ["sample", "sample", "of 2 tasks"], ["sample"]]
    assert not charts("Sizes and languages")


def test_each_learning_rate_has_a_figure_and_dev_chooses_between_them():
    store("m", "nsp", {1: 0.9, 2: 0.3}, dev={1: 0.4, 2: 0.7})
    store("m", "nsp", {1: 0.5, 2: 0.8}, dev={1: 0.6, 2: 0.5}, settings={"lr": 3e-3})
    by_title = {
        chart.title.rpartition(", ")[2]: means(chart.panels[0]) for chart in charts("Scores by layer")
    }
    assert by_title == {
        "lr 0.001/0.003 by dev": {"m": [0.5, 0.3]},
        "lr 0.001": {"m": [0.9, 0.3]},
        "lr 0.003": {"m": [0.5, 0.8]},
    }
    [both] = charts("Probes and settings")
    assert means(both.panels[0]) == {"lr 0.001": [0.9, 0.3], "lr 0.003": [0.5, 0.8]}


def test_poolings_and_fine_tuning_stand_side_by_side():
    store("bert", "nsp", {1: 0.1}, pooling="cls")
    store("bert", "nsp", {1: 0.2})
    store("bert", "nsp", {1: 0.3}, probe="finetune")
    store("gpt", "nsp", {1: 0.4})
    assert [means(chart.panels[0]) for chart in charts("Scores by layer")[:2]] == [
        {"bert (cls)": [0.1], "gpt": [0.4]},
        {"bert": [0.2], "gpt": [0.4]},
    ]
    [pooling], [tuning] = charts("[CLS] against mean pooling"), charts("Frozen against fine-tuned")
    assert means(pooling.panels[0]) == {"cls pooling": [0.1], "mean pooling": [0.2]}
    assert means(tuning.panels[0]) == {"linear probe, lr 0.001": [0.2], "fine-tuned, lr 2e-05": [0.3]}


def test_sizes_and_languages_share_a_relative_axis_and_keep_their_colours():
    store("small", "nsp", RISING)
    store("large", "nsp", {1: 0.5, 4: 0.7})
    store("zh", "nsp", RISING, data="wiki")
    [chart] = charts("Sizes and languages")
    lines = chart.panels[0].lines
    assert {line.label: line.x for line in lines} == {
        "large": [0.25, 1],
        "small": [0, 0.5, 1],
        "zh": [0, 0.5, 1],
    }
    styles = {line.label: line.style for chart in charts("Scores by layer") for line in chart.panels[0].lines}
    assert styles == {line.label: line.style for line in lines}
    assert len({style.colour for style in styles.values()}) == 3


def test_ordering_is_broken_down_at_the_best_layer_on_dev():
    store("m", "ordering", {1: 0.04, 2: 0.9}, dev={1: 0.8, 2: 0.2})
    [chart] = charts("Ordering by number of sentences")
    # The first 52 are right: 13 of the 25 of each size.
    assert means(chart.panels[0]) == {"m, layer 1": [0.04] * 4}
    assert chart.panels[0].lines[0].x == [3, 4, 5, 6]
    assert [(level.label, level.score) for level in chart.panels[0].baselines] == [("chance", 0)]


def test_label_shares_are_counted_by_split():
    store("m", "relation", RISING, labels="zab")
    [chart] = charts("Label distributions")
    [axes] = draw(chart).axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["z", "a", "b"]
    assert [bar.get_width() for bar in axes.patches] == [50, 25, 25] * 3


def test_the_published_scores_are_shipped():
    rows = published_scores()
    assert len({(row["model"], row["task"], row["layer"]) for row in rows}) == 960
    assert rows[0] == {
        "model": "bert-base-uncased",
        "language": "en",
        "task": "nsp",
        "layer": 1,
        "score": 0.36,
    }


@pytest.mark.parametrize(
    ("model", "about", "laid_over"),
    [
        ("roberta-base", {"commit": HUB}, True),
        ("short", {"commit": HUB, "source": "FacebookAI/roberta-base"}, True),
        ("short", {"commit": "e2da8e2f811d1448a5b465c236feacd80ffbac7b"}, True),
        ("roberta-base", {"commit": HUB, "source": "someone/else"}, False),
        ("roberta-base", {"commit": HUB, "source": "roberta-base@early"}, False),
        ("roberta-base", {"source": "roberta-base+random1"}, False),
        ("roberta-base", {"commit": HUB, "protocol": "standard"}, False),
    ],
)
def test_the_papers_models_are_known_by_more_than_their_names(model, about, laid_over):
    store(model, "segmentation", RISING, **{"protocol": "paper", **about})
    panels = [means(chart.panels[0]) for chart in charts("Against the published scores")]
    assert [lines["published, not comparable"][:3] for lines in panels] == [[0.68, 0.92, 0.90]] * laid_over


def test_only_the_authors_examples_and_recipe_are_comparable(authors):
    splits = {}
    for split in ("train", "dev", "test"):
        lines = (authors / f"dissent/data/data_en/{split}.tsv").read_text(encoding="utf-8").splitlines()
        pairs = [Pair(*line.split("\t"), None) for line in lines]
        splits[split] = [{"id": text_key(pair), "doc": None, "gold": pair.label} for pair in pairs]
    fewer = {**splits, "train": splits["train"][:SIZE]}
    paper = {"protocol": "paper", "commit": HUB}
    store("gpt2", "connective", {1: 0.5, 2: 0.4}, data="any", splits=splits, **paper)
    store("gpt2", "connective", RISING, data="fast", splits=splits, settings={"lr": 0.1}, **paper)
    store("gpt2", "connective", RISING, data="few", splits=fewer, **paper)
    store("gpt2", "connective", RISING, data="koto-en", **paper)
    [sheet] = [item for item in contents() if item.name == ["published"]]
    rows = {row[2]: dict(zip(sheet.columns, row, strict=True)) for row in sheet.rows}
    assert {data: row["verdict"] for data, row in rows.items()} == {
        "any": "comparable",
        "fast": "not comparable: other --lr",
        "few": "not comparable: other train data",
        "koto-en": "not comparable: other data",
    }
    theirs = [r["score"] for r in published_scores() if (r["model"], r["task"]) == ("gpt2", "connective")]
    assert rows["any"]["difference"] == pytest.approx(np.abs(np.subtract(theirs[:2], [0.5, 0.4])).mean())
