"""What is learned on the features. Each kind of ``Probe`` is a module here.

These modules import no torch, since the command plans a sweep without it. Only a worker asks for the solver.
"""

from importlib import import_module
from typing import Any

from discourse_probe.config.objects import Loaded
from discourse_probe.config.options import PROBES
from discourse_probe.errors import DprobeError, unknown
from discourse_probe.probing.probes.base import Probe
from discourse_probe.probing.probes.definitions import checked_name
from discourse_probe.probing.probes.estimator import EstimatorProbe
from discourse_probe.probing.probes.module import FactoryProbe


def get_probe(kind: Any) -> Probe:
    """A probe by its name, or a user's own: a scikit-learn estimator, or a function that builds a torch module."""
    if isinstance(kind, Probe):
        return kind
    if isinstance(kind, Loaded):
        if isinstance(kind.value, str | Probe):
            raise DprobeError(f"Only your own probes take a name. Give {kind.value!r} without {kind.name!r}.")
        probe = get_probe(kind.value)
        probe.name = checked_name(kind.name)
        return probe
    if isinstance(kind, str):
        if kind not in PROBES:
            raise unknown("probe", kind, PROBES)
        built_in: Probe = import_module(f"{__name__}.{kind}").PROBE
        return built_in
    if hasattr(kind, "fit") and hasattr(kind, "predict"):
        return EstimatorProbe(kind)
    if callable(kind):
        return FactoryProbe(kind)
    raise DprobeError(
        f"A {type(kind).__name__} is no probe. Give one of {', '.join(PROBES)}; an estimator with fit and "
        f"predict; or a function from (width, outputs) to a torch module."
    )
