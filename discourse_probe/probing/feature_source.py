"""The layers that a solver fits its probes on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np

from discourse_probe.probing.transforms import Transform, TransformFitter, apply_all
from discourse_probe.store.layers import Layer
from discourse_probe.store.shards import Floats
from discourse_probe.tasks.problem import Problem

_LINES_AT_ONCE = 512


@dataclass(frozen=True)
class FeatureSource:
    """Stored layers, the transforms that go before a solver's own, and how the solver is to hold the result."""

    stored: Mapping[int, Layer]
    fitters: Sequence[TransformFitter]
    device: str
    streamed: bool
    standardise: bool
    mixes: bool
    _fitted: WeakKeyDictionary[Problem, list[dict[int, Transform]]] = field(default_factory=WeakKeyDictionary)

    def layers(self, problem: Problem) -> dict[int, Layer]:
        """The layers, through transforms that are fitted on the problem's training split."""
        layers, self._fitted[problem] = dict(self.stored), []
        for fitter in self.fitters:
            by_layer = {}
            for number, layer in layers.items():
                by_layer[number], layers[number] = fitter.fit(layer, problem)
            self._fitted[problem].append(by_layer)
        return layers

    def transforms(self, problem: Problem, layer: int | None) -> list[Transform]:
        """The transforms that ``layers`` has fitted on one layer, or for a mix on all."""
        transforms = []
        for by_layer in self._fitted.get(problem, ()):
            fitted = list(by_layer.values()) if layer is None else [by_layer[layer]]
            transforms.append(fitted[0].of_layers(fitted))
        return transforms


def one_layer_of(layers: Sequence[Layer], per_line: int, transforms: Sequence[Transform]) -> Floats:
    """``[lines, width]`` that the transforms make of several layers, which are never held whole."""
    values = np.empty((layers[0].shape[0] // per_line, layers[0].shape[1] * per_line), np.float32)
    for start in range(0, len(values), _LINES_AT_ONCE):
        lines = np.arange(start, min(start + _LINES_AT_ONCE, len(values)))
        [values[lines]] = apply_all(
            transforms, np.stack([layer.take_lines(lines, per_line) for layer in layers])
        )
    for layer in layers:
        layer.check()
    return values
