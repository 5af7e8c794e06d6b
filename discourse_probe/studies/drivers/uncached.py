"""The driver of a method that runs the model itself. It serves both the method's own command and a study."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

from discourse_probe.data.datasets import Dataset
from discourse_probe.errors import DprobeError
from discourse_probe.experiments.method import Method
from discourse_probe.experiments.subject import Subject
from discourse_probe.experiments.uncached import UncachedSubjects
from discourse_probe.extraction.pipeline import BySource
from discourse_probe.grouping import grouped
from discourse_probe.log import log
from discourse_probe.models.checkpoints import ModelSpec
from discourse_probe.results.records import Result
from discourse_probe.studies.drivers.interface import Driver, Study, TrainingSets, title_of
from discourse_probe.studies.planner import carry_out
from discourse_probe.studies.records import Workload, going_on, leave_out
from discourse_probe.studies.sweep import Sweep


class UncachedDriver(Driver):
    @abstractmethod
    def open(self, spec: ModelSpec, targets: BySource) -> tuple[UncachedSubjects, Method]:
        """A model's subjects and method, without loading its weights. ``targets`` are those of ``--eval-data``."""

    def obstacle(self, dataset: Dataset) -> str | None:
        """Why the method cannot take a dataset's task, if it cannot: a whole sentence."""
        return None

    def idle_options(self, datasets: Sequence[Dataset]) -> Iterator[str]:
        """A sentence for each option that was given, and has no effect on any of the datasets."""
        return iter(())

    def carry_out(self, subjects: Sequence[Subject], method: Method) -> list[Result]:
        return carry_out(subjects, method, self.options)

    def run_model(self, spec: ModelSpec, sets: TrainingSets, study: Study, is_only_method: bool) -> None:
        options, done = self.options, study.done
        fitting = [parts for parts in sets if not self.obstacle(parts[0])]
        for parts in sets:
            cause, what = self.obstacle(parts[0]), self._title(spec, parts)
            if cause and is_only_method and (options.data.task or not fitting):
                leave_out(done, what, DprobeError(cause))
            elif cause:
                log.info(f"Leaving out {what}. {cause}")
        if not fitting:
            return
        for message in self.idle_options([parts[0] for parts in fitting]):
            log.warning(message)
        subjects, method = self.open(spec, {})
        with method.keeping_model():
            for parts in fitting:
                with going_on(done, self._title(spec, parts)):
                    sources = list(map(subjects.subject, parts))
                    planned = self._planned(sources, method, done, subjects.test_sets)
                    if options.action.dry_run:
                        done.workloads += self._workloads(planned, method)
                    else:
                        log.info(f"{title_of(spec.name, parts)}: {self.profile.activity}.")
                        done.results += self.carry_out(planned, method)

    def _title(self, spec: ModelSpec, datasets: Sequence[Dataset]) -> str:
        return f"{title_of(spec.name, datasets)} ({self.profile.name})"

    def _workloads(self, planned: Sequence[Subject], method: Method) -> Iterator[Workload]:
        """Subjects that run together, as a contrast's expectations do, share their texts and are one workload."""
        for together in grouped(planned, lambda subject: subject.training_key).values():
            subject = together[0].with_test_of(together)
            entry, sites = subject.entry, method.sites(subject)
            stored = set(sites).intersection(
                *(Sweep(member, method, self.options).stored_sites() for member in together)
            )
            yield Workload(
                model=entry.model,
                data=entry.data,
                task=entry.task,
                method=self.profile.name,
                examples=sum(len(subject.examples[split]) for split in subject.scored_splits),
                layers=len(sites),
                stored=len(stored),
                texts=0 if len(stored) == len(sites) else method.texts_to_read(subject),
            )
