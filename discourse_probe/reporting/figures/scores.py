"""The figures of scores by layer, which set models, or one model's results, side by side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from discourse_probe.config.metric_titles import metric_title
from discourse_probe.exhibits.charts import Chart, Line, Style
from discourse_probe.exhibits.labels import (
    by_data,
    by_facets,
    data_title,
    differing,
    notes_on,
    settings_sentence,
    shared_method,
    task_order,
)
from discourse_probe.exhibits.palette import Palette
from discourse_probe.exhibits.panels import ERRORS, Panels, chart_of, key_to, level
from discourse_probe.exhibits.views import View, commonest_depth
from discourse_probe.reporting.figures.average import average_panel
from discourse_probe.reporting.published import CREDIT, Published, is_bert, paper_model, published_by_curve
from discourse_probe.results.facets import DATA, METHOD, MODEL
from discourse_probe.statistics.curves import Curve, without_grid_members
from discourse_probe.statistics.table import Estimate

# The label and the dashes of a published line.
_COMPARABLE = ("published", (4, 1.5))
_NOT_COMPARABLE = ("published, not comparable", (1, 1.5))


def by_layer(curves: Sequence[Curve], palette: Palette, *parts: str) -> Chart:
    """The paper's Figures 2 and 10."""
    panels = Panels(by_data(curves), palette)
    drawn = panels.by_layer()
    caption = ERRORS
    one_dataset_a_task = len(drawn) == len({curve.experiment.task for curve in curves})
    average = average_panel(panels) if one_dataset_a_task else None
    if average:
        panel, explanation = average
        drawn.append(panel)
        caption += f" {explanation}"
    return chart_of("Scores by layer", "layers", panels.curves, drawn, caption, *parts)


def suite_charts(suite: View, palette: Palette, pooling: str) -> Iterator[Chart]:
    """A suite's scores by layer, against the published ones, and by the number of sentences."""
    if same_depth := commonest_depth(suite):
        yield by_layer(same_depth, palette, f"{same_depth[0].experiment.depth}-layer models", pooling)
    yield by_layer(suite, palette, pooling)
    published = published_by_curve(suite)
    by_model = by_facets(published, "model")
    if len(by_model) > 2:  # with two lines each, they would hide one another
        for model_curves in by_model:
            yield _against_published({curve: published[curve] for curve in model_curves}, palette)
    elif published:
        yield _against_published(published, palette)
    for curves in by_data(curve for curve in suite if len(curve.by_sentences) > 1):
        yield _sentences_chart(curves, palette)


def by_depth(view: View, palette: Palette, pooling: str) -> Iterator[Chart]:
    """Scores by relative depth: the paper's Figure 3, which has only its BERTs, and the same for all models."""
    berts = [curve for curve in view if is_bert(paper_model(curve.experiment))]
    if len(berts) < len(view):
        yield from _depth_chart(berts, palette, "BERT models", pooling)
    yield from _depth_chart(view, palette, pooling)


def _depth_chart(curves: View, palette: Palette, *parts: str) -> Iterator[Chart]:
    groups = by_facets(sorted(curves, key=task_order), "task")
    if not any(map(_has_several_depths_or_datasets, groups)):
        return
    caption = f"{ERRORS} Depth 0 is the embeddings, and 1 the last layer."
    if any(differing(group, ["data_digest"]) for group in groups):
        caption += " Where a panel has several datasets, compare the curves' shapes, not their heights."
        for data_curves in by_facets(curves, *DATA):
            models = dict.fromkeys(curve.experiment.model for curve in data_curves)
            caption += f" {data_title(data_curves[0])}: {', '.join(models)}."
    drawn = Panels(groups, palette).by_layer(relative=True)
    yield chart_of("Sizes and languages", "depth", curves, drawn, caption, *parts)


def _has_several_depths_or_datasets(curves: View) -> bool:
    """One model on several datasets has a figure of those side by side."""
    places = {(curve.experiment.depth, curve.experiment.data) for curve in curves}
    return len(places) > 1 and bool(differing(curves, ["model"]))


def _sentences_chart(curves: View, palette: Palette) -> Chart:
    """The paper's Figure 4."""
    panels, lines = Panels([curves], palette), []
    for curve in curves:
        line = panels.line(curve, curve.by_sentences, curve.by_sentences.values(), scale=None)
        lines.append(replace(line, label=f"{line.label}, layer {curve.best}"))
    # A guess is uncorrelated at every length. Other baselines are of all lengths together.
    chance = [level("chance", 0.0)]
    panel = replace(panels.by_layer()[0], x_label="sentences", lines=lines, baselines=chance)
    panel = replace(panel, y_label=metric_title(curves[0].experiment.metric))
    caption = f"Each model at its best layer on dev. {ERRORS}"
    return chart_of("Ordering by number of sentences", "sentences", curves, [panel], caption)


def _against_published(published: Mapping[Curve, Published], palette: Palette) -> Chart:
    panels = Panels(by_data(published), palette)
    drawn = []
    for group, panel in zip(panels.groups, panels.by_layer(), strict=True):
        counterparts = [published[curve] for curve in group]
        lines = list(panel.lines)
        for ours, theirs in zip(panel.lines, counterparts, strict=True):
            label, dashes = _NOT_COMPARABLE if theirs.objections else _COMPARABLE
            scores = [Estimate(score) for score in theirs.scores.values()]
            lines.append(Line(label, Style(ours.style.colour, dashes=dashes), list(theirs.scores), scores))
        warning = "; ".join(filter(None, [_objections(counterparts), panel.warning]))
        drawn.append(replace(panel, lines=lines, warning=warning))
    caption = f"Lines with markers are ours. {ERRORS} The published scores are from {CREDIT}."
    models = ", ".join(dict.fromkeys(panels.labels.values()))
    return chart_of("Against the published scores", "published", panels.curves, drawn, caption, models)


def _objections(counterparts: Sequence[Published]) -> str:
    """The warning for a panel whose published lines are not all comparable."""
    objections = dict.fromkeys(objection for theirs in counterparts for objection in theirs.objections)
    if not objections:
        return ""
    which = "" if all(theirs.objections for theirs in counterparts) else "dotted: "
    return f"{which}not comparable: {'; '.join(objections)}"


def contrasts(curves: Sequence[Curve], palette: Palette) -> Iterator[Chart]:
    """The paper's Figures 9 and 11, and the like for every other setting."""
    for model_curves in by_facets(curves, "model", "commit"):
        alike = by_data(filter(_is_frozen, without_grid_members(model_curves)))
        mixed = [group for group in alike if len(set(map(_is_trained, group))) > 1]
        yield from _contrast("Probes against the model's own likelihood", "likelihood", mixed, palette)
        plain = [curve for curve in model_curves if _is_trained(curve) and not curve.tuned]
        alike = by_facets(plain, "task", *DATA, "protocol", "pooling")
        mixed = [group for group in alike if len(set(map(_is_frozen, group))) > 1]
        yield from _contrast("Frozen against fine-tuned", "finetuning", mixed, palette)

        alike = by_facets(plain, *MODEL, "task", *DATA, *METHOD)
        mixed = [group for group in alike if differing(group, ["pooling"])]
        are_the_papers = all(curve.experiment.pooling in ("cls", "mean") for curve in chain(*mixed))
        section = "[CLS] against mean pooling" if are_the_papers else "Poolings"
        yield from _contrast(section, "pooling", mixed, palette)

        alike = by_data(filter(_is_frozen, plain))
        mixed = [group for group in alike if differing(group, (*MODEL, *METHOD))]
        yield from _contrast("Probes and settings", "settings", mixed, palette)


def _contrast(section: str, name: str, groups: Sequence[View], palette: Palette) -> Iterator[Chart]:
    if curves := list(chain(*groups)):
        model, panels = curves[0].experiment.model, Panels(by_data(curves), palette, named=False).by_layer()
        title = ", ".join(filter(None, [model, shared_method(curves)]))
        caption = " ".join(filter(None, [ERRORS, key_to(panels), settings_sentence(curves)]))
        yield Chart(section, [name, model], title, caption, notes_on(curves), panels=panels)


def _is_trained(curve: Curve) -> bool:
    return curve.experiment.profile.is_trained


def _is_frozen(curve: Curve) -> bool:
    return not curve.experiment.profile.trains_model
