"""Fine-tuning: train the model too, cut after each layer in turn."""

import gc
from itertools import islice, product

from discourse_probe.config.options import Options
from discourse_probe.config.training import TRAINING_OPTIONS, Training, training_for
from discourse_probe.data.checks import obstacle
from discourse_probe.data.label_maps import label_map
from discourse_probe.errors import DprobeError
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
from discourse_probe.files.atomic import check_writable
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
from discourse_probe.probing.baseline_files import store_baselines
from discourse_probe.probing.experiments import Subject
from discourse_probe.probing.pipeline import report_refusals, warn_of_failures
from discourse_probe.probing.sources import check_labels_apply
from discourse_probe.probing.validation import check_groups
from discourse_probe.results.experiment import FINETUNE
from discourse_probe.results.folders import ResultFolder
from discourse_probe.results.listing import results_of
from discourse_probe.results.provenance import DataSource
from discourse_probe.results.records import Result
from discourse_probe.results.superseding import supersede
from discourse_probe.store.sources import training_sets
from discourse_probe.tasks.protocols import finetuning_recipe


def finetune_models(options: Options) -> list[Result]:
    """The results of each model, dataset, layer and seed. Only those that are not stored are trained."""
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
    report_refusals(refusals, fatal=bool(options.data.task) or not requests)
    try:
        with running_model(options.compute.jobs), explaining_gpu_failures(device):
            results = [result for request in requests for result in _serve(request, options, device)]
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise DprobeError(
            f"Fine-tuning ran out of memory on {device}. Try a lower --batch-size or --max-tokens. "
            f"Finished results are kept."
        ) from error
    warn_of_failures(results)
    return results


def _serve(request: Request, options: Options, device: str) -> list[Result]:
    family, tokens = examine(request.model, request.tokenizer)
    layers, seeds = request.layers_of(family.depth), options.probes.seed_numbers
    entry, inputs = tokenise(request, family, tokens)
    examples, in_order = request.dataset.limited(request.limit), map(address_of, inputs)
    subject = Subject(
        entry=entry,
        shape=request.dataset.shape,
        pooling=get_pooling(request.pooling or entry.default_pooling),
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
    check_groups([subject] if options.data.task else [], options.probes.by)
    cause = obstacle(subject.shape, subject.examples)
    if cause:
        raise DprobeError(f"{subject.title} cannot be learned: {cause}.")
    size = len(subject.problem.batch_bounds()) - 1
    grid: dict[ResultFolder, Training] = {}
    for point in options.training.grid(TRAINING_OPTIONS):
        training = training_for(finetuning_recipe(subject.shape), size, point)
        grid[subject.folder(options.results, {"probe": FINETUNE, **training.key()})] = training
    supersede(options.results, list(grid))
    wanted = list(product(grid, layers, seeds))
    todo = [(folder, layer, seed) for folder, layer, seed in wanted if not folder.load(layer, seed)]
    if len(todo) < len(wanted):
        log.info(f"Reused {counted(len(wanted) - len(todo), 'stored result')}.")
    rows = {row.key: row for model_input in inputs for row in model_input.rows}

    def tuner_for(layer: int, training: Training) -> FineTuner:
        states = request.protocol.states
        encoder = Encoder(
            request.model, family, tokens, states, layer, [device], request.precision, to_train=True
        )
        model = TunedModel(encoder, rows, layer, subject.pooling.name, entry.features["cls_position"])
        return FineTuner(model, subject.problem, subject.addresses, training.shared)

    if todo:
        check_writable(options.results)
        log.info(
            f"{entry.task} on {entry.data}: fine-tuning {entry.model} {counted(len(todo), 'time')} on {device}."
        )
        with progress(
            "Fine-tuning", sum(size * grid[folder].epochs for folder, _, _ in todo), "examples"
        ) as advance:
            for folder, layer, seed in todo:
                folder.save(
                    layer, tuner_for(layer, grid[folder]).train(grid[folder].fit(layer, seed), advance)
                )
                gc.collect()  # or the model would live on in a cycle, with its gradients
                release_gpu_memory(device)
    for folder in grid:
        folder.describe()
        if todo or options.probes.by:
            folder.keep_attributes(subject.attribute_columns)
    store_baselines([(subject, list(grid))])
    return results_of(list(grid), layers, seeds, by=options.probes.by)
