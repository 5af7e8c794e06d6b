"""The built-in suites: their balance, by brute force, and how they are named and listed."""

import csv
import os
import random
import re
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

import pytest

import discourse_probe as dp
from discourse_probe import DprobeError
from discourse_probe.data.built_in import BUILT_IN
from discourse_probe.data.suites import MODEL_WRITTEN, SUITES
from discourse_probe.exhibits.citing import cited
from discourse_probe.likelihood.requests import running_text
from discourse_probe.reporting.methods import references_of
from discourse_probe.results.provenance import DataSource
from discourse_probe.store.sources import training_sets
from tests.reporting.stored import store

DESIGNS = {
    "suite-connectives": ("connective", "relation"),
    "suite-entities": ("operators", "antecedent"),
    "suite-causality": ("verb", "bias"),
    "suite-tracking": ("event", "state"),
}
"""The region that each suite manipulates, and the attribute that has the cue's value."""
each_suite = pytest.mark.parametrize("suite", SUITES)


@cache
def items_of(suite):
    return SUITES[suite].generate()


def regions_of(item, condition):
    return dict(zip(item.regions, item.condition(condition).texts, strict=True))


def groups_of(suite):
    """The whole suite, each template, and each value of an attribute: overall and within each template."""
    groups = defaultdict(list)
    for item in items_of(suite):
        for template in (None, item.doc):
            for attribute, value in ((None, None), *item.attributes.items()):
                groups[template, attribute, value].append(item)
    return groups


def accuracy(items, score):
    """The share of the items whose good regions score above their bad ones. A tie counts half."""
    wins = 0
    for item in items:
        good, bad = score(regions_of(item, "good")), score(regions_of(item, "bad"))
        wins += 0.5 if good == bad else good > bad
    return wins / len(items)


def random_scorer(seed, read):
    """Any function at all of what ``read`` takes from the regions."""
    scores = defaultdict(random.Random(seed).random)
    return lambda regions: scores[read(regions)]


def context_words(regions):
    return re.findall(r"[\w']+", " ".join(list(regions.values())[:-2]))


def mentions(regions):
    """Where the context names the target, or for a pronoun the person that it agrees with."""
    women = {"Mary", "Sarah", "Emma", "Laura", "Alice", "Susan", "Anna", "Helen"}
    word = regions["target"]
    if word in ("he", "she"):
        [word] = [
            name for name in (regions["subject"], regions["object"]) if (name in women) == (word == "she")
        ]
    return [index for index, other in enumerate(context_words(regions)) if other == word]


@each_suite
def test_without_its_context_any_scorer_is_at_chance_in_every_group(suite):
    for key, items in groups_of(suite).items():
        rivals = Counter(
            (regions_of(item, "good")["target"], regions_of(item, "bad")["target"]) for item in items
        )
        assert rivals == {(bad, good): count for (good, bad), count in rivals.items()}, key
        assert accuracy(items, random_scorer(0, lambda regions: regions["target"])) == 0.5, key


@each_suite
def test_a_scorer_that_ignores_the_cue_is_at_chance(suite):
    region, cue_attribute = DESIGNS[suite]
    for seed in range(3):
        score = random_scorer(seed, lambda regions: tuple({**regions, region: ""}.values()))
        for key, items in groups_of(suite).items():
            if key[1] != cue_attribute:
                assert accuracy(items, score) == 0.5, key


@pytest.mark.parametrize("suite", ["suite-connectives", "suite-causality", "suite-tracking"])
def test_a_scorer_that_reads_only_the_cue_is_at_chance(suite):
    region, _ = DESIGNS[suite]
    score = random_scorer(0, lambda regions: (regions[region], regions["target"]))
    for key, items in groups_of(suite).items():
        if key[1] != "subject_gender":  # with that given, the verb does settle the pronoun
            assert accuracy(items, score) == 0.5, key


@pytest.mark.parametrize("suite", ["suite-entities", "suite-causality", "suite-tracking"])
def test_a_scorer_that_ignores_word_order_is_at_chance(suite):
    score = random_scorer(0, lambda regions: (*sorted(context_words(regions)), regions["target"]))
    for key, items in groups_of(suite).items():
        if key[1] != "subject_gender":
            assert accuracy(items, score) == 0.5, key


@each_suite
def test_neither_target_is_repeated_more_than_its_rival(suite):
    for item in items_of(suite):
        for condition in item.condition_names:
            assert len(mentions(regions_of(item, condition))) == (suite != "suite-connectives"), item.item


@pytest.mark.parametrize("suite", ["suite-entities", "suite-causality", "suite-tracking"])
@pytest.mark.parametrize("sign", [1, -1], ids=["recency", "first mention"])
def test_copying_the_last_or_first_candidate_is_at_chance(suite, sign):
    for (template, attribute, value), items in groups_of(suite).items():
        share = accuracy(items, lambda regions: sign * mentions(regions)[0])
        if attribute in ("antecedent", "bias"):  # their values are positions
            assert share == ((value in ("second", "object")) == (sign == 1))
        elif not (template and attribute == "state"):  # the order of a setup is balanced across templates
            assert share == 0.5, (template, attribute, value)


@each_suite
def test_the_flipped_conditions_differ_in_one_region_and_trade_targets(suite):
    region, cue_attribute = DESIGNS[suite]
    for item in items_of(suite):
        good, bad = regions_of(item, "good"), regions_of(item, "bad")
        flipped = {region: regions_of(item, "flipped_good")[region]}
        assert flipped[region] != good[region]
        assert bad["target"] != good["target"]
        assert bad == {**good, "target": bad["target"]}
        assert regions_of(item, "flipped_good") == {**bad, **flipped}
        assert regions_of(item, "flipped_bad") == {**good, **flipped}
        cues = [dict(condition.columns)["cue"] for condition in item.conditions]
        assert item.attributes[cue_attribute] == cues[0] == cues[1] != cues[2] == cues[3]


@each_suite
def test_items_are_well_formed_text_in_the_same_regions(suite):
    items = items_of(suite)
    assert len({item.regions for item in items}) == 1
    assert (
        len({item.item for item in items})
        == len({item.condition("good").texts for item in items})
        == len(items)
    )
    for item in items:
        assert list(item.testable_expectations()) == ["good>bad"]
        assert all(text and text == text.strip() for text in item.texts)
        assert re.fullmatch("[A-Za-z]+", regions_of(item, "good")["target"])
        text, _ = running_text(item.condition("good").texts)
        assert re.fullmatch(r"[A-Z][A-Za-z',. ]+\.", text), text
        assert not re.search(r" [ ,.]|\. [a-z]|\ba [aeiou]", text), text


@each_suite
def test_templates_are_many_and_share_no_context(suite):
    templates_of = defaultdict(set)
    for item in items_of(suite):
        templates_of[item.condition("good").texts[:-2]].add(item.doc)
    assert set(map(len, templates_of.values())) == {1}
    for (template, attribute, _), items in groups_of(suite).items():
        if not template:
            assert len({item.doc for item in items}) >= (8 if attribute else 24)


@pytest.mark.parametrize(
    ("suite", "good", "bad"),
    [
        ("suite-connectives", "Nina had studied very little for the exam, so she failed it.", "passed"),
        ("suite-connectives", "Leo skipped dessert although he was feeling hungry.", "full"),
        (
            "suite-entities",
            "Tim went shopping. He didn't buy a hat, but he bought a scarf. He paid cash for the scarf.",
            "hat",
        ),
        ("suite-causality", "Mary feared John because he had a violent temper.", "she"),
        ("suite-causality", "James apologized to Alice because he had broken the vase.", "she"),
        (
            "suite-tracking",
            "Ann was served tea and Bob was served coffee. They swapped their drinks. "
            "A waiter brought Carl some juice. Ann took a sip of her coffee.",
            "tea",
        ),
    ],
)
def test_the_good_target_is_the_right_answer(suite, good, bad):
    [item] = [item for item in items_of(suite) if running_text(item.condition("good").texts)[0] == good]
    assert regions_of(item, "bad")["target"] == bad


def test_the_items_stay_those_that_published_scores_were_measured_on():
    versions = {suite: BUILT_IN[suite].load("contrast").version[:8] for suite in SUITES}
    assert versions == {
        "suite-connectives": "7fe90ae1",
        "suite-entities": "275565cc",
        "suite-causality": "58e1b13e",
        "suite-tracking": "087d99af",
    }


@pytest.mark.skipif("DPROBE_MIRROR" not in os.environ, reason="needs DPROBE_MIRROR")
def test_the_verbs_biases_agree_with_human_norms():
    [path] = Path(os.environ["DPROBE_MIRROR"]).glob("forrestdavis/ImplicitCausality/*/stimuli/*.csv")
    with path.open(encoding="utf-8", newline="") as file:
        norms = {row["verb"]: int(row["bias"]) for row in csv.DictReader(file)}
    signs = {"subject": 1, "object": -1}
    ours = {
        regions_of(item, "good")["verb"]: signs[item.attributes["bias"]]
        for item in items_of("suite-causality")
    }
    agreements = [sign * norms[verb] for verb, sign in ours.items() if verb in norms]
    assert (len(ours), len(agreements), min(agreements)) == (64, 53, 30)


def test_they_are_listed_and_shown_as_model_written(dprobe):
    listed = [
        (record["data"], record["test"]) for record in dp.list_data() if record["note"] == MODEL_WRITTEN
    ]
    assert listed == list(zip(SUITES, (192, 288, 128, 192), strict=True))
    assert "model-written" in dprobe("data", "list").stdout
    shown = [(summary.data, summary.notes) for summary in dp.show_data("suites")]
    assert shown == [(suite, [MODEL_WRITTEN]) for suite in SUITES]


def test_results_are_found_and_cited_by_suite():
    for data in ("suite-tracking", "suite-entities", "sample"):
        store("m", "nsp", {1: 0.5}, data=data)
    assert {record["data"] for record in dp.list_results(data="suites")} == {
        "suite-tracking",
        "suite-entities",
    }
    for suite in SUITES:
        words = cited(DataSource(name=suite))
        assert "model-written" in words
        assert f"{{{SUITES[suite].paradigm}," in references_of(words)


def test_a_users_own_folder_named_suites_keeps_its_name(tmp_path):
    assert training_sets(["suites"], tmp_path) == [[suite] for suite in SUITES]
    Path("suites").mkdir()
    Path("suites/pairs.csv").write_text("context,good,bad\nAnn praised Bob because,he,she\n")
    assert [(summary.data, summary.sizes["test"]) for summary in dp.show_data("suites")] == [("suites", 1)]


def test_a_suite_cannot_be_replaced_removed_or_trained_on(tiny):
    with pytest.raises(DprobeError, match="is a built-in dataset"):
        dp.add_data("Suite-Tracking", [{"good": "a cat", "bad": "an cat"}])
    with pytest.raises(DprobeError, match="is built in"):
        dp.remove_data("suite-tracking")
    for command in (dp.extract, dp.probe):
        with pytest.raises(DprobeError, match="dprobe score is the command"):
            command(model=tiny("bert"), data="suites")
