"""Running rows through a model, and pooling their states on its device."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial

import torch
from torch import Tensor

from discourse_probe.errors import DprobeError
from discourse_probe.extraction.batching import Batch, Batching, Pack
from discourse_probe.extraction.collation import Collated, attention_maxima
from discourse_probe.extraction.cores import map_on_cores
from discourse_probe.extraction.host_copy import HostCopy, Vectors
from discourse_probe.extraction.poolings import get_pooling
from discourse_probe.extraction.rows import Row
from discourse_probe.log import log
from discourse_probe.models import kernels, onednn
from discourse_probe.models.attention import AttentionReader
from discourse_probe.models.checkpoints import Checkpoint
from discourse_probe.models.families import Family, may_run_unpadded, not_a_text_model
from discourse_probe.models.int8 import use_int8
from discourse_probe.models.loading import load_weights, quietly
from discourse_probe.models.placement import Placement
from discourse_probe.models.self_checks import ignores_padding, keeps_branches_apart, try_unpadded
from discourse_probe.models.states import HiddenStates
from discourse_probe.models.tokenizer import Tokenizer
from discourse_probe.parallel.devices import explaining_gpu_failures, gpu_failure, is_out_of_memory, send
from discourse_probe.tasks.protocols import StateSettings

# int8 takes its scales from this text, so another would give other features.
_TRIAL_TEXT = (
    "A short trial shows how a model behaves, and it takes almost no time to run at all. When Maria opened the "
    "letter in 1998, she did not believe it. But the company said that prices would rise by 4 percent, because "
    "the winter had been cold. Why were they waiting? We walked home."
)
_LONGEST_PACK = 1024
"""Beyond this, attention between a context's candidates may cost more than sharing it saves."""
_MOST_AT_ONCE = 8
"""The most batches that run side by side on a CPU. Each holds all its layers' states."""
_SMALLER_UNPADDED = 2
"""Smaller batches keep the cores busy to the end of a task, and one core's products are as fast with them."""


class Encoder:
    """A model on its devices, cut after the ``deepest`` layer. A model that is ``to_train`` takes no short cut.

    A model ``with_attention`` forms its attention matrices, and so can give the poolings that read them.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        family: Family,
        tokens: Tokenizer,
        settings: StateSettings,
        deepest: int,
        devices: Sequence[str],
        precision: str,
        to_train: bool = False,
        with_attention: bool = False,
    ) -> None:
        self._name, self._pad, self._device = tokens.name, tokens.pad, torch.device(devices[0])
        self.width = family.width
        if precision == "int8" and self._device.type != "cpu":
            raise DprobeError("--precision int8 runs on a CPU. Add --device cpu, or choose bf16 or fp16.")
        text = torch.tensor(tokens.ids([_TRIAL_TEXT]))[:, : (tokens.longest or 128) // 2]
        try:
            placement = Placement.choose(family.weight_bytes(precision), devices)
            self.model = load_weights(checkpoint, precision, placement, to_train)
            text = text.to(self._device)
            trial = text[:, : min(12, (tokens.longest or 32) // 3)]
            with quietly(), torch.no_grad():
                self._states = states = HiddenStates(self.model, family, settings, deepest, trial)
                self.may_pad = not family.length_matters and ignores_padding(states, trial, self._pad)
                may_rearrange = not (to_train or with_attention)
                shares_contexts = may_rearrange and family.branching and keeps_branches_apart(states, trial)
                if not to_train:
                    self._speed_up(precision, text if precision == "int8" else trial)
                self._end_to_end = may_rearrange and self._try_unpadded(family, trial)
                self._attention = None
                if with_attention:
                    self._attention = AttentionReader(self._name, self.model, states, trial)
            budget = placement.token_budget(family.width, family.depth)
        except DprobeError:
            raise
        except Exception as error:
            if is_out_of_memory(error):
                raise self._out_of_memory() from error
            raise gpu_failure(error, self._device) or not_a_text_model(self._name, error) from error
        branching = min(family.branching, _LONGEST_PACK) if shares_contexts else 0
        if self._end_to_end:
            self.batching = Batching(max(1, budget // _SMALLER_UNPADDED), 0, branching, end_to_end=True)
        else:
            padding = budget // 64 if self.may_pad else 0
            self.batching = Batching(budget, padding, branching, longest_padded=family.rotary_limit)
        self._most = self.batching.budget

    def encode(
        self, batches: Sequence[Batch], layers: Sequence[int], poolings: Sequence[str], cls: int | None
    ) -> Iterator[tuple[Batch, Vectors]]:
        """The features of each batch, or of its parts where it did not fit. ``cls`` is the position of [CLS]."""
        at_once = min(torch.get_num_threads(), len(batches), _MOST_AT_ONCE) if self._end_to_end else 1
        in_turn = partial(self._encode_in_turn, layers=layers, poolings=poolings, cls=cls)
        if at_once <= 1:
            yield from in_turn(batches)
            return
        with quietly():  # or the threads would restore one another's logging settings
            for parts in map_on_cores(lambda batch: list(in_turn([batch])), batches, at_once):
                yield from parts

    def _encode_in_turn(
        self, batches: Sequence[Batch], layers: Sequence[int], poolings: Sequence[str], cls: int | None
    ) -> Iterator[tuple[Batch, Vectors]]:
        """A GPU is given the next batch before the last is fetched, so it works while the caller writes."""
        waiting = deque(batches)
        started: deque[tuple[Batch, HostCopy]] = deque()
        while waiting:
            batch = waiting.popleft()
            too_large = batch.tokens > self._most and len(batch.packs) > 1
            transfer = None if too_large else self._start(batch, layers, poolings, cls)
            if transfer:
                started.append((batch, transfer))
            else:
                waiting.extendleft(reversed(batch.smaller()))
            ahead = 1 if self._device.type == "cuda" and waiting else 0
            while len(started) > ahead:
                done, transfer = started.popleft()
                yield done, transfer.result()

    def pool(
        self, batch: Batch, layers: Sequence[int], poolings: Sequence[str], cls: int | None
    ) -> dict[tuple[int, str], Tensor]:
        """One batch's features in float32, on the device, and with gradients if the model takes them."""
        collated, sent = Collated(batch, self._pad, self._end_to_end), partial(send, target=self._device)
        ids = sent(collated.ids)
        segments = sent(collated.segments) if collated.segments.any() else None
        if self._attention and get_pooling(poolings[0]).reads_attention:
            maxima: dict[tuple[int, str], Tensor] = {}

            def take(layer: int, attention: Tensor) -> None:
                if layer in layers:
                    maxima[layer, poolings[0]] = attention_maxima(batch, attention).to(self._device)

            self._attention.read(ids, sent(collated.mask), segments, take)
            return maxima
        if self._end_to_end:
            branches = sent(collated.branches) if batch.branched else None
            positions = sent(collated.positions)
            states = self._states.end_to_end(ids, positions, collated.lengths, segments, branches)
        elif batch.branched:
            states = self._states.branched(ids, sent(collated.positions), sent(collated.branches))
        else:
            states = self._states(ids, sent(collated.mask), segments)
        bags = {pooling: list(map(sent, collated.bags(get_pooling(pooling), cls))) for pooling in poolings}
        pooled = {}
        for layer in layers:
            flat = states[layer].flatten(0, 1).float()  # [packs * tokens, width]
            for pooling, (members, starts) in bags.items():
                pooled[layer, pooling] = torch.nn.functional.embedding_bag(members, flat, starts, mode="mean")
        return pooled

    def tokens_per_second(self, row: Row) -> float:
        """A rough rate, from one small batch of such rows."""
        budget = self.batching.budget // (8 if self._device.type == "cpu" and not self._end_to_end else 2)
        batch = Batch([Pack((row,))] * max(1, budget // len(row)))
        start = time.perf_counter()
        list(self.encode([batch], [0], ["last"], None))
        return batch.tokens / (time.perf_counter() - start)

    def _start(
        self, batch: Batch, layers: Sequence[int], poolings: Sequence[str], cls: int | None
    ) -> HostCopy | None:
        """None if the batch did not fit in memory, and a smaller one may."""
        try:
            with quietly(), torch.inference_mode(), explaining_gpu_failures(self._device):
                return HostCopy(self.pool(batch, layers, poolings, cls))
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            if not batch.smaller():
                raise self._out_of_memory() from error
        self._most = min(self._most, batch.tokens // 2)
        log.info(f"{self._name} ran out of memory on {self._device}. Going on with smaller batches.")
        return None

    def _speed_up(self, precision: str, trial: Tensor) -> None:
        model, run = self.model, partial(self._states, trial, torch.ones_like(trial))
        kernels.use_faster_gelus(model)
        if self._device.type != "cpu":
            return
        if precision == "int8":
            use_int8(self._name, model, run)
        else:
            kernels.use_onednn(model, run)

    def _try_unpadded(self, family: Family, trial: Tensor) -> bool:
        is_fast_cpu = self._device.type == "cpu" and onednn.is_switched_on()
        # accelerate's hooks move a block's weights in and out, which batches side by side would do to one another.
        is_offloaded = any(hasattr(module, "_hf_hook") for module in self.model.modules())
        is_allowed = is_fast_cpu and not is_offloaded and may_run_unpadded(self.model, family)
        return is_allowed and try_unpadded(self.model, self._states, trial)

    def _out_of_memory(self) -> DprobeError:
        return DprobeError(
            f"{self._name} ran out of memory on {self._device}. Try --precision bf16, a lower --max-tokens, more "
            f"GPUs in --device, or --device cpu; another program may be using the memory. What was encoded is kept."
        )
