"""The bilinear scores of a span's candidates, and their softmax.

The linear map gives each span a vector as an item and one as a head, a score for having no head, and for each label
a score as an item and one as a head. A candidate scores the product of the two vectors, plus a weight for its distance.
Products are taken for a block of items at a time, with just the heads that their bands reach.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from discourse_probe.parallel.devices import send
from discourse_probe.probing.fields import Field, Weights
from discourse_probe.probing.solvers.products import product
from discourse_probe.tasks.items import Ints
from discourse_probe.tasks.link_candidates import (
    CANDIDATES,
    COLUMNS,
    DISTANCE_STEPS,
    OUTSIDE,
    RIGHT,
    LinkScheme,
    distance_steps,
)

PRODUCT_SCALE = 1 / 16
"""A product of two learned vectors grows much faster than the other scores, and would overfit before them."""
_ITEMS_AT_ONCE = 128
_NEVER = -1e30


class _Outputs(NamedTuple):
    """The parts of ``[probes, outputs, items]``."""

    as_item: Tensor
    as_head: Tensor
    no_head: Tensor
    label_as_item: Tensor
    label_as_head: Tensor


class LinkField(Field):
    """A span's loss is that of the summed probability of its right heads, and that of the likeliest one's label."""

    needs_autograd = False
    takes_seeds_apart = True

    def __init__(self, scheme: LinkScheme) -> None:
        self._scheme = scheme

    def field_weights(self, outputs: int) -> dict[str, tuple[int, int]]:
        return {"distance": (1, DISTANCE_STEPS)}

    def item_scores(self, logits: Tensor, weights: Weights, sizes: Ints) -> Tensor:
        outputs = self._parts(logits)
        bands = _Bands(outputs, weights, self._scheme, sizes)
        scores = logits.new_zeros((len(logits), logits.shape[2], COLUMNS + 2 * len(self._scheme.labels)))
        for items in bands.blocks():
            scores[:, items, bands.columns] = bands.scores(items)
        scores[..., COLUMNS:] = torch.cat([outputs.label_as_item, outputs.label_as_head], dim=1).mT
        return scores.mT

    def gradients(
        self, logits: Tensor, weights: Weights, targets: Tensor, sizes: Ints
    ) -> tuple[Tensor, dict[str, Tensor]]:
        outputs, gradient = self._parts(logits), torch.zeros_like(logits)
        bands, by_output = _Bands(outputs, weights, self._scheme, sizes), self._parts(gradient)
        is_real = send(np.arange(logits.shape[2]) < sizes.sum(axis=1, keepdims=True), logits.device)
        by_heads, by_column = torch.zeros_like(bands.heads), logits.new_zeros((len(logits), bands.width))
        for items in bands.blocks():
            cells = targets[:, items, bands.columns]
            is_wrong, scores = cells < RIGHT, bands.scores(items)
            counts = is_real[:, items] & (cells.amax(dim=2) >= RIGHT)
            error = scores.masked_fill_(cells == OUTSIDE, _NEVER).softmax(dim=2)
            among_right = scores.masked_fill_(is_wrong, _NEVER).softmax(dim=2)
            error.sub_(among_right).mul_(counts[..., None])
            by_column += error.sum(dim=1)
            by_output.no_head[:, 0, items] = error[..., bands.before]
            error[..., bands.before] = 0
            by_output.as_item[..., items] = bands.backward(items, error, by_heads)
            if self._scheme.labels:
                columns = among_right.argmax(dim=2)
                labels = cells.gather(2, columns[..., None])[..., 0].masked_fill(~counts, RIGHT)
                _add_label_gradient(outputs, by_output, items, columns - bands.before, labels.long())
        by_output.as_head.copy_(by_heads[..., bands.before :][..., : logits.shape[2]]).mul_(PRODUCT_SCALE)
        return gradient, {"distance": (by_column @ bands.steps.T)[:, None]}

    def _parts(self, logits: Tensor) -> _Outputs:
        labels = len(self._scheme.labels)
        rank = (logits.shape[1] - 1) // 2 - labels
        return _Outputs(*logits.split([rank, rank, 1, labels, labels], dim=1))


class _Bands:
    """The bands of some documents that follow one another. They reach no further than the longest document needs."""

    def __init__(self, outputs: _Outputs, weights: Weights, scheme: LinkScheme, sizes: Ints) -> None:
        reach, device = int(sizes.max(initial=1)) - 1, outputs.as_item.device
        self.before, after = min(scheme.before, reach), min(CANDIDATES - scheme.before, reach)
        self.columns = slice(scheme.before - self.before, scheme.before + after + 1)
        self.width = self.before + after + 1
        self.heads = torch.nn.functional.pad(PRODUCT_SCALE * outputs.as_head, (self.before, after))
        """``[probes, rank, items + width - 1]``"""
        offsets = scheme.offsets[self.columns]
        self.steps = send(
            (np.arange(DISTANCE_STEPS)[:, None] == distance_steps(offsets)).astype(np.float32), device
        )
        """``[DISTANCE_STEPS, width]``: whether a column has that step."""
        # The weights start at zero, and so correct a guess that a head is the less likely the further it is.
        guess = send(-np.log(np.maximum(1, np.abs(offsets)), dtype=np.float32), device)
        self._by_distance, self._outputs = weights["distance"] @ self.steps + guess, outputs

    def blocks(self) -> Iterator[slice]:
        count = self._outputs.as_item.shape[2]
        return (slice(start, min(start + _ITEMS_AT_ONCE, count)) for start in range(0, count, _ITEMS_AT_ONCE))

    def scores(self, items: slice) -> Tensor:
        """``[probes, items, width]``"""
        scores = self._band(
            product(self._outputs.as_item[..., items].mT, self.heads[..., self._reached(items)])
        )
        scores[..., self.before] = self._outputs.no_head[:, 0, items]
        return scores + self._by_distance

    def backward(self, items: slice, error: Tensor, by_heads: Tensor) -> Tensor:
        """From the gradient by the products, that by the items' vectors. That by ``heads`` is added to ``by_heads``."""
        reached = self._reached(items)
        by_product = error.new_zeros((*error.shape[:2], reached.stop - reached.start))
        self._band(by_product).copy_(error)
        by_heads[..., reached] += product(self._outputs.as_item[..., items], by_product)
        return product(self.heads[..., reached], by_product.mT)

    def _reached(self, items: slice) -> slice:
        return slice(items.start, items.stop + self.width - 1)

    def _band(self, products: Tensor) -> Tensor:
        """A view of ``[probes, items, heads]`` in which each row starts one head later than the row above."""
        return products.as_strided(
            (*products.shape[:2], self.width), (products.stride(0), products.stride(1) + 1, 1)
        )


def _add_label_gradient(
    outputs: _Outputs, by_output: _Outputs, items: slice, offsets: Tensor, labels: Tensor
) -> None:
    """``offsets`` lead to each item's head. Both they and the ``labels`` are ``[probes, items]``."""
    has_label = labels >= 0
    heads = torch.arange(items.start, items.stop, device=labels.device) + offsets * has_label
    heads = heads[:, None].expand(-1, outputs.label_as_head.shape[1], -1)
    error = (outputs.label_as_item[..., items] + outputs.label_as_head.gather(2, heads)).softmax(dim=1)
    error.scatter_add_(1, labels.clamp_min(0)[:, None], torch.full_like(error[:, :1], -1)).mul_(
        has_label[:, None]
    )
    by_output.label_as_item[..., items] = error
    by_output.label_as_head.scatter_add_(2, heads, error)
