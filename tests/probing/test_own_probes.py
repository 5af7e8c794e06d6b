"""A user's estimator or torch module as the probe."""

import os
import sys
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import discourse_probe as dp
from discourse_probe.probing.probes import get_probe
from discourse_probe.probing.probes.definitions import Definition
from tests.planted_cache import plant
from tests.reporting.stored import contents

ONE = {"seeds": 1, "jobs": 1}


@pytest.fixture
def planted(tiny, tokenizer_of, built_once):
    built_once(lambda: plant(f"m={tiny('bert')}", tokenizer_of("wordpiece"), [0, 0, 3, 0]))


def two_layers(width, outputs, hidden=8):
    return torch.nn.Sequential(
        torch.nn.Linear(width, hidden), torch.nn.Tanh(), torch.nn.Linear(hidden, outputs)
    )


def test_an_estimator_predicts_what_it_would_on_the_loaded_features(planted):
    results = dp.probe(probe=LogisticRegression(C=0.1), **ONE)
    labels = [example["label"] for example in dp.load_examples("m", "pair")]
    for result in results:
        train, test = (dp.load_features("m", "pair", split=s, layer=result.layer) for s in ("train", "test"))
        theirs = make_pipeline(StandardScaler(), LogisticRegression(C=0.1)).fit(train, labels)
        assert result.predictions() == theirs.predict(test).tolist()
    assert [(result.probe, result.layer) for result in results if result.best] == [("LogisticRegression", 2)]


def test_seeds_reach_an_estimator_and_repeat(planted):
    forest = RandomForestClassifier(n_estimators=3)
    first, again = (dp.probe(probe=forest, layers=1, seeds=2, jobs=1, results=name) for name in "ab")
    assert first[0].predictions() != first[1].predictions()
    assert [result.predictions() for result in first] == [result.predictions() for result in again]
    assert forest.random_state is None


def test_a_module_finds_the_layer_and_goes_through_compare_and_the_report(planted, monkeypatch):
    monkeypatch.setattr("discourse_probe.probing.mdl._LEAST_STEPS", 1)  # for speed
    quick = {"epochs": 4, "lr": 0.05, "layers": [1, 2], **ONE}
    noise, signal = dp.probe(probe=two_layers, control=True, mdl=True, **quick)
    assert noise.test < 0.5 < 0.75 < signal.test
    assert noise.mdl["compression"] < 1.05 < signal.mdl["compression"]
    assert signal.control["selectivity"] > 0.3
    [linear] = [result for result in dp.probe(**quick) if result.best]
    [comparison] = dp.compare(probe=[two_layers, "linear"])
    assert comparison.difference == pytest.approx(signal.test - linear.test)
    assert "two_layers" in str(next(item for item in contents() if item.name == ["best-layers"]).rows)


@pytest.mark.parametrize("task", ["nsp", "ordering", "segmentation"])
def test_they_take_every_shape(task, tiny):
    dp.extract(tiny("bert"), task=task, limit=5 if task == "segmentation" else 12, layers=1)
    [linear] = dp.probe(epochs=1, **ONE)
    for options in ({"probe": LogisticRegression()}, {"probe": two_layers, "epochs": 1}):
        [result] = dp.probe(**options, **ONE)
        assert (result.failed, result.metric) == (False, linear.metric)
        assert list(map(type, result.predictions())) == list(map(type, linear.predictions()))


def test_only_the_same_probe_is_reused(planted, capsys):
    def run(probe):
        [result] = dp.probe(probe=probe, layers=0, **ONE)
        return result.signature, "Reused" in capsys.readouterr().err

    first, same, other = (run(LogisticRegression(C=strength)) for strength in (1, 1, 2))
    assert (first[1], same, other[1]) == (False, (first[0], True), False)
    assert other[0] != first[0]


def test_a_users_names_show_in_folders_filters_and_tables(planted, dprobe):
    named = {"weak": LogisticRegression(C=1e-4), "strong": LogisticRegression()}
    results = dp.probe(probe=["ridge", named], layers=2, **ONE)
    assert [result.probe for result in results] == ["ridge", "weak", "strong"]
    assert Path(results[1].path).parent.name.startswith("standard-weak-")
    for chosen in ("weak", {"weak": named["weak"]}):
        assert [result.path for result in dp.load_results(probe=chosen)] == [results[1].path]
    [comparison] = dp.compare(probe=["strong", "weak"])
    assert comparison.difference == pytest.approx(results[2].test - results[1].test)
    listed = dprobe("results", "list", "--probe", "strong").stdout
    assert ("strong" in listed, "weak" in listed) == (True, False)


CELL = """
import torch
SIZE = 8
def scaled(factor):
    return lambda width: factor * width
wider = scaled(5)
def helper(width):
    return torch.nn.Linear(width, SIZE), wider
class Head(torch.nn.Module):
    def forward(self, features):
        return features * 2
def mine(width, outputs, rate=0.1):
    return torch.nn.Sequential(helper(width), Head(), torch.nn.Dropout(rate), torch.nn.Linear(SIZE, outputs))
"""


def definition_in(cell):
    names = {"__name__": "__main__"}
    exec(cell, names)
    return get_probe(names["mine"]).definition.digest


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("= 8", "= 9"),
        ("* 2", "* 3"),
        ("0.1", "0.2"),
        ("width, SIZE", "width, SIZE, False"),
        ("Head(), ", ""),
        ("(5)", "(6)"),
    ],
)
def test_any_change_to_what_a_probe_uses_makes_it_another(old, new):
    assert definition_in(CELL.replace(old, new)) != definition_in(CELL) == definition_in("\n\n" + CELL)


def test_an_edit_to_the_users_own_module_makes_another_probe(monkeypatch):
    """Pickles, and so the hashes of joblib, dill and dask, have only the name of an imported function."""
    digests = []
    for cell in (CELL, "\n" + CELL, CELL.replace("* 2", "* 3")):
        module = ModuleType("my_probes")
        monkeypatch.setitem(sys.modules, "my_probes", module)
        exec(cell, vars(module))
        digests.append(get_probe(module.mine).definition.digest)
    assert digests[0] == digests[1] != digests[2]


def test_a_definition_has_the_digest_that_the_releases_stored():
    """Nothing in it depends on a version of Python or of a library, or on the order of a set."""
    value = partial(max, {"a", "b", "c"}, [1, 2.0, None], key=np.arange(3, dtype=np.int64))
    assert Definition(value).digest == "3a680d8a5e8132d8"


def test_arguments_count_in_a_partial_and_a_pipeline():
    probes = [partial(two_layers, hidden=size) for size in (4, 5)]
    probes += [
        make_pipeline(StandardScaler(with_mean=centre), LogisticRegression()) for centre in (True, False)
    ]
    assert len({get_probe(probe).definition.digest for probe in probes}) == 4
    fitted = LogisticRegression().fit(np.eye(2), [0, 1])
    assert get_probe(fitted).definition.digest == get_probe(LogisticRegression()).definition.digest


@pytest.mark.slow
def test_workers_run_a_probe_from_a_module_that_they_cannot_import(planted, monkeypatch):
    Path("my_probe.py").write_text(
        "import os, torch\n"
        "def mine(width, outputs):\n"
        f"    open({str(Path('pids').absolute())!r}, 'a').write(f'{{os.getpid()}} ')\n"
        "    return torch.nn.Linear(width, outputs)\n"
    )
    monkeypatch.syspath_prepend(".")
    mine = __import__("my_probe").mine
    os.remove("my_probe.py")
    parallel = dp.probe(probe=mine, epochs=2, seeds=2, jobs=2)
    assert str(os.getpid()) not in Path("pids").read_text().split()
    alone = dp.probe(probe=mine, epochs=2, seeds=2, jobs=1, results="alone")
    assert [result.predictions() for result in parallel] == [result.predictions() for result in alone]
    del sys.modules["my_probe"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"probe": LogisticRegression}, "not its class"),
        ({"probe": torch.nn.Linear(2, 2)}, "not the module itself"),
        ({"probe": 3}, "no probe"),
        ({"probe": {}}, "probe is empty"),
        ({"probe": {"Ridge": Ridge()}}, "one of dprobe's own"),
        ({"probe": {"../up": Ridge()}}, "cannot name a probe"),
        ({"probe": {"mine": "ridge"}}, "Only your own probes take a name"),
        ({"probe": Ridge()}, "is a regressor"),
        ({"probe": LogisticRegression(), "lr": 0.1}, "--lr has no effect"),
        ({"probe": two_layers, "mix": True}, "--mix does not apply"),
        ({"probe": two_layers, "save_probe": True}, "--save-probe does not apply"),
        ({"probe": lambda width, outputs: torch.nn.Linear(width, 1)}, r"here \[1, 3\], not \[1, 1\]"),
        ({"probe": lambda width, outputs: 1 / 0}, "The probe custom.*ZeroDivisionError"),
    ],
)
def test_a_mistake_gets_one_message(options, message, planted):
    with pytest.raises(dp.DprobeError, match=message):
        dp.probe(**options, **ONE)
