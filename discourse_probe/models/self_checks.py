"""Short runs that show which short cuts leave a model's states as they are."""

from typing import Any

import torch
from torch import Tensor

from discourse_probe.models import unpadded
from discourse_probe.models.states import FLOAT32_TOLERANCE, HiddenStates, agree
from discourse_probe.parallel.devices import is_out_of_memory


def ignores_padding(states: HiddenStates, trial: Tensor, pad: int) -> bool:
    """Models that mix tokens by convolution or Fourier transform do not, and get batches of one length."""
    length = trial.shape[1]
    mask = torch.nn.functional.pad(torch.ones_like(trial), (0, length))

    def states_before(filler: Tensor) -> list[Tensor]:
        return [state[:, :length] for state in states(torch.cat([trial, filler], dim=1), mask)]

    padded = states_before(torch.full_like(trial, pad))
    is_alike = agree(padded, states_before(trial), FLOAT32_TOLERANCE)
    return is_alike and agree(states(trial, torch.ones_like(trial)), padded, states.tolerance)


def keeps_branches_apart(states: HiddenStates, trial: Tensor) -> bool:
    """Whether a text's second half has its usual states when another continuation stands before it."""
    length = trial.shape[1]
    half = length // 2
    order = torch.arange(length, device=trial.device)
    positions = torch.cat([order, order[half:]])[None]
    branches = torch.cat([(order >= half).long(), torch.full_like(order[half:], 2)])[None]
    context, continuation = trial[:, :half], trial[:, half:]

    def states_beside(rival: Tensor) -> list[Tensor]:
        branched = states.branched(torch.cat([context, rival, continuation], dim=1), positions, branches)
        return [torch.cat([state[:, :half], state[:, length:]], dim=1) for state in branched]

    try:
        first = states_beside(continuation)
        second = states_beside(trial[:, : length - half])
    except Exception as error:  # a model that takes no such mask may fail in any way
        if is_out_of_memory(error):
            raise
        return False
    is_alike = agree(first, second, FLOAT32_TOLERANCE)
    return is_alike and agree(states(trial, torch.ones_like(trial)), first, states.tolerance)


def try_unpadded(model: Any, states: HiddenStates, trial: Tensor) -> bool:
    """Give a model the unpadded attention, if a text then has its usual states when it follows another."""
    length = trial.shape[1]
    expected = states(trial, torch.ones_like(trial))
    earlier = trial.flip(1)[:, 1:]
    positions = torch.cat([torch.arange(length - 1), torch.arange(length)])[None]
    usual_attention = model.config._attn_implementation
    model.config._attn_implementation = unpadded.ATTENTION
    try:
        joined = states.end_to_end(torch.cat([earlier, trial], dim=1), positions, [length - 1, length])
        same = agree(expected, [state[:, -length:] for state in joined], states.tolerance)
    except Exception as error:  # another version of transformers may pass attention other arguments
        if is_out_of_memory(error):
            raise
        same = False
    if not same:
        model.config._attn_implementation = usual_attention
    return same
