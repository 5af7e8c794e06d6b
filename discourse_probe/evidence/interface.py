"""``Evidence``: more experiments, or more runs beside each score, and what they show. Every part is optional."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from discourse_probe.config.options import Options
from discourse_probe.errors import DprobeError
from discourse_probe.exhibits.charts import Chart
from discourse_probe.exhibits.palette import Palette
from discourse_probe.exhibits.sheets import Cell, Sheet
from discourse_probe.experiments.method import Batch, Method, Trial
from discourse_probe.experiments.subject import Subject
from discourse_probe.results.folders import ResultFolder
from discourse_probe.results.outcomes import Outcome
from discourse_probe.results.sites import Site
from discourse_probe.statistics.curves import Curve
from discourse_probe.statistics.runs import Runs
from discourse_probe.statistics.table import Estimate, Measure


@dataclass(frozen=True)
class Planning:
    """What a command offers to those who plan its experiments."""

    options: Options
    test_sets: Callable[[Subject], Iterable[Subject]]
    """The datasets that a subject is to be tested on, read as it was. It may be among them."""
    leave_out: Callable[[str, DprobeError], None]


class Evidence:
    name: str
    """The key in a record, and the ``source`` of its rows in the table of scores."""
    measures: Sequence[Measure] = ()

    # The work that it adds.

    def is_asked(self, options: Options) -> bool:
        return True

    def experiments(self, subject: Subject, planning: Planning) -> list[Subject]:
        """The subjects that take the place of one."""
        return [subject]

    def count(self, options: Options) -> int:
        """For a dry run: how many times it multiplies the probes."""
        return 1

    def obstacle(self, subject: Subject) -> str | None:
        return None

    def spec_fields(self, subject: Subject) -> dict[str, Any]:
        """The settings of a subject's spec that it works out."""
        return {}

    def transforms(self, subject: Subject, kind: str) -> list[Any]:
        """What is done to the features before the runs of one kind."""
        return []

    # What it shows beside a score.

    def scores(self, runs: Runs) -> dict[str, Estimate]:
        """The rows of the table of scores, beside runs that have not failed."""
        return {}

    def record(self, runs: Runs, scores: Mapping[str, Estimate], seed: int) -> dict[str, Any]:
        """The evidence in one seed's record. As everywhere, the intervals are of the mean over seeds."""
        values = {key: score.by_seed[seed] for key, score in scores.items() if seed in score.by_seed}
        intervals = {key: score.interval for key, score in scores.items() if not score.failed}
        return {**values, "intervals": intervals} if values else {}

    def contrast(self, best: Runs) -> tuple[Runs, Runs] | None:
        """The two sides of its paired test, which a curve's verdict then has."""
        return None

    def notes(self, asked: Sequence[Runs], best: Runs) -> list[str]:
        return []

    # What it shows in a report.

    def findings(self, curve: Curve) -> Iterable[str]:
        """The sentences on one result that has a verdict."""
        return ()

    def finding_cells(self, curve: Curve) -> dict[str, Cell]:
        """The ``findings`` as cells, where a task has too many results for sentences."""
        return {}

    def doubts(self, gains: Sequence[Curve]) -> Iterable[str]:
        """Beside the ``finding_cells``: what tells against the results that are above their baselines."""
        return ()

    def task_findings(self, curves: Sequence[Curve]) -> Iterable[str]:
        """The sentences on all the results of a task together."""
        return ()

    def section(self, curves: Sequence[Curve], palette: Palette) -> Iterable[Chart | Sheet]:
        return ()

    def set_apart(self, curves: Sequence[Curve]) -> list[Curve]:
        """The curves that only its ``section`` and ``task_findings`` show."""
        return []

    def data_sentences(self, curves: Sequence[Curve]) -> Iterable[str]:
        """For a paper's methods, in LaTeX: what it does to the data."""
        return ()

    def clause(self, curve: Curve) -> str:
        """For a paper's methods, in LaTeX: what it measures of one curve."""
        return ""


class Companion(Evidence):
    """Evidence from further runs beside each site's best setting, once those are stored."""

    kind: str
    """The prefix of its files' names."""
    flag: str | None = None
    """The option of ``ProbeOptions`` that asks for it, if one does."""
    version = 1
    """Raise this when its runs would come out differently, and yet the main ones stay as they are."""
    outdated_note = ""
    follows_folds = True
    """Whether it is run beside each outer fold's own choice, and not only beside the commonest."""
    text_baselines: tuple[str, ...] = ()
    """The files of the further baselines that come with it."""

    def is_asked(self, options: Options) -> bool:
        return bool(self.flag and getattr(options.probes, self.flag))

    def applies_to(self, subject: Subject) -> bool:
        return True

    def fitted_seed(self, method: Method, subject: Subject, site: Site, seed: int) -> int:
        """The seed whose outcome is stored for this one."""
        return seed

    def prepare(self, subject: Subject, folders: Iterable[ResultFolder]) -> None:
        """Store what all its runs in these folders share."""

    def adapt(self, job: Any, batch: Batch, trials: Sequence[Trial]) -> Any:
        """The companion's job, from the one that made the main runs of these trials."""
        return job

    def contents(self, subject: Subject, folder: ResultFolder, outcome: Outcome) -> dict[str, Any]:
        """What the file of one run holds."""
        return folder.scored(outcome, self.kind)

    def is_stored(self, folder: ResultFolder, site: Site, seed: int) -> bool:
        return bool(folder.load(site, seed, self.kind)) and not self.is_outdated(folder, site, seed)

    def is_outdated(self, folder: ResultFolder, site: Site, seed: int) -> bool:
        """Whether such a run is stored, and would come out differently today."""
        stored = folder.load(site, seed, self.kind)
        return stored is not None and stored.get("method", 1) < self.version

    def runs_beside(self, runs: Runs) -> Runs | None:
        return (runs if self.follows_folds else Runs(runs.folder, runs.site, runs.seeds)).beside(self.kind)

    def notes(self, asked: Sequence[Runs], best: Runs) -> list[str]:
        for runs in asked:
            for chosen in runs.by_fold():
                if any(self.is_outdated(chosen.folder, runs.site, seed) for seed in runs.seeds):
                    return [self.outdated_note]
        return []

    def was_made_otherwise(self, curve: Curve) -> bool:
        """Whether a curve has an outdated run at its best layer, so that the methods must describe that."""
        site = Site.of_layer(curve.best or 0)
        return any(self.is_outdated(folder.unread(), site, 1) for folder in curve.grid)
