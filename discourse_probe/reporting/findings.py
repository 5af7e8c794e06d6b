"""What the page opens with: for each task and model, which layers carry it, by how much, and how surely."""

from collections.abc import Sequence
from dataclasses import dataclass

from discourse_probe.config.metric_titles import metric_title
from discourse_probe.config.values import layer_list
from discourse_probe.evidence import EVIDENCE
from discourse_probe.exhibits.labels import by_facets, notes_on, task_order, task_title
from discourse_probe.exhibits.phrases import as_cell, p_value, untested
from discourse_probe.exhibits.sheets import Cell, Sheet
from discourse_probe.exhibits.tables import identities_of
from discourse_probe.reporting.verdicts import in_words
from discourse_probe.statistics.baselines import baseline_title
from discourse_probe.statistics.curves import Curve
from discourse_probe.statistics.differences import Difference

_MOST_IN_WORDS = 3


@dataclass(frozen=True)
class Finding:
    """The findings for one task."""

    title: str
    sentences: Sequence[str]
    table: Sheet | None
    """Where the results are too many for a sentence each."""
    notes: Sequence[str]


def findings_of(curves: Sequence[Curve], every_curve: Sequence[Curve]) -> list[Finding]:
    """The curves must be in their main metrics. ``every_curve`` has those too that some evidence sets apart."""
    findings = []
    for task_curves in by_facets(sorted(curves, key=task_order), "task"):
        sentences: list[str] = []
        table = None
        if len(task_curves) > _MOST_IN_WORDS:
            sentences.append(_overall(task_curves))
            table = _table(task_curves)
        else:
            for curve, row in identities_of(task_curves).items():
                settings = f" ({row['settings']})" if row["settings"] else ""
                sentences.append(f"{curve.experiment.model} on {row['data']}{settings}: {in_words(curve)}")
        task = task_curves[0].experiment.task
        for evidence in EVIDENCE:
            sentences += evidence.task_findings(
                [curve for curve in every_curve if curve.experiment.task == task]
            )
        findings.append(Finding(task_title(task_curves[0]), sentences, table, notes_on(task_curves)))
    return findings


def _overall(curves: Sequence[Curve]) -> str:
    """How many results are above their baselines, and what tells against those."""
    verdicts = {curve: curve.verdict for curve in curves if curve.verdict}
    above = {curve: verdict for curve, verdict in verdicts.items() if verdict.gain.is_gain}
    sentences = [f"None of these {len(curves)} results is shown to be above its strongest baseline."]
    if above:
        count = f"Of {len(curves)} results, {len(above)} {'is' if len(above) == 1 else 'are'}"
        count = f"All {len(curves)} results are" if len(above) == len(curves) else count
        gains = _range([f"{gain:.3f}" for gain in sorted(verdict.gain.mean for verdict in above.values())])
        layers = _range(list(map(str, sorted(curve.best or 0 for curve in above))))
        sentences = [f"{count} shown to be above the strongest baseline, by {gains}, at layer {layers}."]
    like_layer_0 = 0
    for curve, verdict in above.items():
        like_layer_0 += not any(curve.chosen_layers) or bool(
            verdict.over_layer_0 and not verdict.over_layer_0.is_gain
        )
    if like_layer_0:
        sentences.append(
            f"In {like_layer_0} of those, it is not shown to be above the embeddings of layer 0."
        )
    for evidence in EVIDENCE:
        sentences += evidence.doubts(list(above))
    return " ".join([*sentences, *untested([verdict.gain for verdict in verdicts.values()])])


def _range(ascending: Sequence[str]) -> str:
    return " to ".join(dict.fromkeys([ascending[0], ascending[-1]]))


def _table(curves: Sequence[Curve]) -> Sheet:
    rows: list[dict[str, Cell]] = []
    for curve, identity in identities_of(curves).items():
        point, verdict = curve.at_best, curve.verdict
        row = {name: identity[name] for name in ("model", "data", "settings")}
        row |= {"metric": metric_title(curve.metric), "layer": curve.best}
        row["like it"] = layer_list(verdict.like_best) if verdict else ""
        row["test"] = point.test.mean if point else "failed"
        if verdict and point:
            row["strongest baseline"] = f"{baseline_title(curve.baseline_name)} {curve.baseline:.3f}"
            row |= {"over it": as_cell(verdict.gain), "how sure": _sureness(verdict.gain)}
            row["over layer 0"] = as_cell(verdict.over_layer_0)
            for evidence in EVIDENCE:
                row |= evidence.finding_cells(curve)
        rows.append(row)
    every_column = dict.fromkeys(column for row in rows for column in row)
    columns = [column for column in every_column if any(row.get(column) not in (None, "") for row in rows)]
    caption = "In brackets are 95% intervals, and p is corrected for all of the task's results (Holm)."
    if any(curve.has_choice for curve in curves):
        caption = f"Dev chooses the layer, and a paired test cannot tell those like it from it (Holm, 0.05). {caption}"
    return Sheet(
        section="",
        name=[],
        title="",
        caption=caption,
        columns=columns,
        rows=[[row.get(column) for column in columns] for row in rows],
        naming=range(columns.index("metric") + 1),
    )


def _sureness(gain: Difference) -> str:
    if gain.mean <= 0:
        return "not above it"
    if gain.documents_needed:
        return f"too little data to test: it takes {gain.documents_needed} documents"
    return p_value(gain) if gain.is_gain else f"not shown ({p_value(gain)})"
