"""Fine-tuning as a ``Method``: train the model too, cut after each layer in turn."""

import gc
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

from discourse_probe.config.methods import FINETUNING
from discourse_probe.config.options import Options
from discourse_probe.config.spec import Settings
from discourse_probe.config.training import TRAINING_OPTIONS, Training, training_for
from discourse_probe.data.checks import obstacle
from discourse_probe.data.label_maps import label_map
from discourse_probe.errors import DprobeError
from discourse_probe.experiments.method import Batch, Method, Store, Trial
from discourse_probe.experiments.sources import check_labels_apply
from discourse_probe.experiments.subject import Subject
from discourse_probe.extraction.encoder import Encoder
from discourse_probe.extraction.pipeline import (
    datasets_by_model,
    model_specs,
    request_for,
    resolve_checkpoints,
)
from discourse_probe.extraction.poolings import get_pooling
from discourse_probe.extraction.preparation import address_of, examine, tokenise
from discourse_probe.extraction.requests import Request
from discourse_probe.finetuning.model import TunedModel
from discourse_probe.finetuning.trainer import FineTuner
from discourse_probe.log import counted, log, progress
from discourse_probe.parallel.devices import (
    explaining_gpu_failures,
    is_out_of_memory,
    release_gpu_memory,
    resolve_device,
)
from discourse_probe.parallel.torch_state import running_model
from discourse_probe.results.outcomes import Outcome
from discourse_probe.results.provenance import DataSource
from discourse_probe.store.sources import training_sets
from discourse_probe.tasks.protocols import finetuning_recipe


def fine_tunings(options: Options) -> Iterator[tuple["FineTuning", Subject]]:
    """For each model and dataset, the method and its subject."""
    if any(len(parts) > 1 for parts in training_sets(options.data.data, options.cache)):
        raise DprobeError("Fine-tuning takes one dataset at a time, and not A+B.")
    device, requests, refusals = resolve_device(options.compute.device), [], []
    for spec, datasets in datasets_by_model(model_specs(options.models), options).items():
        model, tokenizer = resolve_checkpoints(spec, options.models, None)
        for dataset in datasets:
            cause = obstacle(dataset.shape, dataset.limited(options.data.limit))
            if dataset.shape.items.has_constituents:
                cause = "fine-tuning does not take whole trees"
            if cause:
                refusals.append(f"{dataset.task} on {dataset.name} cannot be learned: {cause}.")
            else:
                requests.append(request_for(model, tokenizer, dataset, "fp32", options))
    if any(request.reads_attention for request in requests):
        raise DprobeError(
            f"Fine-tuning trains on hidden states, so it does not take --pooling {options.features.pooling}."
        )
    if refusals and (options.data.task or not requests):
        raise DprobeError(refusals[0])
    for refusal in dict.fromkeys(refusals):
        log.warning(refusal)
    for request in requests:
        method = FineTuning(request, options, device)
        yield method, method.subject()


class FineTuning(Method):
    profile = FINETUNING

    def __init__(self, request: Request, options: Options, device: str) -> None:
        self._request, self._options, self._device = request, options, device
        self.seeds = options.probes.seed_numbers
        self._family, self._tokens = examine(request.model, request.tokenizer)
        self._entry, self._inputs = tokenise(request, self._family, self._tokens)

    def subject(self) -> Subject:
        request, options = self._request, self._options
        examples, in_order = request.dataset.limited(request.limit), map(address_of, self._inputs)
        subject = Subject(
            entry=self._entry,
            shape=request.dataset.shape,
            pooling=get_pooling(request.pooling or self._entry.default_pooling),
            layers=tuple(request.layers_of(self._family.depth)),
            limit=request.limit,
            examples=examples,
            addresses={split: list(islice(in_order, len(examples[split]))) for split in examples},
            sources=[DataSource.of(request.dataset, request.limit, options.cache)],
            origin=request.dataset.origin,
            labels=label_map(request.dataset.labels),
        )
        labels = label_map(options.data.labels)
        subject = subject.narrowed(labels, options.data.where)
        check_labels_apply(labels, [subject] if options.data.task else [])
        return subject

    def grid(self, subject: Subject) -> list[tuple[Settings, Training]]:
        size, grid = len(subject.problem.batch_bounds()) - 1, []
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
        subject, entry, request = batch.subject, self._entry, self._request
        times = counted(len(batch.trials), "time")
        log.info(f"{entry.task} on {entry.data}: fine-tuning {entry.model} {times} on {self._device}.")
        rows = {row.key: row for model_input in self._inputs for row in model_input.rows}
        size = len(subject.problem.batch_bounds()) - 1

        def tuner_for(layer: int, training: Training) -> FineTuner:
            states = request.protocol.states
            encoder = Encoder(
                request.model,
                self._family,
                self._tokens,
                states,
                layer,
                [self._device],
                request.precision,
                to_train=True,
            )
            model = TunedModel(encoder, rows, layer, subject.pooling.name, entry.features["cls_position"])
            return FineTuner(model, subject.problem, subject.addresses, training.shared)

        total = sum(size * trial.training.epochs for trial in batch.trials)
        with progress("Fine-tuning", total, "examples") as advance:
            for trial in batch.trials:
                [layer] = trial.site.layers
                store(
                    trial,
                    tuner_for(layer, trial.training).train(trial.training.fit(layer, trial.seed), advance),
                )
                gc.collect()  # or the model would live on in a cycle, with its gradients
                release_gpu_memory(self._device)
