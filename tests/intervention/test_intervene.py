"""``dprobe intervene`` on the model that was built by hand, which uses gender and only carries age."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import discourse_probe as dp
from discourse_probe.intervention.editor import Editor
from discourse_probe.results.folders import ResultFolder
from tests.hand_built import NOUNS, PRONOUNS, REGIONS, save_hand_built, sentences

OTHER = {"male": "female", "female": "male"}
READING = {"regions": list(REGIONS), "target": "pronoun", "expect": "good>bad", "device": "cpu"}
FLAGS = ("--regions", ",".join(REGIONS), "--target", "pronoun", "--expect", "good>bad", "--device", "cpu")


def rows_of(sentence):
    """An item and its counterpart of the other gender. Each group has both genders and both ages."""
    place = NOUNS[sentence.gender, sentence.age].index(sentence.noun)
    other = sentence._replace(gender=OTHER[sentence.gender])
    other = other._replace(noun=NOUNS[other.gender, other.age][place])
    item = {
        "item": f"{sentence.noun} {sentence.verb}",
        "doc": f"{sentence.verb} {place}",
        "age": sentence.age,
    }
    for prefix, context in (("", sentence), ("flipped_", other)):
        for condition, gender in (("good", context.gender), ("bad", OTHER[context.gender])):
            regions = dict(zip(REGIONS, context.regions(PRONOUNS[gender]), strict=True))
            yield {**item, "condition": prefix + condition, "gender": context.gender, **regions}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pronouns")
    rows = [json.dumps(row) for sentence in sentences() for row in rows_of(sentence)]
    (folder / "pronouns.jsonl").write_text("\n".join(rows))
    return f"hand={save_hand_built(folder / 'hand')}", str(folder / "pronouns.jsonl")


@pytest.fixture
def intervene(inputs):
    model, data = inputs
    return lambda **options: dp.intervene(model, data=data, **(READING | options))


@pytest.fixture
def command(dprobe, inputs):
    return lambda *words: dprobe("intervene", "--model", inputs[0], "--data", inputs[1], *FLAGS, *words)


@pytest.fixture
def forbid_edits(monkeypatch):
    return lambda: monkeypatch.setattr(Editor, "_run", None)


def test_gender_is_used_and_age_is_only_read(command, forbid_edits):
    gender, age = (
        json.loads(command("--erase", key, "--layers", "0-1", "--json").stdout) for key in ("gender", "age")
    )
    for records in (gender, age):
        assert [record["probed"]["reads"] for record in records] == [False, True]
        assert records[1]["probed"]["unerased"]["reads"]
        assert [fresh["reads"] for fresh in records[1]["probed"]["after"]] == [False] * 3
        assert records[1]["size"] == pytest.approx(records[1]["control"]["size"], rel=1e-3)
        assert (records[1]["method"], records[1]["untouched"]["test"], records[1]["family"]) == (
            "intervention",
            1,
            2,
        )
    assert [record["verdict"] for record in gender] == ["not shown", "used"]
    assert [record["verdict"] for record in age] == ["not shown"] * 2
    assert gender[1]["shift"] == pytest.approx(-4, abs=0.2)
    assert gender[1]["test"] < 0.7 < 0.99 < min(gender[1]["control"]["test"], age[1]["test"])

    forbid_edits()
    assert (
        "At layer 1, erasing gender lowers the margin by which good>bad"
        in command("--erase", "gender", "--layers", "1").stdout
    )
    printed = command("--erase", "age", "--layers", "0-1", "--by", "age").stdout
    assert "At layer 1, age can be read but is not shown to be used" in printed
    assert "old (80)" in printed


def test_a_swap_finds_the_noun_and_then_one_head(intervene):
    swaps = intervene(edit="swap", layers=[0, 1], random_edits=1)
    assert (swaps[0].settings["from"], swaps[0].settings["into"]) == ("flipped_good", "good")
    used = {(site.layer, site.region): site for site in swaps if site.verdict == "used"}
    assert list(used) == [(0, "subject"), (1, "connective")]
    assert [(site.effect, site.test) for site in used.values()] == [(pytest.approx(1, abs=1e-3), 0)] * 2
    assert swaps[0].untouched["gap"]["mean"] == pytest.approx(8, abs=0.3)

    heads = intervene(edit="swap", component="heads", layers=[1], random_edits=1)
    assert [(site.head, site.verdict) for site in heads] == [
        (0, "used"),
        *((n, "not shown") for n in (1, 2, 3)),
    ]
    frame = heads.to_pandas()
    assert frame["head"].tolist() == [0, 1, 2, 3]
    assert frame.loc[0, "effect_low"] <= frame.loc[0, "effect"] == heads[0].effect


def test_an_effect_is_a_ratio_of_means_with_a_jackknife_interval(intervene):
    [site] = intervene(edit="swap", along="gender", layers=[1], at="connective")
    assert (site.probed["before"], site.verdict) == (1, "used")
    assert 0.9 < site.effect <= site.whole["effect"] + 1e-3

    path = Path(site.path)
    shifts = np.array(json.loads(path.read_text())["edit"]["shift"])
    gaps = np.array(json.loads(path.with_name("behaviour.json").read_text())["gaps"])
    outlines = json.loads(path.with_name("experiment.json").read_text())["splits"]["test"]
    documents = np.array([outline["doc"] for outline in outlines])
    ratio = shifts.mean() / gaps.mean()
    left_out = np.array(
        [shifts[documents != name].sum() / gaps[documents != name].sum() for name in set(documents)]
    )
    error = np.sqrt(2 * 39 / 40 * ((left_out - ratio) ** 2).sum())  # twice the variance, for folds
    assert site.effect == pytest.approx(ratio)
    assert site.effect_interval == pytest.approx(stats.t.interval(0.95, 39, ratio, error))


def test_steering_moves_toward_its_class_at_a_strength_that_does_little_damage(intervene, monkeypatch):
    [site] = intervene(edit="steer", along="gender=female", layers=[1], strength=[0.05, 0.1, 4])
    shifts = [tried["shift"] for tried in site.strengths]
    assert shifts == pytest.approx(
        [0.4, 0.8, 32], rel=0.05
    )  # the classes are 2 apart, and each unit is 4 nats
    assert site.strengths[1]["damage"] < 0.05 * site.untouched["loss"] < site.strengths[2]["damage"]
    assert (site.strength, site.shift, site.verdict) == ([0.1] * 5, shifts[1], "steers")
    assert site.strengths[2]["test"] == 0.5


@pytest.mark.slow
def test_nothing_is_claimed_of_a_behaviour_that_the_model_lacks(intervene):
    sites = intervene(erase="gender", layers=[1], expect="bad>good")
    assert (sites[0].verdict, sites[0].p_corrected < 0.05) == ("no claim", True)
    page = dp.report().page.read_text()
    assert page.index("nothing is claimed about what it uses") < page.index("A ridge probe reads gender")
    assert "erasing" not in page


@pytest.mark.slow
def test_an_interrupted_sweep_resumes(intervene, monkeypatch, forbid_edits):
    options = {"edit": "swap", "at": "connective", "random_edits": 1}
    whole = intervene(**options, layers=[0, 1, 2], results="whole")
    write, written = ResultFolder.write, []

    def interrupted(folder, name, contents):
        if name.startswith("edit-"):
            written.append(contents["layer"])
            if written == [0, 1]:
                raise KeyboardInterrupt
        write(folder, name, contents)

    monkeypatch.setattr(ResultFolder, "write", interrupted)
    with pytest.raises(KeyboardInterrupt):
        intervene(**options, layers=[0, 1, 2])
    resumed = intervene(**options, layers=[0, 1, 2])
    assert written == [0, 1, 1, 2]
    assert [site.shift for site in resumed] == pytest.approx([site.shift for site in whole], abs=1e-5)

    forbid_edits()
    shutil.rmtree("cache")
    assert [site.to_json() for site in dp.load_results()] == [site.to_json() for site in resumed]


def test_interventions_stand_apart_from_other_results(intervene, inputs, dprobe):
    [site] = intervene(erase="gender", layers=[1], random_edits=1)
    assert json.loads(Path(site.path).with_name("experiment.json").read_text())["format"] == 2
    for words in (["compare", "--all-layers"], ["errors"], ["compare", Path(site.path).parent]):
        assert "An intervention has a score for each edited site" in dprobe(*words).stderr

    dp.score(inputs[0], data=inputs[1], **READING)
    assert not dp.list_errors()
    assert [record.method for record in dp.load_results(erase="gender")] == ["intervention"]
    [listed] = dp.list_results(edit="erase")
    assert listed["layers"] == [1]
    dp.remove_results(method="intervene")
    assert not Path(site.path).parent.exists()
    assert [record.method for record in dp.load_results()] == ["likelihood"]


@pytest.mark.slow
def test_the_report_says_what_was_edited_and_its_study_repeats_it(intervene, forbid_edits):
    sites = intervene(erase="gender", layers=[1, 2])
    sites += intervene(edit="swap", layers=[1], at=["verb", "connective"], random_edits=2)
    report = dp.report()
    names = {
        Path(exhibit["files"][0]).stem.partition("pronouns-")[2]
        for exhibit in [*report.figures, *report.tables]
    }
    assert names >= {"by-layer-answer", "fresh-probes", "by-region", "sites"}
    assert {exhibit["section"] for exhibit in report.figures} == {"What is read and what is used"}
    assert "At layers 1-2, erasing gender lowers" in report.page.read_text()
    assert "we erase gender from the running model" in " ".join(report.methods.read_text().split())
    assert "from the features" not in " ".join(report.methods.read_text().split())
    assert all(key in report.references.read_text() for key in ("elazar2021", "zhang2024", "westfall1993"))
    assert len(dp.plot(sites[:2]).axes) == 2

    forbid_edits()
    again = dp.run(report.study, out="again")
    assert not again.left_out
    assert sorted(site.path for site in again.results) == sorted(site.path for site in sites)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"edit": "steer", "along": "gender"}, "needs a class, as --along KEY=VALUE"),
        ({"edit": "steer", "along": "gender=neuter"}, "too few examples have gender=neuter"),
        ({"edit": "swap", "erase": "age"}, "--erase is for --edit erase"),
        ({"source": "bad"}, "--from is for --edit swap"),
        ({"edit": "swap", "source": "bad", "base": "good"}, "have the same context"),
        (
            {"edit": "swap", "source": "good", "base": "flipped_good"},
            "reads nothing in the context of flipped_good",
        ),
        ({"edit": "swap", "source": "god"}, "no condition god, only"),
        ({"erase": "condition"}, "occur with several values of condition"),
        ({"erase": "doc"}, "value of doc that those which the edit is fitted on lack"),
        ({"erase": "height"}, "it has no height. Its keys are gender, age"),
        ({"at": "pronoun"}, "--at subject, verb, connective, answer, and not at pronoun"),
        ({"component": "mlp", "layers": [0]}, "Layer 0 is the embeddings"),
        ({"layers": [4]}, "has no layer 4"),
    ],
)
def test_what_cannot_be_done_is_refused_before_any_work(intervene, options, message):
    with pytest.raises(dp.DprobeError, match=message):
        intervene(**options)
    assert not Path("results").exists()
