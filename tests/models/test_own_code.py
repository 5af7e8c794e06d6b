"""Models that come with code."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from discourse_probe import DprobeError, extract, load_features, predict, probe
from tests.grids import sampled
from tests.processes import forked_command
from tests.rows import sample_rows, write_splits
from tests.stand_in_hub import serving

CODE = """
from pathlib import Path
import transformers

Path("ran").touch()

class OwnConfig(transformers.BertConfig):
    model_type = "own"

class OwnModel(transformers.BertModel):
    config_class = OwnConfig
"""


@pytest.fixture
def custom(tiny, monkeypatch, tmp_path):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    folder = shutil.copytree(tiny("bert"), tmp_path / "own")
    config = json.loads((folder / "config.json").read_text())
    config |= {"model_type": "own", "auto_map": {"AutoConfig": "own.OwnConfig", "AutoModel": "own.OwnModel"}}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "own.py").write_text(CODE)
    return folder


def test_it_is_refused_without_a_question_and_does_not_run(custom):
    failed = forked_command("extract", "--model=own", "--task=cloze", answers="y\n")
    assert failed.returncode == 1
    assert "add --trust-remote-code" in failed.stderr
    assert not Path("ran").exists()


def test_trusted_code_runs_and_is_part_of_the_key(custom, tiny):
    options = {"data": write_splits(Path("data"), sample_rows("connective", 6)), "trust_remote_code": True}
    extract([custom, tiny("bert")], **options)
    assert Path("ran").exists()
    np.testing.assert_array_equal(
        *(load_features(model, "pair", layer=3) for model in (custom, tiny("bert")))
    )
    assert extract(tiny("bert"), data="data")[0].encoded == 0
    saved = probe(custom, epochs=1, seeds=1, jobs=1, save_probe=True)[-1]
    with pytest.raises(DprobeError, match="Add --trust-remote-code"):
        predict(saved.probe_file, "data/test.jsonl")
    records = predict(saved.probe_file, "data/test.jsonl", trust_remote_code=True)
    assert [row["prediction"] for row in records] == saved.predictions()

    assert extract(custom, **options)[0].encoded == 0
    (custom / "own.py").write_text(f"{CODE}\n# another version")
    with pytest.raises(DprobeError, match="has changed since"):
        load_features(custom, "pair", layer=3)
    assert extract(custom, **options)[0].encoded == 18


SCALING = """
    def __init__(self, config):
        super().__init__(config)
        self.embeddings.register_forward_hook(lambda module, args, output: output * FACTOR)
"""


@pytest.mark.parametrize("holder", sampled(["owner/model", "owner/code"], quick=["owner/code"]))
def test_code_on_the_hub_runs_at_its_own_commit(holder, custom, tiny):
    if holder != "owner/model":
        config = (custom / "config.json").read_text()
        (custom / "config.json").write_text(config.replace('"own.Own', f'"{holder}--own.Own'))
    extract(tiny("bert"), task="cloze", limit=2)
    plain = load_features(tiny("bert"), "cloze", layer=0)
    words = ("extract", "--model=owner/model", "--task=cloze", "--limit=2", "--trust-remote-code")
    with serving() as hub:
        hub.publish("owner/model", "1" * 40, custom)
        for factor in (2, 3):
            (shutil.copytree(custom, Path(f"v{factor}")) / "own.py").write_text(
                f"{CODE}{SCALING}FACTOR = {factor}"
            )
            hub.publish(holder, str(factor) * 40, f"v{factor}")
            done = hub.run(*words)
            assert done.returncode == 0, done.stderr
            np.testing.assert_allclose(
                load_features("owner/model", "cloze", layer=0), factor * plain, atol=1e-2
            )
        if holder == "owner/model":  # two revisions in one process, the older after the newer
            assert hub.run(*words, f"--model=old=owner/model@{'2' * 40}", "--cache=both").returncode == 0
            np.testing.assert_allclose(
                load_features("old", "cloze", layer=0, cache="both"), 2 * plain, atol=1e-2
            )
