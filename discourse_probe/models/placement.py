"""Putting a model on its devices, and fitting batches to the memory that is left. accelerate does the spreading."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from discourse_probe.parallel.devices import WEIGHTS_SHARE, free_gpu_memory

TOKEN_BUDGETS = {"cpu": 2048, "mps": 8192, "cuda": 2**16}
"""Larger batches are no faster."""


@dataclass(frozen=True)
class Placement:
    """Where a model's weights go. Its inputs and its states are on the first of the ``devices``."""

    devices: Sequence[torch.device] = (torch.device("cpu"),)
    rooms: Mapping[int | str, int] = field(default_factory=dict)
    """For a model that is spread, the bytes that each GPU may take of it."""

    @classmethod
    def choose(cls, weights: int, names: Sequence[str]) -> "Placement":
        """The first device, if that many bytes of ``weights`` fit there, and else all of them."""
        devices = list(map(torch.device, names))
        if len(devices) > 1 and devices[0].type == "cuda":
            rooms: dict[int | str, int] = {}
            for device in devices:
                rooms[device.index or 0] = int(WEIGHTS_SHARE * free_gpu_memory(device))
            if weights > rooms[devices[0].index or 0]:
                return cls(devices, rooms)
        return cls(devices[:1])

    def loading_options(self) -> dict[str, Any]:
        """For ``from_pretrained``, which then sends each weight straight to its device."""
        if self.rooms:
            return {"device_map": "balanced", "max_memory": dict(self.rooms)}
        return {} if self.devices[0].type == "cpu" else {"device_map": self.devices[0]}

    def place(self, model: Any) -> Any:
        """Move a model that is in memory already. A model that its owner has spread stays as it is."""
        if any(hasattr(module, "_hf_hook") for module in model.modules()):
            return model
        if not self.rooms:
            return model.to(self.devices[0])
        import accelerate

        blocks = list(model._no_split_modules or ())
        rooms = accelerate.utils.get_balanced_memory(model, dict(self.rooms), blocks)
        return accelerate.dispatch_model(model, accelerate.infer_auto_device_map(model, rooms, blocks))

    def token_budget(self, width: int, depth: int) -> int:
        """The most tokens in a batch: on a CUDA GPU, as many as half its free memory holds."""
        most = TOKEN_BUDGETS[self.devices[0].type]
        if self.devices[0].type != "cuda":
            return most
        # Each layer's state, its pooled copies of two batches, and the activations within one block.
        token_bytes = width * (16 * (depth + 1) + 128)
        return max(1, min(most, min(map(free_gpu_memory, self.devices)) // 2 // token_bytes))
