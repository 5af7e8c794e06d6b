"""``Probe``: what is learned on the features. Each kind is a module here.

These modules import no torch, since the command plans a sweep without it. Only a worker asks for the solver.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

from discourse_probe.config.options import PROBES, ProbeOptions
from discourse_probe.config.training import TRAINING_OPTIONS, SharedTraining, Training
from discourse_probe.errors import DprobeError, unknown
from discourse_probe.tasks.examples import Example
from discourse_probe.tasks.problem import Problem
from discourse_probe.tasks.shape import Shape

if TYPE_CHECKING:
    from discourse_probe.probing.crf import Crf
    from discourse_probe.probing.probes.definitions import Definition
    from discourse_probe.probing.solvers import Solver

_FLOAT_BYTES = 4
_COPIES_OF_A_WEIGHT = 7
"""Itself, its gradient, Adam's two moments, the best epoch's, and those of a step."""


class Probe(ABC):
    """A kind of probe."""

    name: str
    options: Collection[str] = tuple(name for name in TRAINING_OPTIONS if name not in ("hidden", "penalty"))
    """The training options that it takes."""
    defaults: Mapping[str, Any] = {}
    """Its values for those that no recipe has."""
    stacks = False
    """Whether its solver fits many layers and seeds as one. Only such a probe can mix layers."""
    can_be_saved = False
    uses_torch = True
    """Whether it does even on a CPU."""
    takes_class_weights = True

    definition: "Definition | None" = None
    """For a user's own probe, the object that they gave."""

    @abstractmethod
    def solver(self) -> "Solver[Any]":
        """What fits it."""

    def seeds(self, options: ProbeOptions) -> Sequence[int]:
        return options.seed_numbers

    def obstacle_in_shape(self, shape: Shape) -> str | None:
        """Why it does not apply to a shape, if it does not."""
        return None

    def obstacle_in_examples(self, examples: Sequence[Example]) -> str | None:
        """Why it cannot take some examples of a shape that it applies to, if it cannot."""
        return None

    def stored_settings(self, training: Training) -> dict[str, Any]:
        """All of the probe and its training that moves a score. It goes into a result's key."""
        settings = {"probe": self.name, **training.key()}
        return {**settings, "definition": self.definition.digest} if self.definition else settings

    def check_portable(self) -> None:
        """Fail unless it can be sent to a worker."""
        if self.definition:
            self.definition.check_portable()

    def for_code(self) -> "Probe":
        """The probe that sends the blocks of an online code, where it reads a single layer."""
        return self

    def outputs(self, problem: Problem) -> int:
        """The number of values that it gives for each item."""
        return problem.outputs

    def weight_bytes(self, width: int, problem: Problem, settings: SharedTraining) -> int:
        """About the memory that one probe takes in training, on items of this width."""
        return _FLOAT_BYTES * _COPIES_OF_A_WEIGHT * width * (settings.hidden or self.outputs(problem))

    def working_bytes(self, width: int, problem: Problem, folds: int) -> int:
        """About the memory that a worker takes besides, whatever the number of probes."""
        return 0

    def crf(self, shape: Shape) -> "Crf | None":
        """The field that scores whole examples. Without one, each item has the shape's own loss."""
        return None


class StackedProbe(Probe):
    """Linear maps with ReLUs between them, and perhaps a CRF on top. Stacked Adam has their gradient."""

    stacks = can_be_saved = True

    def solver(self) -> "Solver[Any]":
        from discourse_probe.probing.solvers.stacked_adam import StackedAdam

        return StackedAdam(self)

    def hidden_sizes(self, settings: SharedTraining) -> list[int]:
        return []


def get_probe(given: Any) -> Probe:
    """A probe by its name, or a user's own: a scikit-learn estimator, or a function that builds a torch module."""
    if isinstance(given, Probe):
        return given
    if isinstance(given, str):
        if given not in PROBES:
            raise unknown("probe", given, PROBES)
        probe: Probe = import_module(f"{__name__}.{given}").PROBE
        return probe
    from discourse_probe.probing.probes.estimator import EstimatorProbe
    from discourse_probe.probing.probes.module import FactoryProbe

    if hasattr(given, "fit") and hasattr(given, "predict"):
        return EstimatorProbe(given)
    if callable(given):
        return FactoryProbe(given)
    raise DprobeError(
        f"A {type(given).__name__} is no probe. Give one of {', '.join(PROBES)}; an estimator with fit and "
        f"predict; or a function from (width, outputs) to a torch module."
    )
