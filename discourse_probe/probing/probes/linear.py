"""The probe ``linear``: one linear map."""

from discourse_probe.probing.probes import Probe, StackedProbe, get_probe


class Linear(StackedProbe):
    name = "linear"

    def for_code(self) -> Probe:
        """The same model, solved. On a small block, steps get nowhere near its best weights."""
        return get_probe("logistic")


PROBE = Linear()
