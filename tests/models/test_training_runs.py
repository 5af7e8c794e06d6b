import json
import shutil
from pathlib import Path

import pytest
import torch

import discourse_probe as dp
from discourse_probe.config.options import Options
from discourse_probe.errors import DprobeError
from discourse_probe.extraction.pipeline import model_specs
from discourse_probe.models.matching import StoredModel, models_meant
from discourse_probe.models.training_steps import training_step
from tests.tiny import make_model


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("EleutherAI/pythia-70m@step0", ("EleutherAI/pythia-70m", 0)),
        ("EleutherAI/pythia-1.4b@step143000", ("EleutherAI/pythia-1.4b", 143000)),
        ("allenai/OLMo-1B@step1000-tokens4B", ("allenai/OLMo-1B", 1000)),
        ("allenai/OLMo-2@stage1-step1000-tokens5B", ("allenai/OLMo-2@stage1", 1000)),
        ("allenai/OLMo-2@stage2-ingredient3-step1000-tokens5B", ("allenai/OLMo-2@stage2-ingredient3", 1000)),
        ("bigscience/bloom-560m-intermediate@global_step10000", ("bigscience/bloom-560m-intermediate", 10000)),
        ("google/multiberts-seed_3-step_2000k", ("google/multiberts-seed_3", 2_000_000)),
        ("TinyLlama/TinyLlama-1.1B-step-1195k-token-2.5T", ("TinyLlama/TinyLlama-1.1B", 1_195_000)),
        ("TinyLlama/TinyLlama-1.1B-step-480k-1T", ("TinyLlama/TinyLlama-1.1B", 480_000)),
        ("/runs/step5/checkpoint-500", ("/runs/step5", 500)),
        ("/runs/a/epoch=3-step=500", ("/runs/a", 500)),
        ("/runs/a/epoch-3", ("/runs/a (epochs)", 3)),
        ("/runs/a/checkpoint-500-merged", ("/runs/a/merged", 500)),
        ("/runs/a/checkpoint-500+random1", None),
        ("/runs/step5/final", None),
        ("EleutherAI/pythia-70m", None),
        ("google/multiberts-seed_3", None),
        ("stepfun-ai/step3", None),
        ("owner/writer-2@v1", None),
    ],
)  # fmt: skip
def test_real_names_give_their_run_and_step(source, expected):
    assert training_step(source, source) == expected


def test_a_name_keeps_the_step_of_a_pinned_commit_but_never_joins_two_folders():
    assert training_step("p@step8", f"owner/pythia@{'a' * 40}") == ("p", 8)
    assert training_step("mine", "owner/pythia@step8") == ("owner/pythia", 8)
    assert training_step("out/checkpoint-8", "/a/out/checkpoint-8") == ("/a/out", 8)


@pytest.fixture
def run(tokenizer_of):
    """As Trainer leaves it when it is given no tokenizer, which the user then saves at the top."""
    for step in (100, 20, 5):
        make_model("gpt2", seed=step).save_pretrained(f"run/checkpoint-{step}")
    tokenizer_of("gpt2").save_pretrained("run")
    Path("run/runs").mkdir()
    return Path("run")


def names(model, **keywords):
    return [spec.name for spec in model_specs(Options.parse({"model": model, **keywords}).models)]


def test_a_folder_means_its_checkpoints_until_it_is_a_model_itself(run, capsys):
    every = ["run/checkpoint-5", "run/checkpoint-20", "run/checkpoint-100"]
    shutil.copytree(run / "checkpoint-5", run / "tmp-checkpoint-120")
    assert names("run") == every
    assert names("r=run/checkpoint-*0") == ["r@checkpoint-20", "r@checkpoint-100"]
    assert names("run+random2") == names("run", random_init=True, init_seed=2) == [f"{every[-1]}+random2"]
    make_model("gpt2").save_pretrained(run)
    assert names("run") == ["run"]
    assert f"For its 3 checkpoints, give --model '{run.resolve()}/checkpoint-*'" in capsys.readouterr().err
    assert names("run/checkpoint-*") == every
    with pytest.raises(DprobeError, match="has no checkpoint that matches step"):
        names("run/step*")


@pytest.mark.parametrize("form", ["whole", "shards", "bin"])
def test_a_checkpoint_that_is_being_written_is_left_out(run, form, capsys):
    last = run / "checkpoint-200"
    model = make_model("gpt2")
    model.save_pretrained(last, max_shard_size="20kB" if form == "shards" else "1GB")
    weights = max(last.glob("*.safetensors"))
    assert (weights.name == "model.safetensors") == (form != "shards")
    if form == "bin":
        weights.unlink()
        torch.save(model.state_dict(), weights := last / "pytorch_model.bin")
    assert len(names("run")) == 4
    weights.write_bytes(weights.read_bytes()[:-30])
    assert len(names("run")) == 3
    assert "checkpoint-200, which has an incomplete" in capsys.readouterr().err
    weights.unlink()
    assert len(names("run")) == 3


def test_a_run_without_any_tokenizer_gets_one_message_unless_it_is_of_adapters(run):
    for path in filter(Path.is_file, run.iterdir()):
        path.unlink()
    with pytest.raises(DprobeError, match=r"No checkpoint in .* name one with --tokenizer"):
        names("run")
    assert len(names("run", tokenizer="gpt2")) == 3
    (run / "checkpoint-5/config.json").unlink()
    (run / "checkpoint-5/adapter_config.json").write_text(json.dumps({"base_model_name_or_path": "gpt2"}))
    (run / "checkpoint-5/model.safetensors").rename(run / "checkpoint-5/adapter_model.safetensors")
    assert names("run") == ["run/checkpoint-5"]


def test_each_stage_takes_the_run_and_its_checkpoints_get_the_tokenizer_at_the_top(run):
    asked = {"data": "sample", "task": "nuclearity", "limit": 12, "layers": 1}
    assert len(dp.extract("run", **asked)) == 3
    [alone] = dp.extract("run/checkpoint-20", tokenizer="run", **asked)
    assert alone.encoded == 0
    shutil.rmtree(run / "checkpoint-5")  # as save_total_limit does
    results = dp.probe("run", probe="ridge", **asked)
    assert {training_step(result.model, result.source).step for result in results} == {5, 20, 100}
    assert {result.model for result in dp.load_results(model="run/checkpoint-*00")} == {"run/checkpoint-100"}


def test_a_name_or_pattern_finds_stored_revisions_but_a_hub_id_is_its_main_branch():
    named = {StoredModel(f"p@step{step}", f"owner/p@step{step}", str(step)) for step in (1, 2)}
    plain = {StoredModel(f"owner/q@step{step}", f"owner/q@step{step}", str(step)) for step in (1, 2)}
    assert models_meant("p", named | plain, None) == named
    assert models_meant("owner/q@step*", named | plain, None) == plain
    assert not models_meant("owner/q", named | plain, None)
    assert names("owner/q", revision=["step1", "step2"]) == ["owner/q@step1", "owner/q@step2"]
