"""Reading a study's TOML file. Its keys are the declared options."""

import os
import re
import reprlib
import tomllib
from collections import ChainMap
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from discourse_probe.config.options import DECLARED, DatasetOptions
from discourse_probe.config.reading import Reading
from discourse_probe.config.values import split_name
from discourse_probe.data.label_maps import ORIGINAL, UNIFIED
from discourse_probe.errors import DprobeError, unknown
from discourse_probe.files.decoding import read_text
from discourse_probe.log import size

Keywords = dict[str, Any]

_PATHS = ("path", "train", "dev", "test")
_LARGEST = 10_000_000
# TOML's parser takes memory that grows with the square of a key's parts.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"[^"\n]{0,99}+"|'[^'\n]{0,99}+')[ \t]*+){50}""")


def _parsed(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _LARGEST:
        raise DprobeError(f"{path} is larger than {size(_LARGEST)}, the limit for a study.")
    text = read_text(path)
    too_deep = DprobeError(f"{path} is nested too deeply. A study has tables of plain values and lists.")
    if _DEEP_KEY.search(text):
        raise too_deep
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise DprobeError(f"Cannot read {path} as TOML: {error}.") from error


def read_study(path: Path, keywords: Collection[str]) -> list[ChainMap[str, Any]]:
    """The keywords of each experiment: its own, and then those at the top. ``keywords`` are all that ``run`` takes."""
    top = _parsed(path)
    _dataset_tables(top, path)
    tables = top.pop("experiment", None) or top.pop("experiments", [{}])
    tables = [tables] if isinstance(tables, dict) else tables
    if not isinstance(tables, list) or not tables or not all(isinstance(table, dict) for table in tables):
        raise DprobeError(f"{path}: write each experiment as a table, under [[experiment]].")
    keys: dict[str, str] = {}
    for name, option in DECLARED.items():
        if name in keywords and option.study:
            keys |= {option.alias or name: name, name: name}
    common = _checked(top, keys, path, at_top=True)
    return [ChainMap(_checked(table, keys, path, at_top=False), common) for table in tables]


def read_datasets(path: Path) -> list[Keywords]:
    """The keywords of each ``[[dataset]]``: those of ``add_data``, and perhaps the ``version`` to expect."""
    keys = {name: name for name in ("task", "labels", *Reading.declared(), *DatasetOptions.declared())}
    datasets = []
    for table in _dataset_tables(_parsed(path), path):
        name_and_files = {name: table.pop(name) for name in ("name", "version", *_PATHS) if name in table}
        if not isinstance(name_and_files.get("name"), str):
            raise DprobeError(f"{path}: give each [[dataset]] a name, in quotes.")
        for name in name_and_files.keys() & _PATHS:
            files = name_and_files[name] if isinstance(name_and_files[name], list) else [name_and_files[name]]
            folder = path.parent.absolute()
            name_and_files[name] = [str(folder / os.path.expanduser(str(file))) for file in files]
        datasets.append(name_and_files | _checked(table, keys, path, at_top=False))
    return datasets


def _dataset_tables(top: dict[str, Any], path: Path) -> list[dict[str, Any]]:
    tables = top.pop("dataset", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise DprobeError(
            f"{path}: dataset is for [[dataset]] tables. To name the data of an experiment, write datasets."
        )
    return tables


def _checked(table: Mapping[str, Any], keys: Mapping[str, str], path: Path, at_top: bool) -> Keywords:
    """``keys`` has the option that each key stands for."""
    keywords: Keywords = {}
    for written, value in table.items():
        name = keys.get(written.replace("-", "_"))
        if name is None:
            raise DprobeError(f"{path}: {unknown('key', written, keys)}")
        option = DECLARED[name]
        if option.study == "top" and not at_top:
            raise DprobeError(
                f"{path}: {written} is for the whole study. Put it above the first [[experiment]]."
            )
        types, takes_list = option.value.toml_types, option.value.repeatable or option.value.is_list
        values = value if takes_list and isinstance(value, list) else [value]
        if name in keywords or not values or not all(type(item) in types for item in values):
            kind = {str: "text in quotes", bool: "true or false"}.get(types[0], "a number")
            kind += " or a list" if takes_list else ""
            raise DprobeError(f"{path}: give {written} once, as {kind}, not {reprlib.repr(value)}.")
        if option.is_path:
            values = [_beside(name, spec, path.parent) if isinstance(spec, str) else spec for spec in values]
        keywords[name] = values if option.value.repeatable or isinstance(value, list) else values[0]
    return keywords


def _beside(option: str, spec: str, folder: Path) -> str:
    """A path counts from the study's own folder, and so does a model's name. A bare name stays a name."""
    is_folder = DECLARED[option].study == "top"
    name, source = (None, spec) if is_folder or os.path.exists(folder / spec) else split_name(spec)
    path = folder / os.path.expanduser(source)
    if option == "data" and "+" in spec and not path.exists():
        return "+".join(_beside(option, part, folder) for part in spec.split("+"))
    if option == "labels" and spec in (ORIGINAL, UNIFIED):
        return spec
    if is_folder or source.startswith(".") or path.is_file() or (os.sep in source and path.exists()):
        name = name or (Path(source).as_posix() if option == "model" else None)
        return f"{name}={path.absolute()}" if name else str(path.absolute())
    return spec
