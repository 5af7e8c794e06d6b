"""``study.toml``: the study that makes a report's results again, from any folder and with an empty cache."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from discourse_probe.config.methods import INTERVENTION, PROBING
from discourse_probe.config.values import format_layers, format_max_tokens
from discourse_probe.data.built_in import BUILT_IN
from discourse_probe.data.datasets import SAMPLE, is_plain_name
from discourse_probe.data.fetching.corpora import CORPORA
from discourse_probe.data.label_maps import ORIGINAL
from discourse_probe.data.small_dev import is_too_small
from discourse_probe.evidence import COMPANIONS
from discourse_probe.exhibits.sheets import printable
from discourse_probe.files.digests import digest
from discourse_probe.files.names import slug
from discourse_probe.grouping import grouped
from discourse_probe.results.edits import stored_edits
from discourse_probe.results.experiment import Experiment
from discourse_probe.results.facets import departures
from discourse_probe.results.folders import ResultFolder
from discourse_probe.results.provenance import DataSource
from discourse_probe.statistics.runs import stored_runs
from discourse_probe.statistics.selection import single_layers
from discourse_probe.store.naming import short_name
from discourse_probe.tasks.protocols import STANDARD

Table = dict[str, Any]

_HUB_COMMIT = re.compile(r"[0-9a-f]{40}")
_READING_OF_RUN = {"columns", "lang", "encoding", "regression", "regions", "target"}
_MERGED = ("lr", "weight_decay", "hidden", "dropout", "train_size", "expect", "task", "datasets", "models")
"""The keys whose lists a study runs in every combination."""


def pinned_commit(experiment: Experiment) -> str | None:
    """The Hub's commit of its weights, if they have one."""
    return experiment.commit if _HUB_COMMIT.fullmatch(experiment.commit) else None


def study_of(folders: Sequence[ResultFolder], by: Sequence[str]) -> str:
    remarks = [
        "The study behind this report. Run it from any folder with: dprobe run PATH/TO/study.toml",
        "A path here is that of the machine where the results were made.",
    ]
    datasets: dict[tuple[str, str], Table] = {}
    tables = []
    for folder in map(ResultFolder.unread, folders):
        experiment, made = folder.experiment, folder.provenance
        model, versions = experiment.model, ", ".join(map(" ".join, made.versions.items()))
        if obstacle := _obstacle(folder):
            remarks.append(f"Left out, since {obstacle}: {model} for {experiment.task} on {experiment.data}.")
            continue
        if not pinned_commit(experiment):
            remarks.append(f"{model} has no commit to pin. Its digest was {experiment.commit[:8]}.")
        if versions:
            remarks.append(f"Made with {versions}.")
        shared = {**_subject(folder, datasets), **_settings(experiment)}
        grouping = [
            name for name in by if folder.attribute_columns.get(name) or folder.item_columns.get(name)
        ]
        works = _edits(folder) if experiment.method == INTERVENTION.name else _work(folder)
        tables += [{**shared, **work, **({"by": grouping} if grouping else {})} for work in works]
    tables = _with_targets(_merged(tables, "eval_data"))
    for key in _MERGED:
        tables = _merged(tables, key)
    parts = ["".join(f"# {printable(remark)}\n" for remark in dict.fromkeys(remarks))]
    parts += [_written("dataset", table) for table in datasets.values()]
    parts += [_written("experiment", table) for table in tables]
    return "\n".join(parts)


def _obstacle(folder: ResultFolder) -> str | None:
    experiment = folder.experiment
    if folder.superseded:
        return f"{' and '.join(folder.superseded)} have been replaced"
    if experiment.profile.study_obstacle:
        return experiment.profile.study_obstacle
    if "definition" in experiment.settings:
        return f"the probe {experiment.probe} is defined in Python"
    if not experiment.shape:
        return "this dprobe does not know its kind of task"
    if (experiment.source or "").startswith("loaded:"):
        return "the model was loaded in Python"
    if not all(dataset.can_be_had for dataset in folder.provenance.datasets):
        return "it is not recorded which files its data came from"
    return None


def _subject(folder: ResultFolder, datasets: dict[tuple[str, str], Table]) -> Table:
    """The model and data. A dataset that must be added or fetched in its own way goes into ``datasets``."""
    experiment, made = folder.experiment, folder.provenance
    source, commit = experiment.source or experiment.model, pinned_commit(experiment)
    pinned = f"{source.partition('@')[0]}@{commit}" if commit and not os.path.isabs(source) else source
    table: Table = {"models": [f"{experiment.model}={pinned}"]}
    if made.tokenizer_source:
        is_pinned = _HUB_COMMIT.fullmatch(experiment.tokenizer or "")
        hub_id = made.tokenizer_source.partition("@")[0]
        table["tokenizer"] = f"{hub_id}@{experiment.tokenizer}" if is_pinned else made.tokenizer_source

    readings = [dataset.reading for dataset in made.datasets if dataset.origin]
    is_direct = all(reading == readings[0] and reading.keys() <= _READING_OF_RUN for reading in readings)
    is_joined = len(made.trained_on(experiment)) > 1
    specs = []
    for dataset in made.datasets:
        spec = _path_spec(dataset, is_joined) if is_direct else None
        is_as_fetched = dataset.is_corpus and not dataset.reading.get("restore_spaces")
        if not (spec or is_as_fetched or dataset.name in BUILT_IN):
            added = _dataset_table(dataset, experiment.task)
            spec, datasets[dataset.name, experiment.task] = added["name"], added
        specs.append(spec or dataset.name)
    table["eval_data"] = [specs.pop()] if experiment.is_transfer else []
    table |= {"datasets": ["+".join(specs)], "task": [experiment.task]}
    if readings and is_direct:
        table |= _reading(readings[0])

    is_undone = any(map(_lacks_usual_map, made.datasets))
    shape = experiment.shape
    has_labels = experiment.majority is not None and shape and shape.reading.texts_per_row
    labels = experiment.label_map or experiment.labels or (ORIGINAL if is_undone and has_labels else None)
    if all(not dataset.is_corpus and dataset.labels == labels for dataset in made.trained_on(experiment)):
        labels = None  # they are added with that map, which is not for the test data
    limit = max(filter(None, [experiment.limit, *(dataset.limit for dataset in made.datasets)]), default=None)
    return table | _without_empty({"labels": labels, "where": experiment.where, "limit": limit})


def _lacks_usual_map(dataset: DataSource) -> bool:
    """Whether it was used without the map of labels that a study would store it with."""
    if dataset.is_corpus:
        return CORPORA[dataset.name].labels != ORIGINAL and not dataset.is_mapped
    return dataset.labels not in (None, ORIGINAL) and dataset.is_mapped is False


def _path_spec(dataset: DataSource, is_joined: bool) -> str | None:
    """What reads a dataset's files in place under the same name, if anything does."""
    if not dataset.origin:
        return None
    if not is_joined:
        return f"{dataset.name}={dataset.origin}"
    # In A+B=PATH, the name would be A+B.
    keeps_name = short_name(Path(dataset.origin)) == dataset.name and "+" not in dataset.origin
    return dataset.origin if keeps_name else None


def _dataset_table(dataset: DataSource, task: str) -> Table:
    is_usable = is_plain_name(dataset.name) and not (dataset.origin and "+" in dataset.name)
    name = dataset.name if is_usable else f"{slug(dataset.name)}-{digest(dataset.name)[:8]}"
    table: Table = {"name": name, "task": [task]}
    if dataset.is_corpus:
        return {**table, "restore_spaces": True}
    paths = dataset.paths or {"path": [str(dataset.origin)]}
    recorded = _without_empty({"version": dataset.version, "labels": dataset.labels})
    return {**table, **paths, **_reading(dataset.reading), **recorded}


def _reading(reading: Any) -> Table:
    table = {name: value for name, value in reading.items() if name != "columns"}
    columns = [f"{field}={column}" for field, names in reading.get("columns", {}).items() for column in names]
    return table | _without_empty({"column": columns})


def _settings(experiment: Experiment) -> Table:
    table: Table = {"protocol": experiment.protocol} if experiment.protocol != STANDARD.name else {}
    table |= {"precision": experiment.precision, **experiment.framing.non_default()}
    if experiment.pooling and experiment.shape and experiment.shape.reading.takes_other_poolings:
        table["pooling"] = experiment.pooling
    if experiment.method == PROBING.name:
        table["probe"] = experiment.probe
    else:
        table = {"method": experiment.method, **table, **experiment.unusual_options}
    settings = {**experiment.settings, "max_tokens": format_max_tokens(experiment.max_tokens)}
    table |= {name: settings.get(name) for name in [*departures(experiment), "lr", "hidden"]}
    table |= experiment.validation.non_default()
    if not experiment.is_own_expectation:  # to name one of those would test other items on it too
        table["expect"] = experiment.expectation
    if experiment.profile.is_trained and _has_small_dev(experiment):
        table["folds"] = 0  # or else the study might choose by folds
    chosen = {name: value for name, value in table.items() if value is not None}
    return {name: [value] if name in _MERGED else value for name, value in chosen.items()}


def _work(folder: ResultFolder) -> Iterator[Table]:
    """The layers and seeds that a folder holds, and the options of what was measured besides."""
    stored, layers_by_work = stored_runs(folder), dict[tuple[int, tuple[str, ...]], list[int]]()
    for layer, runs in single_layers(stored).items():
        if not runs.is_baseline:
            flags = tuple(kind.flag for kind in COMPANIONS if kind.flag and kind.runs_beside(runs))
            layers_by_work.setdefault((max(runs.seeds), flags), []).append(layer)
    mixes = {site.layers: max(runs.seeds) for site, runs in stored.items() if site.layer is None}
    if folder.experiment.pooling == "attention":  # whose layers are joined without being asked
        mixes = {}
    for (seeds, flags), layers in layers_by_work.items():
        is_mixed = mixes.get(tuple(layers)) == seeds
        if is_mixed:
            del mixes[tuple(layers)]
        work = {"layers": format_layers(layers), "seeds": seeds if folder.experiment.has_seeds else None}
        yield _without_empty({**work, **dict.fromkeys(flags, True), "mix": is_mixed})
    for mixed, seeds in mixes.items():
        yield {"layers": format_layers(mixed), "seeds": seeds, "mix": True}


def _edits(folder: ResultFolder) -> Iterator[Table]:
    """The layers and regions that an intervention's folder holds, and the options that are no filters."""
    settings, layers = folder.experiment.settings, {}
    options = {
        name: settings[name] for name in ("from", "into", "strength", "random_edits") if name in settings
    }
    for region, edits in grouped(stored_edits(folder), lambda edit: edit["region"]).items():
        layers[region] = format_layers({edit["layer"] for edit in edits})
    for edited, regions in grouped(layers, layers.__getitem__).items():
        yield {**options, "layers": edited, "at": regions}


def _has_small_dev(experiment: Experiment) -> bool:
    """Whether a result was chosen on a dev split so small that folds may choose unless ``--folds 0`` is given."""
    shape, splits = experiment.shape, experiment.splits
    if not shape or experiment.has_folds or experiment.protocol != STANDARD.name:
        return False
    may_be_drawn = experiment.data not in (SAMPLE, *CORPORA)
    return is_too_small(shape, splits["dev"], len(splits["train"]), may_be_drawn)


def _without_empty(table: Table) -> Table:
    return {name: value for name, value in table.items() if value}


def _merged(tables: Sequence[Table], key: str) -> list[Table]:
    """Tables that differ in just this key become one, with all their values."""
    merged: dict[str, Table] = {}
    for table in tables:
        rest = sorted((name, repr(value)) for name, value in table.items() if name != key)
        kept = merged.setdefault(repr([key in table, rest]), dict(table))
        if key in table:
            kept[key] = list(dict.fromkeys([*kept[key], *table[key]]))
    return list(merged.values())


def _with_targets(tables: Sequence[Table]) -> list[Table]:
    """A study tests each dataset on itself anyway. Naming it too makes the rows of a matrix alike."""
    completed = []
    for table in tables:
        single_datasets = [spec for spec in table["datasets"] if "+" not in spec]
        targets = sorted({*table["eval_data"], *single_datasets}) if table["eval_data"] else None
        rest = {name: value for name, value in table.items() if name != "eval_data"}
        completed.append(rest | _without_empty({"eval_data": targets}))
    return completed


def _written(kind: str, table: Table) -> str:
    """A map of labels follows its experiment or dataset, as a table within it."""
    plain = table | {
        name: value[0] for name, value in table.items() if isinstance(value, list) and len(value) == 1
    }
    labels = plain.pop("labels") if isinstance(plain.get("labels"), dict) else None
    text = f"[[{kind}]]\n{tomli_w.dumps(plain)}"
    return f"{text}[{kind}.labels]\n{tomli_w.dumps(labels)}" if labels else text
