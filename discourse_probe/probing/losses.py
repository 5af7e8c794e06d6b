"""The losses of single items. Each has its value for autograd, and its gradient for the stacked trainer."""

from abc import ABC, abstractmethod

from torch import Tensor
from torch.nn import functional


class Loss(ABC):
    @abstractmethod
    def by_item(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Each item's loss, from logits ``[items, outputs]`` and targets ``[items]``."""

    @abstractmethod
    def gradient(self, logits: Tensor, targets: Tensor) -> Tensor:
        """The gradient of each item's loss by its logits ``[probes, outputs, items]``, which it may overwrite.

        The targets are ``[probes, 1, items]``.
        """


class Softmax(Loss):
    def by_item(self, logits: Tensor, targets: Tensor) -> Tensor:
        return functional.cross_entropy(logits, targets, reduction="none")

    def gradient(self, logits: Tensor, targets: Tensor) -> Tensor:
        return logits.softmax(dim=1).scatter_add_(1, targets, logits.new_full(targets.shape, -1))


class Sigmoid(Loss):
    def by_item(self, logits: Tensor, targets: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(logits[:, 0], targets.float(), reduction="none")

    def gradient(self, logits: Tensor, targets: Tensor) -> Tensor:
        return logits.sigmoid_().sub_(targets)


class SquaredError(Loss):
    def by_item(self, logits: Tensor, targets: Tensor) -> Tensor:
        return functional.mse_loss(logits[:, 0], targets, reduction="none") / 2

    def gradient(self, logits: Tensor, targets: Tensor) -> Tensor:
        return logits.sub_(targets)


LOSSES: dict[str, Loss] = {"softmax": Softmax(), "sigmoid": Sigmoid(), "squared_error": SquaredError()}
"""By the name that a shape gives its loss."""
