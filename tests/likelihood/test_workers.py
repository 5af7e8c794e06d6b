"""Scoring in blocks: on several devices, on a Dask cluster, and after an interruption."""

import os
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

import discourse_probe as dp
from discourse_probe.config.options import ComputeOptions
from discourse_probe.likelihood import runner, scorer
from discourse_probe.likelihood.objectives import NextToken
from discourse_probe.likelihood.requests import Request, Scoring
from discourse_probe.models.checkpoints import parse_model, resolve_model
from discourse_probe.parallel import resident
from tests.parallel.test_cluster import scheduler, worker  # noqa: F401

REQUESTS = [Request(f"It rained for {days} days,", target) for days in range(12) for target in ("so", "but")]
# The worker notes when it loads a model, and when it begins a block.
PRELOAD = """
import inspect, functools, os
from discourse_probe.likelihood import runner

def noting(owner, name):
    real = inspect.unwrap(getattr(owner, name))  # Dask imports this more than once
    @functools.wraps(real)
    def call(*args):
        with open(os.environ["CALLS"], "a") as file:
            print(name, file=file)
        return real(*args)
    setattr(owner, name, call)

noting(runner, "load_with_head")
noting(runner.Runner, "run")
"""


def scorer_for(folder, cache="cache", **compute):
    checkpoint = resolve_model(parse_model(folder), None)
    return scorer.Scorer(checkpoint, None, Scoring(), Path(cache), ComputeOptions(**compute))


def values(scores):
    return [value for token_scores in scores for value in token_scores.logprobs + token_scores.boundaries]


def test_finished_blocks_are_kept_and_part_no_context(language_model, monkeypatch):
    folder, planned, plan = language_model("gpt2")[0], [], NextToken.plan

    def interrupted(objective, passage):
        planned.append(passage)
        if len(planned) == 6:
            raise KeyboardInterrupt
        return plan(objective, passage)

    monkeypatch.setattr(scorer, "BLOCK_CHARACTERS", 1)
    monkeypatch.setattr(NextToken, "plan", interrupted)
    with pytest.raises(KeyboardInterrupt):
        scorer_for(folder).score(REQUESTS)
    assert not resident._loaded
    scorer_for(folder).score(REQUESTS)
    assert len(planned) == 6 + len(REQUESTS) - 4


def test_the_model_loads_once_for_several_calls(language_model, monkeypatch):
    loads, load = [], runner.load_with_head
    monkeypatch.setattr(runner, "load_with_head", lambda *args: loads.append(args) or load(*args))
    with scorer_for(language_model("gpt2")[0]) as kept:
        kept.score(REQUESTS[:2])
        kept.score(REQUESTS[2:4], 1)
    assert len(loads) == 1
    assert not resident._loaded


def test_a_loaded_model_is_not_sent_to_workers(language_model):
    _, model, tokenizer = language_model("gpt2")
    with pytest.raises(dp.DprobeError, match="runs in this process"):
        dp.surprisal(model, ["a b"], tokenizer=tokenizer, device="cpu,cpu")


@pytest.mark.slow
def test_two_devices_give_what_one_does(language_model):
    folder = language_model("gpt2")[0]
    expected = scorer_for(folder, "local", device="cpu").score(REQUESTS)
    scores = scorer_for(folder, device="cpu,cpu").score(REQUESTS)
    assert values(scores) == pytest.approx(values(expected), abs=1e-4)
    assert len(list(Path("cache").glob("logprobs/*/*.jsonl"))) > 2


@pytest.mark.slow
def test_a_cluster_loads_the_model_once_and_gives_what_a_local_run_does(
    scheduler,  # noqa: F811
    language_model,
):
    address, folder = scheduler[0], language_model("gpt2")[0]
    Path("preload.py").write_text(PRELOAD)
    with ExitStack() as stack:
        stack.enter_context(worker(address, "--preload=preload.py", CALLS=os.path.abspath("calls")))
        # Without a worker a run would wait for ever. Without its scheduler, it fails.
        watchdog = threading.Timer(120, scheduler[1].kill)
        stack.callback(watchdog.cancel)
        watchdog.start()
        with scorer_for(folder, scheduler=address) as remote:
            remote.cache_layers(REQUESTS[:12], [1, None])
            there = [remote.score(REQUESTS, layer) for layer in (1, None)]
    calls = Path("calls").read_text().splitlines()
    assert calls.count("load_with_head") == 1
    assert calls.count("run") > 3
    with scorer_for(folder, "local", device="cpu") as local:
        for layer, scores in zip((1, None), there, strict=True):
            assert values(scores) == pytest.approx(values(local.score(REQUESTS, layer)), abs=1e-4)
