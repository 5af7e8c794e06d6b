"""A stored intervention. Its folder has the untouched answers as a likelihood's has, and a file for each site."""

from collections.abc import Sequence
from typing import Any, NamedTuple, NotRequired, TypedDict, cast

from discourse_probe.errors import DprobeError
from discourse_probe.files.digests import digest
from discourse_probe.log import log
from discourse_probe.results.folders import ResultFolder, StoredRun
from discourse_probe.results.sites import Site

BEHAVIOUR, HEAD_COUNTS = "behaviour.json", "head-counts.json"
AT_ANSWER = "answer"
"""The ``region`` of an edit that acts where the answer is read."""
WHOLE_TEXT = "(text)"
"""The ``region`` of an edit that acts on every token of an order."""
MOST_ADDED_LOSS = 0.05
"""The share by which steering may raise the loss on ordinary text."""
_PREFIX = "edit-layer-"


class EditPlace(NamedTuple):
    """A site, in the words of a record."""

    layer: int
    region: str
    head: int | None

    @property
    def file_name(self) -> str:
        head = "" if self.head is None else f"-head-{self.head:02}"
        return f"{_PREFIX}{self.layer:02}-at-{digest(self.region)[:8]}{head}.json"


class EditOutcome(TypedDict):
    """What one edit does."""

    right: list[float]
    """For each test example, whether its answer is right."""
    shift: list[float]
    """For each, the change of the measure in nats."""
    added_loss: list[float]
    """For each ordinary text, summed over its drawn words."""
    size: float | None
    """The mean norm of the changes over that of the states."""
    unedited: int
    """How many of the scored texts have no token at the site."""


class Probed(TypedDict):
    """For each test example, the share of its texts whose class a probe reads."""

    before: list[float]
    majority: list[float]
    unerased: NotRequired[list[float]]
    """For a fresh probe, which is fitted on examples that the eraser never saw, without the erasure."""
    after: NotRequired[dict[str, list[float]]]
    """For such a probe after it, by layer from that of the erasure on."""


class StoredEdit(TypedDict):
    layer: int
    region: str
    head: int | None
    predictions: dict[str, list[Any]]
    edit: EditOutcome
    controls: list[EditOutcome]
    folds: int
    ordinary_tokens: list[int]
    """For each ordinary text, the tokens of its drawn words."""
    ordinary_loss: float
    """The drawn words' untouched loss, in nats a token."""
    probed: NotRequired[Probed]
    whole: NotRequired[EditOutcome]
    """The whole swap, beside one along a direction."""
    strengths: NotRequired[dict[str, EditOutcome]]
    chosen: NotRequired[list[float]]
    """The strength of each fold."""


class StoredBehaviour(TypedDict):
    regions: list[str]
    """All at which it can be edited, in the order of the text."""
    has_own_text: bool
    """Whether the ordinary text is the data's, and not the built-in sample's."""
    gaps: NotRequired[list[float]]
    """For each item of a swap, the measure in the source's context less that in the base's."""
    has_one_target: NotRequired[bool]


def untouched_run(folder: ResultFolder) -> StoredRun:
    stored = folder.load(Site.of_layer(folder.experiment.depth), 1)
    if not stored:
        raise damaged(folder)
    return stored


def stored_behaviour(folder: ResultFolder) -> StoredBehaviour:
    stored = folder.read(BEHAVIOUR)
    if not stored:
        raise damaged(folder)
    return cast(StoredBehaviour, stored)


def stored_edits(folder: ResultFolder, places: Sequence[EditPlace] | None = None) -> list[StoredEdit]:
    """The edits at some places or else at all, by layer, region and head."""
    names = [place.file_name for place in places or ()] or [
        path.name for path in folder.path.glob(f"{_PREFIX}*.json")
    ]
    edits = []
    for name in names:
        if stored := folder.read(name):
            edits.append(cast(StoredEdit, stored))
        else:
            log.warning(
                f"Leaving out {folder.path / name}, which is damaged. The command that made it writes it again."
            )
    regions = stored_behaviour(folder)["regions"] if edits else []
    return sorted(edits, key=lambda edit: (edit["layer"], regions.index(edit["region"]), edit["head"] or 0))


def damaged(folder: ResultFolder) -> DprobeError:
    return DprobeError(f"The results in {folder.path} are missing or damaged. Run dprobe intervene again.")
