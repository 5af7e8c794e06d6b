"""``--control``: the same probe on made-up answers, which it can only memorise (Hewitt and Liang 2019)."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from discourse_probe.evidence.interface import Companion
from discourse_probe.exhibits.sheets import Cell
from discourse_probe.experiments.method import Batch, Trial
from discourse_probe.experiments.run_problems import RunProblems
from discourse_probe.experiments.subject import Subject
from discourse_probe.probing.jobs import Job
from discourse_probe.results.folders import BAG_OF_WORDS, ResultFolder, StoredRun
from discourse_probe.results.records import SCORED
from discourse_probe.results.sites import Site
from discourse_probe.statistics.curves import Curve
from discourse_probe.statistics.runs import Runs
from discourse_probe.statistics.samples import estimate, gap
from discourse_probe.statistics.table import Estimate, Measure

_ANSWERS = "control.json"
_SELECTIVITY = Measure("control", "selectivity", "selectivity", "selectivity", summary="selectivity")


class ControlTask(Companion):
    name = kind = flag = "control"
    measures = (Measure(name, "test", "control_test", "control test"), _SELECTIVITY)
    text_baselines = (BAG_OF_WORDS,)
    outdated_note = (
        "The control tasks are from an earlier dprobe, which chose their penalty apart from the real "
        "task's, so selectivity compares two different probes. Run dprobe probe with --control again."
    )

    def prepare(self, subject: Subject, folders: Iterable[ResultFolder]) -> None:
        if lacking := [folder for folder in folders if not folder.read(_ANSWERS)]:
            problems = _control_problems(subject)
            for folder in lacking:
                folder.write(_ANSWERS, {split: problems.gold(split) for split in SCORED})

    def adapt(self, job: Job, batch: Batch, trials: Sequence[Trial]) -> Job:
        """An exact probe keeps the penalty that dev chose on the real task."""
        penalties = {}
        for fit, trial in zip(job.fits, trials, strict=True):
            real = batch.trials[trial].load(trial.site, trial.seed)
            assert real
            penalties[fit] = _penalties(real)
        return replace(job, problems=_control_problems(batch.subject), penalties=penalties)

    def is_outdated(self, folder: ResultFolder, site: Site, seed: int) -> bool:
        real, control = folder.load(site, seed), folder.load(site, seed, self.kind)
        if not (real and control and real["scores"] and control["scores"]):
            return False
        return _penalties(control) != _penalties(real)

    def runs_beside(self, runs: Runs) -> Runs | None:
        has_answers = all(chosen.folder.read(_ANSWERS) for chosen in runs.by_fold())
        return super().runs_beside(runs) if has_answers else None

    def scores(self, runs: Runs) -> dict[str, Estimate]:
        control = self.runs_beside(runs)
        if not control:
            return {}
        selectivity = gap(replace(runs, seeds=control.seeds), control)
        return {**{split: estimate(control, split) for split in SCORED}, "selectivity": selectivity}

    def notes(self, asked: Sequence[Runs], best: Runs) -> list[str]:
        notes = super().notes(asked, best)
        answers = (best.folder.read(_ANSWERS) or {}).get("test") if self.runs_beside(best) else None
        if answers and all(answer == answers[0] for answer in answers):
            notes.append(
                "The control task has only one class on test, so its score and the selectivity mean nothing."
            )
        return notes

    def findings(self, curve: Curve) -> Iterator[str]:
        selectivity = _at_best(curve)
        if not (selectivity and curve.verdict):
            return
        doubt = ""
        if selectivity.mean <= 0 < curve.verdict.gain.mean:
            doubt = (
                ": the probe does at least as well on made-up labels, so it could have reached its score by "
                "memorising words"
            )
        elif selectivity.mean > 0 and not (selectivity.interval and selectivity.interval[0] > 0):
            doubt = ", which is not shown to be above 0"
        yield f"Selectivity is {selectivity.mean:.3f}{doubt}."

    def finding_cells(self, curve: Curve) -> dict[str, Cell]:
        selectivity = _at_best(curve)
        return {"selectivity": selectivity and selectivity.mean}

    def doubts(self, gains: Sequence[Curve]) -> Iterator[str]:
        memorisable = sum(selectivity.mean <= 0 for selectivity in filter(None, map(_at_best, gains)))
        if memorisable:
            yield f"In {memorisable} of those above a baseline, selectivity is not positive."

    def clause(self, curve: Curve) -> str:
        if not curve.has(_SELECTIVITY):
            return ""
        choice = "the same parameters" if curve.experiment.is_estimator else "its own epoch"
        if curve.experiment.is_exact:
            choice = "a penalty of its own" if self.was_made_otherwise(curve) else "the real task's penalty"
        return (
            f"selectivity is the test score less that of the same probe, with {choice}, on a control task "
            r"\citep{hewitt2019}"
        )


def _control_problems(subject: Subject) -> RunProblems:
    examples, addresses, real = subject.examples, subject.addresses, subject.problem
    answers = real.shape.items.control_answers(examples, addresses, real.splits["train"])
    control = real.with_answers(examples, addresses, answers)
    return RunProblems(control, examples, addresses, subject.cross_validation)


def _penalties(stored: StoredRun) -> list[float]:
    """The penalty that dev chose in each outer fold. Only an exact probe has any."""
    if "penalty" not in stored:
        return []
    return [fold["penalty"] for fold in stored["folds"]] if "folds" in stored else [stored["penalty"]]


def _at_best(curve: Curve) -> Estimate | None:
    return curve.at_best.measured(_SELECTIVITY) if curve.at_best else None
