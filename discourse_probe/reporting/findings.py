"""What the page opens with: for each task and model, which layers carry it, by how much, and how surely."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from discourse_probe.config.metric_titles import metric_title
from discourse_probe.config.values import layer_list, layers_in_words
from discourse_probe.evidence import EVIDENCE
from discourse_probe.exhibits.labels import by_facets, notes_on, task_order, task_title
from discourse_probe.exhibits.phrases import as_cell, doubt, p_value, too_little, untested
from discourse_probe.exhibits.sheets import Cell, Sheet
from discourse_probe.exhibits.tables import filled_columns, identities_of
from discourse_probe.statistics.baselines import baseline_title
from discourse_probe.statistics.curves import Curve, Point, Verdict
from discourse_probe.statistics.differences import Difference

_MOST_IN_WORDS = 3
_MOST_GROUPS = 4


@dataclass(frozen=True)
class Finding:
    title: str
    sentences: Sequence[str]
    table: Sheet | None
    """A table, where the results are too many for a sentence each."""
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
                sentences.append(f"{curve.experiment.model} on {row['data']}{settings}: {_in_words(curve)}")
        whole_task = [curve for curve in every_curve if curve.facets["task"] == task_curves[0].facets["task"]]
        for evidence in EVIDENCE:
            sentences += evidence.task_findings(whole_task)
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
        is_like = verdict.over_layer_0 is not None and not verdict.over_layer_0.is_gain
        like_layer_0 += is_like or not any(curve.chosen_layers)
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
    columns, cells = filled_columns(rows)
    caption = "In brackets are 95% intervals, and p is corrected for all of the task's results (Holm)."
    if any(curve.has_choice for curve in curves):
        caption = f"Dev chooses the layer, and a paired test cannot tell those like it from it (Holm, 0.05). {caption}"
    naming = range(columns.index("metric") + 1)
    return Sheet(section="", name=[], title="", caption=caption, columns=columns, rows=cells, naming=naming)


def _sureness(gain: Difference) -> str:
    if gain.mean <= 0:
        return "not above it"
    if gain.documents_needed:
        return f"too little data to test: it takes {gain.documents_needed} documents"
    return p_value(gain) if gain.is_gain else f"not shown ({p_value(gain)})"


def _in_words(curve: Curve) -> str:
    """What one result shows in its main metric, and what tells against that."""
    point, verdict = curve.at_best, curve.verdict
    if not point:
        return "every probe failed."
    layer = f"layer {curve.best} is best on dev"
    if curve.experiment.profile.uses_lens and curve.best == curve.experiment.depth and not curve.has_choice:
        layer = "the model answers for itself, at its output layer"
    elif not curve.has_choice:
        layer = f"only layer {curve.best} was {curve.experiment.profile.studied}"
    elif curve.experiment.profile.uses_lens:
        layer = f"{curve.experiment.profile.studied}, {layer}"
    elif len(set(curve.chosen_layers)) > 1:
        layer = f"the folds choose the layers {', '.join(map(str, curve.chosen_layers))}, each for itself"
    elif curve.experiment.is_nested:
        layer = f"every fold chooses layer {curve.best}"
    sentences = [f"{layer}, and test {metric_title(curve.metric)} is {point.test.mean:.3f}."]
    if verdict:
        sentences.append(_against_baseline(curve, verdict.gain))
        sentences += _against_layers(curve, verdict)
        sentences += _against_layer_0(curve, verdict)
        sentences += _weaker_baselines(curve)
        for evidence in EVIDENCE:
            sentences += evidence.findings(curve)
        sentences += _by_groups(curve, point)
    return " ".join(sentences)


def _against_baseline(curve: Curve, gain: Difference) -> str:
    rival = f"the {baseline_title(curve.baseline_name)} baseline of {curve.baseline:.3f}"
    rival += ", the strongest" if len(curve.baselines) > 1 else ""
    if gain.mean <= 0:
        return f"That is not above {rival}."
    if gain.documents_needed:
        return f"That is {gain.mean:+.3f} against {rival}, but {too_little(gain)}."
    if gain.is_gain:
        return f"That is {gain.mean:.3f} above {rival} ({doubt(gain)})."
    return f"That cannot be told from {rival} ({doubt(gain)})."


def _weaker_baselines(curve: Curve) -> Iterator[str]:
    names = [name for name in curve.baselines if name != curve.baseline_name]
    if weaker := [f"{baseline_title(name)} {curve.baselines[name]:.3f}" for name in names]:
        yield f"The other {'baselines are' if weaker[1:] else 'baseline is'} {', '.join(weaker)}."


def _against_layers(curve: Curve, verdict: Verdict) -> Iterator[str]:
    """Layers are set against each other only where one of them is shown to carry something."""
    if not verdict.gain.is_gain or not verdict.others:
        return
    if len(set(curve.chosen_layers)) > 1:  # the score is then no one layer's
        return
    if verdict.documents_needed:
        yield f"Between the layers, {too_little(next(iter(verdict.others.values())))}."
    elif not (verdict.like_best or verdict.better):
        yield f"Every other layer that was {curve.experiment.profile.studied} is worse on test."
    apart = {0} if verdict.over_layer_0 else set()
    if like_best := [layer for layer in verdict.like_best if layer not in apart]:
        yield f"{layers_in_words(like_best).capitalize()} cannot be told from it on test."
    if better := [layer for layer in verdict.better if layer not in apart]:
        yield f"{layers_in_words(better).capitalize()} did better on test."


def _against_layer_0(curve: Curve, verdict: Verdict) -> Iterator[str]:
    difference = verdict.over_layer_0
    if not any(curve.chosen_layers):
        yield "Layer 0 is the embeddings, which have no context."
    if not difference:
        return
    subject = f"Layer {curve.best}" if len(set(curve.chosen_layers)) == 1 else "Their score"
    embeddings = f"the embeddings of layer 0, at {curve.points[0].test.mean:.3f}"
    if difference.is_gain:
        yield f"{subject} is {difference.mean:.3f} above {embeddings} ({p_value(difference)})."
    elif difference.mean <= 0:
        yield f"{subject} is not above {embeddings}, so context is not shown to help."
    elif difference.is_tie:
        yield f"{subject} cannot be told from {embeddings}, so context is not shown to help."
    else:
        yield f"{subject} is {difference.mean:+.3f} against {embeddings}, with too little data to test that."


def _by_groups(curve: Curve, point: Point) -> Iterator[str]:
    for attribute, groups in curve.groups.items():
        if len(groups) > _MOST_GROUPS:
            above = sum(group.difference.is_gain for group in groups.values())
            too_small = sum(bool(group.difference.documents_needed) for group in groups.values())
            yield (
                f"By {attribute}, {above or 'none'} of the {len(groups)} groups {'is' if above < 2 else 'are'} shown "
                f"to be above their own strongest baseline"
                + (f", and for {too_small} there is too little data to test." if too_small else ".")
            )
            continue
        parts, at_best = [], point.by_value(attribute)
        for value, group in groups.items():
            outcome = p_value(group.difference) if group.difference.is_gain else "not shown to be above it"
            outcome = "too little data to test" if group.difference.documents_needed else outcome
            parts.append(f"{value} has {at_best[value].mean:.3f} against {group.baseline:.3f} ({outcome})")
        yield f"By {attribute}, each beside its own strongest baseline: {'; '.join(parts)}."
