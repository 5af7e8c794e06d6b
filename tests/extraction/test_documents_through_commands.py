"""Trees, context and attention through the public functions."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import discourse_probe as dp
from discourse_probe.data.sample import load_sample
from discourse_probe.probing.exact.ridge import Ridge as OurRidge
from discourse_probe.store.catalog import Catalog
from discourse_probe.tasks.constituents import split_at_highest
from tests.probing.pairings import best_pairings
from tests.rows import sample_rows
from tests.tiny import WIDTH

QUICK = {"probe": "ridge", "jobs": 1}


@pytest.fixture
def model(tiny, built_once):
    def build():
        dp.extract(tiny("roberta"), task=["relation", "tree"], layers="1-2", context="document")
        dp.extract(tiny("roberta"), task="relation", layers="1-2")
        dp.extract(tiny("roberta"), task="relation", layers="1-2", context="document", pooling="attention")

    built_once(build)
    return tiny("roberta")


def documents(model, split):
    """Each tree with its units' features and numbers of tokens."""
    [entry] = [entry for entry in Catalog(Path("cache")).entries() if entry.task == "tree"]
    index, lines = (
        Catalog(Path("cache")).index(entry),
        iter(dp.load_features(model, "tree", split=split, layer=2)),
    )
    for tree in load_sample("tree").splits[split]:
        yield (
            tree,
            np.array([next(lines) for _ in tree.units]),
            np.array(index[entry.example_key(tree)]["lengths"]),
        )


def children(units, lengths, tree):
    features = []
    for gap, (start, end, *_) in enumerate(tree):
        sides = (slice(start, gap + 1), slice(gap + 1, end))
        means = [np.average(units[side, :WIDTH], axis=0, weights=lengths[side]) for side in sides]
        firsts = [units[side][0, WIDTH : 2 * WIDTH] for side in sides]
        features.append(np.concatenate([*means, *firsts]))
    return features


def test_a_tree_and_its_labels_equal_scikit_learns_probes(model, monkeypatch):
    monkeypatch.setattr(OurRidge, "usual_penalties", staticmethod(lambda *_: [100.0]))
    [result] = dp.probe(task="tree", layers=2, **QUICK)
    gaps, heights, nodes, labels = [], [], [], []
    for tree, units, lengths in documents(model, "train"):
        gaps += list(np.hstack([units[:-1], units[1:]]))
        heights += [np.log(np.log(end - start)) for start, end, *_ in tree.constituents]
        nodes += children(units, lengths, tree.constituents)
        labels += [node[2:] for node in tree.constituents]
    height_probe = make_pipeline(StandardScaler(), Ridge(100)).fit(gaps, heights)
    label_probes = [
        make_pipeline(StandardScaler(), RidgeClassifier(100)).fit(nodes, column)
        for column in np.transpose(labels)
    ]
    for (_, units, lengths), predicted in zip(documents(model, "test"), result.predictions(), strict=True):
        spans = split_at_highest(height_probe.predict(np.hstack([units[:-1], units[1:]])))
        named = best_pairings(label_probes, labels, children(units, lengths, spans))
        assert predicted == [[*span, *names] for span, names in zip(spans, named, strict=True)]
    assert list(result.baselines) == ["right_branching", "sentence_first", "surface", "layer_0"]
    assert list(result.scores["test"]) == ["span_f1", "nuclearity_f1", "relation_f1", "full_f1"]


@pytest.mark.parametrize(
    "options",
    [
        {"probe": "linear", "seeds": 2, "epochs": 2, "mix": True, "control": True},
        {"probe": "ridge", "folds": 2, "test_folds": 2},
        {"probe": "ridge", "train_size": 10, "max_memory": "900MB"},
    ],
)
def test_trees_go_with_the_other_options(options, model, dprobe):
    results = dp.probe(task="tree", jobs=1, **options)
    for result in results:
        assert "full_f1" in result.scores["test"]
        assert [len(tree) for tree in result.predictions()][-10:] == [
            len(tree.constituents) for tree in load_sample("tree").splits["test"]
        ]
    words = [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)]
    printed = dprobe("probe", "--task", "tree", *(word for word in words if word is not True)).stdout
    for expected in ("right-branching", "sentence-first", "layer 0", "within sentences", "Nuclearity F1"):
        assert expected in printed


def test_predicted_trees_are_the_probes_own_and_are_read_back(model, dprobe):
    [result] = dp.probe(task="tree", layers=2, save_probe=True, **QUICK)
    rows = [{"units": row["units"], "doc": row["doc"]} for row in sample_rows("tree", None)["test"]]
    Path("new.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    records = dp.predict(result.probe_file, "new.jsonl")
    assert [record["prediction"] for record in records] == result.predictions()

    assert dprobe("predict", result.probe_file, "new.jsonl", "--out", "trees/t.rs3").exit_code == 0
    dp.add_data("again", "trees", task="tree")
    lines = [line for path in Path("cache/datasets/again/tree").glob("*.jsonl") for line in path.open()]
    read = {tuple(row["units"]): row["constituents"] for row in map(json.loads, lines)}
    assert read == {tuple(record["units"]): record["prediction"] for record in records}

    [path] = dp.write_rs3(records[:1], "one.rs3")
    assert dp.predict(result.probe_file, path)[0]["prediction"] == records[0]["prediction"]


def test_context_is_in_the_signature_and_can_be_compared(model, capsys):
    alone = dp.probe(task="relation", **QUICK)
    assert "also has" in capsys.readouterr().err
    placed = dp.probe(task="relation", context="document", **QUICK)
    assert (alone[0].context, "context" in alone[0].signature) == ("none", False)
    assert (placed[0].context, "|context:document|" in placed[0].signature) == ("document", True)
    [comparison] = dp.compare(context=["document", "none"], layers=2)
    assert comparison.difference == pytest.approx(placed[1].test - alone[1].test)
    assert (comparison.first["name"], comparison.second["name"]) == ("in context", "no context")
    assert dp.compare(layers="1,2")[0].first["context"] == "none"
    with pytest.raises(dp.DprobeError, match="--pooling edges --context document"):
        dp.probe(task="relation", context="document", pooling="edges")


@pytest.mark.parametrize(("pooling", "layers"), [("mean", 2), ("attention", "1-2")])
def test_a_probe_in_context_predicts_from_spans(pooling, layers, model):
    options = {"context": "document", "pooling": pooling, "layers": layers, "save_probe": True}
    result = dp.probe(task="relation", **options, **QUICK)[-1]
    rows = []
    for pair in load_sample("relation").splits["test"]:
        left, right = pair.place.spans
        rows.append({"text": pair.place.document.text, "left_span": left, "right_span": right})
    assert [record["prediction"] for record in dp.predict(result.probe_file, rows)] == result.predictions()
    with pytest.raises(dp.DprobeError, match="Give a text with left_span and right_span"):
        dp.predict(result.probe_file, [{"left": "a", "right": "b"}])


def test_attention_is_probed_by_layer_together_and_by_head(model, brief_codes):
    results = dp.probe(task="relation", pooling="attention", penalty=10, **QUICK)
    assert [result.layer for result in results] == [1, 2, None]
    features, labels = {}, {}
    for split in ("train", "dev"):
        where = {"split": split, "pooling": "attention", "all_layers": True}
        features[split] = dp.load_features(model, "relation", **where)
        labels[split] = [row["label"] for row in dp.load_examples(model, "relation", **where)]
    together = make_pipeline(StandardScaler(), RidgeClassifier(10)).fit(
        np.hstack(features["train"]), labels["train"]
    )
    assert results[-1].predictions("dev") == together.predict(np.hstack(features["dev"])).tolist()

    head = LinearDiscriminantAnalysis(solver="lsqr").fit(features["train"][1, :, 3:], labels["train"])
    stored = json.loads(Path(results[0].path).with_name("heads.json").read_text())["dev"]
    assert stored["2"][1] == pytest.approx(head.score(features["dev"][1, :, 3:], labels["dev"]))
    stepped = dp.probe(
        task="relation", pooling="attention", seeds=1, epochs=1, control=True, mdl=True, jobs=1
    )
    assert stepped[-1].mix["joined"]
    with pytest.raises(dp.DprobeError, match="--mix does not apply to attention"):
        dp.probe(task="relation", pooling="attention", mix=True)


def test_the_report_has_trees_and_heads(model):
    [tree] = dp.probe(task="tree", layers=2, **QUICK)
    dp.probe(task="relation", pooling="attention", **QUICK)
    report = dp.report()
    assert {"Discourse trees", "Attention"} <= {figure["section"] for figure in report.figures}
    table = Path("report/tables/trees.csv").read_text()
    for score in (tree.scores["test"]["full_f1"], tree.baselines["right_branching"]["test"]):
        assert repr(score) in table
    assert "1-2" in Path("report/tables/attention.csv").read_text()


def test_the_examples_that_exceed_a_window_are_counted_among_those_that_are_probed(tiny):
    options = {"task": "nuclearity", "context": "document", "max_tokens": 16, "layers": 1}
    [whole] = dp.extract(tiny("bert"), **options)
    [part] = dp.extract(tiny("bert"), limit=10, **options)
    assert f"of the {whole.examples} examples did not fit" in whole.notes[0]
    assert "of the 30 examples did not fit" in part.notes[0]
    assert whole.notes[0] in dp.probe(**options, **QUICK)[0].notes
    assert part.notes[0] in dp.probe(limit=10, **options, **QUICK)[0].notes
