"""The results of one experiment at each checkpoint of a training run."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from discourse_probe.config.methods import INTERVENTION
from discourse_probe.exhibits.labels import task_order
from discourse_probe.grouping import grouped
from discourse_probe.models.training_steps import TrainingStep, step_in, training_step
from discourse_probe.results.facets import DATA, METHOD
from discourse_probe.statistics.curves import Curve, without_grid_members

SECTION = "Over training"
SETTINGS = (*METHOD, "pooling", "precision", "trainer")
MOST_AS_MODELS = 3
"""A run with more checkpoints has only its last in the report's other sections."""


@dataclass(frozen=True, eq=False)
class Series:
    run: str
    """What the report calls the run. No other has that name."""
    unit: str
    """``step`` or ``epoch``."""
    curves: dict[int, Curve]
    """By step, in training order. There are at least two."""

    @property
    def steps(self) -> list[int]:
        return list(self.curves)

    @property
    def last(self) -> Curve:
        return self.curves[self.steps[-1]]

    @property
    def is_edit(self) -> bool:
        return self.last.experiment.method == INTERVENTION.name

    @property
    def facets(self) -> dict[str, str]:
        return {**self.last.facets, "model": self.run}

    @property
    def notes(self) -> list[str]:
        """The notes that hold at every checkpoint, with the run's name for the model's."""
        by_step = []
        for curve in self.curves.values():
            by_step.append([note.replace(curve.experiment.model, self.run) for note in curve.notes])
        return [note for note in by_step[-1] if all(note in notes for notes in by_step)]


def series_of(curves: Sequence[Curve]) -> list[Series]:
    """A series for each run and experiment. Of two results at one step, a superseded one stays out."""
    places: dict[Curve, TrainingStep] = {}
    for curve in sorted(without_grid_members(curves), key=task_order):
        place = training_step(curve.experiment.model, curve.experiment.source)
        if place and curve.at_best:
            places[curve] = place
    runs = grouped(places, lambda curve: places[curve].run)
    names, series = _run_names(runs), []
    for run, in_run in runs.items():
        for alike in grouped(in_run, lambda curve: (experiment_key(curve), curve.experiment.depth)).values():
            by_step: dict[int, Curve] = {}
            for curve in sorted(
                alike, key=lambda curve: (places[curve].step, bool(curve.grid[0].superseded))
            ):
                by_step.setdefault(places[curve].step, curve)
            if len(by_step) > 1:
                series.append(Series(names[run], places[alike[0]].unit, by_step))
    return series


def experiment_key(curve: Curve) -> tuple[str, ...]:
    """All that sets a curve's scores, apart from its model."""
    return curve.experiment.data_digest, *(curve.facets[name] for name in ("task", *DATA, *SETTINGS))


def _run_names(runs: dict[str, list[Curve]]) -> dict[str, str]:
    """A run is called what its checkpoints' names share, unless another run would then be called the same."""
    names = {}
    for run, curves in runs.items():
        named = {place.run if (place := step_in(curve.experiment.model)) else "" for curve in curves}
        names[run] = (named.pop() if len(named) == 1 else "") or run or "checkpoints"
    taken = list(names.values())
    return {run: name if taken.count(name) == 1 else run for run, name in names.items()}


def long_runs(series: Sequence[Series]) -> dict[str, list[Series]]:
    """The series of each run that has too many checkpoints to show each as a model."""
    runs = {}
    for run, in_run in grouped(series, lambda one: one.run).items():
        if len({step for one in in_run for step in one.steps}) > MOST_AS_MODELS:
            runs[run] = in_run
    return runs


def without_earlier_checkpoints(curves: Sequence[Curve], series: Sequence[Series]) -> list[Curve]:
    """The curves for the report's other sections, where many checkpoints would hide one another."""
    earlier = set()
    for one in chain(*long_runs(series).values()):
        earlier |= {folder.path for step in one.steps[:-1] for folder in one.curves[step].grid}
    return [curve for curve in curves if curve.grid[0].path not in earlier]


def lasting_from(holds: dict[int, bool]) -> int | None:
    """The first step from which something holds at every checkpoint. None if it does not hold at the last."""
    first = None
    for step in reversed(holds):
        if not holds[step]:
            break
        first = step
    return first
