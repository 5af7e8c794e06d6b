import csv
import inspect
import json
import re
import shlex
import shutil
from pathlib import Path
from statistics import fmean

import pytest

import discourse_probe as dp
from discourse_probe.config.options import Options
from discourse_probe.config.training import training_for
from discourse_probe.studies.experiments import experiments_of
from discourse_probe.studies.shipped import study_path
from tests.processes import contents
from tests.rows import sample_rows, write_splits

ROOT = Path(__file__).parents[2]
STUDY = """
models = ["bert=./bert", "broken=./broken"]
seeds = 2
epochs = 2
jobs = 1

[[experiment]]
datasets = ["./pairs", "rstdt"]
lr = [1e-3, 1e-2]

[[experiment]]
datasets = "sample"
tasks = ["ordering", "cloze"]
probes = ["linear", "crf"]
layers = "1-2"
limit = 8
"""


@pytest.fixture
def study(tiny):
    write_splits(Path("study/pairs"), sample_rows("nuclearity", 10))
    for name in ("bert", "broken"):
        shutil.copytree(tiny("bert"), f"study/{name}")
    Path("study/broken/model.safetensors").write_bytes(b"")
    Path("study/study.toml").write_text(STUDY)
    return "study/study.toml"


def test_a_study_goes_on_past_failures_lists_them_and_resumes(study, dprobe, no_exhibits):
    done = dprobe("run", study)
    assert done.exit_code == 1
    assert re.search(
        r"left out:\n- rstdt: 'rstdt' is neither.*\n- broken: Cannot load the weights", done.stderr
    )
    table = [line.split()[:4] for line in done.stdout.splitlines() if line.startswith("bert")]
    assert [" ".join(cells[1:]) for cells in table] == [
        "pairs pair linear",
        "sample ordering linear",
        "sample ordering crf",
        "sample cloze linear",
    ]
    assert Path(done.stdout.split("The report: ")[1].strip()) == Path("report/report.html").absolute()

    before = contents("results")
    again = dp.run(study, model="bert", data="sample")
    assert (again.left_out, [extraction.encoded for extraction in again.extractions]) == ([], [0, 0])
    assert again.results[:4] == dp.probe(task="ordering", layers="1-2", seeds=2, epochs=2, jobs=1)
    assert contents("results") == before


def test_a_dry_run_foretells_the_work_and_writes_nothing(study, dprobe, no_exhibits):
    def planned():
        records = json.loads(dprobe("run", study, "--model=bert", "--dry-run", "--json").stdout)
        return [record for record in records if record["kind"] == "extraction"]

    plan = planned()
    assert [path.name for path in Path().iterdir()] == ["study"]
    done = dp.run(study, model="bert")
    assert [(record["encoded"], record["tokens"]) for record in plan] == [
        (e.encoded, e.tokens) for e in done.extractions
    ]
    assert all(
        0.6 * e.bytes < record["bytes"] + 15_000 < 1.6 * e.bytes
        for record, e in zip(plan, done.extractions, strict=True)
    )
    assert [record["probes"] for record in plan] == [16, 8, 4]
    assert [(record["encoded"], record["bytes"]) for record in planned()] == [(0, 0)] * 3
    assert "In all: 0 tokens, 0 B and 28 probes." in dprobe("run", study, "--model=bert", "--dry-run").stdout


def test_experiments_that_overlap_stay_apart(study, dprobe, no_exhibits):
    Path("s.toml").write_text(
        'models = "./study/bert"\ndatasets = "./study/pairs"\nepochs = 2\njobs = 1\n'
        + "".join(f"[[experiment]]\nlayers = {layer}\n" for layer in (1, 3, 3))
    )
    plan = dp.run("s.toml", dry_run=True)
    assert [extraction.encoded for extraction in plan.extractions] == [30, 30, 0]
    rows = [
        line.split() for line in dprobe("run", "s.toml").stdout.splitlines() if line.startswith("study/bert")
    ]
    expected = [f"{fmean(r.test for r in dp.probe(layers=layer, epochs=2, jobs=1)):.3f}" for layer in (1, 3)]
    assert [(row[5], row[8]) for row in rows] == list(zip("13", expected, strict=True))


def test_a_file_and_a_folder_of_one_name_are_both_probed(tiny, no_exhibits):
    write_splits(Path("q"), sample_rows("nuclearity", 10))
    Path("q.jsonl").write_text(
        "".join(json.dumps(row) + "\n" for row in sample_rows("connective", 200)["train"])
    )
    done = dp.run(model=tiny("bert"), data=["q.jsonl", "./q"], folds=0, layers=1, epochs=1, seeds=1, jobs=1)
    assert [sum(record.examples.values()) for record in done.results] == [
        record.examples for record in done.extractions
    ]


def experiments(study, **keywords):
    return experiments_of(Path(study), dict.fromkeys(inspect.signature(dp.run).parameters) | keywords)


def test_a_study_means_the_same_from_any_folder(study, monkeypatch):
    Path(study).write_text('models = "./bert"\ndatasets = ["./pairs", "sample"]')
    [outside] = experiments(study, data="pairs", model="study/bert")
    monkeypatch.chdir("study")
    assert experiments("study.toml", data="./pairs") == [outside]
    assert outside == Options.parse(
        {"model": f"bert={Path('bert').absolute()}", "data": Path("pairs").absolute()}
    )


def test_revisions_and_options_over_a_file():
    Path("s.toml").write_text(
        'models = ["p=owner/pythia", "gpt2"]\nrevisions = ["step1", "step2"]\nseeds = 5'
    )
    assert experiments("s.toml", seeds=1, model=["p"]) == [
        Options.parse({"model": ["p@step1=owner/pythia@step1", "p@step2=owner/pythia@step2"], "seeds": 1})
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("modles = []", "Unknown key 'modles'. Did you mean 'models'"),
        ("models = gpt2", "as TOML: .*line 1"),
        ('models = "gpt2"\nseeds = "three"', "give seeds once, as a number"),
        ('models = "gpt2"\ntrust_remote_code = true', "Unknown key"),
        ('models = "gpt2"\n[[experiment]]\ncache = "x"', "cache is for the whole study"),
        ('models = "gpt2"\n[[experiment]]\n[[experiment]]\ntasks = "ordring"', "Unknown task 'ordring'"),
        ('models = "gpt2"\nlr = -1', "--lr must be above 0"),
        (
            'models = "a"\ndata = "s.toml"\n[[experiment]]\n[[experiment]]\ncolumn = "label=b"',
            "different columns",
        ),
        ('tasks = "nsp"', "needs `models`"),
    ],
)
def test_a_bad_study_stops_before_any_work(text, message):
    Path("s.toml").write_text(text)
    with pytest.raises(dp.DprobeError, match=message):
        dp.run("s.toml")
    assert not Path("cache").exists()


def test_the_papers_study_has_every_published_column():
    languages = {"koto-en": "en", "rstdt": "en", "cloze": "en", "koto-zh": "zh", "cdtb": "zh"}
    languages |= {"koto-de": "de", "pcc": "de", "koto-es": "es", "rststb": "es"}
    stated = experiments(study_path("paper"))
    columns = {
        (model, languages[data], task)
        for options in stated
        for model in options.models.model
        for data in options.data.data
        for task in options.data.task
    }
    assert columns == {(row["model"], row["language"], row["task"]) for row in dp.published_scores()}
    assert {options.features.protocol for options in stated} == {"paper"}


def test_the_readmes_examples(tiny, mirror, dprobe, monkeypatch):
    """With tiny models under the real ones' names, and fewer examples and epochs."""
    for name, family in (("roberta-base", "roberta"), ("gpt2", "gpt2")):
        shutil.copytree(tiny(family), name)
    with open("my_pairs.csv", "w", newline="") as file:
        table = csv.DictWriter(file, ["left", "right", "label"], extrasaction="ignore")
        table.writeheader()
        table.writerows(row for split_rows in sample_rows("connective", 30).values() for row in split_rows)
    monkeypatch.setattr(
        "discourse_probe.probing.method.training_for",
        lambda recipe, size, chosen: training_for(recipe, size, {**chosen, "epochs": 1}),
    )
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)
    readme = (ROOT / "README.md").read_text()
    lines = [
        line for block in re.findall(r"```sh\n(.*?)```", readme, re.DOTALL) for line in block.splitlines()
    ]
    commands = [shlex.split(line.replace("--limit 2000", "--limit 20"), comments=True) for line in lines]
    commands = [words[1:] for words in commands if words[:1] == ["dprobe"]]
    assert commands[0][0] == "run"
    for words in commands:
        done = dprobe(*words)
        assert done.exit_code == 0, (words, done.stderr)
        assert words[words.index("--model") + 1] in Path("report/report.html").read_text()
    for block in re.findall(r"```python\n(.*?)```", readme, re.DOTALL):
        exec(block, {})
    assert Path("ordering.pdf").read_bytes().startswith(b"%PDF")
    assert all((ROOT / link).exists() for link in re.findall(r'(?:\]\(|src=")(?!http)([^)#"]+)', readme))
