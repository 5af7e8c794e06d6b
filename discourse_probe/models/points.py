"""The points in a model at which states can be read or changed."""

from typing import Literal, NamedTuple

Component = Literal["residual", "attention", "mlp", "heads"]
"""``residual`` is a block's output, before any final norm. ``attention`` and ``mlp`` are the outputs of the last
linear maps of its self-attention and its MLP. ``heads`` is the input of the first of those two maps."""


class Point(NamedTuple):
    """Layer 0 is the input of the first block, and has only a residual stream."""

    layer: int
    component: Component = "residual"
