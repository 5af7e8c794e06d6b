"""``Probe``: which options and shapes a kind of probe takes, its memory, and its solver."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from discourse_probe.config.options import ProbeOptions
from discourse_probe.config.training import TRAINING_OPTIONS, SharedTraining, Training
from discourse_probe.probing.probes.definitions import Definition
from discourse_probe.probing.solvers import Solver
from discourse_probe.tasks.examples import Example
from discourse_probe.tasks.heads import Head
from discourse_probe.tasks.problem import Problem
from discourse_probe.tasks.shape import Shape

if TYPE_CHECKING:
    from discourse_probe.probing.crf import Crf
    from discourse_probe.probing.fields import Field

_FLOAT_BYTES = 4
_COPIES_OF_A_WEIGHT = 7
"""The weight itself, its gradient, Adam's two moments, the best epoch's, and those of a step."""


class Probe(ABC):
    name: str
    options: Collection[str] = tuple(name for name in TRAINING_OPTIONS if name not in ("hidden", "penalty"))
    """The training options that it takes."""
    defaults: Mapping[str, Any] = {}
    """The values of the training options that no recipe has."""
    stacks = False
    """Whether its solver fits many layers and seeds as one. Only such a probe can mix layers."""
    can_be_saved = False
    uses_torch = True
    """Whether it needs torch even on a CPU."""
    takes_class_weights = True

    definition: Definition | None = None
    """For a user's own probe, the object that they gave."""

    @abstractmethod
    def solver(self) -> Solver[Any]: ...

    def seeds(self, options: ProbeOptions) -> Sequence[int]:
        return options.seed_numbers

    def obstacle_in_shape(self, shape: Shape) -> str | None:
        """Why it does not apply to a shape, if it does not."""
        if shape.items.has_links:
            return "a link needs a probe that compares two spans. Leave out --probe, or give --probe bilinear"
        return None

    def for_shape(self, shape: Shape) -> "Probe":
        """The probe that is trained on a shape that it applies to."""
        return self

    def obstacle_in_examples(self, examples: Sequence[Example]) -> str | None:
        """Why it cannot take some examples of a shape that it applies to, if it cannot."""
        return None

    def stored_settings(self, training: Training) -> dict[str, Any]:
        """All of the probe and its training that moves a score. It goes into a result's key."""
        settings = {"probe": self.name, **training.key()}
        return {**settings, "definition": self.definition.digest} if self.definition else settings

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
        """The conditional random field whose best path is an example's answer, if one's is."""
        return None

    def field(self, shape: Shape, head: Head) -> "Field | None":
        """The field that scores whole examples. Without one, each item has the shape's own loss."""
        return self.crf(shape)


class StackedProbe(Probe):
    """Linear maps with ReLUs between them, and perhaps a CRF on top. Stacked Adam has their gradient."""

    stacks = can_be_saved = True

    def solver(self) -> Solver[Any]:
        from discourse_probe.probing.solvers.stacked_adam import StackedAdam

        return StackedAdam(self)

    def hidden_sizes(self, settings: SharedTraining) -> list[int]:
        return []

    def map_sizes(self, problem: Problem, settings: SharedTraining) -> list[int]:
        """The number of outputs of each linear map."""
        return [*self.hidden_sizes(settings), self.outputs(problem)]

    def weight_bytes(self, width: int, problem: Problem, settings: SharedTraining) -> int:
        return _FLOAT_BYTES * _COPIES_OF_A_WEIGHT * width * self.map_sizes(problem, settings)[0]
