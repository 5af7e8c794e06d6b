"""Which trials the planner runs."""

import pytest

import discourse_probe as dp
from discourse_probe.probing.method import Probing
from discourse_probe.results.folders import stored_folders
from discourse_probe.results.sites import Site
from tests.planted_cache import pair_rows, plant


@pytest.fixture
def trials(monkeypatch):
    """The model and the site of every trial that has been run."""
    started, run = [], Probing.run

    def noting(self, label, batches, store):
        for batch in batches:
            started.extend((batch.subject.entry.model, trial.site) for trial in batch.trials)
        run(self, label, batches, store)

    monkeypatch.setattr(Probing, "run", noting)
    return started


def test_test_sets_share_their_trials_and_models_never_do(trials, tiny, tokenizer_of):
    """The models have one tokenizer, so their rows are the same and only their features differ."""
    for model, family, signal in (("knowing", "bert", 40), ("blind", "electra", 0)):
        for seed, name in enumerate("ab"):
            rows = pair_rows((45, 21, 30 + seed), seed)
            plant(f"{model}={tiny(family)}", tokenizer_of("wordpiece"), [0, signal, 0, 0], rows, name)
    results = dp.probe(data="a", eval_data=["a", "b"], probe="ridge", layers=[0, 1], jobs=1)
    assert len(trials) == 4
    assert set(trials) == {
        (model, Site.of_layer(layer)) for model in ("knowing", "blind") for layer in (0, 1)
    }
    scores = {(result.model, result.tested_on): result.test for result in results if result.layer == 1}
    assert scores["knowing", "a"] == scores["knowing", "b"] == 1
    assert max(scores["blind", "a"], scores["blind", "b"]) < 0.65


def test_a_stored_mix_whose_trees_have_no_labels_is_trained_again(trials, tiny, tmp_path):
    dp.extract(tiny("bert"), task="tree", limit=6, layers="1-2")
    options = {"mix": True, "seeds": 1, "epochs": 1, "jobs": 1}
    labelled = dp.probe(**options)[-1].predictions()
    assert all(nuclearity and relation for tree in labelled for _, _, nuclearity, relation in tree)
    [mix] = [site for _, site in trials if site.layer is None]
    [folder] = stored_folders(tmp_path / "results")
    stored = folder.load(mix, 1)
    for split, trees in stored["predictions"].items():
        stored["predictions"][split] = [[node[:2] for node in tree] for tree in trees]
    folder.write(folder.file(mix, 1).name, stored)

    trials.clear()
    for _ in range(2):
        assert dp.probe(**options)[-1].predictions() == labelled
        assert [site for _, site in trials] == [mix]
