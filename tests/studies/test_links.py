"""Links through the commands, on a tiny model."""

from pathlib import Path
from statistics import fmean

import pytest

import discourse_probe as dp
from discourse_probe.errors import DprobeError
from discourse_probe.results.facets import facets_of
from discourse_probe.results.folders import stored_folders
from tests.linked import matching_rows
from tests.rows import write_splits

QUICK = {"jobs": 1, "epochs": 3, "lr": 0.05, "seeds": 2, "hidden": 4, "probe": "bilinear", "layers": 1}
TASKS = {"chains": "coreference", "graph": "attachment", "tree": "attachment", "anchors": "bridging"}


@pytest.fixture
def extracted(built_once, tiny):
    def build():
        for structure, task in TASKS.items():
            dp.add_data(structure, task=task, **matching_rows(structure))
        dp.extract(tiny("bert"), data=list(TASKS), layers="0-1", max_tokens=12, jobs=1)

    built_once(build)


def test_plain_probe_takes_the_bilinear_probe_for_links_beside_the_linear_one(extracted, tiny):
    dp.extract(tiny("bert"), data="sample", task="nsp", limit=8, layers=1, jobs=1)
    results = dp.probe(data=["sample", "chains"], layers=1, epochs=1, seeds=1, jobs=1)
    assert {result.task: result.probe for result in results} == {"nsp": "linear", "coreference": "bilinear"}
    [linked] = [result for result in results if result.task == "coreference"]
    assert list(linked.baselines) == [
        "previous",
        "same_string",
        "same_head",
        "distance",
        "surface",
        "layer_0",
    ]
    assert linked.gain["baseline"] == linked.baselines["same_string"]["test"] == 1
    assert linked.intervals["test"]["conll_f1"]


def test_the_recipes_rates_do_not_set_link_tasks_apart_in_a_report(extracted):
    usual = {name: value for name, value in QUICK.items() if name != "lr"} | {"seeds": 1, "epochs": 1}
    results = dp.probe(data=["chains", "tree"], **usual)
    assert len({result.settings["lr"] for result in results}) == 2
    dp.probe(data="tree", lr=0.05, **usual)
    grids = [[folder] for folder in stored_folders(Path("results"))]
    assert sorted(facets_of(grid)["lr"] for grid in grids) == ["", "", "lr 0.05"]


def test_groups_of_items_have_their_own_scores_and_baselines(extracted):
    first, _ = dp.probe(
        data="chains", by=["kind", "distance", "one_window", "speaker_change", "genre"], **QUICK
    )
    right = {"pronoun": [], "noun": []}
    for row, prediction in zip(matching_rows("chains")["test"], first.predictions(), strict=True):
        words = row["text"].split()
        for item, _ in row["links"]:
            right[row["span_attributes"]["kind"][item]].append(
                words[prediction["likeliest"][item]] == words[item]
            )
    for kind, verdicts in right.items():
        group = first.by["kind"][kind]
        assert (group["examples"], group["test"]) == (len(verdicts), pytest.approx(fmean(verdicts)))
        assert group["interval"][0] <= group["interval"][1]
    for attribute in ("distance", "one_window", "speaker_change"):
        groups = first.by[attribute].values()
        scores, sizes = ([group[key] for group in groups] for key in ("test", "examples"))
        assert (len(sizes) > 1, fmean(scores, sizes)) == (True, pytest.approx(first.test))
    nearest, *_, farthest = first.by["distance"].values()
    assert nearest["baseline"] > farthest["baseline"] == 0  # that of the previous span
    assert sum(group["examples"] for group in first.by["genre"].values()) == 8
    assert any("were not read in one window" in note for note in first.notes)


def test_errors_list_single_spans(extracted):
    [result] = dp.probe(data="tree", **QUICK | {"seeds": 1})
    rows = dp.list_errors(data="tree", all_examples=True)
    assert fmean(row["correct"] for row in rows) == pytest.approx(result.test)
    assert (rows[0]["item"], rows[0]["gold"], rows[0]["text"][0]) == (0, "none", "[")
    wrong_pronouns = [row for row in rows if row["kind"] == "pronoun" and not row["correct"]]
    assert len(dp.list_errors(data="tree", where="kind=pronoun")) == len(wrong_pronouns) > 0


@pytest.mark.parametrize(("data", "options"), [("tree", {}), ("chains", {"mix": True, "layers": "0-1"})])
def test_a_saved_probe_repeats_its_test_predictions(extracted, data, options):
    result = dp.probe(data=data, save_probe=True, erase="kind", **QUICK | {"seeds": 1} | options)[-1]
    rows = [{"text": row["text"], "spans": row["spans"]} for row in matching_rows(data)["test"]]
    records = dp.predict(result.probe_file, rows, jobs=1)
    same = [
        link in stored["links"]
        for record, stored in zip(records, result.predictions(), strict=True)
        for link in record["prediction"]
    ]
    assert fmean(same) > 0.95
    assert all(0 < probability <= 1 for record in records for probability in record["probabilities"])
    assert result.evidence["erasure"]["rank"] == 1


def test_the_probes_of_test_folds_answer_together_although_one_lacks_a_label(tiny):
    rows = matching_rows("tree")
    rows["test"][0]["links"][0][2] = "a rare one"
    dp.extract(tiny("bert"), data=write_splits(Path("rare"), rows), task="attachment", layers=1, jobs=1)
    [result] = dp.probe(test_folds=2, save_probe=True, **QUICK | {"seeds": 1})
    [record] = dp.predict(result.probe_file, rows["test"][:1], jobs=1)
    assert len(record["prediction"]) == len(record["spans"]) - 1
    assert {label for *_, label in record["prediction"]} <= {"short", "long"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"probe": "linear"}, "compares two spans"),
        ({"probe": "logistic"}, "compares two spans"),
        ({"where": "kind=noun"}, "--by kind scores each value apart"),
        ({"by": "kinds"}, "Did you mean 'kind'"),
        ({"class_weight": "balanced"}, "not classes"),
        ({"data": "tree+graph", "task": "attachment"}, "structures graph and tree together"),
    ],
)
def test_what_cannot_apply_is_refused_with_the_reason(extracted, options, cause):
    with pytest.raises(DprobeError, match=cause):
        dp.probe(**{"data": "chains", "task": "coreference", "jobs": 1, **options})


def test_features_have_a_line_for_each_span(extracted, tiny):
    spans = sum(len(row["spans"]) for row in matching_rows("tree")["dev"])
    assert dp.load_features(tiny("bert"), "attachment", data="tree", split="dev", layer=1).shape == (
        spans,
        16,
    )


@pytest.mark.slow
def test_every_kind_of_evidence_reaches_the_report(extracted, brief_codes, tiny):
    dp.probe(data="anchors", control=True, mdl=True, **QUICK | {"seeds": 1})
    dp.probe(data="chains", train_size=[6, 12], folds=2, select="conll_f1", **QUICK)
    study = {"data": "tree", "eval_data": "graph", "task": "attachment", "max_tokens": 12, "by": "direction"}
    done = dp.run(model=tiny("bert"), **study, **QUICK | {"layers": "0-1"})
    assert not done.left_out
    assert any(
        "predicts the structure tree, and test has graph" in note
        for result in done.results
        for note in result.notes
    )
    [comparison] = dp.compare(data="tree", eval_data="graph", layers=[0, 1])
    assert comparison.metric == "uas"
    [coded] = dp.load_results(data="anchors")
    assert coded.evidence["mdl"]["bits"] <= 1.1 * coded.evidence["mdl"]["uniform_bits"]
    assert "selectivity" in coded.evidence["control"]
    dp.report(out="whole", by="kind")
    methods = " ".join(next(Path("whole").rglob("methods.tex")).read_text().split())
    for words in (
        "bilinear",
        "rank 4",
        "the 256 spans before it",
        "arborescence",
        "singletons removed",
        "distance alone",
    ):
        assert words in methods
    assert "By kind" in Path("whole/report.html").read_text()


@pytest.mark.slow
def test_workers_and_a_cluster_give_what_one_process_does(extracted):
    from distributed import LocalCluster

    alone = [result.predictions() for result in dp.probe(data="graph", **QUICK)]
    in_workers = dp.probe(data="graph", results="elsewhere", **QUICK | {"jobs": 2})
    assert [result.predictions() for result in in_workers] == alone
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None, "scheduler_port": 0}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, memory_limit=0, **local) as cluster:
        on_dask = dp.probe(data="graph", results="dask", scheduler=cluster.scheduler_address, **QUICK)
    assert [result.predictions() for result in on_dask] == alone
