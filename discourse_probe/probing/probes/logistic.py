"""The probe ``logistic``: logistic regression with a penalty."""

from typing import Any

from discourse_probe.probing.probes.exact import ExactProbe
from discourse_probe.probing.solvers import Solver
from discourse_probe.tasks.shape import Shape


class LogisticProbe(ExactProbe):
    name = "logistic"

    def obstacle_in_shape(self, shape: Shape) -> str | None:
        if shape.reading.is_regression:
            return "it predicts classes. For numbers take --probe ridge"
        return super().obstacle_in_shape(shape)

    def solver(self) -> Solver[Any]:
        from discourse_probe.probing.exact.logistic import Logistic
        from discourse_probe.probing.solvers.exact import Exact

        return Exact(Logistic)


PROBE = LogisticProbe()
