"""``intervene``: edits to a running model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from discourse_probe.config.editing import SWAP, EditOptions
from discourse_probe.config.methods import INTERVENTION
from discourse_probe.config.options import Options
from discourse_probe.data.datasets import Dataset
from discourse_probe.experiments.method import Method
from discourse_probe.experiments.subject import Subject
from discourse_probe.experiments.uncached import UncachedSubjects
from discourse_probe.extraction.pipeline import BySource
from discourse_probe.log import log
from discourse_probe.models.checkpoints import ModelSpec
from discourse_probe.reporting.edit_records import site_records
from discourse_probe.results.records import Result
from discourse_probe.studies.drivers.likelihood import LikelihoodDriver
from discourse_probe.studies.records import Workload
from discourse_probe.studies.sweep import Sweep
from discourse_probe.tasks import contrast

if TYPE_CHECKING:
    from discourse_probe.intervention.method import Intervening


class InterventionDriver(LikelihoodDriver):
    profile = INTERVENTION
    special_options = (*LikelihoodDriver.special_options, *EditOptions.declared(), "erase")

    def __init__(self, options: Options) -> None:
        self._key = options.editing.key(options.validation.erase)
        super().__init__(options.without(["erase"]))  # which to the planner would mean a probe's erasure

    def open(self, spec: ModelSpec, targets: BySource) -> tuple[UncachedSubjects, Method]:
        from discourse_probe.intervention.method import Intervening  # imports torch
        from discourse_probe.likelihood.subjects import ScoredSubjects

        subjects = ScoredSubjects(spec, self.options.without(["layers", "all_layers"]), self._scoring)
        return subjects, Intervening(subjects, self.options, self._key)

    def obstacle(self, dataset: Dataset) -> str | None:
        if self.options.editing.edit == SWAP and dataset.shape is not contrast.SHAPE:
            return f"A swap needs the conditions of a contrast, such as --data suites, and {dataset.task} has none."
        return super().obstacle(dataset)

    def carry_out(self, subjects: Sequence[Subject], method: Method) -> list[Result]:
        """All the untouched behaviours come first, since their tests are corrected together."""
        untouched = {result.id: result for result in super().carry_out(subjects, method)}
        results: list[Result] = []
        for subject in subjects:
            [folder] = Sweep(subject, method, self.options).folders
            result = untouched[folder.id]
            if self.options.editing.edit != SWAP and not (result.gain and result.gain["significant"]):
                log.warning(f"{subject.name}: the untouched model is not shown to beat its baselines.")
            results += site_records(result, cast("Intervening", method).edit(subject, folder))
        return results

    def _workloads(self, planned: Sequence[Subject], method: Method) -> Iterator[Workload]:
        """Every edit of every layer that is not stored reads each text again."""
        editing = cast("Intervening", method)
        for subject in planned:
            [workload], [folder] = (
                super()._workloads([subject], method),
                Sweep(subject, method, self.options).folders,
            )
            stored = len(editing.stored_layers(subject, folder))
            runs = (len(editing.layers) - stored) * (1 + self.options.editing.random_edits)
            yield replace(
                workload,
                layers=len(editing.layers),
                stored=stored,
                texts=runs * method.texts_to_read(subject),
            )
