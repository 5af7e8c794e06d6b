"""The experiments of one ``run``, from its keywords and perhaps a study's file."""

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from discourse_probe.config.declaring import flag, is_set
from discourse_probe.config.methods import METHOD_PROFILES
from discourse_probe.config.options import DECLARED, MethodOptions, Options
from discourse_probe.config.values import split_name
from discourse_probe.errors import DprobeError
from discourse_probe.models.checkpoints import parse_model
from discourse_probe.models.run_folders import at_revisions
from discourse_probe.studies.card import CARD, check_card_keywords
from discourse_probe.studies.drivers import DRIVERS, ignored_by, methods_taking
from discourse_probe.studies.shipped import shipped_studies
from discourse_probe.studies.study_files import Keywords, read_study

_NARROWING = ("method", "model", "data", "task")


def experiments_of(study: Path | None, keywords: Mapping[str, Any]) -> list[Options]:
    """A keyword that is set wins over the file, but methods, models, data and tasks choose among the file's own."""
    if study == CARD:
        check_card_keywords(keywords)
    passed = {name: value for name, value in keywords.items() if is_set(value)}
    stated = read_study(study, keywords) if study else [ChainMap[str, Any]({}, {})]
    is_method_stated = any("method" in in_file for in_file in stated)
    for in_file in stated:
        in_file["method"] = _methods_of(in_file if is_method_stated else passed)
    _check_keys(study, stated)
    merged = [{**in_file, **passed} for in_file in stated]
    for name in _NARROWING:
        if name in passed and any(name in in_file for in_file in stated):
            _narrow(study, name, DECLARED[name].parse(name, passed[name]), stated, merged)
    experiments = []
    for experiment in merged:
        if ("layers" in passed) != ("all_layers" in passed):
            experiment.pop("all_layers" if "layers" in passed else "layers", None)
        if not experiment.get("is_ruled_out"):
            ignored = ignored_by(_methods_of(experiment))
            taken = {name: value for name, value in experiment.items() if name not in ignored}
            experiments.append(_with_revisions(Options.parse(taken)))
    if not experiments:
        raise DprobeError(f"No experiment of {study} has those methods, models, data and tasks together.")
    if idle := _first_ignored(passed, (options.methods.method for options in experiments)):
        raise DprobeError(
            f"{flag(idle)} is for --method {' or '.join(methods_taking(idle))}. Add that, or leave it out."
        )
    if not all(options.models.model for options in experiments):
        if study and study in shipped_studies().values():
            raise DprobeError(
                f"The study {study.stem} needs a model. Name one with --model, such as --model gpt2."
            )
        where = f"Every experiment of {study} needs `models`, or else" if study else "Give a study file, or"
        raise DprobeError(f"{where} name a model with --model, such as --model roberta-base.")
    _check_readings(experiments)
    return experiments


def _methods_of(keywords: Mapping[str, Any]) -> tuple[str, ...]:
    methods = MethodOptions.parse(keywords).method
    if not methods:
        raise DprobeError("method is empty. Give at least one, or leave it out.")
    for name in methods:
        if name not in DRIVERS:
            profile = METHOD_PROFILES[name]
            raise DprobeError(f"Cannot run {name}: {profile.study_obstacle}. Use dprobe {profile.command}.")
    return methods


def _check_keys(study: Path | None, stated: Sequence[ChainMap[str, Any]]) -> None:
    """An experiment's own key must be for one of its methods, and a key at the top for one of any experiment's."""
    for number, in_file in enumerate(stated, 1):
        if idle := _first_ignored(in_file.maps[0], [in_file["method"]]):
            raise DprobeError(
                f"{study}: {idle} is for the method {' or '.join(methods_taking(idle))}, and experiment {number} has "
                f"{' and '.join(in_file['method'])}. Add that to its method, or leave {idle} out."
            )
    if idle := _first_ignored(stated[0].maps[1], (in_file["method"] for in_file in stated)):
        raise DprobeError(
            f"{study}: {idle} is for the method {' or '.join(methods_taking(idle))}, which no experiment has. Add "
            f"that, or leave {idle} out."
        )


def _first_ignored(names: Iterable[str], methods_by_experiment: Iterable[Sequence[str]]) -> str | None:
    ignored = ignored_by(method for methods in methods_by_experiment for method in methods)
    return next((name for name in names if name in ignored), None)


def _narrow(
    study: Path | None,
    name: str,
    asked: Sequence[object],
    stated: Sequence[Mapping[str, Any]],
    merged: list[Keywords],
) -> None:
    """Leave each of the ``merged`` experiments those of the file's values of an option that were ``asked`` for."""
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
        way = str([options.reading.named_columns, options.reading.regression])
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
    models = at_revisions(options.models) if options.models.model else []
    return replace(options, models=replace(options.models, model=tuple(models), revision=()))
