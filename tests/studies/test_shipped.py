import configparser
import shutil
from pathlib import Path

import pytest

import discourse_probe as dp
from discourse_probe.data.fetching.corpora import CORPORA, SOURCE
from discourse_probe.studies.shipped import shipped_studies

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("study", "corpus"), [("card", "gum-card"), ("disrpt", "zho.rst.gcdt"), ("paper", "koto-zh")]
)
def test_a_shipped_study_runs_by_its_name(study, corpus, tiny):
    chosen = {"data": corpus} if study == "paper" else {"model": tiny("gpt2"), "method": "probe"}
    assert corpus in dp.run(study, dry_run=True, **chosen).to_fetch


def test_a_file_of_that_name_wins_and_a_folder_does_not(tiny):
    Path("card").write_text('datasets = "sample"\ntasks = "relation"\nlimit = 5')
    [extraction] = dp.run("card", model=tiny("bert"), dry_run=True, layers=1).extractions
    assert (extraction.data, extraction.task) == ("sample", "relation")
    Path("disrpt").mkdir()
    assert "gdtb" in dp.run("disrpt", model=tiny("bert"), dry_run=True).to_fetch


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["cards"], "cards is not a file. Give a study's TOML file, or one of card, disrpt, paper"),
        (["card.toml"], "write only its name: dprobe run card"),
        (["card"], "The study card needs a model. Name one with --model"),
        (["card", "--model", "m", "--probe", "mlp"], "The card is fixed, so that its scores compare"),
        (["card", "--model", "m", "--layers", "1"], "it takes no --layers"),
    ],
)
def test_a_slip_gets_one_message(dprobe, words, message):
    done = dprobe("run", *words)
    assert done.exit_code == 1
    assert message in done.stderr


def test_a_wheel_would_have_every_file_of_the_package():
    setup, packaged = configparser.ConfigParser(), set()
    setup.read(ROOT / "setup.cfg")
    for package, patterns in setup["options.package_data"].items():
        for pattern in patterns.split(", "):
            packaged.update((ROOT / package.replace(".", "/")).glob(pattern))
    files = [path for path in (ROOT / "discourse_probe").rglob("*.*") if path.suffix not in (".py", ".pyc")]
    assert set(shipped_studies().values()) <= set(files) <= packaged
    assert all((path.parent / "__init__.py").is_file() for path in files)


def documents(corpus, split):
    files = CORPORA[corpus].files_of("tree")
    return {Path(file.address).stem for file in files if file.role == SOURCE and file.split == split}


def test_the_card_has_all_of_gums_dev_and_test_and_four_training_documents_a_genre():
    assert [documents("gum-card", split) == documents("gum", split) for split in ("dev", "test")] == [
        True
    ] * 2
    training = documents("gum-card", "train")
    assert training < documents("gum", "train")
    genres = [name.split("_")[1] for name in training]
    assert {genres.count(genre) for genre in genres} == {4}
    assert set(genres) == {name.split("_")[1] for name in documents("gum", "test")}


def test_a_model_without_a_head_fails_only_a_study_that_does_not_probe(tiny, dprobe, no_exhibits):
    shutil.copytree(tiny("gpt2"), "embedder")
    Path("embedder/modules.json").write_text("[]")  # as sentence-transformers saves a model
    words = ["run", "--model", "embedder", "--task", "nsp", "--limit", 8, "--method", "likelihood"]
    alone = dprobe(*words)
    assert alone.exit_code == 1
    assert "has no trained language-model head" in alone.stderr
    run = dp.run(model="embedder", task="nsp", limit=8, method=["probe", "likelihood"], probe="ridge")
    assert {result.method for result in run.results} == {"probe"}
    assert not run.left_out
    assert ["no trained language-model head" in omission["why"] for omission in run.absent] == [True]
