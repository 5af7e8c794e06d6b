"""A field: a loss in which an item's part depends on the outputs of the other items of its example.

Everything here takes a stack: ``logits`` are ``[probes, outputs, items]``, and ``targets`` have the probes and then
the items first. ``sizes[p, e]`` is the number of items of probe p's example e. Its examples follow one another from
item 0, and any items after them are padding.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from torch import Tensor

from discourse_probe.tasks.items import Ints

Weights = Mapping[str, Tensor]


class Field(ABC):
    needs_autograd = True
    takes_seeds_apart = False
    """Whether its cost lies in arithmetic and not in calls, so that a CPU does best with one seed's batch at a time."""

    def field_weights(self, outputs: int) -> dict[str, tuple[int, int]]:
        """The shapes of the weights that read no features. They start at zero."""
        return {}

    @abstractmethod
    def gradients(
        self, logits: Tensor, weights: Weights, targets: Tensor, sizes: Ints
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The gradient of each probe's summed loss by its logits, and by the field's own weights."""

    def item_scores(self, logits: Tensor, weights: Weights, sizes: Ints) -> Tensor:
        """``[probes, the shape's outputs, items]``: each item's scores, as far as they do not depend on a path."""
        return logits
