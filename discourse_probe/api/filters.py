"""The keywords that choose among stored results. Every function that reads those has them all."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from discourse_probe.api.keywords import Function, takes_options
from discourse_probe.config.conditions import spelled
from discourse_probe.config.declaring import is_set
from discourse_probe.config.framing import NONE
from discourse_probe.config.methods import METHOD_OPTIONS
from discourse_probe.config.options import DECLARED, ChoiceOptions
from discourse_probe.config.spec import FILTERS
from discourse_probe.config.training import TRAINING_OPTIONS
from discourse_probe.config.values import FLAG, names

_HELPS = {name: declared.filter_help for name, declared in (FILTERS | METHOD_OPTIONS).items()} | {
    "lr": "Only the results with one of these learning rates.",
    "weight_decay": "Only the results with one of these weight decays.",
    "hidden": "Only the MLPs with one of these widths.",
    "dropout": "Only the results with one of these dropout rates.",
    "batch_size": "Only the results with this batch size.",
    "epochs": "Only the results with this limit on epochs.",
    "patience": "Only the results with this patience.",
    "penalty": "Only the exact probes that were given just these penalties.",
}
_KEYWORDS = dict.fromkeys([*FILTERS, *TRAINING_OPTIONS, *METHOD_OPTIONS, *ChoiceOptions.declared()])
_REPEATABLE = ("protocol", "pooling", "precision", "context", "template", "pll")


def takes_filters(**helps: str) -> Callable[[Function], Function]:
    """``takes_options`` for a function that ends in ``**filters``. Its signature then names each of them."""

    def with_filters(function: Function) -> Function:
        written = inspect.signature(function)
        parameters = list(written.parameters.values())[:-1]
        for name in _KEYWORDS:
            default = False if DECLARED[name].value is FLAG else None
            parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default))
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
    for name, value in keywords.items():
        if name == "where" and isinstance(value, str | list | tuple) and value in (NONE, [NONE], (NONE,)):
            filters[name] = [None]
        elif is_set(value):
            values: Any = names(value) if name == "template" else DECLARED[name].value.parse(name, value)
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


def _labels_filter(value: Any) -> str:
    from discourse_probe.data.label_maps import label_map

    is_name = isinstance(value, str) and value.startswith("map-") and not Path(value).exists()
    labels = None if is_name else label_map(value)
    return labels.name if labels else str(value)


def _probe_filter(value: Any) -> object:
    from discourse_probe.probing.probes import get_probe
    from discourse_probe.results.filters import ProbeVersion

    probe = None if isinstance(value, str) else get_probe(value)
    return ProbeVersion(probe.name, probe.definition.digest) if probe and probe.definition else value
