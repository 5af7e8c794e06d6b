"""What the probes that are solved have in common: a linear map, with a penalty in place of seeds and steps."""

from collections.abc import Sequence
from typing import Any

from discourse_probe.config.options import ProbeOptions
from discourse_probe.config.training import SharedTraining, Training
from discourse_probe.probing.probes.base import Probe
from discourse_probe.tasks.problem import Problem

SOLVER_VERSION = 1
"""Raise this when the same features would give another result, as with other usual penalties."""
_SQUARES = 5
"""The matrices of float32 that a decomposition takes at once, each with the side of the smaller system."""
_BUFFER_VALUES = 2**23


class ExactProbe(Probe):
    options = ("penalty",)
    can_be_saved = True
    uses_torch = False

    def seeds(self, options: ProbeOptions) -> Sequence[int]:
        """Nothing in it is random. Its one result is stored as that of seed 1."""
        return [1]

    def stored_settings(self, training: Training) -> dict[str, Any]:
        return {
            "probe": self.name,
            "penalty": training.penalty and list(training.penalty),
            "solver": SOLVER_VERSION,
        }

    def weight_bytes(self, width: int, problem: Problem, settings: SharedTraining) -> int:
        """L-BFGS's past steps, and the scores, targets and errors of train."""
        return problem.outputs * (8 * 50 * width + 4 * 12 * len(problem.splits["train"]))

    def working_bytes(self, width: int, problem: Problem, folds: int) -> int:
        side = min(width, len(problem.splits["train"]) + len(problem.splits["dev"]))
        in_float64 = 8 * side * width if side < width else 0
        return (
            4 * ((_SQUARES + 2 * folds) * side**2 + min(4096, 4 * side) * width + folds * _BUFFER_VALUES)
            + in_float64
        )
