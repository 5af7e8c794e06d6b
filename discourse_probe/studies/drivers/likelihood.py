"""``score``: a model's own likelihood."""

from collections.abc import Iterator, Sequence

from discourse_probe.config.methods import LIKELIHOOD
from discourse_probe.config.options import Options
from discourse_probe.data.datasets import Dataset
from discourse_probe.experiments.method import Method
from discourse_probe.experiments.uncached import UncachedSubjects
from discourse_probe.extraction.pipeline import BySource
from discourse_probe.likelihood.method import Likelihood, check_normalisations
from discourse_probe.likelihood.questions import SCORABLE, scored_shape
from discourse_probe.likelihood.requests import Scoring
from discourse_probe.models.checkpoints import ModelSpec
from discourse_probe.studies.drivers.uncached import UncachedDriver
from discourse_probe.tasks import contrast


class LikelihoodDriver(UncachedDriver):
    profile = LIKELIHOOD
    special_options = (*LIKELIHOOD.options, "regions", "target", "expect")

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._scoring = Scoring.of(options)
        check_normalisations(options.likelihood)

    def open(self, spec: ModelSpec, targets: BySource) -> tuple[UncachedSubjects, Method]:
        from discourse_probe.likelihood.subjects import ScoredSubjects  # imports torch

        subjects = ScoredSubjects(spec, self.options, self._scoring)
        return subjects, Likelihood(subjects.scorer, self.options.likelihood)

    def obstacle(self, dataset: Dataset) -> str | None:
        if scored_shape(dataset.task, dataset.shape):
            return None
        advice = " Probe that instead." if dataset.shape.reading.is_trained_on else ""
        return f"A model's likelihood answers {SCORABLE}, and not {dataset.task}.{advice}"

    def idle_options(self, datasets: Sequence[Dataset]) -> Iterator[str]:
        has_choices = any(dataset.shape.reading.has_candidates for dataset in datasets)
        has_contrasts = any(dataset.shape is contrast.SHAPE for dataset in datasets)
        tasks = " or ".join(dict.fromkeys(dataset.task for dataset in datasets))
        if self.options.likelihood.normalize and not (has_choices or has_contrasts):
            yield f"--normalize is for choices, such as nsp, and for contrasts. It has no effect on {tasks}."
        if self.options.reading.expect and not has_contrasts:
            yield f"--expect is for contrasts, and has no effect on {tasks}."
