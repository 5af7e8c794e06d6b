"""Models that come with code."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from discourse_probe import DprobeError, extract, load_features, predict, probe
from tests.rows import sample_rows, write_splits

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
def own(tiny, monkeypatch, tmp_path):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    folder = shutil.copytree(tiny("bert"), tmp_path / "own")
    config = json.loads((folder / "config.json").read_text())
    config |= {"model_type": "own", "auto_map": {"AutoConfig": "own.OwnConfig", "AutoModel": "own.OwnModel"}}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "own.py").write_text(CODE)
    return folder


def test_it_is_refused_without_a_question_and_does_not_run(own):
    command = [sys.executable, "-m", "discourse_probe", "extract", "--model=own", "--task=cloze"]
    failed = subprocess.run(command, input="y\n", capture_output=True, text=True, check=False)
    assert failed.returncode == 1
    assert "add --trust-remote-code" in failed.stderr
    assert not Path("ran").exists()


def test_trusted_code_runs_and_is_part_of_the_key(own, tiny, capsys):
    options = {"data": write_splits(Path("data"), sample_rows("connective", 6)), "trust_remote_code": True}
    extract([own, tiny("bert")], **options)
    assert Path("ran").exists()
    np.testing.assert_array_equal(*(load_features(model, "pair", layer=3) for model in (own, tiny("bert"))))
    assert extract(tiny("bert"), data="data")[0].encoded == 0
    saved = probe(own, epochs=1, seeds=1, jobs=1, save_probe=True)[-1]
    with pytest.raises(DprobeError, match="Add --trust-remote-code"):
        predict(saved.probe_file, "data/test.jsonl")
    found = predict(saved.probe_file, "data/test.jsonl", trust_remote_code=True)
    assert [row["prediction"] for row in found] == saved.predictions()

    assert extract(own, **options)[0].encoded == 0
    (own / "own.py").write_text(f"{CODE}\n# another version")
    load_features(own, "pair", layer=3)
    assert "has changed since" in capsys.readouterr().err
    assert extract(own, **options)[0].encoded == 18
