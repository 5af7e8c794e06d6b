"""What a probe's outputs mean. The protocols need this before NumPy is loaded."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from discourse_probe.files.keys import key_fields


@dataclass(frozen=True)
class HeadSettings:
    """How a probe's inputs and outputs are arranged."""

    both_sides: bool
    """Decide a boundary from the tokens on both sides of it, not only from the one before."""
    order_likelihood: bool
    """Train on an example's own positions and decode by the product of probabilities, not by their sum."""

    def key(self) -> dict[str, Any]:
        return key_fields(self, always=("both_sides", "order_likelihood"))


@dataclass(frozen=True)
class Head:
    labels: Sequence[Any]
    """What decoding must know of train's answers: the classes, the places, or a number's mean and deviation."""
    settings: HeadSettings
