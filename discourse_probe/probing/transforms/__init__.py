"""``Transform``: a map of the features that is fitted on train, applied before the probe, and saved with it.

Each kind is a module here, with its class as ``TRANSFORM``. A ``TransformFitter`` fits one before a solver reads the
features. The solvers fit the scaling and the mix themselves, because that saves a pass over the features.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from discourse_probe.store.layers import Layer
from discourse_probe.store.shards import Floats
from discourse_probe.tasks.problem import Problem

Arrays = dict[str, NDArray[Any]]

_VALUES_AT_ONCE = 2**22


@dataclass(frozen=True, eq=False)
class Transform(ABC):
    """A fitted transform. Its fields are the arrays that are saved."""

    name: ClassVar[str]
    stage: ClassVar[int]
    """Transforms are applied in the order of their stages."""
    prefix: ClassVar[str] = ""
    """What the names of its saved arrays start with."""

    @abstractmethod
    def apply(self, values: Floats) -> Floats:
        """Transform features ``[layers, lines, width]``."""

    def apply_to_layer(self, lines: Floats) -> Floats:
        """Transform ``[lines, width]``, for a probe that reads one layer."""
        return np.asarray(self.apply(np.asarray(lines)[None])[0])

    @classmethod
    def of_layers(cls, by_layer: Sequence[Self]) -> Self:
        """One transform of several layers, from those that were fitted on each layer alone."""
        arrays = zip(*(vars(transform).values() for transform in by_layer), strict=True)
        return cls(*map(np.concatenate, arrays))


class TransformFitter(ABC):
    """A transform that a job asks for, before it is fitted."""

    @abstractmethod
    def fit(self, layer: Layer, problem: Problem) -> tuple[Transform, Layer]:
        """The transform of the layer's training lines, and a view of the whole layer through it."""

    @abstractmethod
    def fitting_bytes(self, line_count: int, width: int) -> int:
        """About the memory that ``fit`` takes for up to so many training lines."""

    def applied(self, layer: Layer, problem: Problem) -> Layer:
        return self.fit(layer, problem)[1]


def apply_all(transforms: Sequence[Transform], values: Floats) -> Floats:
    """Transform ``[layers, lines, width]`` a few lines at a time, so that no step needs a large copy."""
    if not transforms:
        return values
    blocks = []
    for block in np.array_split(values, 1 + values.size // _VALUES_AT_ONCE, axis=1):
        transformed = block
        for transform in transforms:
            transformed = transform.apply(transformed)
        blocks.append(transformed)
    return np.concatenate(blocks, axis=1)


def saved_arrays(transforms: Sequence[Transform], prefix: str = "") -> Arrays:
    stages = [transform.stage for transform in transforms]
    assert stages == sorted(set(stages)), "they would be loaded in another order"
    arrays = {}
    for transform in transforms:
        for name, array in vars(transform).items():
            arrays[prefix + transform.prefix + name] = array
    return arrays


def pop_transforms(arrays: Arrays, prefix: str = "") -> list[Transform]:
    """Take out of a saved probe's arrays the transforms that ``saved_arrays`` put there."""
    transforms = []
    for kind in _kinds():
        names = [prefix + kind.prefix + field.name for field in fields(kind)]
        if names[0] in arrays:
            transforms.append(kind(*map(arrays.pop, names)))
    return transforms


@cache
def _kinds() -> list[type[Transform]]:
    kinds = [import_module(f"{__name__}.{module.name}").TRANSFORM for module in iter_modules(__path__)]
    return sorted(kinds, key=lambda kind: kind.stage)
