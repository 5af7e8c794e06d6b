"""What an intervention does to some cases."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from discourse_probe.tasks.items import Doubles, Ints


@dataclass(frozen=True)
class Effect:
    """Each array has an entry for each case. A state counts once for each pass of the case that has it."""

    untouched: Doubles
    """The log-probability of the scored regions, in nats."""
    shift: Doubles
    """What the edit adds to that. It is exactly 0 where the edit changes no state that a read depends on."""
    tokens: Ints
    """How many tokens are scored."""
    edited: Ints
    """How many states the edit was applied to. It is 0 for an empty region, or one that the model never sees."""
    unpaired: Ints
    """How many more states the site has, which a swap left alone since the source has fewer."""
    change_norms: Doubles
    """The sum of the norms of the changes."""
    state_norms: Doubles
    """The sum of the norms that the edited states had."""

    @classmethod
    def zeros(cls, cases: int) -> Self:
        arrays: dict[str, Any] = {}
        for field in fields(cls):
            arrays[field.name] = np.zeros(cases, np.int64 if field.type == Ints else np.float64)
        return cls(**arrays)

    def put(self, cases: Ints, part: Self) -> None:
        for field in fields(self):
            getattr(self, field.name)[cases] = getattr(part, field.name)

    @property
    def logprobs(self) -> Doubles:
        """With the edit."""
        return self.untouched + self.shift

    @property
    def size(self) -> float | None:
        """The mean norm of the changes over that of the states, if there are any states."""
        return float(self.change_norms.sum() / self.state_norms.sum()) if self.state_norms.any() else None
