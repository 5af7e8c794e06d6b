"""What a method gives for one site and seed, to be stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from discourse_probe.config.penalties import Edge
from discourse_probe.config.training import Fit


@dataclass(frozen=True)
class Outcome:
    """What came of fitting one probe. One that diverged has neither predictions nor a code."""

    fit: Fit
    epoch: int = 0
    predictions: dict[str, list[Any]] = field(default_factory=dict)
    """The answers for dev and test."""
    penalty: float | None = None
    penalty_edge: Edge | None = None
    normalize: str | None = None
    """How the likelihoods of a choice's candidates were compared."""
    folds: Sequence[Mapping[str, Any]] = ()
    """For each test fold, its epoch and penalty."""
    shares: list[float] | None = None
    """Each layer's share of a mix."""
    code: dict[str, Any] | None = None
    weights: dict[str, NDArray[Any]] | None = None
    """The arrays of a probe that is to be saved, with those of its transforms."""
