"""What must be said about how the probes of one table, and their controls and codes, were trained."""

from collections.abc import Iterable, Mapping

from discourse_probe.config.penalties import (
    LEAST_LOGISTIC_PENALTY,
    LEAST_RIDGE_PENALTY_PER_ITEM,
    Edge,
    edge_of,
    half_decades,
)
from discourse_probe.config.values import layers_in_words
from discourse_probe.results.fold_choices import of_fold
from discourse_probe.results.folders import Kind, Reads
from discourse_probe.results.outdated_evidence import is_outdated
from discourse_probe.results.runs import Runs

_OUTDATED: dict[Kind, str] = {
    "control": (
        "The control tasks are from an earlier dprobe, which chose their penalty apart from the real "
        "task's, so selectivity compares two different probes. Run dprobe probe with --control again."
    ),
    "mdl": (
        "The code lengths are from an earlier dprobe, which undertrained the probes of a code's small blocks or "
        "calibrated them less well, so compression may be too low. Run dprobe probe with --mdl again."
    ),
    "random": (
        "The random erasures are from an earlier dprobe, which shuffled the attribute across labels, so the cost "
        "may be too high. Run dprobe probe with this --erase again."
    ),
}


def training_notes(
    layers: Mapping[Reads, Runs], best: Runs | None, control: bool, mdl: bool = True
) -> list[str]:
    """``layers`` has the probes of each layer and mix. ``control`` and ``mdl`` are whether those are shown."""
    asked = {layer: runs for layer, runs in layers.items() if not (runs.is_baseline or runs.failed)}
    is_shown = {"control": control, "mdl": mdl, "random": True}
    notes = _edge_notes({layer: runs for layer, runs in asked.items() if isinstance(layer, int)})
    for kind, note in _OUTDATED.items():
        if is_shown[kind] and _has_outdated(asked.values(), kind):
            notes.append(note)
    return notes + (_erasure_notes(best) if best else [])


def _has_outdated(layers: Iterable[Runs], kind: Kind) -> bool:
    for runs in layers:
        for fold in range(runs.folder.experiment.test_folds or 1):
            folder = of_fold(runs, fold).folder
            if any(is_outdated(folder, runs.reads, seed, kind) for seed in runs.seeds):
                return True
    return False


def _erasure_notes(best: Runs) -> list[str]:
    random = best.beside("random")
    notes = list(random.stored[0].get("notes", ())) if random else []
    if best.folder.experiment.erase == "marker" and "marker_words" in best.folder.attribute_columns:
        notes.append(
            "--erase marker removes only whether there is a marker, and the probe can still read which one it is. "
            "--erase marker_words removes that."
        )
    return notes


def _edge_notes(layers: Mapping[int, Runs]) -> list[str]:
    notes = []
    for edge, beyond in (("lowest", "lower"), ("highest", "higher")):
        # No other penalty can improve on a perfect dev score.
        at_edge = [layer for layer, runs in layers.items() if _edge(runs) == edge and runs.score("dev") < 1]
        if at_edge:
            notes.append(
                f"Dev chose the {edge} penalty that was tried for {layers_in_words(at_edge)}, so a {beyond} "
                f"--penalty may score better."
            )
    return notes


def _edge(runs: Runs) -> Edge | None:
    """An earlier dprobe did not store it. The top of its usual penalties depends on the width, which is unknown."""
    stored, experiment = runs.stored[0], runs.folder.experiment
    if "penalty_edge" in stored or "penalty" not in stored:
        return stored.get("penalty_edge")
    penalty, tried = stored["penalty"], experiment.settings.get("penalty")
    if tried:
        return edge_of(penalty, tried)
    if experiment.probe == "ridge":
        least = LEAST_RIDGE_PENALTY_PER_ITEM * experiment.examples["train"]
    else:
        least = LEAST_LOGISTIC_PENALTY
    return "lowest" if len(half_decades(penalty, least)) < 2 else None
