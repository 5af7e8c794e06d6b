"""The probe ``mlp``: one hidden layer of ReLUs."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from discourse_probe.config.training import USUAL_HIDDEN, SharedTraining
from discourse_probe.probing.probes.base import StackedProbe


class Mlp(StackedProbe):
    name = "mlp"
    options = (*StackedProbe.options, "hidden")
    defaults: Mapping[str, Any] = MappingProxyType({"hidden": USUAL_HIDDEN})

    def hidden_sizes(self, settings: SharedTraining) -> list[int]:
        return [settings.hidden or USUAL_HIDDEN]


PROBE = Mlp()
