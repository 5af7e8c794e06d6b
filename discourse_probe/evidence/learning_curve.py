"""``--train-size``: learning curves, of the test score by the number of training examples."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from discourse_probe.config.options import Options
from discourse_probe.config.training import GRID_AXES
from discourse_probe.errors import DprobeError
from discourse_probe.evidence.interface import Evidence, Planning
from discourse_probe.exhibits.charts import Chart, Line
from discourse_probe.exhibits.citing import listed
from discourse_probe.exhibits.labels import by_data, by_facets
from discourse_probe.exhibits.palette import Palette
from discourse_probe.exhibits.panels import ERRORS, Panels, chart_of
from discourse_probe.exhibits.views import is_demonstration
from discourse_probe.experiments.subject import Subject
from discourse_probe.grouping import grouped
from discourse_probe.log import counted, log
from discourse_probe.results.facets import DATA, METHOD, MODEL
from discourse_probe.statistics.curves import Curve

_ALIKE = [
    name for name in (*MODEL, "task", *DATA, "pooling", *METHOD) if name not in ("train_size", *GRID_AXES)
]


class LearningCurve(Evidence):
    name = "learning_curve"

    def experiments(self, subject: Subject, planning: Planning) -> list[Subject]:
        """A size beyond the data becomes the data's own."""
        asked = planning.options.validation.train_size
        if not (asked and subject.examples["train"]):
            return [subject]
        try:
            most = max(len(split.train) for split in subject.cross_validation.training_runs)
        except DprobeError:
            return [subject]  # which is refused with the cause
        if asked[-1] > most:
            log.info(
                f"{subject.task_on_data} has {counted(most, 'example')} to train on, so the curve ends there."
            )
        sizes = dict.fromkeys(min(size, most) for size in asked)
        return [subject.validated(train_size=size) for size in sizes]

    def count(self, options: Options) -> int:
        return len(options.validation.train_size or [None])

    def section(self, curves: Sequence[Curve], palette: Palette) -> Iterator[Chart]:
        return learning_curves(curves, palette)

    def data_sentences(self, curves: Sequence[Curve]) -> Iterator[str]:
        sizes = [curve.experiment.train_size for curve in curves]
        if any(sizes):
            listing = listed(f"{size:,}" for size in sorted(filter(None, sizes)))
            yield f"{'We' if all(sizes) else 'In some runs, we'} train on subsets of {listing} examples."


def learning_curves(curves: Sequence[Curve], palette: Palette) -> Iterator[Chart]:
    """A line for each set of results that differ only in their training size, if there are any."""
    scored = [curve for curve in curves if curve.at_best]
    for real_or_sample in grouped(scored, is_demonstration).values():
        by_size = map(_one_for_each_size, by_facets(real_or_sample, *_ALIKE))
        if series := {line[-1]: line for line in by_size if len(line) > 1}:
            yield _chart(series, palette)


def _one_for_each_size(curves: Sequence[Curve]) -> list[Curve]:
    """The curves by ascending size. Where a size has a grid, it is the curve of dev's choices."""
    by_size = grouped(curves, _size)
    return [max(by_size[size], key=lambda curve: curve.tuned) for size in sorted(by_size)]


def _size(curve: Curve) -> int:
    return curve.experiment.train_size or curve.experiment.examples["train"]


def _chart(series: dict[Curve, list[Curve]], palette: Palette) -> Chart:
    """``series`` has each line's curves under its last."""
    panels, drawn = Panels(by_data(series), palette, ignoring=["train_size"]), []
    for group, panel in zip(panels.groups, panels.by_layer(), strict=True):
        lines: list[Line] = []
        for last in group:
            scores = [curve.best_test for curve in series[last]]
            lines.append(panels.line(last, map(_size, series[last]), scores, scale=None))
        drawn.append(replace(panel, x_label="training examples", lines=lines, is_logarithmic=True))
    caption = f"Each size at its own best layer on dev. The baselines are those of the largest. {ERRORS}"
    return chart_of("Learning curves", "learning-curve", list(chain(*series.values())), drawn, caption)
