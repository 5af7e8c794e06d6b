"""Fine-tuning as a ``Method``: train the model too, cut after each layer in turn."""

import gc
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median_low

from discourse_probe.config.methods import FINETUNING
from discourse_probe.config.options import Options
from discourse_probe.config.spec import Settings
from discourse_probe.config.training import TRAINING_OPTIONS, Fit, Training, training_for
from discourse_probe.errors import DprobeError
from discourse_probe.experiments.cross_validation import OuterFold, TrainDevSplit
from discourse_probe.experiments.method import Batch, Method, Store, Trial
from discourse_probe.experiments.run_problems import RunProblems
from discourse_probe.experiments.subject import Subject
from discourse_probe.extraction.encoder import Encoder
from discourse_probe.finetuning.model import TunedModel
from discourse_probe.finetuning.subjects import TokenisedSubjects
from discourse_probe.finetuning.trainer import FineTuner, runs_by_example
from discourse_probe.log import counted, log, progress
from discourse_probe.parallel.devices import explaining_gpu_failures, is_out_of_memory, release_gpu_memory
from discourse_probe.parallel.torch_state import running_model
from discourse_probe.probing.worker import pooled_outcome
from discourse_probe.results.outcomes import Outcome
from discourse_probe.tasks.problem import Problem
from discourse_probe.tasks.protocols import PROTOCOLS, finetuning_recipe

_Train = Callable[[Problem, TrainDevSplit, Fit], Outcome]
"""Fine-tunes a fresh copy of the model."""


class FineTuning(Method):
    profile = FINETUNING

    def __init__(self, subjects: TokenisedSubjects, options: Options, device: str) -> None:
        self._subjects, self._options, self._device = subjects, options, device
        self.seeds = options.probes.seed_numbers

    def obstacle(self, subject: Subject) -> str | None:
        if subject.shape.items.has_constituents:
            return (
                "fine-tuning does not take whole trees, whose labels come from a second probe that is solved "
                "exactly and gives the model no gradient"
            )
        if subject.shape.items.has_links:
            return "fine-tuning has a linear head, which cannot compare two spans. dprobe probe takes links"
        return None

    def grid(self, subject: Subject) -> list[tuple[Settings, Training]]:
        size, grid = len(subject.problems.plain().batch_bounds()) - 1, []
        for point in self._options.training.grid(TRAINING_OPTIONS):
            training = training_for(finetuning_recipe(subject.shape), size, point)
            grid.append(({"probe": FINETUNING.name, **training.key()}, training))
        return list(grid)

    def run(self, label: str, batches: Sequence[Batch], store: Store) -> None:
        try:
            with running_model(self._options.compute.jobs), explaining_gpu_failures(self._device):
                for index, batch in enumerate(batches):
                    self._run_batch(batch, partial(store, index))
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            raise DprobeError(
                f"Fine-tuning ran out of memory on {self._device}. Try a lower --batch-size or --max-tokens. "
                f"Finished results are kept."
            ) from error

    def _run_batch(self, batch: Batch, store: Callable[[Trial, Outcome], None]) -> None:
        subject, entry, cross_validation = batch.subject, batch.subject.entry, batch.subject.cross_validation
        times = counted(len(batch.trials) * len(cross_validation.training_runs), "time")
        log.info(f"{entry.task} on {entry.data}: fine-tuning {entry.model} {times} on {self._device}.")
        runs = runs_by_example(subject.problem, subject.addresses)
        size = sum(len(runs[example]) for split in cross_validation.training_runs for example in split.train)
        total = sum(size * trial.point.epochs for trial in batch.trials)

        def train(trial: Trial, problem: Problem, split: TrainDevSplit, fit: Fit) -> Outcome:
            tuner = FineTuner(self._load(subject, *trial.site.layers), problem, runs, split, batch.test_sizes)
            outcome = tuner.train(trial.point.shared, fit, advance)
            del tuner
            gc.collect()  # or the model would live on in a cycle, with its gradients
            release_gpu_memory(self._device)
            return outcome

        with progress("Fine-tuning", total, "examples") as advance:
            for trial in batch.trials:
                fit, by_fold = trial.point.fit(trial.site.layer, trial.seed), []
                for outer_fold in cross_validation.outer_folds:
                    by_fold.append(_outcome(partial(train, trial), subject.problems, outer_fold, fit))
                store(trial, pooled_outcome(cross_validation, by_fold))

    def _load(self, subject: Subject, layer: int) -> TunedModel:
        subjects, entry = self._subjects, subject.entry
        model = subjects.model, subjects.family, subjects.tokens
        states = PROTOCOLS[entry.protocol].states
        encoder = Encoder(*model, states, layer, [self._device], entry.precision, to_train=True)
        return TunedModel(encoder, subjects.rows, layer, subject.pooling, entry.features["cls_position"])


def _outcome(train: _Train, problems: RunProblems, outer_fold: OuterFold, fit: Fit) -> Outcome:
    """As for a probe, the final model trains for the median of the inner folds' best epochs, if there are any."""
    inner = []
    for problem, split in zip(problems.folds(outer_fold), outer_fold.inner_folds, strict=True):
        inner.append(train(problem, split, fit))
        if not inner[-1].predictions:
            return Outcome(fit)
    last_epoch = median_low(outcome.epoch for outcome in inner) if inner else None
    final = train(problems.final(outer_fold), outer_fold.final, fit._replace(last_epoch=last_epoch))
    if not final.predictions:
        return Outcome(fit)
    dev = outer_fold.dev_in_order([outcome.predictions["dev"] for outcome in inner or [final]])
    return Outcome(fit, final.epoch, {"dev": dev, "test": final.predictions["test"]})
