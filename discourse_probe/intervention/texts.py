"""The texts that a model scores while it is edited."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from discourse_probe.errors import DprobeError
from discourse_probe.likelihood.requests import Request
from discourse_probe.tasks.contrast_items import USUAL_REGIONS


@dataclass(frozen=True)
class Text:
    """Named regions, which are joined as running text. Its score is the log-probability of the ``scored`` ones.

    In a chat, the regions before the first scored one are the user's turn.
    """

    names: tuple[str, ...]
    regions: tuple[str, ...]
    scored: tuple[str, ...]

    def __post_init__(self) -> None:
        if len(set(self.names)) != len(self.regions) or not set(self.scored) <= set(self.names):
            raise ValueError(f"{self.names} do not name {len(self.regions)} regions, with {self.scored}")
        if not self.target:
            raise DprobeError("A target is empty, so it has no probability.")

    @classmethod
    def of(cls, request: Request) -> Self:
        """With the regions ``context``, ``target`` and ``after``."""
        return cls(USUAL_REGIONS, (request.context, request.target, request.after), ("target",))

    @property
    def target(self) -> range:
        """The regions from the first scored one to the last, not counting empty ones."""
        scored = [index for index in map(self.names.index, self.scored) if self.regions[index].strip()]
        return range(min(scored), max(scored) + 1) if scored else range(0)

    @property
    def size(self) -> int:
        """In characters."""
        return sum(map(len, self.regions))


class Case(NamedTuple):
    """A text that is scored under an edit, and for a swap the text whose states go into it."""

    base: Text
    source: Text | None = None
    """Give it the base's target. Otherwise the states at and after its own target would tell what that is."""

    @property
    def size(self) -> int:
        return self.base.size + (self.source.size if self.source else 0)
