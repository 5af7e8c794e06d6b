"""Messages for features that the cache lacks, with the ``extract`` command or call that would make them."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from discourse_probe.config.declaring import flag
from discourse_probe.config.options import Options
from discourse_probe.config.values import format_layers, format_max_tokens
from discourse_probe.data.datasets import Dataset
from discourse_probe.errors import DprobeError
from discourse_probe.experiments.queries import Query
from discourse_probe.extraction.poolings import RowForm, applying_poolings, span_form
from discourse_probe.extraction.requests import no_such_pooling
from discourse_probe.models.checkpoints import parse_model
from discourse_probe.store.added_datasets import AddedDatasets
from discourse_probe.store.catalog import Entry
from discourse_probe.store.naming import is_named
from discourse_probe.store.snapshots import Snapshots
from discourse_probe.store.sources import stored_data

_LOADED = "loaded:"
"""What the source of a loaded model or tokenizer starts with."""
_NAME_OF_ROWS = re.compile(r"rows-[0-9a-f]{12}")

Keywords = Mapping[str, object]
"""Further options of ``extract``. None leaves one out."""


def title(entry: Entry) -> str:
    """What messages call an entry."""
    return f"{entry.model} for {entry.task} on {entry.data} ({entry.protocol})"


def flags_of(entry: Entry, query: Query) -> str:
    """The options that choose an entry among others of its model and task."""
    keywords = {"precision": entry.precision, "max_tokens": format_max_tokens(entry.max_tokens)}
    if query.pooling_for(entry) != entry.default_pooling:
        keywords["pooling"] = query.pooling_for(entry)
    return shlex.join(_as_words({**keywords, **entry.framing.non_default()}.items()))


def not_cached(
    query: Query, entries: Sequence[Entry], cached: Sequence[Entry], model: str, data: str, task: str
) -> DprobeError:
    """The error for a model, dataset or task that the cache lacks. ``cached`` are the model's ``entries``."""
    models = [_model_option(entry) for entry in cached] or [model or "roberta-base"]
    tokens = query.features.max_tokens
    advice = _advice(
        models=list(dict.fromkeys(models)),
        tokenizer=cached[0].tokenizer_source if cached else None,
        data=[data] if data else query.data,
        tasks=[task] if task else query.tasks,
        keywords={
            "protocol": query.features.protocol,
            "precision": query.features.precision,
            "max_tokens": format_max_tokens(tokens) if tokens else None,
            "pooling": query.features.pooling,
            **query.features.framing.non_default(),
            "limit": query.limit,
        },
        cache=query.cache,
    )
    if entries:
        held = []
        for field in ("model", "data", "task"):
            held.append(", ".join(sorted({getattr(entry, field) for entry in entries})))
        state = "has no features for that. It has the models {}; the data {}; and the tasks {}".format(*held)
        name = parse_model(model).name if model and not cached else None
        for source in sorted({entry.source for entry in entries if entry.model == name}):
            origin = "a loaded model" if source.startswith(_LOADED) else source
            state += f". Its {name} has other weights, from {origin}"
    else:
        state = "has no features yet"
    return DprobeError(f"The cache in {query.cache} {state}. Run:\n  {advice}")


def command_for(entry: Entry, dataset: Dataset, query: Query, limit: int | None, pooling: str | None) -> str:
    """The command or call that extracts an entry again, with this limit and pooling and the query's layers."""
    has_usual_tokens = entry.max_tokens == list(entry.usual_max_tokens)
    at_origin = dataset.origin and os.path.exists(dataset.origin)
    added = dataset.name in AddedDatasets(query.cache).names()
    return _advice(
        models=[_model_option(entry)],
        tokenizer=entry.tokenizer_source,
        data=[str(dataset.origin) if at_origin and not added else dataset.name],
        tasks=[entry.task],
        keywords={
            "protocol": entry.protocol,
            "precision": None if entry.precision == "fp32" else entry.precision,
            "max_tokens": None if has_usual_tokens else format_max_tokens(entry.max_tokens),
            "pooling": pooling,
            **entry.framing.non_default(),
            "layers": format_layers(query.features.layers) if query.features.layers else None,
            "limit": limit,
            "trust_remote_code": True if "code" in entry.features else None,
        },
        cache=query.cache,
    )


def lacking_pooling(entry: Entry, query: Query) -> DprobeError:
    """The error for an entry that lacks the pooling that was asked for."""
    pooling = query.features.pooling or entry.default_pooling
    offered, reading = entry.offered_poolings, entry.shape.reading
    if reading.takes_other_poolings:  # an older entry does not list the newer ones
        form = RowForm(False, reading.per_token, None, False, reading.texts_per_row == 2)
        if reading.reads_spans(entry.framing.in_context) and not entry.framing.reads_earlier_text(
            entry.shape
        ):
            form = span_form(reading)
        offered = [*offered, *(name for name in applying_poolings(form) if name not in offered)]
    if pooling not in offered:
        return no_such_pooling(pooling, entry.model, entry.task, entry.protocol, offered)
    dataset = stored_data(entry.data, entry.task, query.cache)
    command = command_for(entry, dataset, query, query.limit or entry.largest_limit(), pooling)
    return DprobeError(
        f"The cache has {title(entry)} with --pooling {' and '.join(entry.poolings)} only. "
        f"For {pooling}, run:\n  {command}"
    )


def _model_option(entry: Entry) -> str:
    plain = parse_model(entry.model).location == entry.source
    return entry.model if plain else f"{entry.model}={entry.source}"


def _advice(
    models: Sequence[str],
    tokenizer: str | None,
    data: Sequence[str],
    tasks: Sequence[str],
    keywords: Keywords,
    cache: Path,
) -> str:
    """A command line, or calls of ``dp.extract`` where a model, a tokenizer or the data was a Python object."""
    keywords = {**keywords, "cache": None if cache == Options.parse({}).cache else str(cache)}
    keywords = {name: value for name, value in keywords.items() if value is not None}
    if not any(map(_is_loaded, [*models, tokenizer])) and not any(_is_rows(name, cache) for name in data):
        named = {"model": models, "tokenizer": [tokenizer] if tokenizer else [], "data": data, "task": tasks}
        repeated = [(name, value) for name in named for value in named[name]]
        return shlex.join(["dprobe", "extract", *_as_words([*repeated, *keywords.items()])])
    other_arguments = [f"task={_one_or_list(tasks)!r}"] if tasks else []
    other_arguments += [f"{name}={value!r}" for name, value in keywords.items()]
    calls = []
    for model in models:
        for data_arguments in [_data_arguments(name, tasks, cache) for name in data] or [[]]:
            arguments = [*_model_arguments(model, tokenizer), *data_arguments, *other_arguments]
            calls.append(f"dp.extract({', '.join(arguments)})")
    return "\n  ".join(dict.fromkeys(calls))


def _as_words(keywords: Iterable[tuple[str, object]]) -> list[str]:
    words = []
    for name, value in keywords:
        words += [flag(name)] if value is True else [flag(name), str(value)]
    return words


def _model_arguments(model: str, tokenizer: str | None) -> list[str]:
    """The arguments that give a model and its tokenizer. ``model`` and ``tokenizer`` stand for loaded ones."""
    arguments = [repr(model)]
    if _is_loaded(model):
        spec = parse_model(model)
        name = spec.name.removesuffix(f"+random{spec.random_seed}")
        is_default_name = name.endswith(f"-{spec.source.removeprefix(_LOADED)[:8]}")
        arguments = ["model" if is_default_name else f"{{{name!r}: model}}"]
        if spec.random_seed:
            arguments += ["random_init=True", f"init_seed={spec.random_seed}"]
    if _is_loaded(tokenizer or model):
        arguments.append("tokenizer=tokenizer")
    elif tokenizer:
        arguments.append(f"tokenizer={tokenizer!r}")
    return arguments


def _data_arguments(name: str, tasks: Sequence[str], cache: Path) -> list[str]:
    """The arguments that give a dataset. Rows, unlike a path, must be told again how they were read."""
    if not _is_rows(name, cache):
        return [f"data={name!r}"]
    arguments = ["data=rows"]
    for outline in Snapshots(cache).outlines():
        if outline.name == name and (not tasks or outline.task in tasks):
            if outline.reading.columns:
                columns = {field: _one_or_list(keys) for field, keys in outline.reading.columns.items()}
                arguments.append(f"column={columns!r}")
            if outline.reading.lang:
                arguments.append(f"lang={outline.reading.lang!r}")
            if outline.reading.regression:
                arguments.append("regression=True")
            break
    return arguments


def _is_loaded(model: str | None) -> bool:
    return model is not None and parse_model(model).source.startswith(_LOADED)


def _is_rows(name: str, cache: Path) -> bool:
    return _NAME_OF_ROWS.fullmatch(name) is not None and not is_named(name, cache)


def _one_or_list(values: Sequence[str]) -> str | list[str]:
    return values[0] if len(values) == 1 else list(values)
