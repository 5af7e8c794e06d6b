"""The card's intervention. A suite has no dev split, so a third of its templates choose the layer."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from discourse_probe.results.edits import EditOutcome, StoredEdit, stored_behaviour, stored_edits
from discourse_probe.results.folders import ResultFolder
from discourse_probe.statistics.edits import EditSample, beyond_controls
from discourse_probe.statistics.table import Estimate

REGION = "object"


class Patched(NamedTuple):
    """A swap at the chosen layer, on the templates that had no part in choosing it."""

    layer: int
    effect: Estimate
    random_effect: float
    p: float
    """Of the test that its shift exceeds that of each random edit."""


def has_every_layer(folder: ResultFolder) -> bool:
    return len(_swaps(folder)) == folder.experiment.depth + 1


def patched(folder: ResultFolder) -> Patched | None:
    """None if the tested templates do not show the behaviour."""
    templates = [outline["doc"] for outline in folder.experiment.outlines("test")]
    choosing = set(sorted(set(map(str, templates)))[::3])
    dev = [item for item, template in enumerate(templates) if template in choosing]
    test = [item for item, template in enumerate(templates) if template not in choosing]
    sample = EditSample(templates, test, stored_behaviour(folder)["gaps"], folds=1)
    if not sample.shows_gap(has_one_target=False):
        return None
    best = max(_swaps(folder), key=lambda swap: fmean(swap["edit"]["shift"][item] for item in dev))
    scores, random = sample.scores([best["edit"]], True), sample.scores(best["controls"], True)
    tested = best.copy()
    tested["edit"] = _on_items(best["edit"], test)
    tested["controls"] = [_on_items(control, test) for control in best["controls"]]
    [p] = beyond_controls(sample.jackknife, [tested])
    effect = Estimate(scores["effect"], interval=scores["intervals"]["effect"])
    return Patched(best["layer"], effect, random["effect"], p)


def _swaps(folder: ResultFolder) -> list[StoredEdit]:
    return [swap for swap in stored_edits(folder) if swap["region"] == REGION]


def _on_items(outcome: EditOutcome, items: Sequence[int]) -> EditOutcome:
    narrowed = outcome.copy()
    narrowed["shift"] = [outcome["shift"][item] for item in items]
    return narrowed
