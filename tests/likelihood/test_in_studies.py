"""Likelihood as a method of ``run``, alone and beside probes."""

import inspect
import json
import shutil
from pathlib import Path

import pytest

import discourse_probe as dp
from discourse_probe.api.keywords import OPTIONS_OF
from discourse_probe.studies.drivers import DRIVERS, ignored_by
from discourse_probe.studies.experiments import experiments_of
from tests.likelihood.test_score import add_data
from tests.processes import contents
from tests.rows import sample_rows

STUDY = """
models = "lm=./lm"
datasets = "mine"
probes = "ridge"
folds = 0
jobs = 1

[[experiment]]
method = ["probe", "score"]
tasks = ["nsp", "nuclearity"]
layers = 1
normalize = "mean"

[[experiment]]
method = "likelihood"
models = ["headless=./headless", "lm=./lm"]
tasks = ["ordering", "nuclearity"]
"""


@pytest.fixture
def study(language_model):
    add_data("nsp"), add_data("ordering")
    dp.add_data("mine", task="nuclearity", **sample_rows("nuclearity", 10))
    for name in ("lm", "headless"):
        shutil.copytree(language_model("gpt2")[0], name)
    Path("headless/modules.json").write_text("[]")
    Path("study.toml").write_text(STUDY)
    return "study.toml"


def test_a_study_mixes_methods_goes_on_past_failures_and_is_pinned(study, dprobe, no_exhibits):
    def planned():
        records = json.loads(dprobe("run", study, "--method=likelihood", "--dry-run", "--json").stdout)
        names = ("task", "examples", "layers", "stored", "texts")
        return [[record[name] for name in names] for record in records if record["kind"] == "workload"]

    before = contents(".")
    # An example of nsp has 3 candidates, and one of ordering 2, 6 or 6 orders.
    assert planned() == [["nsp", 24, 1, 0, 72], ["ordering", 24, 1, 0, 112]]
    assert contents(".") == before

    done = dp.run(study)
    assert [(result.task, result.probe) for result in done.results] == [
        ("nsp", "ridge"),
        ("nuclearity", "ridge"),
        ("nsp", "likelihood"),
        ("ordering", "likelihood"),
    ]
    assert [omission["what"] for omission in done.left_out] == [
        "headless for nuclearity on mine (likelihood)",
        "lm for nuclearity on mine (likelihood)",
    ]
    assert [omission["what"] for omission in done.absent] == ["headless (likelihood)"]
    assert done.results[2:3] == dp.score("lm=./lm", data="mine", task="nsp", layers=1, normalize="mean")
    assert planned() == [["nsp", 24, 1, 1, 0], ["ordering", 24, 1, 1, 0]]

    again = dp.run(done.report.study, results="again", out="report-again", jobs=1)
    assert not again.left_out
    assert {(result.id, result.test) for result in again.results} == {
        (result.id, result.test) for result in done.results
    }


def experiments(text, **keywords):
    Path("s.toml").write_text(f'models = "gpt2"\n{text}')
    return experiments_of(Path("s.toml"), dict.fromkeys(inspect.signature(dp.run).parameters) | keywords)


MIXED = 'protocol = "paper"\npll = "word"\n[[experiment]]\n[[experiment]]\nmethod = "score"\nchat = true'


def test_a_key_at_the_top_goes_only_to_the_experiments_that_take_it():
    probing, scoring = experiments(MIXED, seeds=2)
    assert (probing.features.protocol, probing.probes.seeds, probing.likelihood.pll) == ("paper", 2, None)
    assert (scoring.features.protocol, scoring.probes.seeds, scoring.likelihood.pll) == (None, None, "word")
    assert experiments(MIXED, method="likelihood") == [scoring]
    assert experiments(MIXED, method="probe", seeds=2) == [probing]
    assert experiments('pll = "word"\nchat = true', method="score") == [scoring]


@pytest.mark.parametrize(
    ("text", "keywords", "message"),
    [
        (
            'normalize = "sum"',
            {},
            "normalize is for the method likelihood or intervention, which no experiment has",
        ),
        (
            '[[experiment]]\n[[experiment]]\nmethod = "score"\nseeds = 2',
            {},
            "seeds .* experiment 2 has likelihood",
        ),
        ("seeds = 2", {"method": "score"}, "seeds is for the method probe"),
        (MIXED, {"method": "score", "control": True}, "--control is for --method probe"),
        ('method = "probe"', {"method": "score"}, "has no method likelihood"),
        ('method = "scoer"', {}, "Unknown method 'scoer'"),
        ('method = "finetune"', {}, "a study does not fine-tune"),
    ],
)
def test_what_no_method_would_use_is_an_error(text, keywords, message):
    with pytest.raises(dp.DprobeError, match=message):
        experiments(text, **keywords)


@pytest.mark.parametrize(
    ("method", "functions"), [("probe", [dp.extract, dp.probe]), ("likelihood", [dp.score])]
)
def test_a_method_takes_in_a_study_what_its_own_command_does(method, functions):
    of_commands = {name for function in functions for name in OPTIONS_OF[function]}
    of_studies = {"method", "out", "dry_run"}
    taken = set(OPTIONS_OF[dp.run]) - ignored_by([method])
    assert taken - of_studies == of_commands - of_studies - {"random_init", "init_seed"}
    assert DRIVERS[method].profile.command == functions[-1].__name__
