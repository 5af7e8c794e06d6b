"""The record of an intervention at one site."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from discourse_probe.results.records import Result

USED, STEERS, OPPOSITE = "used", "steers", "opposite"
NOT_SHOWN, TOO_LITTLE_DATA, NO_CLAIM = "not shown", "too little data", "no claim"


@dataclass(frozen=True, kw_only=True)
class EditResult(Result):
    """What an edit does at one site. Its ``test`` is the model's own score with the edit.

    Its ``control`` is the mean of the random edits: their ``test``, ``shift``, ``effect``, ``damage`` and ``size``;
    the ``difference``, which is the edit's shift less theirs; the ``intervals``; and the ``shifts`` of each. It also
    has the tests' corrected ``p_examples``, and for a fitted edit ``p_directions``.
    A group in ``by`` has ``test``, ``shift``, ``effect``, their ``intervals``, ``untouched`` and ``control_shift``.
    """

    region: str
    """The one whose last token is edited, or ``answer`` for where the answer is read."""
    head: int | None
    """From 0."""
    shift: float
    """The mean change in nats: of the right answer's margin; for a swap, of the odds of the source's target against
    the base's; for steering, toward the class."""
    shift_interval: list[float] | None
    effect: float | None
    """For a swap, the shift over the whole gap between the conditions. None where that gap is not shown."""
    effect_interval: list[float] | None
    damage: float
    """What the edit adds to the loss on ordinary text, in nats a token."""
    damage_interval: list[float] | None
    size: float | None
    """The mean norm of the changes over that of the states."""
    p_corrected: float
    """Of the test that the shift exceeds that of each random edit, whichever way those go; and for a fitted edit, of
    the test that it lies outside their spread, if that is larger."""
    family: int
    """The number of sites that the p-value is corrected for."""
    verdict: str
    """``used``, or for steering ``steers``; ``opposite``, for a significant shift the other way; ``not shown``;
    ``too little data``; or ``no claim``, where the untouched model does not show the behaviour."""
    untouched: dict[str, Any]
    """The untouched model's ``test`` score, its ``interval`` over so many ``documents``, its ``gain`` over the
    strongest baseline, its ``loss`` on ordinary text, and whether it ``shows`` the behaviour. For a swap the ``gap``
    decides that, which has a ``mean``, ``interval`` and ``p``."""
    item_folds: int
    """Above 1, the edit was fitted and tested by folds of the items."""
    probed: dict[str, Any] | None = None
    """A ridge probe's accuracy on the key at the site: ``before`` the edit, its ``interval``, the ``majority``, and
    whether it ``reads`` more than that. For an erasure, ``after`` has a fresh probe's ``test``, ``interval`` and
    ``reads`` at each ``layer`` from the site's on. It is fitted on examples that the eraser never saw, which may be
    fewer; ``unerased`` has what such a probe gets at the site without the erasure."""
    whole: dict[str, Any] | None = None
    """Beside a swap along a direction, the whole swap: with the keys of a ``control``'s scores."""
    strength: list[float] | None = None
    """For steering, the strength that each fold chose."""
    strengths: list[dict[str, Any]] | None = None
    """Each ``strength`` that was tried, with the keys of a ``control``'s scores."""

    @property
    def is_significant(self) -> bool:
        return self.verdict in (USED, STEERS, OPPOSITE)

    def site_cells(self) -> dict[str, Any]:
        """What tells its row of a table from others, besides the layer and the ``cells``."""
        conditions = {name: self.settings[name] for name in ("from", "into") if name in self.settings}
        return {**conditions, "region": self.region, "head": self.head}

    def score_cells(self) -> dict[str, Any]:
        """The site's scores besides ``test``, each as one plain value for a table."""
        control = self.evidence["control"]
        cells: dict[str, Any] = {"untouched": self.untouched["test"]}
        for name in ("shift", "effect", "damage"):
            cells |= _with_ends(name, getattr(self, name), getattr(self, f"{name}_interval"))
        for name in ("test", "shift", "effect", "damage", "difference"):
            cells |= _with_ends(f"control_{name}", control[name], control["intervals"][name])
        if self.whole:
            cells |= _with_ends("whole_effect", self.whole["effect"], self.whole["intervals"]["effect"])
        if self.probed:
            cells |= _with_ends("probe_before", self.probed["before"], self.probed["interval"])
            for fresh in self.probed["after"][:1]:
                unerased = self.probed["unerased"]
                cells |= _with_ends("probe_unerased", unerased["test"], unerased["interval"])
                cells |= _with_ends("probe_after", fresh["test"], fresh["interval"])
        if self.strength:
            cells["strength"] = "/".join(f"{strength:g}" for strength in sorted(set(self.strength)))
        return {**cells, "size": self.size, "p_corrected": self.p_corrected, "verdict": self.verdict}

    def group_cells(self, group: Mapping[str, Any]) -> dict[str, Any]:
        """The ``score_cells`` of one group in ``by``."""
        cells = {name: group[name] for name in ("untouched", "control_shift")}
        for name in ("shift", "effect"):
            cells |= _with_ends(name, group[name], group["intervals"][name])
        return cells


def _with_ends(name: str, value: float | None, interval: Sequence[float] | None) -> dict[str, float | None]:
    low, high = interval or (None, None)
    return {name: value, f"{name}_low": low, f"{name}_high": high}
