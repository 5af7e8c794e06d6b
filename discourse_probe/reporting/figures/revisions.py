"""Heat maps of layer by checkpoint."""

import re
from collections.abc import Iterator, Sequence

from discourse_probe.config.metric_titles import metric_title
from discourse_probe.exhibits.charts import Chart, HeatMap
from discourse_probe.exhibits.labels import (
    by_data,
    data_title,
    differing,
    notes_on,
    settings_sentence,
    shared_method,
    task_title,
    words,
)
from discourse_probe.exhibits.views import View
from discourse_probe.grouping import grouped
from discourse_probe.results.experiment import Experiment
from discourse_probe.results.facets import METHOD, MODEL
from discourse_probe.statistics.curves import Curve
from discourse_probe.statistics.table import FAILED

_STEP = re.compile(
    r"(.*?)[-_/.]?((?<![a-z])(?:checkpoint|ckpt|step|epoch|iter)s?[-_=]?\d+[kmb]?)", re.IGNORECASE
)
_NUMBER = re.compile(r"(\d+)([kmb](?![a-z]))?", re.IGNORECASE)
_TIMES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}


def heat_maps(suite: View) -> Iterator[Chart]:
    """A figure for each model of which the suite has several checkpoints."""
    trained = [curve for curve in suite if not curve.experiment.is_untrained]
    families = grouped(trained, lambda curve: (_revision(curve.experiment)[0], curve.experiment.depth))
    for (family, _), family_curves in families.items():
        groups = [group for group in by_data(family_curves) if differing(group, ["commit"])]
        if not groups:
            continue
        curves = [curve for group in groups for curve in group]
        name = family.rpartition("/")[2] or "checkpoints"
        title = f"{name} · {shared_method(curves)}"
        caption = f"Test scores. A blank cell has no result. {settings_sentence(curves)}"
        panels = list(map(_heat_map, groups))
        yield Chart("Checkpoints", ["checkpoints", title], title, caption, notes_on(curves), panels=panels)


def _revision(experiment: Experiment) -> tuple[str, str]:
    """A model, and which of its revisions or checkpoints this is."""
    source = experiment.source or experiment.model
    for spelling in (experiment.model, source):
        family, at, revision = spelling.partition("@")
        if at:
            return (source.partition("@")[0] if "@" in source else family), revision
    for spelling in (source, experiment.model):
        if step := _STEP.fullmatch(spelling):
            return step[1], step[2]
    return source, "main" if experiment.model == source else experiment.model


def _in_training_order(curve: Curve) -> tuple[bool, list[int], str]:
    revision = _revision(curve.experiment)[1]
    numbers = [int(digits) * _TIMES[unit.lower()] for digits, unit in _NUMBER.findall(revision)]
    return not numbers, numbers, revision


def _heat_map(group: Sequence[Curve]) -> HeatMap:
    curves = sorted(group, key=_in_training_order)
    revisions = [_revision(curve.experiment)[1] for curve in curves]
    shown = differing(curves, (*MODEL[2:], *METHOD, "pooling"))
    if len(set(revisions)) < len(revisions):
        shown += ["model", "commit"]
    layers = sorted({layer for curve in curves for layer in curve.points})
    rows, values = [], []
    for revision, curve in zip(revisions, curves, strict=True):
        rows.append(", ".join(filter(None, [revision, words(curve, shown)])))
        values.append([curve.test_scores.get(layer, FAILED).mean for layer in layers])
    first, unit = curves[0], metric_title(curves[0].experiment.metric)
    return HeatMap(task_title(first), data_title(first), rows=rows, columns=layers, values=values, unit=unit)
