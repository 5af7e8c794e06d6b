"""Cells that hold a list or an object, which a table saves as its JSON, Python or NumPy text."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress

from discourse_probe.config.reading import list_fields
from discourse_probe.data.formats.columns import Row
from discourse_probe.tasks.fields import Malformed, shown

_LIST_FIELDS = list_fields()
_LIST_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?\d+""")


def with_lists(row: Row) -> Row:
    """A row with the lists of its fields parsed."""
    parsed = dict(row)
    for name in _LIST_FIELDS & row.keys():
        parsed[name] = parsed_cell(row[name])
    return parsed


def parsed_cell(cell: object) -> object:
    """The list or object that was written as this text, or else the cell as it is."""
    if not isinstance(cell, str) or not cell.lstrip().startswith(("[", "{")):
        return cell
    text = cell.strip()
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        outline = _LIST_ITEM.sub("x", text)
        if re.fullmatch(r"\[\s*x(\s+x)*\s*\]", outline):  # NumPy leaves out the commas
            return [ast.literal_eval(item) for item in _LIST_ITEM.findall(text)]
        if not re.search(r"x\s*x", outline):  # Python would join two texts with no comma between them
            return ast.literal_eval(text)
    return cell


def single_label(cell: object, name: str) -> object:
    """A cell's one label, which annotation tools may put in a list. Any other list or object is no class."""
    is_tuple = isinstance(cell, str) and re.fullmatch(r"\(\s*'.*',.*\)", cell)
    value = parsed_cell(f"[{str(cell)[1:-1]}]" if is_tuple else cell)
    if not isinstance(value, list | set | Mapping):
        return cell
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], str | int | float):
        return value[0]
    if isinstance(value, list) and any(isinstance(item, list | Mapping) for item in value):
        raise Malformed(
            f'"{name}" holds a list of labelled spans or other JSON objects, {shown(value)}. Give --task span, '
            f"which reads spans that have a start, an end and a label"
        )
    raise Malformed(
        f'"{name}" holds a JSON list or object, {shown(value)}, and not one label. A probe learns one label for '
        f"each example: choose one, join them in one name, or give each label a column of its own"
    )
