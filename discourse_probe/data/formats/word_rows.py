"""Tables with a word and its tag in each row. The rows of a sentence become one, with lists of tokens and tags."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from discourse_probe.data.formats.columns import (
    Columns,
    NumberedRows,
    canonical,
    document_column,
    named_keys,
    plain_name,
    tag_columns,
    word_column,
)
from discourse_probe.data.formats.rows import RowReader
from discourse_probe.data.formats.tagged_words import BLANK_WORDS, without_blank_words
from discourse_probe.errors import DprobeError
from discourse_probe.tasks.fields import Malformed

_SENTENCE_COLUMN = re.compile(r"(sentence|sent|utterance|utt)(id|idx|index|no|nr|num|number)?")
_SENTENCE_ID = re.compile(r"(?i:sent(ence)?\W* )?\S*\d\S*")


def sentence_rows(reader: RowReader, rows: NumberedRows) -> NumberedRows | None:
    """A row for each sentence, under the fields' own names. None for rows that are not the words of sentences."""
    path, columns, remarks = reader.path, reader.columns, reader.remarks
    keys = list(rows[0][1]) if rows else []
    word_and_tags = word_and_tag_keys(keys, columns)
    if word_and_tags is None:
        return None
    word_key, tag_keys = word_and_tags
    if not all(_is_one_word(row.get(word_key)) for _, row in rows[:100]):
        return None
    named = named_keys(keys, columns)
    sentence_key = next((key for key in keys if _numbers_sentences(key, rows)), None)
    doc_keys = named.get("doc") or list(filter(_names_documents, keys))
    sentences = _by_ids(rows, [sentence_key, *doc_keys]) if sentence_key else _by_empty_rows(rows)
    if not sentence_key and len(sentences) == 1:
        sentences = _by_ids(rows, doc_keys)
    if len(sentences) < 2 and not sentence_key and "tokens" in named:
        raise DprobeError(
            f"{path} has a word in each row, and nothing tells where a sentence ends. Add a column sentence_id, "
            f"or an empty row after each sentence."
        )
    if len(sentences) < 2 or len(rows) < 2 * len(sentences):
        return None
    if len(tag_keys) > 1:
        raise DprobeError(
            f"{path}: several columns hold tags ({', '.join(tag_keys)}). Choose one with --column tags=NAME."
        )
    other_keys = [key for key in keys if key not in (word_key, *tag_keys, sentence_key) and key.strip()]
    shared_keys = [key for key in other_keys if _is_constant_within(sentences, key)]
    unused = [key for key in other_keys if key not in shared_keys]
    remarks.add("Did not use the columns that differ by word", place=path, count=len(unused), names=unused)
    field_by_key = {key: field for field, field_keys in named.items() for key in field_keys}
    joined = []
    for sentence in sentences:
        number, first_row = sentence[0]
        words = [_text(row.get(word_key)) for _, row in sentence]
        tokens, tags = without_blank_words(words, [row.get(tag_keys[0]) for _, row in sentence])
        remarks.add(BLANK_WORDS, "row", path, len(words) - len(tokens))
        if tokens:
            shared = {field_by_key.get(key, key): first_row.get(key) for key in shared_keys}
            joined.append((number, {**shared, "tokens": tokens, "tags": tags}))
    return joined


def word_and_tag_keys(keys: Sequence[str], columns: Columns) -> tuple[str, list[str]] | None:
    """The column of words, and those that may have their tags. None where the names do not suit a word in each row."""
    if not {"tokens", "tags", "doc", "split"}.issuperset(columns) or len(columns.get("tokens", ())) > 1:
        return None
    try:
        named = named_keys(keys, columns)
    except Malformed:
        return None
    word_key = named["tokens"][0] if "tokens" in named else word_column(keys)
    tag_keys = named.get("tags") or tag_columns(keys)
    has_texts = not {"text", "left", "context"}.isdisjoint(map(canonical, keys))
    if not word_key or not tag_keys or (has_texts and not {"tokens", "tags"} & named.keys()):
        return None
    return word_key, tag_keys


def _names_documents(key: str) -> bool:
    column = document_column(key)
    return canonical(key) == "doc" or bool(column and not column.may_name_parts and not column.is_bare)


def _text(cell: object) -> str:
    return "" if cell is None else str(cell).strip()


def _is_one_word(cell: object) -> bool:
    return not isinstance(cell, list | dict) and not re.match(r"""\[\s*['"].*\]$""", _text(cell), re.DOTALL)


def _numbers_sentences(key: str, rows: NumberedRows) -> bool:
    """Whether a column has the ids of sentences. One that is called just ``sentence`` may have their texts."""
    name = _SENTENCE_COLUMN.fullmatch(plain_name(key))
    if not name:
        return False
    cells = filter(None, (_text(row.get(key)) for _, row in rows[:100]))
    return bool(name[2]) or all(map(_SENTENCE_ID.fullmatch, cells))


def _by_ids(rows: NumberedRows, keys: Sequence[str]) -> list[NumberedRows]:
    """The runs of rows with the same ids. An id may stand only beside a sentence's first word."""
    sentences: list[list[tuple[int, Any]]] = []
    ids_before: dict[str, str] = {}
    for number, row in rows:
        ids = {key: _text(row.get(key)) or ids_before.get(key, "") for key in keys}
        if ids != ids_before or not sentences:
            sentences.append([])
        sentences[-1].append((number, {**row, **ids}))
        ids_before = ids
    return list(sentences)


def _by_empty_rows(rows: NumberedRows) -> list[NumberedRows]:
    sentences = [[rows[0]]]
    for (number_before, _), (number, row) in pairwise(rows):
        if number > number_before + 1:
            sentences.append([])
        sentences[-1].append((number, row))
    return list(sentences)


def _is_constant_within(sentences: Sequence[NumberedRows], key: str) -> bool:
    for (_, first_row), *later_rows in sentences:
        allowed = ("", _text(first_row.get(key)))
        if any(_text(row.get(key)) not in allowed for _, row in later_rows):
            return False
    return True
