"""What an edit does to the states at its site."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from discourse_probe.errors import DprobeError
from discourse_probe.intervention.sites import EditSite
from discourse_probe.intervention.states import States
from discourse_probe.probing.erasure import fit_eraser
from discourse_probe.tasks.items import Doubles

_MIXING_ROUNDS = 3


class Edit(ABC):
    """A function of each state alone, and of the source text's state at the like position."""

    @property
    def needs_source(self) -> bool:
        return False

    @property
    @abstractmethod
    def width(self) -> int | None:
        """The width of the states that the edit is made for, unless it fits any."""

    @abstractmethod
    def change(self, states: Doubles, source: Doubles) -> Doubles:
        """What is added to ``[states, width]``. Unless it ``needs_source``, the source is the states themselves."""


class Intervention(NamedTuple):
    site: EditSite
    edit: Edit


@dataclass(frozen=True, eq=False)
class Swap(Edit):
    """Activation patching: the source's states take the place of the base's, whole or within a subspace."""

    along: Doubles | None = None
    """``[directions, width]``. They need not be orthogonal or independent. Each then reads the source's value."""

    @property
    def needs_source(self) -> bool:
        return True

    @property
    def width(self) -> int | None:
        return None if self.along is None else self.along.shape[-1]

    def change(self, states: Doubles, source: Doubles) -> Doubles:
        difference = source - states
        return difference if self.along is None else difference @ self._basis @ self._basis.T

    @cached_property
    def _basis(self) -> Doubles:
        """``[width, rank]``, orthonormal. A probe's weights sum to zero over its classes, to float32's precision."""
        from scipy.linalg import orth

        return np.asarray(orth(np.atleast_2d(np.asarray(self.along, np.float64)).T, rcond=1e-6))


@dataclass(frozen=True, eq=False)
class Erase(Edit):
    """Turns a state x into ``x - (x - mean) @ reader @ writer``, as LEACE does."""

    mean: Doubles
    """``[width]``"""
    reader: Doubles
    """``[width, rank]``"""
    writer: Doubles
    """``[rank, width]``"""

    @classmethod
    def fit(cls, states: States, concept: Doubles) -> Self:
        """LEACE, as ``--erase`` fits it. ``concept`` is ``[cases, rank]``, and each state has the row of its case."""
        if not len(states.cases):
            raise DprobeError("The model never has a state at this site, so there is nothing to erase there.")
        eraser = fit_eraser(states.layer, 1, np.arange(len(states.cases)), concept[states.cases])
        return cls(eraser.mean[0], eraser.reader[0], eraser.writer[0])

    @property
    def width(self) -> int:
        return len(self.mean)

    def change(self, states: Doubles, source: Doubles) -> Doubles:
        return (self.mean - states) @ self.reader @ self.writer


@dataclass(frozen=True, eq=False)
class Steer(Edit):
    """Adds one vector to every state."""

    vector: Doubles

    @property
    def width(self) -> int:
        return len(self.vector)

    def change(self, states: Doubles, source: Doubles) -> Doubles:
        return np.broadcast_to(self.vector, states.shape)


@dataclass(frozen=True, eq=False)
class RandomControl(Edit):
    """An edit's changes under one random orthogonal map. They keep their rank, and each keeps its norm."""

    edit: Edit
    seed: int

    @property
    def needs_source(self) -> bool:
        return self.edit.needs_source

    @property
    def width(self) -> int | None:
        return self.edit.width

    def change(self, states: Doubles, source: Doubles) -> Doubles:
        """Random signs and a cosine transform, in turn. A dense random map would take seconds to make."""
        from scipy.fft import dct

        change = self.edit.change(states, source)
        for signs in np.random.default_rng(self.seed).choice([-1.0, 1.0], (_MIXING_ROUNDS, states.shape[1])):
            change = dct(change * signs, norm="ortho")
        return change
