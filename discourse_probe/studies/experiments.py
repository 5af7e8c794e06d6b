"""The experiments of one ``run``, from its keywords and perhaps a study's file."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from discourse_probe.config.declaring import is_set
from discourse_probe.config.objects import Loaded
from discourse_probe.config.options import DECLARED, Options
from discourse_probe.config.values import split_name
from discourse_probe.errors import DprobeError
from discourse_probe.models.checkpoints import parse_model
from discourse_probe.studies.study_files import Keywords, read_study

_NARROWING = ("model", "data", "task")


def experiments_of(study: Path | None, keywords: Mapping[str, Any]) -> list[Options]:
    """A keyword that is set wins over the file, but models, data and tasks choose among the file's own."""
    passed = {name: value for name, value in keywords.items() if is_set(value)}
    stated = read_study(study, keywords) if study else [{}]
    merged = [{**in_file, **passed} for in_file in stated]
    for name in _NARROWING:
        if name in passed and any(name in in_file for in_file in stated):
            _narrow(study, name, DECLARED[name].parse(name, passed[name]), stated, merged)
    experiments = []
    for experiment in merged:
        if ("layers" in passed) != ("all_layers" in passed):
            experiment.pop("all_layers" if "layers" in passed else "layers", None)
        if not experiment.get("is_ruled_out"):
            experiments.append(_with_revisions(Options.parse(experiment)))
    if not experiments:
        raise DprobeError(f"No experiment of {study} has those models, data and tasks together.")
    if not all(options.models.model for options in experiments):
        where = f"Every experiment of {study} needs `models`, or else" if study else "Give a study file, or"
        raise DprobeError(f"{where} name a model with --model, such as --model roberta-base.")
    _check_readings(experiments)
    return experiments


def _narrow(
    study: Path | None, name: str, asked: Sequence[object], stated: list[Keywords], merged: list[Keywords]
) -> None:
    """Leave each of the ``merged`` experiments those of the file's models, data or tasks that were ``asked`` for."""
    spellings = {str(spec): set(_aliases(name, str(spec))[:2]) for spec in asked}
    unmatched = list(spellings)
    for in_file, experiment in zip(stated, merged, strict=True):
        if name not in in_file:
            unmatched.clear()  # this experiment takes them as they are
            continue
        experiment[name] = []
        for spec in in_file[name]:
            meaning = [typed for typed in spellings if spellings[typed] & set(_aliases(name, spec))]
            experiment[name] += [spec] if meaning else []
            unmatched = [typed for typed in unmatched if typed not in meaning]
        if not experiment[name]:
            experiment["is_ruled_out"] = True
    if unmatched:
        raise DprobeError(
            f"{study} has no {name} {unmatched[0]}. With a study, --{name} chooses among its own."
        )


def _aliases(option: str, spec: str) -> list[str]:
    """A model's or dataset's name, where it is, and what a path is called for short."""
    name, source = split_name(spec)
    if option == "model":
        return [name or source, parse_model(spec).location]
    path = Path(source).expanduser()
    if option == "data" and path.exists():
        return [name or source, str(path.resolve()), path.stem]
    return [name or source]


def _check_readings(experiments: Sequence[Options]) -> None:
    """A path remembers its columns, so one that is read in two ways would mix them up on the next run."""
    ways: dict[Path, set[tuple[str | None, str]]] = {}
    for options in experiments:
        way = str([options.reading.columns, options.reading.regression])
        specs = [spec for spec in options.data.data if isinstance(spec, str)]
        for name, source in map(split_name, specs):
            path = Path(source).expanduser()
            if path.exists():
                ways.setdefault(path.resolve(), set()).add((name, way))
    for path, readings in ways.items():
        names = {name for name, _ in readings}
        if len({way for _, way in readings}) > 1 and (None in names or len(names) < len(readings)):
            raise DprobeError(f"{path} is read with different columns. Name each reading, as NAME=PATH.")


def _with_revisions(options: Options) -> Options:
    """Each model at each revision."""
    if not options.models.revision:
        return options
    models = []
    for spec in options.models.model:
        name, source = (None, "a loaded model") if isinstance(spec, Loaded) else split_name(spec)
        if isinstance(spec, Loaded) or "@" in source or parse_model(spec).local:
            raise DprobeError(
                f"Revisions apply to a Hub id without one of its own, and {source} is not that."
            )
        for revision in options.models.revision:
            models.append(f"{name}@{revision}={source}@{revision}" if name else f"{source}@{revision}")
    return replace(options, models=replace(options.models, model=tuple(models), revision=()))
