"""Short names that tell curves apart."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from discourse_probe import tasks
from discourse_probe.config.declaring import flag
from discourse_probe.config.framing import FRAMING_OPTIONS
from discourse_probe.config.methods import METHOD_OPTIONS
from discourse_probe.config.validation import VALIDATION_OPTIONS
from discourse_probe.grouping import grouped
from discourse_probe.results.facets import DATA, METHOD, MODEL, NARROWING, TESTED_ON
from discourse_probe.statistics.curves import Curve

_LABEL_ORDER = (*MODEL, *DATA, *METHOD, "pooling", "corrections", "key")
_NOTE_SUBJECTS = (
    *("model", "task", "data", TESTED_ON, *reversed(NARROWING), "pooling", "protocol", "probe", "lr"),
    *(*VALIDATION_OPTIONS, *FRAMING_OPTIONS, *METHOD_OPTIONS),
)
_MOST_NAMED = 4
_TASKS = {
    "nsp": "Next sentence",
    "ordering": "Sentence ordering",
    "connective": "Connective",
    "nuclearity": "Nuclearity",
    "relation": "Relation",
    "segmentation": "Segmentation",
    "cloze": "Story cloze",
    "infstat": "Information status",
    "entity-type": "Entity type",
    "tree": "Discourse tree",
}


class Noted(Protocol):
    """A curve, or the records of one experiment."""

    @property
    def facets(self) -> Mapping[str, str]: ...
    @property
    def notes(self) -> Sequence[str]: ...


def by_facets(curves: Iterable[Curve], *names: str) -> list[list[Curve]]:
    """Group the curves that agree in all the named facets."""
    return list(grouped(curves, lambda curve: tuple(curve.facets[name] for name in names)).values())


def by_data(curves: Iterable[Curve]) -> list[list[Curve]]:
    """Group the curves of the same task and examples, in the paper's order of tasks."""
    return by_facets(sorted(curves, key=task_order), "task", *DATA)


def task_order(curve: Curve) -> tuple[int, tuple[int, str], int, int]:
    return curve.ranks.task, tasks.task_order(curve.experiment.task), curve.ranks.data, curve.ranks.tested_on


def unusual_poolings(curves: Iterable[Curve]) -> list[str]:
    """The poolings that a label must name, because they are not their task's usual one."""
    return sorted({curve.experiment.pooling for curve in curves if not curve.experiment.has_usual_pooling})


def words(curve: Noted, names: Iterable[str]) -> str:
    """A curve's values of the named facets, as a label."""
    return ", ".join(filter(None, (curve.facets[name] for name in names)))


def differing(curves: Iterable[Noted], names: Iterable[str]) -> list[str]:
    """The named facets in which the curves do not all agree."""
    all_facets = [curve.facets for curve in curves]
    return [name for name in names if len({facets[name] for facets in all_facets}) > 1]


def task_title(curve: Curve) -> str:
    shape = curve.experiment.shape
    return f"{task_name_title(curve.experiment.task)} {shape.variant if shape else ''}".strip()


def task_name_title(task: str) -> str:
    return _TASKS.get(task, task.capitalize())


def data_title(curve: Curve) -> str:
    return words(curve, DATA)


def shared_method(curves: Sequence[Curve]) -> str:
    """The part of their method that all the curves share, as a label."""
    mixed = differing(curves, METHOD)
    return words(curves[0], (name for name in METHOD if name not in mixed))


def settings_sentence(curves: Sequence[Curve], without: Sequence[str] = ()) -> str:
    """For a caption: all that the curves share, which their picture leaves out."""
    names = ["model", *DATA[1:], *METHOD, "pooling", "precision"]
    mixed = differing(curves, names)
    shared = words(curves[0], (name for name in names if name not in (*mixed, *without)))
    seeds = sorted({point.seeds for curve in curves for point in curve.points.values()} - {1})
    means = f"Scores are means over {' or '.join(map(str, seeds))} seeds" if seeds else ""
    if seeds and any(curve.experiment.is_exact for curve in curves):
        means += ", but for the exact probes"
    if seeds and not all(curve.experiment.profile.is_trained for curve in curves):
        means += "; a model's own likelihood has none"
    return " ".join(f"{sentence}." for sentence in (shared and f"Settings: {shared}", means) if sentence)


def labels_of(
    panels: Sequence[Sequence[Curve]], named: bool = True, ignoring: Sequence[str] = ()
) -> dict[Curve, str]:
    """Labels for one legend: no two curves of a panel have the same.

    Unless ``named``, the model is left out, for a figure of only one. So are the facets in ``ignoring``.
    """
    curves = [curve for panel in panels for curve in panel]
    in_every_label = set(differing(curves, ("precision", "trainer", *METHOD))) - set(ignoring)
    if named:
        in_every_label.add("model")
    labels: dict[Curve, str] = {}
    for model_curves in by_facets(curves, "model"):
        by_panel = [[curve for curve in panel if curve in model_curves] for panel in panels]
        shown = in_every_label | set(differing(model_curves, ("commit", "tokenizer")))
        for rivals in by_panel:
            shown.update(differing(rivals, (*DATA, "pooling", "corrections")))
        if any(len({words(curve, sorted(shown)) for curve in rivals}) < len(rivals) for rivals in by_panel):
            shown.add("key")
        in_order = [name for name in _LABEL_ORDER if name in shown]
        # The paper reads BERT at [CLS] where a task allows it. That is one curve through all the panels.
        poolings = unusual_poolings(model_curves) if differing(curves, ["pooling"]) else []
        suffix = f" ({'/'.join(poolings)})" if poolings and "pooling" not in shown else ""
        unmarked = "alone" if shown <= set(FRAMING_OPTIONS) and shown else "the recipe's settings"
        for curve in model_curves:
            plain = unmarked if curve.experiment.profile.is_trained else "the usual settings"
            labels[curve] = (words(curve, in_order) or plain) + suffix
    return labels


def notes_on(curves: Sequence[Noted]) -> list[str]:
    """What must be said beside the scores, each with the results that it is about."""
    holding: dict[str, list[Noted]] = {}
    for curve in curves:
        for note in dict.fromkeys(curve.notes):
            holding.setdefault(note, []).append(curve)
    notes = []
    for note, about in holding.items():
        subjects = _subjects(about, curves)
        notes.append(f"{'; '.join(subjects)}: {note}" if subjects else note)
    return notes


def _subjects(about: Sequence[Noted], curves: Sequence[Noted]) -> list[str]:
    """The settings that tell some curves from the rest. Where none do, they are named one by one, or counted."""
    subjects, fitting = [], list(curves)
    for name in _NOTE_SUBJECTS:
        values = dict.fromkeys(curve.facets[name] for curve in about)
        narrower = [curve for curve in fitting if curve.facets[name] in values]
        # To have no pooling is to be of another method, which is named for itself.
        poolings = {curve.facets["pooling"] for curve in fitting} - {""}
        is_unpooled = name == "pooling" and ("" in values or poolings <= values.keys())
        if len(narrower) < len(fitting) and not is_unpooled:
            fitting = narrower
            subjects.append(", ".join(value or f"without {flag(name)}" for value in values))
    if len(fitting) == len(about):
        return subjects
    names = differing(curves, _NOTE_SUBJECTS)
    labels = dict.fromkeys(words(curve, names) for curve in about)
    is_ambiguous = any(words(curve, names) in labels for curve in curves if curve not in about)
    if len(labels) > _MOST_NAMED or is_ambiguous:
        return [f"{len(about)} of these {len(curves)} results"]
    return list(labels)
