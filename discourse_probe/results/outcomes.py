"""What a method gives for one site and seed, to be stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from discourse_probe.config.penalties import Edge
from discourse_probe.config.training import Fit


@dataclass(frozen=True)
class Outcome:
    """What came of one trial. A probe that diverged has neither predictions nor a code."""

    fit: Fit | None = None
    """What was trained, if anything was."""
    epoch: int = 0
    predictions: dict[str, list[Any]] = field(default_factory=dict)
    """The answers for test, and for dev if there is one."""
    penalty: float | None = None
    penalty_edge: Edge | None = None
    choices: Mapping[str, Any] = field(default_factory=dict)
    """For each option of the method that has a list of values, the one that gave the predictions."""
    folds: Sequence[Mapping[str, Any]] = ()
    """For each test fold, its epoch and penalty."""
    shares: list[float] | None = None
    """Each layer's share of a mix."""
    code: dict[str, Any] | None = None
    weights: dict[str, NDArray[Any]] | None = None
    """The arrays of a probe that is to be saved, with those of its transforms."""
