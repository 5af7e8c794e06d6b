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

    @property
    def depends_on_train(self) -> bool:
        return bool(self.fitters)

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
    """``[vectors, width]`` that the transforms make of several layers, which are never held whole."""
    vectors, step = np.empty(layers[0].shape, np.float32), _LINES_AT_ONCE * per_line
    for start in range(0, len(vectors), step):
        places = np.arange(start, min(start + step, len(vectors)))
        lines = np.stack([layer.take(places).reshape(len(places) // per_line, -1) for layer in layers])
        vectors[places] = apply_all(transforms, lines).reshape(len(places), -1)
    for layer in layers:
        layer.check()
    return vectors
