"""Telling the user, before a long job in fp32 on a CPU, how much sooner bf16 would finish on their processor."""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial

import torch
import transformers

from discourse_probe.extraction.planning import Plan
from discourse_probe.extraction.rows import Row
from discourse_probe.log import duration, log
from discourse_probe.models import kernels, onednn
from discourse_probe.models.bfloat16 import use_bfloat16
from discourse_probe.models.families import Family
from discourse_probe.parallel.resources import Resources
from discourse_probe.parallel.torch_state import running_model
from discourse_probe.store.features import shard_files

LONG_SECONDS = 120
_USUAL_FLOPS = 250e9
"""Two cores' rate, by which a dry run judges whether a job is long."""
_LEAST_SPEEDUP = 1.25
_TRIAL_TOKENS = 512
_HEAD_WIDTH = 64

_advised = False


def advise_bf16(plans: Sequence[Plan], family: Family, resources: Resources, seconds: float | None) -> None:
    """At most once in a process. A dry run does not know the job's ``seconds``."""
    global _advised
    tokens = sum(plan.work.tokens for plan in plans)
    expected = 2 * family.parameters * tokens / _USUAL_FLOPS if seconds is None else seconds
    if _advised or expected < LONG_SECONDS or not _could_be_bf16(plans, resources):
        return
    _advised = True
    lengths = sorted(len(row) for plan in plans for row in _sequences(plan))
    speedup = measure_speedup(family.width, lengths[len(lengths) // 2])
    if speedup >= _LEAST_SPEEDUP:
        gain = f"encode about {speedup:.1f} times as fast"
        if seconds is not None:
            gain += f", in {duration(seconds / speedup)} instead of {duration(seconds)}"
        log.info(
            f"On this processor, --precision bf16 would {gain}. It moves most models' features by about 1%, "
            f"and some by more: see Precision under Scores in the manual."
        )


def _sequences(plan: Plan) -> list[Row]:
    return [row for model_input in plan.inputs for row in (model_input.document or model_input).rows]


def _could_be_bf16(plans: Sequence[Plan], resources: Resources) -> bool:
    """Where the cache has some of the features, bf16 would have to encode those too."""
    is_fresh = not any(shard_files(plan.features.folder) for plan in plans)
    is_local_fp32 = plans[0].work.request.precision == "fp32" and not resources.scheduler
    return is_fresh and is_local_fp32 and not resources.gpu() and onednn.has_bfloat16_instructions()


def measure_speedup(width: int, length: int) -> float:
    """How many times as fast one block of BERT's kind is in bf16, on one core and on sequences of this ``length``."""
    heads, length = min(16, math.ceil(width / _HEAD_WIDTH)), min(length, _TRIAL_TOKENS)
    ids = torch.zeros(_TRIAL_TOKENS // length, length, dtype=torch.long)
    with running_model(1), torch.random.fork_rng(devices=[]), torch.no_grad():
        runs = [_block_run(heads, ids, is_bf16) for is_bf16 in (False, True)]
        fastest = [math.inf, math.inf]
        for _ in range(4):
            for number, run in enumerate(runs):
                start = time.perf_counter()
                run()
                fastest[number] = min(fastest[number], time.perf_counter() - start)
    return fastest[0] / fastest[1]


def _block_run(heads: int, ids: torch.Tensor, is_bf16: bool) -> Callable[[], list[torch.Tensor]]:
    width = heads * _HEAD_WIDTH
    sizes = {"hidden_size": width, "intermediate_size": 4 * width, "num_attention_heads": heads}
    config = transformers.AutoConfig.for_model("bert", num_hidden_layers=1, vocab_size=1, **sizes)
    model = transformers.AutoModel.from_config(config).eval().requires_grad_(False)
    if is_bf16:
        use_bfloat16(model)

    def run(inputs: torch.Tensor) -> list[torch.Tensor]:
        return [model(inputs).last_hidden_state]

    kernels.use_onednn(model, partial(run, ids[:1, :2]))
    return partial(run, ids)
