"""From options to subjects, for a method that runs the model itself and reads no cached features."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace

from discourse_probe.config.objects import Rows
from discourse_probe.config.options import Options
from discourse_probe.data.contrast_files import expecting
from discourse_probe.data.datasets import Dataset
from discourse_probe.data.label_maps import label_map
from discourse_probe.errors import DprobeError
from discourse_probe.experiments.joining import joined
from discourse_probe.experiments.sources import check_labels_apply, report_left_out
from discourse_probe.experiments.subject import Subject
from discourse_probe.extraction.pipeline import BySource, resolve_checkpoints
from discourse_probe.models.checkpoints import ModelSpec
from discourse_probe.store.sources import training_sets
from discourse_probe.tasks import contrast


class UncachedSubjects(ABC):
    """One model's subjects. One that cannot be had is an error if it is all there is, and otherwise left out."""

    def __init__(self, spec: ModelSpec, options: Options, targets: BySource) -> None:
        """``targets`` are the datasets of ``--eval-data``."""
        from discourse_probe.extraction.preparation import examine  # imports torch

        self._options, self._targets = options, targets
        self.model, self._tokenizer = resolve_checkpoints(spec, options.models, None)
        self.family, self.tokens = examine(self.model, self._tokenizer)
        self._subjects: dict[tuple[str, str], Subject] = {}
        self.left_out: list[tuple[str, DprobeError]] = []
        """The test sets that could not be had."""

    def sources(self, datasets: BySource) -> list[Subject]:
        """The subjects to train on, with their labels and conditions."""
        options, labels = self._options, label_map(self._options.data.labels)
        subjects, left_out = {}, []
        for sources in training_sets(options.data.data or list(datasets), options.cache, options.needs_train):
            for task in dict.fromkeys(dataset.task for source in sources for dataset in datasets[source]):
                try:
                    together = [_dataset(datasets, source, task) for source in sources]
                except DprobeError as error:
                    left_out.append((f"{task} on {'+'.join(map(str, sources))}", error))
                    continue
                parts = [self.subject(dataset).narrowed(labels, options.data.where) for dataset in together]
                subject = joined(parts)
                subjects[subject.title] = subject
        report_left_out(left_out, list(subjects))
        check_labels_apply(labels, list(subjects.values()) if options.data.task else [])
        return list(subjects.values())

    def test_sets(self, source: Subject) -> Iterator[Subject]:
        """A source's task in each ``--eval-data``. Its own dataset counts only where ``--data`` names it too."""
        for name in self._targets if source.examples["train"] or self._options.data.data else ():
            try:
                dataset = _dataset(self._targets, name, source.entry.task)
            except DprobeError as error:
                self.left_out.append((f"{source.title}, tested on {name}", error))
                continue
            if self._options.data.data or dataset.name != source.entry.data:
                yield self.subject(dataset)

    @abstractmethod
    def _new_subject(self, dataset: Dataset) -> Subject: ...

    def subject(self, dataset: Dataset) -> Subject:
        key = dataset.name, dataset.task
        if key not in self._subjects:
            self._subjects[key] = self._expecting(self._new_subject(dataset), dataset)
        return self._subjects[key]

    def _expecting(self, subject: Subject, dataset: Dataset) -> Subject:
        """A contrast with the expectations of ``--expect``, which are checked against all of the dataset's items."""
        expectations = self._options.reading.expect
        if not (expectations and dataset.shape is contrast.SHAPE):
            return subject
        dataset = replace(dataset, splits=expecting(dataset.splits, expectations))
        return replace(subject, examples=dataset.limited(subject.limit))


def _dataset(datasets: BySource, source: str | Rows, task: str) -> Dataset:
    for dataset in datasets[source]:
        if dataset.task == task:
            return dataset
    raise DprobeError(f"There are no examples of {task} in {source} that can be read in this way.")
