import json
import re
import shlex
import subprocess
import sys
from pathlib import Path
from statistics import fmean, stdev

import pytest
import torch

from discourse_probe import DprobeError, verify_cache
from tests.grids import sampled
from tests.rows import sample_rows, write_splits

QUICK = ("--epochs", 3, "--jobs", 1)


def imports(*words):
    """The packages that a fresh process and its workers import to run a command."""
    command = [sys.executable, "-X", "importtime", "-m", "discourse_probe", *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return set(re.findall(r"^import time:.*\| +(\w+)", done.stderr, re.MULTILINE))


@pytest.fixture
def cached(dprobe, tiny, built_once):
    tasks = ("--task", "ordering", "--task", "cloze")
    done = built_once(lambda: dprobe("extract", "--model", f"bert={tiny('bert')}", *tasks, "--json"))
    assert done.exit_code == 0
    verify_cache()  # the copied shards have new times, which their first reader would record
    return json.loads(done.stdout)


def test_help_imports_nothing_heavy():
    packages = imports("--help")
    assert "click" in packages
    assert not packages & {"torch", "transformers", "numpy", "h5py"}


def test_the_drivers_of_all_methods_import_no_torch():
    modules = "discourse_probe.studies.stages, discourse_probe.studies.pipeline"
    code = f"import sys, {modules}; print(*{{'torch', 'transformers'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


@pytest.mark.slow
def test_probe_never_imports_transformers_and_a_cache_hit_no_torch(cached, tiny):
    packages = imports("probe", *QUICK)
    assert "torch" in packages
    assert not packages & {"transformers", "tokenizers", "huggingface_hub", "spacy"}
    assert "sklearn" not in imports("probe", *QUICK)  # once the surface baseline is stored
    assert not imports("extract", "--model", f"bert={tiny('bert')}", "--task", "cloze") & {
        "torch",
        "transformers",
    }


def test_json_is_all_that_stdout_holds(cached, dprobe):
    shared = {"model", "commit", "precision", "data", "task", "protocol"}
    assert all(set(record) >= shared | {"encoded", "tokens", "seconds", "bytes"} for record in cached)
    records = json.loads(dprobe("probe", "--json", *QUICK).stdout)
    assert len(records) == 2 * 4 * 3
    assert all(
        set(r) >= shared | {"layer", "probe", "pooling", "seed", "metric", "dev", "test"} for r in records
    )


def test_the_table_gives_mean_and_deviation_and_marks_the_best_dev_layer(cached, dprobe):
    words = ("probe", "--task", "ordering", "--all-layers", *QUICK)
    table = dprobe(*words).stdout
    records = json.loads(dprobe(*words, "--json").stdout)
    scores = [[[r[split] for r in records if r["layer"] == n] for split in ("dev", "test")] for n in range(4)]
    best = max(range(4), key=lambda layer: fmean(scores[layer][0]))
    for layer, both in enumerate(scores):
        cells = " +".join(rf"{fmean(by_seed):.3f} ± {stdev(by_seed):.3f} +\[.*?\]" for by_seed in both)
        mark = r"\*" if layer == best else "=" if records[3 * layer]["like_best"] else r"\+?"
        assert re.search(rf"^ +{layer} +{cells} +{mark} *$", table, re.M)
    assert "Demonstration only" in table


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("probe --task orderng", "Unknown task 'orderng'. Did you mean 'ordering'?"),
        ("probe --layers 15", "bert has no layer 15. Its layers are 0-3."),
        ("probe --layers 3-1", "Cannot read --layers 3-1"),
        ("probe --layers 1 --all-layers", "not both"),
        ("probe --task ordering --pooling cls", "--pooling cls does not apply to bert on ordering"),
        ("probe --task cloze --pooling last", "Choose mean, cls, edges or attention."),
        ("probe --model gpt2", "dprobe extract --model gpt2"),
        (
            "probe --cache nowhere --task nsp",
            "dprobe extract --model roberta-base --task nsp --cache nowhere",
        ),
        ("probe --seeds 0", "--seeds must be a whole number from 1 up"),
        ("probe --dropout 1", "--dropout must be"),
        ("probe --hidden 8", "Add --probe mlp"),
        ("probe --probe mlp --hidden 1000000000", "Give a lower --hidden"),
        ("probe --seeds 1000000000", "--seeds can be at most 10,000"),
        ("extract --model {bert} --data bad.jsonl --encoding klingon", "Unknown encoding 'klingon'"),
        ("probe --lr 1e-3,fast", "Cannot read --lr 1e-3,fast"),
        ("probe --lr 1e-3,nan", "--lr must be above 0"),
        ("probe --weight-decay 0,-1", "--weight-decay must be at least 0"),
        ("probe --probe mlp --hidden 8,2.5", "--hidden must be a whole number"),
        ("probe --probe crf --task cloze", "no crf probe for cloze: --probe crf applies only to ordering"),
        ("probe --mix --layers 2", "--mix needs two layers or more"),
        ("extract --model {bert} --init-seed 2", "Add --random-init"),
        ("finetune --model {bert} --layers 4", "has no layer 4"),
        ("predict absent bad.jsonl", "absent does not exist"),
        ("probe --device tpu", "Unknown device 'tpu'"),
        ("extract --model {bert} --layers 4", "has no layer 4. Its layers are 0-3."),
        ("extract --model {bert} --task nope", "Unknown task 'nope'"),
        ("extract --model {bert} --task pair", "no examples of pair in sample"),
        ("extract --model {bert} --protocol old", "Choose from: standard, paper, paper-no-leak."),
        ("extract --model {bert} --data nothing", "'nothing' is neither a path nor a dataset"),
        ("extract --model {bert} --data bad.jsonl", 'bad.jsonl, line 2: "label" is missing'),
        ("extract --model {bert} --max-tokens 5+5", "ordering takes one token limit"),
        ("extract --model ./absent", "absent does not exist"),
        ("extract --model cache", "has no config.json"),
        ("extract --model 'not a model'", "Unknown model 'not a model'"),
        pytest.param(
            "extract --model {bert} --device cuda",
            "Use --device cpu",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU"),
        ),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_the_cache_alone(words, message, cached, dprobe, tiny):
    Path("bad.jsonl").write_text('{"left": "a", "right": "b", "label": "c"}\n{"left": "a", "right": "b"}\n')
    before = {path: path.read_bytes() for path in Path("cache").rglob("*") if path.is_file()}
    done = dprobe(*shlex.split(words.format(bert=tiny("bert"))))
    assert (done.exit_code, done.stdout) == (1, "")
    assert message in done.stderr
    assert done.stderr.count("Error:") == 1
    assert {path: path.read_bytes() for path in Path("cache").rglob("*") if path.is_file()} == before


@pytest.mark.parametrize(
    "words",
    [
        "--task nsp --limit 6",
        "--data 'my pairs' --protocol paper",
        "--task connective --protocol paper --pooling mean",
        "--task cloze --precision bf16 --max-tokens 20+9",
    ],
)
def test_the_command_in_a_missing_cache_message_is_the_cure(words, cached, dprobe, tmp_path):
    write_splits(tmp_path / "my pairs", sample_rows("connective"))
    cure = shlex.split(dprobe("probe", *shlex.split(words), *QUICK).stderr.splitlines()[-1])
    assert cure[:2] == ["dprobe", "extract"]
    assert dprobe(*cure[1:]).exit_code == 0
    assert dprobe("probe", *shlex.split(words), *QUICK).exit_code == 0


def test_the_environment_names_the_folders(dprobe, tiny, monkeypatch, tmp_path):
    monkeypatch.setenv("DPROBE_CACHE", "c")
    monkeypatch.setenv("DPROBE_RESULTS", "r")
    dprobe("extract", "--model", tiny("gpt2"), "--task", "cloze")
    dprobe("probe", *QUICK)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["c", "r"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("words", sampled(["--help", "data list", "data list --json"], quick=["data list"]))
def test_a_full_stdout_gets_one_message(words):
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "discourse_probe", *words.split()]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert done.returncode == 1
    assert done.stderr == "Error: Cannot write the output: No space left on device. Finished work is kept.\n"


def test_a_bug_is_called_one_and_debugging_shows_where(dprobe, tiny, monkeypatch):
    def buggy(*_, **__):
        raise KeyError("oops")

    monkeypatch.setattr("discourse_probe.studies.data.read_data", buggy)
    done = dprobe("run", "--model", tiny("bert"))
    assert "unexpected KeyError: 'oops'. That is a bug" in done.stderr
    assert "Traceback" not in done.stderr
    monkeypatch.setenv("DPROBE_DEBUG", "1")
    assert "in buggy" in dprobe("run", "--model", tiny("bert")).stderr
    with pytest.raises(DprobeError):
        dprobe("probe")


@pytest.mark.parametrize("command", ["run", "extract", "probe", "compare", "finetune"])
def test_help_names_every_protocol(command, dprobe):
    assert "standard|paper|paper-no-leak" in dprobe(command, "--help").stdout
