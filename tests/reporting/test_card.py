import csv
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from markdown import markdown
from scipy.stats import permutation_test

import discourse_probe as dp
from discourse_probe.config.training import TRAINER_VERSION
from discourse_probe.evidence import EVIDENCE
from discourse_probe.exhibits.palette import Palette
from discourse_probe.intervention.designs import EDITING_VERSION
from discourse_probe.probing.probes.exact import SOLVER_VERSION
from discourse_probe.reporting.card import references
from discourse_probe.reporting.card.abilities import ABILITIES, READ, recipe_of
from discourse_probe.reporting.card.figure import card_chart
from discourse_probe.reporting.card.finding import cards_of
from discourse_probe.reporting.card.patching import patched
from discourse_probe.reporting.card.references import store_references, stored_references
from discourse_probe.reporting.naming import Renamer
from discourse_probe.results.filters import current_matching
from discourse_probe.statistics.families import stored_curves
from discourse_probe.store.logprobs import SCORING_VERSION
from tests.processes import contents
from tests.rows import sample_rows
from tests.tiny import make_model

NAME = "my_*model*|<b>"


def curves_in(results="results"):
    return stored_curves(current_matching(Path(results), {}, with_edits=True)[0], (), EVIDENCE)


def table(name):
    with open(f"report/tables/{name}.csv", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def units(tiny, built_once, no_exhibits):
    """The card's first experiment, with the sample in the place of GUM. Returns the record of the best layer."""

    def build():
        dp.add_data("gum-card", **sample_rows("segmentation", 10), task="segmentation")
        run = dp.run(model=f"{NAME}={tiny('bert')}", data="gum-card", task="segmentation", probe="logistic")
        return next(result for result in run.results if result.best)

    return built_once(build)


@pytest.fixture
def set_reference(units, tmp_path, monkeypatch):
    """Makes the one reference model a copy of the tested one, with another score and some changes."""
    monkeypatch.setattr(references, "PATH", tmp_path / "references.json")
    [card] = cards_of(curves_in())

    def store(commit="other", **changes):
        score = replace(card.scores["units"], test=0.987, **changes)
        store_references([replace(card, model="owner/known", commit=commit, scores={"units": score})])

    return store


def test_the_card_has_the_scores_of_the_records_and_the_rest_is_absent(units):
    report = dp.report()
    assert report.figures[0]["title"] == "The card"
    first, *others = table("card")
    assert (first["ability"], first["signature"]) == ("units", units.signature)
    assert [float(first[name]) for name in ("test", "test_low", "test_high", "baseline")] == pytest.approx(
        [units.test, *units.intervals["test"]["span_f1"], units.gain["baseline"]]
    )
    assert first["peak layer"] == f"{units.layer} of {units.depth}"
    assert [row["test"] for row in others] == ["absent"] * (len(ABILITIES) - 1)


def test_the_markdown_is_a_table_and_a_models_name_stays_text(units):
    dp.report()
    html = markdown(Path("report/card.md").read_text("utf-8"), extensions=["tables"])
    assert html.count("<tr>") == 1 + len(ABILITIES)
    assert f"<td>{units.test:.3f} [" in html
    assert "my_*model*|&lt;b&gt;" in html
    assert "<b>" not in html + Path("report/report.html").read_text("utf-8")


def test_a_new_name_reaches_the_figure_and_the_markdown(units):
    [curve] = curves_in()
    [card] = cards_of([curve])
    names = [
        "owner/old",
        "owner/kept",
        "a/llama-3-8b-lr1e4-instruct-final",
        "a/llama-3-8b-lr3e4-instruct-final",
    ]
    renamer = Renamer({"owner/old": "owner/old, anew"}, [])
    chart = card_chart(
        [replace(card, model=name) for name in names], [], Palette(names, Path("results")), renamer
    )
    labels = [row.label for row in renamer.item(chart).panels[0].rows]
    assert labels == ["owner/old, anew", "kept", names[2][2:], names[3][2:]]
    dp.report(rename={NAME: "Mine"})
    written = Path("report/card.md").read_text("utf-8")
    assert written.startswith("## Discourse card of Mine\n")
    assert "my\\_" not in written


def test_the_card_says_which_precision_it_has_and_which_it_passed_over(units, tiny):
    assert "was measured in" not in " ".join(dp.report().caveats)
    chosen = {"data": "gum-card", "task": "segmentation", "probe": "logistic", "precision": "bf16"}
    caveats = dp.run(model=f"{NAME}={tiny('bert')}", **chosen).report.caveats
    assert table("card")[0]["signature"] == units.signature
    assert caveats[0].endswith("was measured in fp32.")
    assert caveats[1].endswith("dprobe report --precision bf16.")
    assert dp.report(precision="bf16").caveats[0].endswith("was measured in bf16.")


def test_the_card_says_that_a_models_window_is_shorter(units, tokenizer_of):
    assert "tokens at once" not in " ".join(dp.report().caveats)
    make_model("gpt2", n_positions=128).save_pretrained("short")
    tokenizer_of("gpt2").save_pretrained("short")
    run = dp.run(model="short", data="gum-card", task="segmentation", probe="logistic")
    assert run.report.caveats[0].startswith("short reads only 128 tokens at once")


@pytest.mark.parametrize(
    ("verdict", "effect", "words"),
    [
        ("above", 0.4, "moves the pronoun by 0.40"),
        ("below", -0.4, "moves the pronoun the opposite way (-0.40"),
        ("not shown", 0.4, "is not shown to move the pronoun"),
    ],
)
def test_the_sentence_on_the_swap_says_what_its_test_shows(units, monkeypatch, verdict, effect, words):
    [card] = cards_of(curves_in())
    card.scores["cause at the object"] = replace(card.scores["units"], verdict=verdict, test=effect)
    monkeypatch.setattr("discourse_probe.reporting.card.opening.cards_of", lambda _: [card])
    assert words in dp.report().sentences[-1]


def test_a_run_does_not_end_on_the_card_of_another_model(units, tiny, dprobe):
    shutil.copytree(tiny("gpt2"), "embedder")
    Path("embedder/modules.json").write_text("[]")
    words = ["--task", "nsp", "--data", "sample", "--limit", 8, "--method", "probe", "--method", "likelihood"]
    printed = dprobe("run", "--model", "embedder", "--probe", "ridge", *words).stdout
    assert "embedder" in printed
    assert "Probes on" not in printed


def test_references_stand_beside_the_same_version_and_data(set_reference):
    set_reference()
    dp.report()
    assert table("card")[0]["references"] == "0.987 to 0.987"
    assert table("card-references")[0]["model"] == "owner/known"


@pytest.mark.parametrize("other", ["data", "version", "the model itself"])
def test_references_stand_beside_nothing_else(set_reference, monkeypatch, other):
    changes = {
        "data": {"basis": "data:gum-card#0"},
        "the model itself": {"commit": curves_in()[0].experiment.commit},
    }
    set_reference(**changes.get(other, {}))
    if other == "version":
        monkeypatch.setattr(references, "VERSION", references.VERSION + 1)
    page = dp.report().page.read_text("utf-8")
    assert "0.987" not in re.sub(r"base64,[^\"]+", "", page) + Path("report/card.md").read_text("utf-8")
    assert ("reference models are not shown for units" in page) == (other == "data")


@pytest.mark.parametrize("changes", [{"probe": "ridge"}, {"layers": 1}, {"limit": 8}, {"folds": 2}])
def test_other_settings_make_no_card(units, changes):
    dp.probe(NAME, data="gum-card", **{"probe": "logistic", **changes}, results="other")
    assert curves_in("other")
    assert not cards_of(curves_in("other"))


def test_a_verdict_is_corrected_for_all_the_cards_abilities(units):
    [curve] = curves_in()

    def verdict(p, baseline):
        gain = replace(curve.verdict.gain, p=p)
        changed = replace(curve, verdict=replace(curve.verdict, gain=gain), baselines={"surface": baseline})
        return cards_of([changed])[0].scores["units"].verdict

    assert [verdict(0.049 / 12, -1), verdict(0.049 / 12, 2)] == ["above", "below"]
    assert verdict(0.051 / 12, -1) == "not shown"


def test_the_references_are_whole_and_as_current_as_the_code():
    cards = stored_references()
    assert len({card.commit for card in cards}) >= 8
    current = {"trainer": TRAINER_VERSION, "solver": SOLVER_VERSION, "editing": EDITING_VERSION}
    for ability in ABILITIES:
        scored = [card for card in cards if ability.name in card.scores]
        assert len(scored) >= len(cards) - (ability.question != READ)
        [basis] = {card.scores[ability.name].basis for card in scored}
        for name, _, version in (part.partition(":") for part in basis.split("|")[1:]):
            assert str(current.get(name, SCORING_VERSION)) in version.split(".")
        for card in scored:
            assert card.scores[ability.name].signature.startswith(f"model:{card.model}#{card.commit[:8]}|")


class PlantedFolder:
    """Twelve templates of two items. Those that choose the layer favour layer 1, and the tested ones layer 2."""

    def __init__(self, monkeypatch, gap):
        random = np.random.default_rng(0)
        self.experiment, self.tested = self, np.repeat(np.arange(12) % 3 > 0, 2)
        self.gaps = gap + random.normal(0, 0.1, 24)
        self.shifts = random.normal(0, 0.05, (3, 24))
        self.shifts[1] += np.where(self.tested, 0.3, 0.6)
        self.shifts[2] += np.where(self.tested, 0.9, 0.1)
        swaps = []
        for layer, shifts in enumerate(self.shifts):
            edit = {"shift": list(shifts), "right": [1] * 24}
            swaps.append(
                {"layer": layer, "region": "object", "edit": edit, "controls": [edit | {"shift": [0] * 24}]}
            )
        swaps.append(swaps[0] | {"region": "verb", "edit": {"shift": [9] * 24}})
        patching = "discourse_probe.reporting.card.patching"
        monkeypatch.setattr(f"{patching}.stored_edits", lambda _: swaps)
        monkeypatch.setattr(f"{patching}.stored_behaviour", lambda _: {"gaps": self.gaps})

    def outlines(self, split):
        return [{"doc": f"template {item // 2:02}"} for item in range(24)]


def test_the_swaps_layer_is_chosen_on_templates_that_are_not_tested(monkeypatch):
    folder = PlantedFolder(monkeypatch, gap=1)
    swap, shifts = patched(folder), folder.shifts[1][folder.tested]
    assert swap.layer == 1
    assert swap.effect.mean == pytest.approx(shifts.mean() / folder.gaps[folder.tested].mean())
    by_template = shifts.reshape(-1, 2).sum(axis=1)
    assert swap.p == pytest.approx(
        permutation_test([by_template], np.mean, permutation_type="samples").pvalue
    )
    assert patched(PlantedFolder(monkeypatch, gap=-1)) is None


def test_a_reference_model_gives_its_scores_again_and_a_second_call_does_no_work(mirror, dprobe):
    [reference] = [card for card in stored_references() if card.model == "EleutherAI/pythia-70m"]
    words = ["run", "card", "--model", reference.model, "--device", "cpu", "--json"]
    assert dprobe(*words).exit_code == 0
    curves = curves_in()
    [card] = cards_of(curves)
    assert (card.commit, card.scores.keys()) == (reference.commit, {ability.name for ability in ABILITIES})
    by_recipe = {recipe_of(curve.experiment): curve for curve in curves}
    for ability in ABILITIES:
        score, recorded = card.scores[ability.name], reference.scores[ability.name]
        assert (score.signature, score.basis) == (recorded.signature, recorded.basis)
        test = score.test
        if (
            ability.question == READ
        ):  # another processor's rounding may make dev choose a layer that is as good
            points = by_recipe[ability.recipe].points
            assert points[recorded.layer].dev.mean == pytest.approx(points[score.layer].dev.mean, abs=0.02)
            assert score.baseline == pytest.approx(recorded.baseline, abs=0.01)
            test = points[recorded.layer].test.mean
        assert test == pytest.approx(recorded.test, abs=0.025), ability.name

    stored = contents(Path("results"))
    again = dprobe(*words)
    records = json.loads(again.stdout)
    assert {record["encoded"] for record in records if record["kind"] == "extraction"} == {0}
    assert not re.search("Trained|Scored|Edited", again.stderr)
    assert contents(Path("results")) == stored
