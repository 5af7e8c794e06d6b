"""The probe ``linear``: one linear map."""

from discourse_probe.probing.probes.base import Probe, StackedProbe
from discourse_probe.probing.probes.logistic import LogisticProbe


class Linear(StackedProbe):
    name = "linear"

    def for_code(self) -> Probe:
        """A linear model that is solved. On a small block, steps get nowhere near its best weights."""
        return LogisticProbe()


PROBE = Linear()
