"""The names of columns and JSON keys: which field each stands for, and which go unused."""

import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from discourse_probe.tasks.fields import Malformed

Columns = Mapping[str, Sequence[str]]
"""For a field, the names or numbers of the columns that the user gave for it."""
Row = Mapping[str, Any]
NumberedRows = Sequence[tuple[int, Row]]
"""Rows, each with its line or its place from 1."""

_OTHER_NAMES = {
    "left": "edu1 arg1 sentence1 sent1 s1 text1 texta premise",
    "right": "edu2 arg2 sentence2 sent2 s2 text2 textb hypothesis",
    "left_span": "leftspan span1 arg1span",
    "right_span": "rightspan span2 arg2span",
    "context_span": "contextspan",
    "span_attributes": "spanattributes",
    "nuclearity": "nuclear",
    "doc": "docid document documentid inputstoryid storyid",
    "randomfifthsentencequiz1": "sentencequiz1",
    "randomfifthsentencequiz2": "sentencequiz2",
}
_CANONICAL = {other: name for name, others in _OTHER_NAMES.items() for other in others.split()}

# The customs of Hugging Face's datasets. They count only where no column has the field's own name.
_TWO_TEXTS = (
    ("text", "textpair"),
    ("question1", "question2"),
    ("sentencea", "sentenceb"),
    ("question", "sentence"),
)
_LABELS = ("labels", "goldlabel", "labeltext", "target", "class")
_CANDIDATES = ("endings", "choices", "options")
_TAGS = re.compile(r".*tags|upos|xpos")
_LOOKS_LIKE_A_LABEL = re.compile(r".*label.*|.*tags?|targets?|class(es)?|category|sentiment|score|rating|y")
_ANNOTATIONS = ("accept", "cats", "spans", "entities", "annotations")
_WORDS = ("word", "words", "token", "tokens", "form")
_SPAN_TAGS = ("ner", "bio", "iob", "entity")
_OTHER_TAGS = ("pos", "upos", "xpos", "chunk")
_CANDIDATE = re.compile(
    r"(ending|end|choice|option|opt|candidate|cand|answer|ans|sol|solution|alternative|hyp|continuation)"
    r"(\d\d?|[a-h])"
)

_DOCUMENT_NOUNS = (
    "doc|document|file|article|story|essay|paper|book|novel|abstract|report|transcript|interview|meeting|"
    "conversation|conv|convo|dialog|dialogue|dial|dlg|chat|thread|discussion|debate"
)
_SECTION_NOUNS = "text|passage|chapter|page|post|review|speech|talk|episode|session|recording"
_NUMBER_NOUNS = "idx|index|no|nr|num|number"
_DOCUMENT_ID = re.compile(
    rf"(.* )?({_DOCUMENT_NOUNS}|(?P<part>{_SECTION_NOUNS})) ?"
    rf"(id|uid|uuid|key|name|title|path|url|(?P<number>{_NUMBER_NOUNS}))"
    r"|((source|src|input) ?)?(doc|file)|fname|pmid"
)
_BARE_DOCUMENT = re.compile(rf"((source|src|input) ?)?({_DOCUMENT_NOUNS})|url")


class DocumentColumn(NamedTuple):
    """What speaks against a column of documents, the weightiest first."""

    may_name_parts: bool
    """Pages and posts are often parts of a document."""
    may_count: bool
    """Story 1 may be the first of each book."""
    is_bare: bool
    """Without a word such as "id", it may hold kinds of something: "article" may have the, a and an."""


def document_column(name: str) -> DocumentColumn | None:
    """None unless a column plainly names documents, as ``filename`` and ``article_id`` do."""
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()
    if match := _DOCUMENT_ID.fullmatch(words):
        return DocumentColumn(bool(match["part"]), bool(match["number"]), is_bare=False)
    return DocumentColumn(False, False, is_bare=True) if _BARE_DOCUMENT.fullmatch(words) else None


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    """A column's name, whatever its case and spacing."""
    return re.sub(r"[\W_]+", "", name.casefold())


def canonical(name: str) -> str:
    return _CANONICAL.get(plain_name(name), plain_name(name))


def is_label_name(name: str) -> bool:
    return _LOOKS_LIKE_A_LABEL.fullmatch(plain_name(name)) is not None


def is_annotation_name(name: str) -> bool:
    """Whether a column is called as annotation tools call their labels or labelled spans."""
    return is_label_name(name) or plain_name(name) in _ANNOTATIONS


def word_column(names: Sequence[str]) -> str | None:
    """Where there is a word on each line, the column that has it."""
    return next((name for name in names if plain_name(name) in _WORDS), None)


def tag_columns(names: Sequence[str]) -> list[str]:
    """The columns that may have a word's tag. Parts of speech and chunks count where there is nothing else."""
    tags = [name for name in names if is_label_name(name) or plain_name(name) in _SPAN_TAGS]
    return tags or [name for name in names if plain_name(name) in _OTHER_TAGS]


def candidate_columns(names: Sequence[str]) -> list[str]:
    """The columns that look like the candidates of a choice: one of lists, or several as ending0 and ending1."""
    numbered = [name for name in names if _CANDIDATE.fullmatch(plain_name(name))]
    if len(numbered) > 1:
        return numbered
    lettered = [name for name in names if re.fullmatch("[a-h]", plain_name(name))]
    if {"a", "b", "c"}.issubset(map(plain_name, lettered)):
        return lettered
    return [name for name in names if plain_name(name) in ("candidates", *_CANDIDATES)][:1]


def choice_advice(candidates: Sequence[str]) -> str:
    """How to read a table with these columns of candidates."""
    options = " ".join(f"--column {shlex.quote(f'candidates={name}')}" for name in candidates)
    return (
        f"For a choice, whose answer counts from 0, add --column context=NAME {options} --column answer=NAME"
    )


def is_tags_name(name: str) -> bool:
    return _TAGS.fullmatch(plain_name(name)) is not None


def with_columns(row: Row, columns: Columns) -> dict[str, Any]:
    """A row under the names of the fields: those that the user gave, and the customary ones."""
    renamed = {}
    for name, keys in _sources(tuple(row), columns).items():
        values = [row[key] for key in keys]
        renamed[name] = values[0] if len(values) == 1 else _without_blanks(name, values)
    return renamed


def unused_columns(keys: Sequence[str], columns: Columns, fields: Collection[str]) -> list[str]:
    """The keys that none of the ``fields`` is read from."""
    used = set()
    for name, sources in _sources(tuple(keys), columns).items():
        if canonical(name) in fields:
            used.update(sources)
    return [key for key in keys if key not in used and key.strip()]


def named_keys(keys: Sequence[str], columns: Columns) -> dict[str, list[str]]:
    """The keys that the user gave for each field, by name or by number from 1."""
    by_name = {str(number): key for number, key in enumerate(keys, 1)}
    by_name |= {plain_name(key): key for key in keys}
    named: dict[str, list[str]] = {}
    for field, names in columns.items():
        named[field] = []
        for name in names:
            key = name if name in keys else by_name.get(plain_name(name))
            if key is None:
                raise Malformed(f"there is no column {name!r}, only {', '.join(keys)}")
            named[field].append(key)
    return named


def _sources(keys: tuple[str, ...], columns: Columns) -> dict[str, list[str]]:
    """For each name that the row will have, the keys that it is read from."""
    named = named_keys(keys, columns) if columns else {}
    taken = {key for sources in named.values() for key in sources}
    others = tuple(key for key in keys if key not in taken and canonical(key) not in named)
    customary = _customary_fields(others, frozenset(named))
    return {customary.get(key, key): [key] for key in others} | named


@lru_cache(maxsize=64)
def _customary_fields(keys: tuple[str, ...], named: frozenset[str]) -> dict[str, str]:
    """The field that each key stands for by custom, apart from the fields that are ``named`` already."""
    by_name = {canonical(key): key for key in keys}
    present = {*by_name, *named}
    fields: dict[str, str] = {}

    def take(field: str, names: Sequence[str]) -> None:
        name = next((name for name in names if name in by_name), None)
        if name and field not in present:
            fields[by_name[name]] = field
            present.add(field)

    tag_lists = [name for name in present if _TAGS.fullmatch(name)]
    if "text" not in present:
        tag_lists = tag_lists or [name for name in ("labels", "label") if name in present]
    for left, right in _TWO_TEXTS:
        if left in by_name and right in by_name and not present & {"left", "right"}:
            take("left", [left])
            take("right", [right])
    if {"left", "right"} <= present:
        take("label", _LABELS)
    elif present & {"context", "ctx"} and present & {"candidates", *_CANDIDATES}:
        take("context", ["ctx"])
        take("candidates", _CANDIDATES)
        take("answer", ["label", *_LABELS])
    elif present & {"left", "right", "context", "candidates"}:
        return fields
    elif present & {"tokens", "words"} and tag_lists:
        take("tokens", ["words"])
        if len(tag_lists) == 1:
            take("tags", tag_lists)
    else:
        take("text", ["sentence"])
        if "text" in present:
            take("label", _LABELS)
    return fields


def _without_blanks(field: str, values: list[Any]) -> list[Any]:
    """Drop the empty columns at a list's end. A gap within it would shift what an answer or an order points at."""
    filled = [value for value in values if value not in ("", None)]
    if field != "context" and filled != values[: len(filled)]:
        raise Malformed(f'"{field}" has an empty column before a filled one')
    return filled
