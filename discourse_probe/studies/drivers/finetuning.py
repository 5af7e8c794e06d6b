"""``finetune``: train the model too."""

from dataclasses import replace

from discourse_probe.config.methods import FINETUNING
from discourse_probe.config.options import Options
from discourse_probe.errors import DprobeError
from discourse_probe.experiments.method import Method
from discourse_probe.experiments.uncached import UncachedSubjects
from discourse_probe.extraction.pipeline import BySource
from discourse_probe.extraction.poolings import get_pooling
from discourse_probe.models.checkpoints import ModelSpec
from discourse_probe.parallel.devices import resolve_device
from discourse_probe.studies.drivers.uncached import UncachedDriver


class FineTuningDriver(UncachedDriver):
    profile = FINETUNING

    def __init__(self, options: Options) -> None:
        options.check_test_data()
        pooling = options.features.pooling
        if pooling and get_pooling(pooling).reads_attention:
            raise DprobeError(
                f"Fine-tuning trains on hidden states, so it does not take --pooling {pooling}."
            )
        self._device = resolve_device(options.compute.device)
        # Folds multiply the cost, so a small dev split does not bring them about.
        validation = replace(options.validation, folds=options.validation.folds or 0)
        super().__init__(replace(options, validation=validation))

    def open(self, spec: ModelSpec, targets: BySource) -> tuple[UncachedSubjects, Method]:
        from discourse_probe.finetuning.method import FineTuning  # imports torch
        from discourse_probe.finetuning.subjects import TokenisedSubjects

        subjects = TokenisedSubjects(spec, self.options, targets)
        return subjects, FineTuning(subjects, self.options, self._device)
