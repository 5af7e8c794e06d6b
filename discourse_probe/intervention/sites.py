"""Where an edit acts: at which tokens, and at which point of the model."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from discourse_probe.models.points import Component, Point


class Positions(NamedTuple):
    """Some tokens of each sequence that the model runs. One may have none of them, and is then left as it is."""

    tokens: Literal["answer", "last", "all"]
    region: str | None = None


ANSWER = Positions("answer")
"""Where the answer is read: a causal model's last token before the target, or a masked model's masks.

In an encoder it is the gap, or in a chat the last token of the user's turn. In a decoder it is the token that
predicts the first one of the gap or answer.
"""
EVERYWHERE = Positions("all")
"""Every token, the special ones too."""


def last_token(region: str) -> Positions:
    return Positions("last", region)


def all_tokens(region: str) -> Positions:
    return Positions("all", region)


@dataclass(frozen=True)
class EditSite:
    layer: int
    """The output of that block, before any final norm. A decoder's blocks are numbered after the encoder's."""
    positions: Positions = ANSWER
    component: Component = "residual"
    head: int | None = None
    """From 0. Without one, ``heads`` is all of them side by side."""

    def __post_init__(self) -> None:
        if self.head is not None and self.component != "heads":
            raise ValueError(f"the component {self.component} has no heads")

    @property
    def point(self) -> Point:
        return Point(self.layer, self.component)

    def and_above(self, top: int) -> list["EditSite"]:
        """This site, and the residual stream at its positions in its own layer and each later one."""
        residuals = [EditSite(layer, self.positions) for layer in range(self.layer, top + 1)]
        return list(dict.fromkeys([self, *residuals]))
