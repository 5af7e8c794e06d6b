"""What the page opens with: for each task and model, which layers carry it, by how much, and how surely."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from discourse_probe.config.values import layer_list
from discourse_probe.reporting.cells import metric_title
from discourse_probe.reporting.labels import by_facets, notes_on, task_order, task_title
from discourse_probe.reporting.report_tables import identities_of
from discourse_probe.reporting.sheets import Cell, Sheet
from discourse_probe.reporting.transfer import Matrix
from discourse_probe.reporting.verdicts import in_words, p_value
from discourse_probe.results.baselines import baseline_title
from discourse_probe.results.curves import Curve
from discourse_probe.results.differences import Difference
from discourse_probe.results.runs import Estimate

_MOST_IN_WORDS = 3


@dataclass(frozen=True)
class Finding:
    """The findings for one task."""

    title: str
    sentences: Sequence[str]
    table: Sheet | None
    """Where the results are too many for a sentence each."""
    notes: Sequence[str]


def findings_of(curves: Sequence[Curve], matrices: Sequence[Matrix]) -> list[Finding]:
    """The curves must be in their main metrics."""
    findings = []
    for task_curves in by_facets(sorted(curves, key=task_order), "task"):
        sentences, table = [], None
        if len(task_curves) > _MOST_IN_WORDS:
            sentences.append(_overall(task_curves))
            table = _table(task_curves)
        else:
            for curve, row in identities_of(task_curves).items():
                settings = f" ({row['settings']})" if row["settings"] else ""
                sentences.append(f"{curve.experiment.model} on {row['data']}{settings}: {in_words(curve)}")
        for matrix in matrices:
            if matrix.is_large and matrix.curves[0].experiment.task == task_curves[0].experiment.task:
                sentences.append(_of_transfer(matrix))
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
    like_layer_0 = memorisable = 0
    for curve, verdict in above.items():
        like_layer_0 += not any(curve.chosen_layers) or bool(
            verdict.over_layer_0 and not verdict.over_layer_0.is_gain
        )
        memorisable += bool(
            curve.at_best and curve.at_best.selectivity and curve.at_best.selectivity.mean <= 0
        )
    if like_layer_0:
        sentences.append(
            f"In {like_layer_0} of those, it is not shown to be above the embeddings of layer 0."
        )
    if memorisable:
        sentences.append(f"In {memorisable} of those above a baseline, selectivity is not positive.")
    return " ".join([*sentences, *_untested([verdict.gain for verdict in verdicts.values()])])


def _untested(gains: Sequence[Difference]) -> list[str]:
    needs = list(filter(None, (gain.documents_needed for gain in gains)))
    if not needs:
        return []
    return [
        f"For {len(needs)} there is too little data to test, which here takes {max(needs)} test documents."
    ]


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
            row |= {"over it": _estimate(verdict.gain), "how sure": _sureness(verdict.gain)}
            row["over layer 0"] = _estimate(verdict.over_layer_0)
            row["selectivity"] = point.selectivity and point.selectivity.mean
            row["cost of the erasure"] = _estimate(verdict.erasure_cost)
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


def _estimate(difference: Difference | None) -> Estimate | None:
    return Estimate(difference.mean, interval=difference.interval) if difference else None


def _sureness(gain: Difference) -> str:
    if gain.mean <= 0:
        return "not above it"
    if gain.documents_needed:
        return f"too little data to test: it takes {gain.documents_needed} documents"
    return p_value(gain) if gain.is_gain else f"not shown ({p_value(gain)})"


def _of_transfer(matrix: Matrix) -> str:
    def mean(curves: Sequence[Curve]) -> str:
        scores = [curve.at_best.test.mean for curve in curves if curve.at_best]
        return f"{fmean(scores):.3f}" if scores else "unknown"

    first = matrix.curves[0]
    gains = [curve.verdict.gain for curve in matrix.across if curve.verdict]
    within = f", against {mean(matrix.within)} on their own" if matrix.within else ""
    baselines = [curve.baseline for curve in matrix.across if curve.baseline is not None]
    sentences = [
        f"Tested on another dataset, the {first.facets['probe']}s of {first.experiment.model} have a mean "
        f"{metric_title(first.metric)} of {mean(matrix.across)}{within}."
    ]
    if baselines:
        above = sum(gain.is_gain for gain in gains)
        sentences.append(
            f"The strongest baselines on those test sets have a mean of {fmean(baselines):.3f}. Of the "
            f"{len(matrix.across)} pairs of datasets, {above or 'none'} {'is' if above < 2 else 'are'} shown to be "
            f"above that baseline."
        )
    return " ".join([*sentences, *_untested(gains)])
