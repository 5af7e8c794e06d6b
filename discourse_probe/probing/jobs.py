"""What a worker is asked to train, and what comes of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from discourse_probe.probing.problems import Problem
from discourse_probe.probing.settings import Probe, Training


@dataclass(frozen=True)
class Job:
    """Probes to train on one problem. It names the features, and a worker reads them itself."""

    cache: Path
    features: Mapping[str, Any]
    pooling: str
    problem: Problem
    settings: Training
    widths: Mapping[int, int]
    """The width of each layer."""
    probes: Sequence[Probe]
    mix: tuple[int, ...] = ()
    """The layers that every probe mixes, if they do."""
    code: bool = False
    """Measure the online code, not the scores."""
    keep_weights: bool = False
    streamed: bool = False
    """Read the features from the cache at each step, and hold none."""

    @property
    def layers(self) -> list[int]:
        return list(self.mix) or sorted({probe.layer for probe in self.probes if probe.layer is not None})


@dataclass(frozen=True)
class Outcome:
    """A probe that diverged has neither predictions nor a code."""

    probe: Probe
    epoch: int = 0
    predictions: dict[str, list[Any]] = field(default_factory=dict)
    """For dev and test."""
    shares: list[float] | None = None
    """Of the layers of a mix."""
    code: dict[str, Any] | None = None
    weights: dict[str, NDArray[np.float32]] | None = None
