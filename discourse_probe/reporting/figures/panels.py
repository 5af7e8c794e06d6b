"""Curves as the lines of a figure's panels."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from discourse_probe.reporting.cells import metric_title
from discourse_probe.reporting.figures.charts import GREY, Level, Line, Lines, Panel, Style, has_bands
from discourse_probe.reporting.figures.palette import Palette
from discourse_probe.reporting.labels import by_facets, differing, labels_of, task_title, words
from discourse_probe.results.baselines import baseline_title
from discourse_probe.results.curves import Curve
from discourse_probe.results.facets import DATA
from discourse_probe.results.runs import Estimate

ERRORS = "Test scores."
_BASELINE_DASHES = {
    "surface": (4, 1.5, 1, 1.5, 1, 1.5),
    "bag_of_words": (6, 2, 1, 2),
    "right_branching": (1, 2),
    "sentence_first": (3, 1.5),
}


def level(name: str, score: float, of: str = "", colour: str = GREY) -> Level:
    """The baseline of that name. ``of`` says whose it is, where a panel has several."""
    label = ", ".join(filter(None, [baseline_title(name), of]))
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
        style = self._palette.style(
            experiment.model, variants.index(label), is_alone=len(self._variants) == 1
        )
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
            line = self.line(curve, x, (point.test for point in curve.points.values()), scale)
            lines.append(
                replace(line, best=None if curve.best is None or not curve.has_choice else curve.best / scale)
            )
        datasets = by_facets(group, *self._data_facets)
        levels = []
        for of_data in datasets:
            of = words(of_data[0], self._data_facets) if len(datasets) > 1 else ""
            colour = lines[group.index(of_data[0])].style.colour if of else GREY
            for name, score in sorted(
                {baseline for curve in of_data for baseline in curve.baselines.items()}
            ):
                levels.append(level(name, score, of, colour))
        # A figure travels without its caption, and this note decides how its scores read.
        leaking = dict.fromkeys(self.labels[curve] for curve in group if curve.experiment.leaks_boundaries)
        return Lines(
            title=task_title(group[0]),
            subtitle="; ".join(words(of_data[0], self._data_facets) for of_data in datasets),
            x_label="layer / depth" if relative else "layer",
            y_label=metric_title(group[0].metric),
            lines=lines,
            warning=f"boundary leak: {', '.join(leaking)}" if leaking else "",
            baselines=levels,
            scale=f"{group[0].experiment.task} {group[0].metric}",
        )
