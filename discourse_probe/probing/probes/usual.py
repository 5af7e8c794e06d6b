"""The probe where none is asked for: the simplest that each shape can have."""

from discourse_probe.probing.probes import bilinear, linear
from discourse_probe.probing.probes.base import Probe
from discourse_probe.tasks.shape import Shape


class UsualProbe(linear.Linear):
    def obstacle_in_shape(self, shape: Shape) -> str | None:
        return None

    def for_shape(self, shape: Shape) -> Probe:
        return bilinear.PROBE if shape.items.has_links else linear.PROBE
