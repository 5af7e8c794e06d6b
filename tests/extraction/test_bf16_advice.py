"""The notice of how much sooner bf16 would finish."""

import pytest
import torch

from discourse_probe import extract, run
from discourse_probe.extraction import bf16_advice
from discourse_probe.models import onednn

ADVICE = "--precision bf16 would encode about 2.0 times as fast"
JOB = {"task": "cloze", "limit": 4, "device": "cpu"}


@pytest.fixture
def long_job(monkeypatch):
    """Any job counts as long, on a processor where bf16 is twice as fast."""
    monkeypatch.setattr(bf16_advice, "_advised", False)
    monkeypatch.setattr(bf16_advice, "LONG_SECONDS", 0)
    monkeypatch.setattr(bf16_advice, "measure_speedup", lambda *_: 2.0)
    monkeypatch.setattr(onednn, "has_bfloat16_instructions", lambda: True)


def test_it_is_given_once(long_job, tiny, capsys):
    extract([tiny("bert"), tiny("gpt2")], **JOB)
    assert capsys.readouterr().err.count(f"{ADVICE}, in ") == 1


def test_a_dry_run_gives_it_without_a_time(long_job, tiny, capsys):
    run(model=tiny("bert"), dry_run=True, **JOB)
    assert f"{ADVICE}." in capsys.readouterr().err


@pytest.mark.parametrize("case", ["short", "no gain", "no instructions", "int8", "partly cached"])
def test_it_is_not_given_where_it_would_not_help(case, long_job, tiny, monkeypatch, capsys):
    if case == "short":
        monkeypatch.setattr(bf16_advice, "LONG_SECONDS", 1e9)
    elif case == "no gain":
        monkeypatch.setattr(bf16_advice, "measure_speedup", lambda *_: 1.05)
    elif case == "no instructions":
        monkeypatch.setattr(onednn, "has_bfloat16_instructions", lambda: False)
    elif case == "partly cached":
        extract(tiny("bert"), **{**JOB, "limit": 2})
        monkeypatch.setattr(bf16_advice, "_advised", False)
        capsys.readouterr()
    extract(tiny("bert"), precision="int8" if case == "int8" else None, **JOB)
    assert "bf16" not in capsys.readouterr().err


def test_the_measurement_leaves_the_random_state_alone():
    before = torch.get_rng_state()
    assert bf16_advice.measure_speedup(16, 30) > 0
    assert torch.equal(torch.get_rng_state(), before)
