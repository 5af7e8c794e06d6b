"""The predictions of probes that are torch tensors, with or without a field."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from discourse_probe.probing.crf import Crf
from discourse_probe.probing.fields import Field
from discourse_probe.probing.predictions import Predictions
from discourse_probe.probing.tag_chain import TagChain
from discourse_probe.tasks.items import Items
from discourse_probe.tasks.problem import Problem


class TensorPredictions(Predictions):
    """From logits ``[probes, outputs, items]`` on a device. A field needs the probes' ``weights`` too."""

    def __init__(
        self,
        problem: Problem,
        items: Items,
        logits: Tensor,
        field: Field | None = None,
        weights: Mapping[str, Tensor] | None = None,
    ) -> None:
        self._weights, self._sizes = weights or {}, np.tile(items.sizes, (len(logits), 1))
        self._on_device = field.item_scores(logits, self._weights, self._sizes) if field else logits
        super().__init__(problem, items, self._on_device.mT.contiguous().cpu().numpy())
        self._crf = field if isinstance(field, Crf) and len(items) else None
        for weight in self._weights.values():
            self.is_sound &= weight.isfinite().flatten(1).all(dim=1).cpu().numpy()

    def logits_to_decode(self) -> NDArray[np.float32]:
        if not self._crf:
            return self.logits
        return self._crf.best_as_logits(self._on_device, self._weights, self._sizes)

    def item_logits(self) -> NDArray[np.float32]:
        """The logits, or for a chain of tags those whose softmax is each word's marginal probabilities."""
        if not isinstance(self._crf, TagChain):
            return self.logits
        return self._crf.log_marginals(self._on_device, self._weights, self._sizes).mT.cpu().numpy()

    def _nats(self, factors: NDArray[np.float32]) -> list[float]:
        known = self._items.targets >= 0  # a word with a tag that train lacks is left out of its chain
        if not (self._crf and known.any()):
            return super()._nats(factors)
        scale = torch.from_numpy(factors).to(self._on_device.device)
        sizes = np.bincount(self._items.example_numbers[known], minlength=len(self._items.gold))
        logits = scale * self._on_device[..., torch.from_numpy(known)]
        targets = torch.from_numpy(self._items.targets[known]).to(scale.device).expand(len(scale), -1)
        weights = {name: scale * self._weights[name] for name in self._crf.field_weights(logits.shape[1])}
        parts = self._crf.losses(logits, weights, targets, np.tile(sizes, (len(scale), 1)))
        return list(torch.stack(list(parts)).cpu().double().sum(dim=0).tolist())
