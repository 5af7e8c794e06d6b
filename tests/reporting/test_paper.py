"""What a paper takes from a report: its findings, figures, tables, methods, references and study."""

import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix, f1_score

import discourse_probe as dp
from discourse_probe.data.fetching.corpora import CORPORA
from discourse_probe.exhibits.latex import fits_column
from discourse_probe.reporting.methods import references_of
from tests.planted_cache import pair_rows, plant
from tests.reporting.stored import item_named, store
from tests.rows import write_splits


@pytest.fixture
def results(built_once, tiny, tokenizer_of):
    def build():
        plant(f"m={tiny('bert')}", tokenizer_of("wordpiece"), [0, 2, 1, 0])
        dp.probe(probe="ridge", jobs=1)

    built_once(build)
    return dp.probe(probe="ridge", jobs=1)


def test_the_findings_give_the_answer_and_the_page_says_a_shared_note_once():
    for model, scores in (("good", {0: 0.5, 1: 0.9, 2: 0.89}), ("poor", {0: 0.5, 1: 0.51, 2: 0.5})):
        store(model, "relation", scores, notes=["Holds everywhere."])
    page = dp.report().page.read_text()
    findings = page.partition('<h2 id="findings"')[2].partition("<h2")[0]
    assert (
        "good on corpus: layer 1 is best on dev, and test accuracy is 0.900. That is 0.400 above the majority"
        in findings
    )
    assert "Layer 2 cannot be told from it" in findings
    assert "test accuracy is 0.510. That cannot be told from the majority baseline" in findings
    assert page.count("Holds everywhere.") == 1


def test_confusions_and_f1_by_label_are_scikit_learns(results):
    gold = [row["label"] for row in pair_rows()["test"]]
    confusion = item_named("confusion", "rows")
    expected = confusion_matrix(gold, results[1].predictions(), labels=confusion.columns[1:])
    assert [row[1:] for row in confusion.rows] == expected.tolist()
    by_label = item_named("f1 by label", "rows")
    labels = [row[0] for row in by_label.rows]
    expected = [f1_score(gold, result.predictions(), labels=labels, average=None) for result in results]
    np.testing.assert_allclose([row[2:] for row in by_label.rows], np.transpose(expected))


def test_plot_draws_another_metric_on_the_users_axes(results):
    figure = Figure()
    axes = figure.add_subplot()
    assert dp.plot(results, ax=axes, metric="macro_f1", rename={"m": "Mine"}) is figure
    gold = [row["label"] for row in pair_rows()["test"]]
    lines = {line.get_label(): line.get_ydata() for line in axes.lines}
    np.testing.assert_allclose(
        lines["Mine"], [f1_score(gold, result.predictions(), average="macro") for result in results]
    )
    majority = max("xyz", key=[row["label"] for row in pair_rows()["train"]].count)
    assert lines["majority"][0] == pytest.approx(f1_score(gold, [majority] * len(gold), average="macro"))
    with pytest.raises(dp.DprobeError, match="macro_f1"):
        dp.plot(results, metric="macro")


def test_rename_takes_whole_names_and_order_puts_them_first(capsys):
    for model in ("gpt2", "gpt2-large", "roberta-base"):
        store(model, "nsp", {1: 0.5, 2: 0.6})
    figure = dp.load_results().plot(rename={"gpt2": "GPT-2", "bert": "BERT"}, order="roberta-base,GPT-2")
    assert [text.get_text() for text in figure.legends[0].get_texts()][:3] == [
        "roberta-base",
        "GPT-2",
        "gpt2-large",
    ]
    assert "Nothing here is called bert" in capsys.readouterr().err
    with pytest.raises(dp.DprobeError, match="name for --order"):
        dp.report(order="gtp2")


def test_the_methods_say_what_was_done_and_cite_just_that(results):
    dp.probe(probe="logistic", folds=3, control=True, jobs=1)
    report = dp.report()
    methods = " ".join(report.methods.read_text().split())
    assert "(200/80/120 training/development/test examples)" in methods
    assert (
        "For the logistic probe, the development score, which also chooses the best layer, comes from 3-fold"
        in methods
    )
    assert "For the ridge probe, the best layer is the one with the highest development score." in methods
    assert f"dprobe {dp.__version__}" in methods
    entries = set(re.findall(r"^@\w+\{(\w+),", report.references.read_text(), re.MULTILINE))
    assert entries == {"koto2021", "paszke2019", "wolf2020", "hewitt2019", "holm1979"}


def test_every_corpus_has_its_references():
    for corpus in CORPORA.values():
        entries = references_of(f"\\citep{{{','.join(corpus.references)}}}")
        assert entries.count("\n@") + entries.startswith("@") == len(corpus.references) > 0


def test_a_papers_own_files_are_not_overwritten():
    store("m", "nsp", {1: 0.5})
    Path("report").mkdir()
    Path("report/references.bib").write_text("mine")
    dp.report().methods.write_text("edited")
    report = dp.report()
    assert (Path("report/references.bib").read_text(), Path("report/methods.tex").read_text()) == (
        "mine",
        "edited",
    )
    assert r"\bibliography{dprobe-references}" in report.preview.read_text()
    assert report.methods.name == "dprobe-methods.tex"


def test_the_study_gives_the_same_scores_from_another_folder(tiny, monkeypatch, no_exhibits):
    shutil.copytree(tiny("bert"), "model")
    rows = pair_rows((30, 15, 15))
    write_splits(Path("pairs"), rows)
    for split, split_rows in pair_rows((30, 15, 15), seed=1).items():
        lines = ["a,b,kind", *(f"{row['left']},{row['right']},{row['label']}" for row in split_rows)]
        Path(f"{split}-part.csv").write_text("\n".join(lines))
    splits = {split: f"{split}-part.csv" for split in rows}
    dp.add_data("added", **splits, column={"left": "a", "right": "b", "label": "kind"})
    dp.add_data("from-rows", **pair_rows((30, 15, 15), seed=2))
    common = {"model": "./model", "jobs": 1}
    for options in (
        {
            "data": ["./pairs", "added"],
            "eval_data": ["added", "from-rows"],
            "probe": "ridge",
            "pooling": "cls",
        },
        {
            "data": "./pairs+added",
            "probe": "logistic",
            "labels": {"x": "one", "y": "one"},
            "folds": 2,
            "layers": 1,
        },
        {
            "task": "ordering",
            "data": "sample",
            "limit": 8,
            "lr": [0.01, 0.1],
            "epochs": 2,
            "seeds": 2,
            "mix": True,
        },
        {
            "data": "added",
            "probe": "ridge",
            "erase": "length",
            "where": "label!=z",
            "max_tokens": 3,
            "control": True,
        },
    ):
        assert not dp.run(**common, **options).left_out
    dp.extract("./model", random_init=True, data="added")
    dp.probe("./model+random1", probe="ridge", train_size=20, jobs=1)
    study = dp.report().study

    def scores():
        return {
            (result.signature, result.layer, result.seed): (result.test, result.control)
            for result in dp.load_results()
        }

    before = scores()
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert not dp.run(study, jobs=1).left_out
    assert scores() == before


def test_the_study_pins_a_commit_and_names_what_it_cannot_run():
    commit = "ab" * 20
    store("short", "nsp", {1: 0.5}, source="org/model@main", commit=commit, data="koto-en")
    store("short", "nsp", {1: 0.5}, source="org/model@main", commit=commit, data="koto-en", probe="finetune")
    text = dp.report().study.read_text()
    [experiment] = tomllib.loads(text)["experiment"]
    assert experiment["models"] == f"short=org/model@{commit}"
    assert "# Left out, since a study does not fine-tune" in text


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_the_preview_compiles_and_nothing_overflows():
    for number in range(11):
        for task in ("nsp", "relation", "ordering"):
            store(f"org/model_{number}-with-a-long-name", task, {1: [0.5, 0.6], 2: 0.7}, data="a&b")
    folder = dp.report().preview.parent
    for command in ("pdflatex", "bibtex", "pdflatex", "pdflatex"):
        subprocess.run(
            [command, "preview"], cwd=folder, check=True, stdin=subprocess.DEVNULL, capture_output=True
        )
    assert not re.search("Overfull|undefined|too large", (folder / "preview.log").read_text(errors="replace"))
    assert not fits_column(item_named("best-layers", "rows"))


def test_the_methods_name_the_metric_and_the_layers_that_could_win(tiny):
    dp.extract(tiny("bert"), task="nuclearity", limit=20)
    dp.probe(probe="ridge", layers="1-2", jobs=1)
    methods = " ".join(dp.report(metric="macro_f1").methods.read_text().split())
    assert "We study layers 1--2, and the embeddings of layer 0 only as a baseline." in methods
    assert "highest development accuracy. We report macro F1 against" in methods
    assert str(Path(tiny("bert")).parent) not in methods
