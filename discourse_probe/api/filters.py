"""The keywords that choose among stored results. Every function that reads those has them all."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, cast

from discourse_probe.api.keywords import Function, takes_options
from discourse_probe.config.conditions import spelled
from discourse_probe.config.declaring import is_set
from discourse_probe.config.framing import NONE
from discourse_probe.config.options import DECLARED
from discourse_probe.config.values import Conditions, Data, Labels, Models, Names, Numbers, Reals, names


class FilterKeywords(TypedDict, total=False):
    model: Models | None
    data: Data | None
    task: Names | None
    protocol: Names | None
    probe: Any
    pooling: Names | None
    context: Names | None
    template: Names | None
    chat: bool
    precision: Names | None
    max_tokens: Numbers | None
    eval_data: Data | None
    limit: int | None
    labels: Labels | None
    where: Conditions | None
    erase: Names | None
    lr: Reals | None
    weight_decay: Reals | None
    hidden: Numbers | None
    dropout: Reals | None
    batch_size: int | None
    epochs: int | None
    patience: int | None
    penalty: Reals | None
    folds: int | None
    test_folds: int | None
    train_size: Numbers | None
    select: str | None
    class_weight: str | None
    commit: Names | None
    id: Names | None
    superseded: bool


_HELPS = {
    "model": "Only this model's results.",
    "data": "Only this dataset's results.",
    "task": "Only this task's results.",
    "protocol": "Only the results of this protocol.",
    "probe": "Only the results of this probe. finetune is one.",
    "pooling": "Only the results with this pooling.",
    "context": "Only the results with this context.",
    "template": "Only the results with this template, or with none.",
    "chat": "Only the results that were read as a chat.",
    "precision": "Only the results with this precision.",
    "max_tokens": "Only the results with these token limits.",
    "eval_data": "Only the results that were tested on this other dataset.",
    "limit": "Only the results with this limit.",
    "lr": "Only the results with one of these learning rates.",
    "weight_decay": "Only the results with one of these weight decays.",
    "hidden": "Only the MLPs with one of these widths.",
    "dropout": "Only the results with one of these dropout rates.",
    "batch_size": "Only the results with this batch size.",
    "epochs": "Only the results with this limit on epochs.",
    "patience": "Only the results with this patience.",
    "penalty": "Only the exact probes that were given just these penalties.",
    "folds": "Only the results that were chosen by this many folds, or with 0 on the dev split.",
    "test_folds": "Only the results that were tested in this many folds.",
    "train_size": "Only the results with one of these training sizes.",
    "select": "Only the results where dev maximised this metric.",
    "class_weight": "Only the results with class weights.",
    "labels": "Only the results with these labels: original, unified, or a map's file or name.",
    "where": "Only the results on just the examples that meet these conditions.",
    "erase": "Only the results with this attribute erased, or with none.",
}
_REPEATABLE = ("protocol", "pooling", "precision", "context", "template")


def takes_filters(**helps: str) -> Callable[[Function], Function]:
    """``takes_options`` for a function that ends in ``**filters``. Its signature then names each of them."""

    def with_filters(function: Function) -> Function:
        written = inspect.signature(function)
        parameters = list(written.parameters.values())[:-1]
        for name, annotation in FilterKeywords.__annotations__.items():
            default = False if annotation is bool else None
            parameters.append(
                inspect.Parameter(
                    name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
                )
            )
        signature = written.replace(parameters=parameters)

        @functools.wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            for name in keywords:
                if name not in signature.parameters:
                    raise TypeError(f"{function.__name__}() got an unexpected keyword argument {name!r}")
            return function(*arguments, **keywords)

        checked.__dict__["__signature__"] = signature
        return takes_options(repeatable=_REPEATABLE, **(_HELPS | helps))(cast(Function, checked))

    return with_filters


def parsed_filters(keywords: Mapping[str, Any]) -> dict[str, Sequence[Any]]:
    """The values of the options that choose among results. A stored result may be of a kind that we do not know."""
    from discourse_probe.models.checkpoints import model_text

    filters: dict[str, Sequence[Any]] = {}
    for name, given in keywords.items():
        if name in ("where", "eval_data") and _is_none(given):
            filters[name] = [None]
        elif is_set(given):
            values: Any = names(given) if name == "template" else DECLARED[name].value.parse(name, given)
            if name in ("penalty", "max_tokens"):  # one result has them all
                filters[name] = [list(values)]
            elif name == "where":
                filters[name] = [spelled(values)]
            elif name == "labels":
                filters[name] = [_labels_filter(values)]
            elif isinstance(values, int):
                filters[name] = [values]
            else:
                filters[name] = values if isinstance(values, tuple) else names(values)
    filters["model"] = list(map(model_text, filters.get("model", ())))
    filters["probe"] = list(map(_probe_filter, filters.get("probe", ())))
    return {name: values for name, values in filters.items() if values}


def _is_none(given: Any) -> bool:
    return isinstance(given, str | list | tuple) and (given == NONE or list(given) == [NONE])


def _labels_filter(given: Any) -> str:
    from discourse_probe.data.label_maps import label_map

    is_name = isinstance(given, str) and given.startswith("map-") and not Path(given).exists()
    labels = None if is_name else label_map(given)
    return labels.name if labels else str(given)


def _probe_filter(given: Any) -> object:
    from discourse_probe.probing.probes import get_probe
    from discourse_probe.results.filters import ProbeVersion

    probe = None if isinstance(given, str) else get_probe(given)
    return ProbeVersion(probe.name, probe.definition.digest) if probe and probe.definition else given
