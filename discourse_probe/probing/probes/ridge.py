"""The probe ``ridge``: least squares with a penalty."""

from typing import Any

from discourse_probe.probing.probes.exact import ExactProbe
from discourse_probe.probing.solvers import Solver


class RidgeProbe(ExactProbe):
    name = "ridge"

    def solver(self) -> Solver[Any]:
        from discourse_probe.probing.exact.ridge import Ridge
        from discourse_probe.probing.solvers.exact import Exact

        return Exact(Ridge)


PROBE = RidgeProbe()
