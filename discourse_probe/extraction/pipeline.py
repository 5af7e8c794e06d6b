"""Stage one: decide what the cache lacks, and have only that encoded."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, groupby
from pathlib import Path
from typing import Any

from discourse_probe.config.objects import Rows
from discourse_probe.config.options import PRECISIONS, ModelOptions, Options
from discourse_probe.data.checks import is_for_testing, obstacle
from discourse_probe.data.datasets import SAMPLE, Dataset
from discourse_probe.data.sample import DEMONSTRATION
from discourse_probe.errors import DprobeError
from discourse_probe.extraction.context_notes import context_notes
from discourse_probe.extraction.fitting import fitting_datasets
from discourse_probe.extraction.outdated import is_to_be_refined, needs_examining
from discourse_probe.extraction.poolings import applying_poolings, are_usual, span_form
from discourse_probe.extraction.records import Extraction
from discourse_probe.extraction.requests import Request, Work
from discourse_probe.files.checksummed import DamagedFile
from discourse_probe.log import log
from discourse_probe.models.checkpoints import (
    Checkpoint,
    ModelSpec,
    parse_model,
    resolve_model,
    resolve_tokenizer,
)
from discourse_probe.models.naming import with_free_model_name
from discourse_probe.models.run_folders import at_revisions, each_checkpoint, run_tokenizer
from discourse_probe.parallel.resources import Resources
from discourse_probe.store.catalog import INPUT_VERSION, Catalog, Entry, rows_of
from discourse_probe.store.collector import collector_paused
from discourse_probe.store.features import ENCODING_VERSION, FeatureSet, read_manifest, set_folder
from discourse_probe.store.snapshots import Snapshots
from discourse_probe.store.sources import check_stored_tasks, default_data, read_data, training_sets
from discourse_probe.store.upkeep import tidy
from discourse_probe.tasks.protocols import PROTOCOLS, STANDARD
from discourse_probe.tasks.reading import Reader

Confirm = Callable[[str], bool]
BySource = Mapping[str | Rows, list[Dataset]]
"""For each name, path or set of rows, a dataset for each of its tasks."""


def extract_features(options: Options, confirm: Confirm | None) -> list[Work]:
    """Run each model over its data. All that can be checked quickly is checked before the first model runs."""
    resources, specs = Resources.of(options.compute), model_specs(options.models)
    if not options.action.dry_run:
        tidy(options.cache)
    with collector_paused():
        datasets = {spec: _distinct(read) for spec, read in datasets_by_model(specs, options).items()}
    for dataset in _distinct(datasets):
        cause = obstacle(dataset.shape, dataset.splits)
        if cause and not is_for_testing(dataset.splits):
            log.warning(f"{dataset.task} on {dataset.name} cannot be probed: {cause}.")
    with collector_paused():
        requests = [requests_for(spec, datasets[spec], options, resources) for spec in specs]
    return [
        work for model_requests in requests for work in serve(model_requests, options, resources, confirm)
    ]


def model_specs(options: ModelOptions) -> list[ModelSpec]:
    specs = []
    for model in at_revisions(options):
        checkpoints = each_checkpoint(parse_model(model), has_tokenizer=bool(options.tokenizer))
        specs += checkpoints[-1:] if options.random_init else checkpoints
    if not specs:
        raise DprobeError("Name a model with --model, such as --model roberta-base.")
    for spec in specs:
        if any(other.name == spec.name and other != spec for other in specs):
            raise DprobeError(f"Two models are named {spec.name}. Give each its own name, as NAME=MODEL.")
    return [spec.untrained(options.init_seed or 1) for spec in specs] if options.random_init else specs


def datasets_by_model(specs: Sequence[ModelSpec], options: Options) -> dict[ModelSpec, BySource]:
    """The datasets that were named, or else those of each model's language. Each is read once."""
    check_stored_tasks(options.data.task, options.cache)
    by_language: dict[str, BySource] = {}
    by_model = {}
    for spec in specs:
        language = "" if options.data.data else options.reading.lang or spec.language
        if language not in by_language:
            sources = options.data.data or default_data(
                options.cache, language, needs_train=options.needs_train
            )
            by_language[language] = read_datasets(sources, options, {})
        by_model[spec] = by_language[language]
    return by_model


def add_datasets(datasets: dict[tuple[str, str], Dataset], read: Sequence[Dataset]) -> None:
    """Add some datasets to those that a command has, by name and task."""
    for dataset in read:
        if datasets.setdefault((dataset.name, dataset.task), dataset).splits != dataset.splits:
            raise DprobeError(f"Two datasets are named {dataset.name}. Name each, as --data NAME=PATH.")


def read_datasets(sources: Sequence[str | Rows], options: Options, earlier: BySource) -> BySource:
    """What a model can read of some sources, under names that clash with none of the ``earlier`` datasets."""
    tasks, by_source = options.data.task, {}
    known = {(dataset.name, dataset.task): dataset for dataset in _distinct(earlier)}
    for source in dict.fromkeys(chain.from_iterable(training_sets(sources, options.cache, to_train=False))):
        read = earlier.get(source) or read_data(
            source,
            tasks,
            options.cache,
            options.reading,
            list(known.values()),
            needs_train=options.needs_train,
        )
        add_datasets(known, read)
        by_source[source] = [known[dataset.name, dataset.task] for dataset in read]
        if not read:
            log.info(f"{source} has no examples of {' or '.join(tasks)}.")
    datasets = _distinct(by_source)
    lacking = [task for task in tasks if all(dataset.task != task for dataset in datasets)]
    if lacking:
        where = ", ".join(map(str, sources))
        raise DprobeError(f"There are no examples of {' or '.join(lacking)} in {where}.")
    fitting = set(map(id, fitting_datasets(datasets, options)))
    return {
        source: [dataset for dataset in read if id(dataset) in fitting] for source, read in by_source.items()
    }


def _distinct(groups: Mapping[Any, list[Dataset]]) -> list[Dataset]:
    return list({id(dataset): dataset for dataset in chain(*groups.values())}.values())


def resolve_checkpoints(
    spec: ModelSpec, options: ModelOptions, cache: Path | None
) -> tuple[Checkpoint, Checkpoint | None]:
    """A model, and its tokenizer if that is given apart. A ``cache`` remembers the digests of folders."""
    trusted, tokenizer = options.trust_remote_code, None
    if source := options.tokenizer or run_tokenizer(spec):
        tokenizer = resolve_tokenizer(parse_model(source), cache, trusted)
    return resolve_model(spec, cache, trusted), tokenizer


def requests_for(
    spec: ModelSpec, datasets: Sequence[Dataset], options: Options, resources: Resources
) -> list[Request]:
    """A request for each dataset, in the precision that was asked for or that the cache has."""
    cache = options.cache
    remembering = cache if cache.exists() or not options.action.dry_run else None
    model, tokenizer = resolve_checkpoints(spec, options.models, remembering)
    entries = Catalog(cache).entries()
    model = with_free_model_name(model, entries)
    protocol = options.features.protocol or STANDARD.name
    if options.features.precision:
        precisions = [options.features.precision] * len(datasets)
    else:
        precisions = _precisions(entries, model, datasets, protocol, resources)
    requests = []
    pooling_is_used = any(dataset.shape.reading.takes_other_poolings for dataset in datasets)
    for dataset, precision in zip(datasets, precisions, strict=True):
        request = request_for(model, tokenizer, dataset, precision, options)
        has_fixed_pooling = pooling_is_used and not dataset.shape.reading.takes_other_poolings
        requests.append(replace(request, pooling=None) if has_fixed_pooling else request)
    return requests


def request_for(
    model: Checkpoint, tokenizer: Checkpoint | None, dataset: Dataset, precision: str, options: Options
) -> Request:
    """A pooling is held against the tasks that were named. The others keep what they have."""
    features, protocol = options.features, PROTOCOLS[options.features.protocol or STANDARD.name]
    usual_limits = protocol.max_tokens(dataset.task, dataset.shape, features.framing.in_context)
    limits = features.token_limits(dataset.task, usual_limits)
    pooling = (
        features.pooling if options.data.task or _follows(features.pooling, dataset.shape.reading) else None
    )
    limit, layers, framing = dataset.effective_limit(options.data.limit), features.layers, features.framing
    return Request(model, tokenizer, dataset, protocol, precision, limits, pooling, layers, limit, framing)


def _follows(pooling: str | None, reading: Reader) -> bool:
    """Whether a task that was not named gets the pooling that was."""
    if reading.reads_spans(in_context=False):
        return reading.takes_other_poolings and pooling in applying_poolings(span_form(reading))
    return bool(reading.texts_per_row)


def serve(
    requests: Sequence[Request], options: Options, resources: Resources, confirm: Confirm | None
) -> list[Work]:
    """Carry out the requests for one model, or in a dry run foresee them."""
    done = []
    for _, same_encoder in groupby(requests, lambda request: (request.precision, request.reads_attention)):
        if options.action.dry_run:
            from discourse_probe.extraction.encoding import foresee  # imports torch and transformers

            done += foresee(list(same_encoder), options.cache, resources)
        else:
            done += _serve(list(same_encoder), options.cache, resources, confirm)
    return done


def _precisions(
    entries: list[Entry], model: Checkpoint, datasets: Sequence[Dataset], protocol: str, resources: Resources
) -> list[str]:
    """For each dataset, the cached precision. A dataset that has none follows the others, but never into int8."""
    ranked = sorted(entries, key=lambda entry: (not entry.runs, PRECISIONS.index(entry.precision)))
    preferred: dict[tuple[str, str], str] = {}
    for entry in ranked:
        if (entry.commit, entry.protocol) == (model.commit, protocol):
            preferred.setdefault((entry.data, entry.task), entry.precision)
    cached = [preferred.get((dataset.name, dataset.task)) for dataset in datasets]
    usual = next((precision for precision in PRECISIONS if precision in cached and precision != "int8"), None)
    if not (usual or all(cached)) and (gpu := resources.gpu()):
        from discourse_probe.models.families import safe_precision
        from discourse_probe.models.loading import load_config

        usual = safe_precision(load_config(model), gpu.bf16)
    return [precision or usual or "fp32" for precision in cached]


def _serve(requests: list[Request], cache: Path, resources: Resources, confirm: Confirm | None) -> list[Work]:
    """Serve requests that one encoder can. Only those that the cache lacks go to it."""
    entries = Catalog(cache).entries()
    hits = [_hit(request, entries, cache) for request in requests]
    misses = [request for request, hit in zip(requests, hits, strict=True) if hit is None]
    done: list[Work] = []
    if misses:
        with collector_paused():
            from discourse_probe.extraction.encoding import encode  # imports torch and transformers

        on_cpu = misses[0].precision == "int8" and not resources.device
        done = encode(misses, cache, replace(resources, device="cpu") if on_cpu else resources, confirm)
    return [hit or done.pop(0) for hit in hits]


@collector_paused()
def _hit(request: Request, entries: Sequence[Entry], cache: Path) -> Work | None:
    """Serve a request from the catalog alone, if every row of it is stored."""
    start = time.perf_counter()
    catalog = Catalog(cache)
    if request.framing.chat:  # a loaded tokenizer's digest does not cover its chat template
        return None
    matching = list(filter(request.matches, entries))
    # Another pass may have the usual poolings too, but stage two takes it only where there is no usual one.
    for entry in [entry for entry in matching if are_usual(entry.poolings)] or matching:
        is_current = (entry.input_version, entry.features["encoding"]) == (INPUT_VERSION, ENCODING_VERSION)
        if is_to_be_refined(entry, cache):
            log.info(
                f"An earlier dprobe made the bf16 features of {entry.model} for {entry.task} on {entry.data}, with "
                f"more rounding. New ones will replace them."
            )
            continue
        if not is_current or needs_examining(entry, cache):
            continue
        try:
            index = catalog.index(entry)
        except DamagedFile:
            continue
        layers = request.layers_of(entry.depth)
        keys = [entry.example_key(example) for example in request.examples]
        features = FeatureSet(set_folder(cache, entry.features))
        is_sound = not features.damaged and read_manifest(features.folder)
        addresses = {key: index[key] for key in keys if key in index}
        has_examples = len(addresses) == len(set(keys))
        if is_sound and has_examples and features.has(rows_of(addresses), entry.with_baseline(layers)):
            Snapshots(cache).save(request.dataset)
            entry = replace(entry, source=request.model.spec.location, user_named=request.model.spec.named)
            entry = _with_present_patches(entry, request.model.spec)
            catalog.finish(entry, index, request.dataset, request.run_of(entry.depth), features)
            return Work(request, entry, layers, index, seconds=time.perf_counter() - start)
    return None


def _with_present_patches(entry: Entry, spec: ModelSpec) -> Entry:
    """A loaded model's hooks are no part of its key, so the caveat about them follows the object that was given."""
    if spec.loaded is None:
        return entry
    # The caller has imported torch already.
    from discourse_probe.models.in_memory import UNPATCHED, patch_caveats

    others = [caveat for caveat in entry.caveats if caveat != UNPATCHED]
    return replace(entry, caveats=[*others, *patch_caveats(spec.loaded)])


def record_of(work: Work) -> Extraction:
    request, entry = work.request, work.entry
    addresses = (work.index[entry.example_key(example)] for example in request.examples if work.index)
    notes = [*entry.caveats, *context_notes(entry, request.examples, addresses)]
    return Extraction(
        model=entry.model,
        data=entry.data,
        task=entry.task,
        protocol=entry.protocol,
        commit=entry.commit,
        precision=entry.precision,
        layers=list(work.layers),
        poolings=entry.poolings,
        **vars(entry.framing),
        examples=len(request.examples),
        encoded=work.encoded,
        tokens=work.tokens,
        seconds=work.seconds,
        bytes=work.bytes,
        notes=[*notes, *([DEMONSTRATION] if entry.data == SAMPLE else [])],
    )
