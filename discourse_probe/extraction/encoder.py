"""Running rows through a model, and pooling their states on its device."""

import time
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from discourse_probe.errors import DprobeError
from discourse_probe.extraction.batching import batches
from discourse_probe.extraction.families import Family, not_a_text_model
from discourse_probe.extraction.kernels import use_onednn
from discourse_probe.extraction.loading import quietly
from discourse_probe.extraction.rows import Row
from discourse_probe.extraction.states import HiddenStates, agree
from discourse_probe.extraction.tokens import Span, Tokens
from discourse_probe.protocols import StateSettings

Vectors = dict[tuple[int, str], NDArray[np.float32]]
"""``[vectors, width]`` for each layer and pooling, row after row."""

TOKEN_BUDGETS = {"cpu": 1024, "cuda": 16384}
_TRIAL_TEXT = "A short trial shows how a model behaves, and it takes almost no time to run at all."


class Encoder:
    def __init__(
        self, model: Any, family: Family, tokens: Tokens, settings: StateSettings, deepest: int, device: str
    ) -> None:
        self._name = tokens.name
        self._pad = tokens.pad
        self._device = torch.device(device)
        self._budget = TOKEN_BUDGETS[self._device.type]
        trial = torch.tensor([tokens.ids([_TRIAL_TEXT])[0][: min(12, (tokens.longest or 32) // 3)]])
        try:
            model, trial = model.to(self._device), trial.to(self._device)
            use_onednn(model)
            with quietly(), torch.no_grad():
                self._states = HiddenStates(model, family, settings, deepest, trial)
                self._may_pad = self._ignores_padding(trial)
        except torch.OutOfMemoryError as error:
            raise self._out_of_memory() from error
        except Exception as error:
            raise not_a_text_model(self._name, error) from error

    def batches(
        self, rows: Iterable[Row], budget: int | None = None, padding: float = 1 / 32
    ) -> list[list[Row]]:
        """``padding`` is the share of the token budget that a batch may waste."""
        budget = budget or self._budget
        return batches(rows, budget, int(budget * padding) if self._may_pad else 0)

    def encode(
        self, rows: Sequence[Row], layers: Sequence[int], poolings: Sequence[str], cls: int | None
    ) -> Vectors:
        """The features of one batch. ``cls`` is the position of [CLS]."""
        try:
            with quietly(), torch.inference_mode():
                pooled = self.pool(rows, layers, poolings, cls)
        except torch.OutOfMemoryError as error:
            raise self._out_of_memory() from error
        return {key: vectors.cpu().numpy() for key, vectors in pooled.items()}

    def pool(
        self, rows: Sequence[Row], layers: Sequence[int], poolings: Sequence[str], cls: int | None
    ) -> dict[tuple[int, str], Tensor]:
        """The same, still on the device, and with gradients if the model takes them."""
        width = max(map(len, rows))
        ids = np.full((len(rows), width), self._pad, dtype=np.int64)
        mask, segments = np.zeros_like(ids), np.zeros_like(ids)
        for index, row in enumerate(rows):
            ids[index, : len(row)], mask[index, : len(row)], segments[index, : len(row)] = (
                row.ids,
                1,
                row.segments,
            )
        states = self._states(
            self._send(ids), self._send(mask), self._send(segments) if segments.any() else None
        )
        bags = {pooling: self._bags(rows, width, pooling, cls) for pooling in poolings}
        pooled = {}
        for layer in layers:
            flat = states[layer].flatten(0, 1).float()  # [rows * tokens, width]
            for pooling, (members, starts) in bags.items():
                pooled[layer, pooling] = torch.nn.functional.embedding_bag(members, flat, starts, mode="mean")
        return pooled

    def tokens_per_second(self, rows: Sequence[Row]) -> float:
        """A rough rate, from one small batch of rows of the middle length."""
        middle = sorted(rows, key=len)[len(rows) // 2]
        budget = self._budget // 8 if self._device.type == "cpu" else self._budget
        batch = [middle] * max(1, budget // len(middle))
        start = time.perf_counter()
        self.encode(batch, [0], ["last"], None)
        return len(batch) * len(middle) / (time.perf_counter() - start)

    def _bags(self, rows: Sequence[Row], width: int, pooling: str, cls: int | None) -> tuple[Tensor, Tensor]:
        """Every pooling is a mean over bags of tokens: their flat positions, and where each bag starts."""
        bags = [
            range(index * width + start, index * width + end)
            for index, row in enumerate(rows)
            for start, end in _spans(row, pooling, cls)
        ]
        members = np.array([position for bag in bags for position in bag], dtype=np.int64)
        return self._send(members), self._send(np.cumsum([0, *map(len, bags)], dtype=np.int64)[:-1])

    def _send(self, array: NDArray[np.int64]) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    def _ignores_padding(self, trial: Tensor) -> bool:
        """Models that mix tokens by convolution or Fourier transform do not, and get batches of one length."""
        length = trial.shape[1]
        mask = torch.nn.functional.pad(torch.ones_like(trial), (0, length))
        padded, otherwise = (
            [state[:, :length] for state in self._states(torch.cat([trial, filler], dim=1), mask)]
            for filler in (torch.full_like(trial, self._pad), trial)
        )
        # Two runs of one shape round alike, so they can be held to float32's tolerance in any precision.
        same = agree([state.float() for state in padded], otherwise)
        return same and agree(self._states(trial, torch.ones_like(trial)), padded)

    def _out_of_memory(self) -> DprobeError:
        return DprobeError(
            f"{self._name} ran out of memory on {self._device}. Try --precision bf16, a lower --max-tokens or "
            f"--device cpu. What was encoded is kept."
        )


def _spans(row: Row, pooling: str, cls: int | None) -> Sequence[Span]:
    if pooling == "mean":
        return row.spans
    if pooling == "tokens":
        return [(position, position + 1) for start, end in row.spans for position in range(start, end)]
    position = (cls if pooling == "cls" and cls is not None else -1) % len(row)
    return [(position, position + 1)]
