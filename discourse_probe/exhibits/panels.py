"""Curves as the lines of a figure's panels."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from discourse_probe.config.metric_titles import metric_title
from discourse_probe.exhibits.charts import GREY, Chart, Level, Line, Lines, Panel, Style, has_bands
from discourse_probe.exhibits.labels import (
    by_facets,
    data_title,
    differing,
    labels_of,
    notes_on,
    settings_sentence,
    shared_method,
    task_title,
    unusual_poolings,
    words,
)
from discourse_probe.exhibits.palette import Palette
from discourse_probe.results.facets import DATA, METHOD, MODEL
from discourse_probe.statistics.baselines import baseline_title
from discourse_probe.statistics.curves import Curve
from discourse_probe.statistics.table import Estimate

ERRORS = "Test scores."
_BASELINE_DASHES = {
    "surface": (4, 1.5, 1, 1.5, 1, 1.5),
    "bag_of_words": (6, 2, 1, 2),
    "right_branching": (1, 2),
    "sentence_first": (3, 1.5),
    "distance": (1, 2),
    "same_string": (3, 1.5),
    "same_head": (6, 2, 1, 2),
    "repetition": (1, 2),
}


def level(name: str, score: float, owner: str = "", colour: str = GREY) -> Level:
    """The baseline of that name. ``owner`` says whose it is, where a panel has several."""
    label = ", ".join(filter(None, [baseline_title(name), owner]))
    return Level(label, score, Style(colour, dashes=_BASELINE_DASHES.get(name, (6, 3))))


def key_to(panels: Sequence[Panel]) -> str:
    """For a caption: what the marks on some panels mean, as far as they have any."""
    charted = [panel for panel in panels if isinstance(panel, Lines)]
    lines = [line for panel in charted for line in panel.lines]
    sentences = []
    if any(line.best is not None for line in lines):
        sentences.append("A ring marks the best layer on dev.")
    if has_bands(panels) and any(point.interval for line in lines for point in line.y):
        sentences.append("Bands are 95% intervals over test documents.")
    if any(point.sd for line in lines for point in line.y):
        sentences.append("Bars are the standard deviation over seeds.")
    return " ".join(sentences)


class Panels:
    """Groups of curves that share a legend."""

    def __init__(
        self,
        groups: Sequence[Sequence[Curve]],
        palette: Palette,
        named: bool = True,
        ignoring: Sequence[str] = (),
    ) -> None:
        self.groups = groups
        self.curves = [curve for group in groups for curve in group]
        self.labels = labels_of(groups, named, ignoring)
        self._palette = palette
        self._data_facets = ["data", *differing(self.curves, DATA[1:])]
        self._variants: dict[str, list[str]] = {}
        for curve, label in self.labels.items():
            known = self._variants.setdefault(curve.experiment.model, [])
            if label not in known:
                known.append(label)

    def line(self, curve: Curve, x: Iterable[float], y: Iterable[Estimate], scale: int | None = 1) -> Line:
        """A line in a curve's style. ``scale`` is the layers in a unit of x, or None where x is not a depth."""
        experiment, label = curve.experiment, self.labels[curve]
        variants = self._variants[experiment.model]
        style = self._palette.style(experiment.model, variants.index(label), len(self._variants) == 1)
        decoder = 0 < experiment.encoder_depth < experiment.depth
        boundary = (experiment.encoder_depth + 0.5) / scale if decoder and scale else None
        return Line(label, style, list(x), list(y), boundary)

    def by_layer(self, relative: bool = False) -> list[Lines]:
        """A panel of test scores for each group. With ``relative``, x is the layer over the model's depth."""
        return [self._panel(group, relative) for group in self.groups]

    def _panel(self, group: Sequence[Curve], relative: bool) -> Lines:
        lines = []
        for curve in group:
            scale = curve.experiment.depth if relative else 1
            x = [layer / scale for layer in curve.points]
            line = self.line(curve, x, curve.test_scores.values(), scale)
            best = curve.best / scale if curve.best is not None and curve.has_choice else None
            lines.append(replace(line, best=best))
        datasets = by_facets(group, *self._data_facets)
        levels = []
        for data_curves in datasets:
            owner = words(data_curves[0], self._data_facets) if len(datasets) > 1 else ""
            colour = lines[group.index(data_curves[0])].style.colour if owner else GREY
            baselines = {baseline for curve in data_curves for baseline in curve.baselines.items()}
            levels += [level(name, score, owner, colour) for name, score in sorted(baselines)]
        # A figure travels without its caption, and this note decides how its scores read.
        leaking = dict.fromkeys(self.labels[curve] for curve in group if curve.experiment.leaks_boundaries)
        return Lines(
            title=task_title(group[0]),
            subtitle="; ".join(words(data_curves[0], self._data_facets) for data_curves in datasets),
            x_label="layer / depth" if relative else "layer",
            y_label=metric_title(group[0].metric),
            lines=lines,
            warning=f"boundary leak: {', '.join(leaking)}" if leaking else "",
            baselines=levels,
            scale=f"{group[0].experiment.task} {group[0].metric}",
        )


def chart_of(
    section: str, name: str, curves: Sequence[Curve], panels: Sequence[Panel], caption: str, *parts: str
) -> Chart:
    """A chart that is named for its curves' data and method. ``parts`` say which of those curves it has."""
    method = shared_method(curves)
    tuned_axes = {axis for curve in curves for axis in curve.tuned_axes}
    if tuned_axes and tuned_axes <= set(differing(curves, tuned_axes)):
        method += ", settings by dev"
    poolings = unusual_poolings(curves)
    datasets = dict.fromkeys(data_title(curve) for curve in curves)
    named = list(filter(None, [*parts, "; ".join(datasets) if len(datasets) < 4 else "", method]))
    if len(panels) > 1 and all(panel.subtitle and panel.title == panels[0].title for panel in panels):
        caption = f"{panels[0].title}. {caption}"
        panels = [replace(panel, title=panel.subtitle, subtitle="") for panel in panels]
    caption = " ".join(filter(None, [caption, key_to(panels), settings_sentence(curves)]))
    if tuned_axes:
        caption += " Where several settings are stored, each layer has the one that is best on dev."
    for pooling in poolings if differing(curves, ["pooling"]) else ():
        tasks = [curve.experiment.task for curve in curves if curve.experiment.pooling == pooling]
        caption += f" The {pooling} pooling applies to {', '.join(dict.fromkeys(tasks))}."
    return Chart(section, [name, *named], " · ".join(named), caption, notes_on(curves), panels=panels)


def titles_of(curve: Curve, curves: Sequence[Curve]) -> tuple[str, str]:
    """The title and subtitle of a panel that has just this one of the curves."""
    model = [curve.experiment.model] if differing(curves, ["model"]) else []
    others = differing(curves, (*DATA[1:], *MODEL[3:], *METHOD, "pooling"))
    return task_title(curve), ", ".join([*model, words(curve, ["data", *others])])


def curve_panel(
    curve: Curve, curves: Sequence[Curve], lines: Sequence[Line], levels: Sequence[Level]
) -> Lines:
    """A panel for one of the curves, with lines in its main metric."""
    task, metric = curve.experiment.task, curve.experiment.metric
    titles, scale = titles_of(curve, curves), f"{task} {metric}"
    return Lines(*titles, y_label=metric_title(metric), lines=lines, baselines=levels, scale=scale)
