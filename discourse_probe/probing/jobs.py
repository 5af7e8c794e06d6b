"""What a worker is asked to fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from discourse_probe.config.training import Fit, SharedTraining
from discourse_probe.errors import DprobeError
from discourse_probe.experiments.run_problems import RunProblems
from discourse_probe.extraction.poolings import Pooling
from discourse_probe.probing.feature_source import FeatureSource
from discourse_probe.probing.probes.base import Probe
from discourse_probe.probing.transforms import TransformFitter
from discourse_probe.store.features import FeatureSet, set_folder
from discourse_probe.store.layers import JoinedLayers
from discourse_probe.tasks.constituents import is_labelled
from discourse_probe.tasks.problem import Problem

JOINED = -1


@dataclass(frozen=True, kw_only=True)
class Job:
    """Probes of one kind to fit on one problem. It names the features, and a worker reads them itself."""

    cache: Path
    features: Mapping[str, Any]
    pooling: Pooling
    widths: Mapping[int, int]
    """The width of each layer."""
    problems: RunProblems
    probe: Probe
    settings: SharedTraining
    fits: Sequence[Fit]
    mix: tuple[int, ...] = ()
    """The layers that every probe mixes, if they do."""
    joined: tuple[int, ...] = ()
    """The layers that its one layer, ``JOINED``, has side by side, if it does."""
    code: bool = False
    """Measure the online code, not the scores."""
    keep_weights: bool = False
    streamed: bool = False
    """Read the features from the cache at each step, and hold none."""
    transforms: Sequence[TransformFitter] = ()
    """Fitted on each training run's train, and applied in order before the probe's own scaling."""
    test_sizes: tuple[int, ...] = ()
    """Where its test split is those of several datasets: the examples of each."""
    penalties: Mapping[Fit, Sequence[float]] = field(default_factory=dict)
    """For the control task of an exact probe: the penalty that dev chose on the real task, in each outer fold."""

    def __post_init__(self) -> None:
        if len({self.widths[layer] for layer in self.mix}) > 1:
            widths = ", ".join(f"layer {layer} has {self.widths[layer]}" for layer in self.mix)
            raise DprobeError(f"--mix needs layers of one width, but {widths}. Choose them with --layers.")

    def in_outer_fold(self, number: int) -> "Job":
        """The job with its one probe's penalty for that outer fold fixed, if it has ``penalties``."""
        penalties = self.penalties.get(self.fits[0])
        if not penalties:
            return self
        return replace(self, settings=replace(self.settings, penalty=(penalties[number],)))

    @property
    def problem(self) -> Problem:
        """The problem of the dataset's own splits, in whose order the table has its lines."""
        return self.problems.problem

    @property
    def layers(self) -> list[int]:
        return list(self.mix) or sorted({fit.layer for fit in self.fits if fit.layer is not None})

    @property
    def labels_trees(self) -> bool:
        """Whether a second probe labels the constituents of its predictions."""
        train = self.problem.splits["train"]
        return self.problem.shape.items.has_constituents and any(map(is_labelled, train.gold))

    def source(self, device: str) -> FeatureSource:
        features = FeatureSet(set_folder(self.cache, self.features), check="none")
        layers = {
            layer: features.layer(self.problem.rows, layer, self.pooling)
            for layer in self.joined or self.layers
        }
        if self.joined:
            layers = {JOINED: JoinedLayers(list(layers.values()))}
        # The weights of a mix would mean nothing if its layers kept scales of their own.
        standardise = self.settings.standardise or bool(self.mix)
        return FeatureSource(layers, self.transforms, device, self.streamed, standardise, bool(self.mix))

    def item_width(self, layer: int) -> int:
        """The number of values that a probe reads for each item."""
        return self.widths[layer] * self.problem.vectors_per_line * self.problem.reach
