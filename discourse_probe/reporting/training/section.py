"""All that a report has on training runs."""

from collections.abc import Iterator, Sequence

from discourse_probe.exhibits.charts import Chart
from discourse_probe.exhibits.sheets import Sheet
from discourse_probe.exhibits.tables import filled_columns
from discourse_probe.grouping import grouped
from discourse_probe.reporting.edit_words import Sites
from discourse_probe.reporting.findings import Finding
from discourse_probe.reporting.training.abilities import abilities_of
from discourse_probe.reporting.training.ability_exhibits import (
    layer_maps,
    onset_table,
    step_charts,
    step_rows,
)
from discourse_probe.reporting.training.edits import edit_charts, edit_rows, edit_series_of
from discourse_probe.reporting.training.findings import ability_sentences, edit_sentence
from discourse_probe.reporting.training.series import long_runs, series_of, without_earlier_checkpoints
from discourse_probe.statistics.curves import Curve

STEPS = "tables/steps.csv"


class TrainingRuns:
    """The runs among a report's results. The ``curves`` include those of the ``edits``."""

    def __init__(self, curves: Sequence[Curve], edits: Sequence[Sites]) -> None:
        series = series_of(curves)
        self._abilities, self._edited = abilities_of(series), edit_series_of(series, edits)
        self._series = [ability.series for ability in self._abilities]
        self._series += [edited.series for edited in self._edited]
        self._curves, self._edits = curves, edits

    def run_names(self) -> dict[str, str]:
        """For each checkpoint, the name of its run."""
        return {curve.experiment.model: one.run for one in self._series for curve in one.curves.values()}

    def at_end(self, curves: Sequence[Curve]) -> list[Curve]:
        """The curves, with just the last checkpoint of each run that has many."""
        return without_earlier_checkpoints(curves, self._series)

    def edits_at_end(self) -> list[Sites]:
        kept = {curve.grid[0].id for curve in self.at_end(self._curves)}
        return [sites for sites in self._edits if sites[0].id in kept]

    def exhibits(self) -> Iterator[Chart | Sheet]:
        yield from step_charts(self._abilities)
        yield from layer_maps(self._abilities)
        for edited in self._edited:
            yield from edit_charts(edited)
        if self._abilities:
            yield onset_table(self._abilities)

    def findings(self) -> Iterator[Finding]:
        for run, series in grouped(self._series, lambda one: one.run).items():
            steps, unit = sorted({step for one in series for step in one.steps}), series[0].unit
            scope = (
                f"There are {len(steps)} checkpoints, from {unit} {steps[0]:,} to {steps[-1]:,}. From a {unit} means "
                f"at every checkpoint from there on, in tests that are corrected for the checkpoints. An ability may "
                f"be there before a test can show it, and another seed may learn it at another time."
            )
            if long_runs(series):
                scope += " The rest of the page has only the last checkpoint of each result."
            abilities = [ability for ability in self._abilities if ability.series.run == run]
            sentences = list(ability_sentences(abilities)) if abilities else []
            sentences += [edit_sentence(edited) for edited in self._edited if edited.series.run == run]
            yield Finding(f"Over training: {run}", [*sentences, scope], None, [])

    def method_sentences(self) -> Iterator[str]:
        """For ``methods.tex``."""
        if self._abilities:
            yield (
                r"Each checkpoint of a training run is tested against its strongest baseline, and against the run's "
                r"first checkpoint on the same examples, with Holm's correction \citep{holm1979} over the checkpoints "
                r"of a task, or of all a contrast's expectations. Where there are layers to choose from, each "
                r"checkpoint has the one that is best on its development split."
            )
        if self._edited:
            yield (
                "The edits are also made at the earlier checkpoints, with Bonferroni's correction over those. Against "
                "the training step we draw their mean over all edited layers."
            )

    def sheets(self) -> dict[str, Sheet]:
        """By its path, the table of every number that is drawn against the step, if there is a run."""
        rows = [row for ability in self._abilities for row in step_rows(ability)]
        rows += [row for edited in self._edited for row in edit_rows(edited)]
        if not rows:
            return {}
        columns, cells = filled_columns(rows)
        caption = "A row for each ability and checkpoint. Its p-values are corrected."
        return {STEPS: Sheet("", ["steps"], "Every checkpoint", caption, columns=columns, rows=cells)}
