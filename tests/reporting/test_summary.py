"""The figure and sentences that a page opens with, where the results have no opening of their own."""

import html
import re
from pathlib import Path

import pytest
from scipy.stats import binomtest

import discourse_probe as dp
from discourse_probe.exhibits.drawing import draw
from discourse_probe.exhibits.sheets import COLUMN_WIDTH
from discourse_probe.reporting import page
from tests.intervention.test_intervene import READING, inputs  # noqa: F401
from tests.likelihood.conftest import language_model  # noqa: F401
from tests.reporting.stored import store


@pytest.fixture
def drawn(monkeypatch):
    """The charts that reports have drawn."""
    charts, unwatched = [], page.draw
    monkeypatch.setattr(page, "draw", lambda chart, *width: charts.append(chart) or unwatched(chart, *width))
    return charts


def test_a_finding_and_a_null_result_follow_the_first_figure():
    store("m", "relation", {0: 0.5, 1: 0.9, 2: 0.95}, dev={2: 0.6}, notes=["The labels are noisy."])
    store("m", "nuclearity", {0: 0.5, 1: 0.52})
    report = dp.report()
    assert report.sentences == [
        "A probe that reads the states of m beats every baseline at telling how two spans are related in corpus "
        "(accuracy 0.900 against 0.500, at layer 1).",
        "That is not shown for which of two spans is the nucleus in corpus (accuracy 0.520 against 0.500).",
    ]
    assert report.caveats[0] == "relation: The labels are noisy."
    text = html.unescape(report.page.read_text())
    places = [text.index(part) for part in ("<img", *report.sentences, *report.caveats, "<h2")]
    assert places == sorted(places)
    assert re.sub(r'(?s)<details class="small">.*?</details>', "", text).count("The labels are noisy.") == 1
    assert report.figures[0]["section"] == "Scores by layer"
    assert text.count("<img") == len(report.figures)


def test_a_gain_must_survive_the_correction_for_the_other_tasks():
    assert (
        0.025 < binomtest(33, 50).pvalue < 0.05
    )  # .66 is right on 33 where the majority is wrong, and wrong on 17
    store("m", "relation", {1: 0.66})
    assert "m beats every baseline" in dp.report().sentences[0]
    store("m", "nuclearity", {1: 0.52})
    [sentence] = dp.report().sentences
    assert "m is not shown to beat every baseline" in sentence
    assert "(accuracy 0.660 against 0.500, significant only before the correction)" in sentence


def test_a_gain_that_the_embeddings_have_too_says_so():
    store("m", "relation", {0: 0.9, 1: 0.91})
    assert "at layer 1, but not shown to beat the embeddings" in dp.report().sentences[0]


def test_many_results_are_counted_and_the_sample_gives_way_to_real_data():
    for model, scores in (("a", (0.8, 0.8, 0.5)), ("b", (0.8, 0.95, 0.5))):
        for task, score in zip(("relation", "nuclearity", "connective"), scores, strict=True):
            store(model, task, {1: score})
    store("a", "relation", {1: 1.0}, data="sample")
    counted, null = dp.report(rename={"b": "Mine"}).sentences
    assert counted.startswith(
        "Of 6 probes, 4 beat every baseline (2 of 3 for a and 2 of 3 for Mine), and by the widest margin for Mine at "
        "telling which of two spans is the nucleus"
    )
    assert null.startswith("That is not shown for a (accuracy 0.500 against 0.500) and Mine (")


def test_a_model_with_known_workings_gets_all_three_answers(inputs, drawn):  # noqa: F811
    model, data = inputs
    dp.score(model, data=data, **READING)
    dp.intervene(model, data=data, edit="swap", at=["subject", "connective"], random_edits=1, **READING)
    store("hand", "relation", {0: 0.5, 1: 0.9})
    report = dp.report()
    _, preferred, used = report.sentences
    assert "the preferences of hand beat every baseline" in preferred
    assert "(100% against 50%)" in preferred
    # The swaps at the noun's embedding and at the last layer are significant too, and show nothing.
    assert "hand uses its states at the connective (layers 1-2): " in used
    assert "moves the answer 100% as far" in used
    panels = drawn[0].panels
    assert [panel.title for panel in panels] == ["What can be read", "What it prefers", "What it uses"]
    assert [list(line.marked) for line in panels[2].lines if line.marked] == [[1, 2]]
    assert Path(report.figures[0]["files"][0]) == Path("report/figures/summary.pdf").absolute()

    assert "<source" in report.page.read_text().partition("<img")[0]
    for_phones = draw(drawn[0], COLUMN_WIDTH)
    assert for_phones.get_figwidth() == COLUMN_WIDTH
    assert [axes.get_subplotspec().rowspan.start for axes in for_phones.axes] == [0, 1, 2]


@pytest.mark.parametrize(
    ("key", "words"),
    [("gender", "hand uses gender where the answer is read (layer 1)"), ("age", "The erasure does not show")],
)
def test_only_what_the_model_needs_is_called_used(inputs, key, words):  # noqa: F811
    dp.intervene(inputs[0], data=inputs[1], erase=key, layers=[1], **READING)
    [sentence] = dp.report().sentences
    assert words in sentence


def test_the_tour_finds_nothing_in_an_untrained_model_and_says_so(language_model, dprobe):  # noqa: F811
    done = dprobe("run", "tour", "--model", f"blank={language_model('gpt2')[0]}", "--device", "cpu")
    assert done.exit_code == 0
    findings, caveats = done.stdout.strip().split("\n\n")
    read, preferred, used = (" ".join(sentence.split()) for sentence in f"\n{findings}".split("\n- ")[1:])
    assert "blank is not shown to beat every baseline" in read
    assert "blank are not shown to beat every baseline" in preferred
    assert preferred.count("against 50%") == 4
    assert used.endswith("so nothing is claimed about what it uses.")
    assert caveats.count("model-written") == 2
    assert "picked from 6 results" in caveats
    assert caveats.endswith("report.html")
