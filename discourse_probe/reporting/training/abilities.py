"""Each task and expectation of a training run, with its tests at every checkpoint."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from discourse_probe.exhibits.labels import data_title, differing, task_title, words
from discourse_probe.grouping import grouped
from discourse_probe.reporting.contrast_curves import CONTRAST_DATA
from discourse_probe.reporting.contrast_words import expectation_titles
from discourse_probe.reporting.training.series import SETTINGS, Series
from discourse_probe.statistics.baselines import Baselines
from discourse_probe.statistics.contrasts import tested_together
from discourse_probe.statistics.curves import Curve
from discourse_probe.statistics.differences import Difference, as_family
from discourse_probe.statistics.runs import Runs
from discourse_probe.statistics.samples import Sample
from discourse_probe.statistics.selection import at_best_layer, winning_layers

_Place = tuple[Series, int]
"""A series, and one of its steps."""


@dataclass(frozen=True, eq=False)
class Ability:
    """One task or expectation in one run. The tests are of the main metric, at the layer that dev chose."""

    series: Series
    title: str
    data: str
    settings: str
    """The kind of probe, and whatever else tells it from the report's others."""
    gains: dict[int, Difference]
    """By step, the score less the strongest baseline."""
    changes: dict[int, Difference]
    """By step, the score less that of the first checkpoint, which has none."""

    @property
    def name(self) -> str:
        data, _, narrowing = self.data.partition(", ")
        details = ", ".join(filter(None, [narrowing, self.settings]))
        return f"{self.title} on {data}" + (f" ({details})" if details else "")

    @property
    def is_contrast(self) -> bool:
        return bool(self.series.last.experiment.expectation)

    @property
    def above_baseline(self) -> dict[int, bool]:
        return {step: gain.is_gain for step, gain in self.gains.items()}

    @property
    def above_start(self) -> dict[int, bool]:
        return {step: change.is_gain for step, change in self.changes.items()}

    @property
    def below_start(self) -> dict[int, bool]:
        return {step: change.is_significant and change.mean < 0 for step, change in self.changes.items()}

    @property
    def learned(self) -> dict[int, bool]:
        """A probe often beats its baselines on untrained weights, so that alone shows nothing about training."""
        return {step: self.gains[step].is_gain and change.is_gain for step, change in self.changes.items()}


def abilities_of(series: Sequence[Series]) -> list[Ability]:
    """The tests of a run are corrected together over the checkpoints of a task, or of all a contrast's expectations."""
    scored = [one for one in series if not one.is_edit and one.last.verdict]
    settings = _settings(scored)
    abilities = []
    for family in grouped(scored, _family_key).values():
        gains, changes = _gains(family), _changes(family)
        contrasts = [_best_runs(one.last) for one in family if one.last.experiment.expectation]
        titles = expectation_titles(list({runs.experiment.expectation: runs for runs in contrasts}.values()))
        for one in family:
            expectation = one.last.experiment.expectation
            ability = Ability(
                one,
                title=titles[expectation] if expectation else task_title(one.last),
                data=words(one.last, CONTRAST_DATA) if expectation else data_title(one.last),
                settings=settings[one],
                gains={step: gains[one, step] for step in one.steps},
                changes={step: changes[one, step] for step in one.steps[1:]},
            )
            abilities.append(ability)
    return sorted(abilities, key=_in_reading_order)


def _in_reading_order(ability: Ability) -> tuple[str, ...]:
    """The tasks keep their order, and the contrasts follow."""
    return (ability.data, ability.title) if ability.is_contrast else ()


def _family_key(series: Series) -> tuple[str, ...]:
    experiment = series.last.experiment
    return series.run, experiment.task, experiment.data if experiment.expectation else ""


def _settings(series: Sequence[Series]) -> dict[Series, str]:
    settings: dict[Series, str] = {}
    for alike in grouped(series, lambda one: (one.last.experiment.task, one.last.experiment.probe)).values():
        names = [*([] if alike[0].last.experiment.expectation else ["probe"]), *differing(alike, SETTINGS)]
        settings |= {one: words(one, names) for one in alike}
    return settings


def _best_runs(curve: Curve) -> Runs:
    """The runs behind a curve's ``at_best``. A curve of some records may lack layers and seeds that are stored."""
    layers = {}
    for layer, stored in winning_layers([folder.unread() for folder in curve.grid]).items():
        if layer in curve.points and not curve.points[layer].test.failed:
            layers[layer] = replace(stored, seeds=list(curve.points[layer].test.by_seed))
    runs = at_best_layer(layers)
    assert runs
    return runs


def _gains(family: Sequence[Series]) -> dict[_Place, Difference]:
    """A task's gains come corrected for all its results in the report, and so for its checkpoints."""
    gains = {}
    for one in family:
        for step, curve in one.curves.items():
            assert curve.verdict
            gains[one, step] = curve.verdict.gain
    if not family[0].last.experiment.expectation:
        return gains
    tested = tested_together([(_best_runs(one.curves[step]), gain) for (one, step), gain in gains.items()])
    return {place: test.gain for place, test in zip(gains, tested, strict=True)}


def _changes(family: Sequence[Series]) -> dict[_Place, Difference]:
    changes = {}
    for one in family:
        start = _best_runs(one.curves[one.steps[0]])
        baselines = Baselines(Sample(start.folder))
        for step in one.steps[1:]:
            [changes[one, step]] = baselines.between([(_best_runs(one.curves[step]), start)])
    return as_family(changes)
