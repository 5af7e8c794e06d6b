"""A column of CoNLL-U, or a key of its FEATS or MISC, as the tags of each sentence."""

import re
from pathlib import Path

from discourse_probe.data.formats.columns import Columns
from discourse_probe.data.formats.conllu import COLUMNS, FEATS, FORM, ID, MISC, features, token_documents
from discourse_probe.data.formats.contents import Contents, is_blanked
from discourse_probe.files.remarks import Remarks
from discourse_probe.tasks.tags import Tagged

_NO_VALUE = "_"
_MOST_KEYS = 40


def names_tags(columns: Columns) -> bool:
    return len(columns.get("tags", ())) == 1 and {"tokens", "tags"}.issuperset(columns)


def opens_with_token(head: str) -> bool:
    """Whether a file of any name has CoNLL-U's ten fields, and no header that names them."""
    return re.match(r"(\s*+#.*\n)*+\s*1(-\d+)?(\t[^\t\n]+){9}\s*\n\s*[12]\t", head) is not None


def read_conllu_tags(path: Path, text: str, columns: Columns, remarks: Remarks) -> Contents:
    """An example for each sentence. A word that lacks the feature has the tag ``_``."""
    [tag_name], [word_name, *_] = columns["tags"], columns.get("tokens", [COLUMNS[FORM]])
    documents = list(token_documents(path, text, remarks))
    contents = Contents(sentence_blocks=True)
    for name, lines in documents:
        sentences: list[list[list[str]]] = []
        for cells in (line.cells for line in lines if line.cells[ID].isdigit() and line.cells[FORM]):
            if cells[ID] == "1" or not sentences:
                sentences.append([])
            sentences[-1].append(cells)
        if is_blanked(" ".join(line.cells[FORM] for line in lines)):
            remarks.add("Skipped {} blanked with underscores", "document", path)
            continue
        for sentence in sentences:
            words = tuple(_value(cells, word_name) for cells in sentence)
            tags = tuple(_value(cells, tag_name) for cells in sentence)
            contents.add("tags", Tagged(words, tags, name if len(documents) > 1 else None))
    rows = [line.cells for _, lines in documents for line in lines]
    for name in (tag_name, word_name):
        if all(_value(cells, name) == _NO_VALUE for cells in rows):
            keys = sorted({key for cells in rows for key in _features(cells)})[:_MOST_KEYS]
            listed = f"; and the keys of FEATS and MISC in {path} are {', '.join(keys)}" if keys else ""
            contents.obstacle = (
                f"No word has a value for {name!r}. The columns are {', '.join(COLUMNS)}{listed}"
            )
    return contents


def _value(cells: list[str], name: str) -> str:
    """A word's value in a column, given by its name or its number from 1, or else under a key of its features."""
    name = name.casefold()
    if name.isdecimal() and 1 <= int(name) <= len(COLUMNS):
        name = COLUMNS[int(name) - 1]
    if name in COLUMNS:
        return cells[min(COLUMNS.index(name), len(cells) - 1)] or _NO_VALUE
    return next((value for key, value in _features(cells).items() if key.casefold() == name), _NO_VALUE)


def _features(cells: list[str]) -> dict[str, str]:
    return features(cells[MISC]) | features(cells[FEATS])
