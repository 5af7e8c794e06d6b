"""Probes that are a torch module. Autograd trains them, so they need no gradient of their own."""

from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from discourse_probe.errors import DprobeError
from discourse_probe.probing.probes.base import Probe
from discourse_probe.probing.probes.definitions import Definition, name_for
from discourse_probe.probing.solvers import Solver

if TYPE_CHECKING:
    import torch


class ModuleProbe(Probe):
    """A kind of probe that says only how its module is built."""

    @abstractmethod
    def build(self, width: int, outputs: int) -> "torch.nn.Module":
        """A new module from ``[items, width]`` to logits ``[items, outputs]``."""

    def solver(self) -> Solver[Any]:
        from discourse_probe.probing.solvers.autograd import Autograd

        return Autograd(self.name, self.build)


class FactoryProbe(ModuleProbe):
    """A user's function, or class, that builds the module."""

    definition: Definition

    def __init__(self, factory: Callable[[int, int], Any]) -> None:
        if hasattr(factory, "state_dict") and not isinstance(factory, type):
            raise DprobeError(
                "Each layer and seed needs a new module. Give a function from (width, outputs) to one, "
                "not the module itself."
            )
        self.definition = Definition(factory)
        self.name = name_for(getattr(getattr(factory, "func", factory), "__name__", type(factory).__name__))

    def build(self, width: int, outputs: int) -> "torch.nn.Module":
        module: torch.nn.Module = self.definition.value(width, outputs)
        return module
