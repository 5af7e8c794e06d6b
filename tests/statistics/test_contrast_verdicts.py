"""The verdict on an expectation, from planted differences."""

import pytest
from scipy import stats

import discourse_probe as dp
from discourse_probe.likelihood.scorer import Scorer
from discourse_probe.statistics.permutation import holm
from discourse_probe.store.logprobs import TokenScores
from tests.likelihood.conftest import make_language_model


@pytest.fixture
def scored(tokenizer_of, monkeypatch):
    """Scores items whose targets spell their log-probabilities: the one in context, and the one alone."""
    make_language_model("gpt2").save_pretrained("model")
    tokenizer_of("gpt2").save_pretrained("model")

    def spelled(request):
        return TokenScores([1], [float(request.target.split()[0 if request.context else 1])], [], [])

    monkeypatch.setattr(Scorer, "cache_layers", lambda *_: None)
    monkeypatch.setattr(Scorer, "score", lambda _, requests, layer=None: list(map(spelled, requests)))

    def run(items, expect, doc=str):
        rows = []
        for item, targets in enumerate(items):
            for name, target in targets.items():
                rows.append(
                    {
                        "item": item,
                        "condition": name,
                        "context": f"item {item}",
                        "target": target,
                        "doc": doc(item),
                    }
                )
        return dp.score("./model", data=rows, expect=expect)

    return run


def test_each_verdict_is_corrected_over_the_expectations(scored, no_exhibits):
    items = []
    for item in range(30):
        low = "-3 -2" if item < 27 else "-1 -2"
        items.append({"a": "-2 -2", "low": low, "rare": "-3 -3", "even": "-3 -2" if item % 2 else "-1 -2"})
    results = scored(items, ["a>low", "low>a", "a>rare", "a>even"])
    verdicts = [result.contrast["verdict"] for result in results]
    assert verdicts == ["above", "below chance", "above chance only", "not shown"]
    assert [result.gain["significant"] for result in results] == [True, False, False, False]
    assert results[2].gain["against"] == "no_context"
    assert [result.contrast["p_chance"] for result in results[2:]] == pytest.approx(
        [4 * stats.binomtest(30, 30).pvalue, 1]
    )
    alone = [dp.load_results(expectation=result.expectation)[0].gain["p"] for result in results]
    assert [result.gain["p"] for result in results] == pytest.approx(holm(alone))
    assert "The model goes against low&gt;a (0.100 against 0.500" in dp.report().page.read_text()


@pytest.mark.parametrize(("doc", "groups"), [(str, 12), (lambda item: item // 2, 6)])
def test_failing_everywhere_is_no_finding_where_chance_is_low(doc, groups, scored):
    [result] = scored([{"a": "-3 0", "b": "-2 0", "c": "-1 0"}] * 12, "a>b>c", doc)
    assert (result.test, result.contrast["verdict"]) == (0, "not shown")
    assert result.contrast["p_chance"] == pytest.approx(2 * stats.binom.cdf(0, groups, 1 / 6), abs=1e-5)


def test_ties_do_not_hold_and_are_not_below_chance(scored):
    [result] = scored([{"a": "-1 0", "b": "-1 1"}] * 20, "a>b")
    assert (result.test, result.contrast["ties"], result.contrast["p_chance"]) == (0, 20, 1)
    assert "Some items tie, and a tie does not hold." in result.notes
