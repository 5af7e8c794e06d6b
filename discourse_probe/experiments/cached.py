"""From the options of stage two to the cached features that they mean."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from discourse_probe.config.declaring import flag
from discourse_probe.config.values import format_layers
from discourse_probe.data.datasets import Dataset
from discourse_probe.errors import DprobeError
from discourse_probe.experiments.missing_features import (
    command_for,
    flags_of,
    lacking_pooling,
    not_cached,
    title,
)
from discourse_probe.experiments.queries import Query, datasets_meant
from discourse_probe.experiments.stale_features import without_stale
from discourse_probe.experiments.subject import Subject
from discourse_probe.extraction.poolings import are_usual
from discourse_probe.extraction.requests import Work, check_layers
from discourse_probe.grouping import grouped
from discourse_probe.log import log
from discourse_probe.results.provenance import DataSource
from discourse_probe.store.catalog import Catalog, Entry
from discourse_probe.store.features import FeatureSet, set_folder
from discourse_probe.store.migrations import BEFORE_CORRECTIONS, check_stored_test
from discourse_probe.store.sources import current_data, default_data, holds_only_contrasts
from discourse_probe.tasks import CONTRAST, TASKS, check_tasks, task_order
from discourse_probe.tasks.contrast_items import NOT_TRAINED


@dataclass(frozen=True, kw_only=True)
class CachedSubject(Subject):
    """A subject whose features are all in the cache."""

    features: FeatureSet


def find_entries(query: Query) -> list[tuple[Entry, Dataset]]:
    """One entry for each model, dataset, task and protocol that the query asks for."""
    everything = Catalog(query.cache).entries()
    check_tasks(query.tasks, (entry.task for entry in everything))
    by_model = query.entries_by_model(everything) or {"": everything}
    meant = {id(entry) for entries in by_model.values() for entry in entries}
    entries = [entry for entry in everything if id(entry) in meant and _has_form(entry, query)]
    named_data = query.data
    if query.lang and not query.data:
        query = replace(query, data=default_data(query.cache, query.lang))
    by_spec = {spec: datasets_meant(spec, query.cache, entries) for spec in query.data}
    contrasts = [spec for spec in named_data if not by_spec[spec] and holds_only_contrasts(spec, query.cache)]
    _leave_out_contrasts(contrasts, query)
    named_data = [spec for spec in named_data if spec not in contrasts]
    if by_spec:
        asked = set().union(*by_spec.values())
        entries = [entry for entry in entries if (entry.data, entry.task) in asked]
    if query.features.max_tokens is not None:
        entries = [entry for entry in entries if entry.max_tokens == query.max_tokens_for(entry)]
    kept = set(map(id, entries))
    for model, cached in by_model.items():
        held = {(entry.data, entry.task) for entry in cached if id(entry) in kept}
        for spec in named_data:
            if held.isdisjoint(by_spec[spec]):
                raise not_cached(query, everything, cached, model, spec, "")
        for task in query.tasks:
            if task not in {held_task for _, held_task in held}:
                raise not_cached(query, everything, cached, model, "", task)
        if not held:
            raise not_cached(query, everything, cached, model, "", "")
    datasets: dict[tuple[str, str], Dataset | None] = {}
    for read in by_spec.values():
        datasets |= {key: dataset for key, dataset in read.items() if dataset}
    chosen = []
    for entry in _one_form_each(entries, query):
        key = entry.data, entry.task
        dataset = datasets[key] = datasets.get(key) or current_data(*key, query.cache)
        check_stored_test(dataset.name, dataset.splits)
        chosen.append((entry, dataset))
    return without_stale(chosen, everything, query)


def _leave_out_contrasts(specs: Sequence[str], query: Query) -> None:
    """A contrast has no features. It is an error if its task was named, or if there is no other data."""
    tasks = [task for task in query.tasks if TASKS.get(task) == CONTRAST]
    if tasks or (specs and len(specs) == len(query.data)):
        raise DprobeError(f"Cannot use {[*specs, *tasks][0]}: {NOT_TRAINED}.")
    for spec in specs:
        log.info(f"Leaving out {spec}: {NOT_TRAINED}.")


def _has_form(entry: Entry, query: Query) -> bool:
    return (
        (not query.tasks or entry.task in query.tasks)
        and query.features.protocol in (None, entry.protocol)
        and query.features.precision in (None, entry.precision)
        and query.fits_framing(entry)
    )


def select(entry: Entry, dataset: Dataset, query: Query) -> CachedSubject:
    """An entry's features of the examples and layers that the query asks for. This fails if any are lacking."""
    check_layers(entry.model, query.features.layers or (), entry.depth, entry.lowest_layer)
    limit = dataset.effective_limit(query.limit or entry.largest_limit(query.features.layers or ()))
    layers = query.features.layers or tuple(sorted(entry.layers_at(limit)))
    examples, pooling = dataset.limited(limit), query.pooling_for(entry)
    index = Catalog(query.cache).index(entry)
    keys = {split: list(map(entry.example_key, examples[split])) for split in examples}
    features = FeatureSet(set_folder(query.cache, entry.features))
    known = [index[key] for split in keys for key in keys[split] if key in index]
    unread = sum(map(len, keys.values())) - len(known)
    rows = [row for address in known for row in address["rows"]]
    if unread or not layers or not features.has(rows, layers):
        if features.damaged and not unread:
            raise features.damaged[0]
        lost = [name for name in entry.shards if not (features.folder / name).exists()]
        if lost:
            cause = f"the shard {features.folder / lost[0]} is missing"
        elif unread and entry.shards:
            cause = f"{unread:,} of the examples are new, changed or beyond the --limit of the extraction"
        elif entry.shards and entry.layers_at(limit) and not set(layers) <= entry.layers_at(limit):
            cause = f"only layers {format_layers(entry.layers_at(limit))} were extracted"
        else:
            cause = "the extraction did not finish, or is still running"
        unusual = None if pooling == entry.default_pooling else pooling
        command = command_for(entry, dataset, query, limit, query.features.pooling or unusual)
        raise DprobeError(f"The cache lacks features of {title(entry)}: {cause}. Run:\n  {command}")
    addresses = {split: [index[key] for key in keys[split]] for split in keys}
    return CachedSubject.of(
        entry, dataset, limit, pooling, addresses=addresses, features=features, layers=layers
    )


def select_extracted(work: Work, cache: Path) -> CachedSubject:
    """The very examples and features of an extraction, whatever other commands have made of their names."""
    entry, dataset, limit, addresses = work.entry, work.request.dataset, work.request.limit, {}
    for split, examples in dataset.limited(limit).items():
        addresses[split] = [work.index[entry.example_key(example)] for example in examples]
    features, sources = FeatureSet(set_folder(cache, entry.features)), [DataSource.of(dataset, limit, cache)]
    stored = {"addresses": addresses, "features": features, "layers": work.layers}
    return CachedSubject.of(entry, dataset, limit, work.request.pooling, sources=sources, **stored)


def note_narrowing(subjects: Sequence[CachedSubject], query: Query) -> None:
    """Say so where an option was left out, and yet the cache does not have everything."""
    options = [f"--limit {subject.limit}" for subject in subjects if subject.limit and not query.limit]
    for subject in () if query.features.layers else subjects:
        if len(subject.layers) <= subject.entry.depth - subject.entry.lowest_layer:
            options.append(f"--layers {format_layers(subject.layers)}")
    if options:
        log.info(f"Using what was extracted, which had {' or '.join(dict.fromkeys(options))}.")


def _one_form_each(entries: Sequence[Entry], query: Query) -> list[Entry]:
    groups = grouped(entries, lambda entry: (entry.model, entry.data, task_order(entry.task), entry.protocol))
    chosen, obstacles = [], []
    for _, group in sorted(groups.items()):
        fitting = [entry for entry in group if query.pooling_for(entry) in entry.poolings]
        if not fitting:
            obstacles.append((group[0], lacking_pooling(group[0], query)))
            continue
        fitting = _preferring(fitting, lambda entry: bool(entry.runs))
        fitting = _plainest(fitting)
        fitting = _preferring(fitting, lambda entry: query.pooling_for(entry) == entry.default_pooling)
        fitting = _preferring(fitting, lambda entry: entry.max_tokens == query.max_tokens_for(entry))
        fitting = _preferring(fitting, lambda entry: are_usual(entry.poolings))
        corrected = {entry.precision for entry in fitting if entry.checks != BEFORE_CORRECTIONS}
        outdated = [entry for entry in fitting if entry.checks == BEFORE_CORRECTIONS]
        fitting = [entry for entry in fitting if entry not in outdated or entry.precision not in corrected]
        if len(fitting) > 1:
            choices = "".join(f"\n  {flags_of(entry, query)}" for entry in fitting)
            raise DprobeError(f"The cache has {title(group[0])} in several forms. Choose one:{choices}")
        chosen += fitting
    for entry, error in obstacles:
        served = any((other.model, other.task) == (entry.model, entry.task) for other in chosen)
        if not chosen or (query.models and query.tasks and not served):
            raise error
        pooling = query.features.pooling or entry.default_pooling
        log.info(f"Leaving out {title(entry)}: it has no {pooling} pooling.")
    return chosen


def _plainest(entries: list[Entry]) -> list[Entry]:
    """Features in a context or a template count only where those were asked for, or where there are no others."""
    framings = [set(entry.framing.non_default()) for entry in entries]
    common = set.intersection(*framings)
    plainest = [entry for entry, names in zip(entries, framings, strict=True) if names == common]
    if plainest and len(plainest) < len(entries):
        extra = " or ".join(map(flag, sorted(set.union(*framings) - common)))
        log.info(f"The cache also has {title(entries[0])} with {extra}. Give that to probe it.")
    return plainest or entries


def _preferring(entries: list[Entry], wanted: Callable[[Entry], bool]) -> list[Entry]:
    return [entry for entry in entries if wanted(entry)] or entries
