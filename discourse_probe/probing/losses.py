"""The losses of single items, by the name that a shape gives its own."""

from torch import Tensor
from torch.nn import functional


def item_losses(loss: str, logits: Tensor, targets: Tensor) -> Tensor:
    """For autograd: each item's loss, from logits ``[items, outputs]`` and targets ``[items]``."""
    if loss == "softmax":
        return functional.cross_entropy(logits, targets, reduction="none")
    if loss == "sigmoid":
        return functional.binary_cross_entropy_with_logits(logits[:, 0], targets.float(), reduction="none")
    return functional.mse_loss(logits[:, 0], targets, reduction="none") / 2


def loss_gradient(loss: str, logits: Tensor, targets: Tensor) -> Tensor:
    """For the stacked trainer: the gradient of each item's loss by its logits, which it may overwrite.

    The logits are ``[probes, outputs, items]``, and the targets ``[probes, 1, items]``.
    """
    if loss == "softmax":
        return logits.softmax(dim=1).scatter_add_(1, targets, logits.new_full(targets.shape, -1))
    if loss == "sigmoid":
        return logits.sigmoid_().sub_(targets)
    return logits.sub_(targets)
