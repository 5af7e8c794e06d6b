"""``Driver``: what takes a method from an experiment's options to its subjects, and hands those to the planner."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

from discourse_probe.config.methods import MethodProfile
from discourse_probe.config.options import Options
from discourse_probe.data.datasets import Dataset
from discourse_probe.data.label_maps import label_map
from discourse_probe.errors import DprobeError
from discourse_probe.evidence.interface import Planning
from discourse_probe.experiments.joining import joined
from discourse_probe.experiments.method import Method
from discourse_probe.experiments.sources import check_labels_apply
from discourse_probe.experiments.subject import Subject
from discourse_probe.extraction.pipeline import Confirm
from discourse_probe.models.checkpoints import ModelSpec
from discourse_probe.parallel.resources import Resources
from discourse_probe.studies.data import StudyData
from discourse_probe.studies.planner import plan
from discourse_probe.studies.records import Run, leave_out

TrainingSets = Sequence[Sequence[Dataset]]
"""For each ``--data`` and task, the datasets that are used as one."""


@dataclass(frozen=True)
class Study:
    """What the experiments of one ``run`` share."""

    done: Run
    data: StudyData
    confirm: Confirm | None


class Driver(ABC):
    """One method with one experiment's options. Making one checks those, before any work is done."""

    profile: ClassVar[MethodProfile]
    special_options: ClassVar[Collection[str]] = ()
    """The options that it takes, and that some other method does not."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.resources, self._labels = Resources.of(options.compute), label_map(options.data.labels)

    def check_among(self, drivers: Sequence[Self]) -> None:  # noqa: B027
        """Fail for an option that has no effect in any of a study's experiments of this method."""

    @abstractmethod
    def run_model(self, spec: ModelSpec, sets: TrainingSets, study: Study, is_only_method: bool) -> None:
        """Add one model's results to the study's, or in a dry run its work. What fails is left out.

        A task that was asked for and that the method cannot take is a failure only if it ``is_only_method``.
        """

    def _planned(
        self,
        parts: Sequence[Subject],
        method: Method,
        done: Run,
        test_sets: Callable[[Subject], Iterable[Subject]],
    ) -> list[Subject]:
        """The experiments on some datasets together. A test set that cannot be used is left out."""
        options = self.options
        source = joined([part.narrowed(self._labels, options.data.where) for part in parts])
        check_labels_apply(self._labels, [source] if options.data.task else [])
        subjects, refused = plan(source, method, Planning(options, test_sets, partial(leave_out, done)))
        for subject, message in refused:
            if subject.title == source.title:
                raise DprobeError(message)
        by_target = {subject.sources[-1].name: message for subject, message in refused}
        for target, message in by_target.items():
            leave_out(done, f"{source.name}, tested on {target}", DprobeError(message))
        return subjects


def title_of(model: str, datasets: Sequence[Dataset]) -> str:
    """What messages call a model's work on some datasets together."""
    return f"{model} for {datasets[0].task} on {'+'.join(sorted(dataset.name for dataset in datasets))}"
