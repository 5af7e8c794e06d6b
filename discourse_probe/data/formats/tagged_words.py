"""CoNLL's columns: a word on each line with its tags, and an empty line after each sentence."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from discourse_probe.data.formats.columns import Columns, named_keys, plain_name, tag_columns, word_column
from discourse_probe.data.formats.contents import Contents, document_name
from discourse_probe.data.formats.delimited import are_texts, without_quoting
from discourse_probe.files.decoding import malformed
from discourse_probe.files.remarks import Remarks
from discourse_probe.tasks.fields import Malformed
from discourse_probe.tasks.span_tags import is_outside, marks_spans, parse_span_tag
from discourse_probe.tasks.tags import Tagged

SUFFIXES = (".bio", ".iob", ".iob2", ".bioes", ".bmes")
BLANK_WORDS = "Left out {} with a tag but no word"

_NEW_DOCUMENT = re.compile(r"\W?-DOCSTART-|# ?(newdoc|begin document)\b")
_COMMENT = re.compile(r"# ?[\w .-]+ = |# ?(newdoc|newpar|begin document|end document)\b")
_MOST_COLUMNS = 6
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class _Line:
    number: int
    fields: list[str]
    """The fields that are not empty."""
    first_gap: int | None
    """The place of the first field that is empty or only space."""


@dataclass
class _Sentence:
    lines: list[_Line]
    document: int
    """The number of lines before it that open a document."""


def is_tagged_words(head: str, suffix: str, columns: Columns) -> bool:
    """Whether a file starts with sentences of such lines. A table of texts has longer cells, or no sentences."""
    if not {"tokens", "tags"}.issuperset(columns):
        return False
    if suffix in SUFFIXES:
        return True
    text = head.rpartition("\n")[0]
    sentences = _sentences(text)
    rows = [line.fields for sentence in sentences for line in sentence.lines]
    if len(sentences) < 2 or len(rows) < 2 * len(sentences):
        return False
    width = _usual_width(rows)
    regular = [fields for fields in rows if len(fields) == width]
    blank_words = sum(_lacks_word(line, width, 0) for sentence in sentences for line in sentence.lines)
    if width < 2 or len(regular) + blank_words < _NEARLY_ALL * len(rows):
        return False
    by_column = [list(column) for column in zip(*regular, strict=True)]
    if any(map(are_texts, by_column)):
        return False
    if columns:
        return _has_tabs(text) or not all("," in fields[0] or ";" in fields[0] for fields in rows)
    if width > _MOST_COLUMNS:
        return False
    if suffix == ".conll" or any(map(_are_span_tags, by_column)):
        return True
    if _is_header(rows) and not word_column(rows[0]):
        return False
    # Short lines of verse can end in a few words, but those are not in capitals.
    tags = by_column[-1]
    could_be_prose = not _has_tabs(text) and any(tag != tag.upper() for tag in tags[1:])
    return width == 2 and len(set(tags)) <= len(tags) / 2 and not could_be_prose


def read_tagged_words(path: Path, text: str, columns: Columns, remarks: Remarks) -> Contents:
    """An example for each sentence."""
    sentences = _sentences(text)
    if not sentences:
        return Contents()
    first_line = sentences[0].lines[0]
    header = []
    if _is_header([line.fields for sentence in sentences for line in sentence.lines]):
        remarks.add("Took {} for a header", "line", path)
        header = sentences[0].lines.pop(0).fields
    rows = [line.fields for sentence in sentences for line in sentence.lines]
    width = max(2, _usual_width(rows))
    try:
        regular = [fields for fields in rows if len(fields) == width]
        word_at, tag_at = _word_and_tag_columns(regular, header, width, columns)
    except Malformed as error:
        raise malformed(path, first_line.number, error) from None
    if width > word_at + 2 and "tags" not in columns:
        remarks.add(f"Took column {tag_at + 1} for the tags; --column tags=N takes another", place=path)
    # Some tools write one -DOCSTART- above all their texts, which says nothing of documents.
    has_documents = len({sentence.document for sentence in sentences if sentence.lines}) > 1
    contents = Contents(sentence_blocks=True)
    for sentence in sentences:
        all_words, all_tags = [], []
        for line in sentence.lines:
            word, tag = _word_and_tag(path, line, width, word_at, tag_at)
            all_words.append(word)
            all_tags.append(tag)
        words, tags = without_blank_words(all_words, all_tags)
        remarks.add(BLANK_WORDS, "line", path, len(all_words) - len(words))
        if words:
            doc = f"{document_name(path)}-{sentence.document}" if has_documents else None
            contents.add("tags", Tagged(tuple(words), tuple(tags), doc))
    return contents


def without_blank_words(words: Sequence[str], tags: Sequence[Any]) -> tuple[list[str], list[Any]]:
    """The words that are not empty, and their tags. A span that opened at an empty one opens at the next."""
    kept_words, kept_tags = [], []
    blank_tag = None
    for word, tag in zip(words, tags, strict=True):
        if word:
            kept_words.append(word)
            kept_tags.append(blank_tag if blank_tag and _opens_span_of(blank_tag, tag) else tag)
            blank_tag = None
        elif not (blank_tag and _opens_span_of(blank_tag, tag)):
            blank_tag = tag
    return kept_words, kept_tags


def _opens_span_of(tag: object, next_tag: object) -> bool:
    first, second = parse_span_tag(str(tag)), parse_span_tag(str(next_tag))
    if not first or not second:
        return False
    return first.letter == "B" and second.letter in "IM" and first.span_type == second.span_type


def _word_and_tag(path: Path, line: _Line, width: int, word_at: int, tag_at: int) -> tuple[str, str]:
    fields = line.fields
    if _lacks_word(line, width, word_at):
        fields = [*fields[:word_at], "", *fields[word_at:]]
    if len(fields) != width:
        cause = f"expected {width} fields for a word and its tag, but found {len(fields)}"
        raise malformed(path, line.number, cause)
    if re.fullmatch(r'"\w.*"', fields[tag_at]):
        cause = (
            f"the tag {fields[tag_at]} is in quotes, and other fields are not. Save the file without quoting"
        )
        raise malformed(path, line.number, cause)
    return fields[word_at], fields[tag_at]


def _lacks_word(line: _Line, width: int, word_at: int) -> bool:
    return len(line.fields) == width - 1 and line.first_gap == word_at


def _word_and_tag_columns(
    rows: list[list[str]], header: list[str], width: int, columns: Columns
) -> tuple[int, int]:
    """Where the words and the tags stand, from 0. The words are first, or else follow their ids or their tags."""
    names = header if len(header) == width else [str(number) for number in range(1, width + 1)]
    named = {field: names.index(keys[0]) for field, keys in named_keys(names, columns).items()}
    word_at = 0
    if word_name := word_column(names):
        word_at = names.index(word_name)
    else:
        while word_at < width - 2 and _are_ids([fields[word_at] for fields in rows]):
            word_at += 1
        if not named and word_at == width - 2:
            first, last = ([fields[at] for fields in rows] for at in (word_at, word_at + 1))
            if _are_span_tags(first) and not _are_span_tags(last):
                return word_at + 1, word_at
    word_at = named.get("tokens", word_at)
    if "tags" in named:
        return word_at, named["tags"]
    examples_by_column = {}
    for column in range(word_at + 1, width):
        tags = [fields[column] for fields in rows]
        is_chunks = not {"B-NP", "I-NP"}.isdisjoint(tags)  # as stand before the entities of CoNLL-2003
        if _are_span_tags(tags) and not is_chunks:
            examples_by_column[column] = next((tag for tag in tags if tag != "O"), "O")
    if len(examples_by_column) > 1:
        choices = [f"tags={column + 1} ({tag}, ...)" for column, tag in examples_by_column.items()]
        raise Malformed(f"several columns hold tags. Choose one with --column {' or '.join(choices)}")
    return word_at, next(iter(examples_by_column), width - 1)


def _are_ids(cells: list[str]) -> bool:
    """Whether a column numbers the words, or names their sentence or file line after line."""
    repeats = sum(cell == following for cell, following in pairwise(cells))
    return all(map(str.isdecimal, cells)) or repeats > len(cells) / 2


def _are_span_tags(cells: list[str]) -> bool:
    """Whether a column has the tags of spans. In a short file they may all be ``O``."""
    counts = Counter(cells)
    tags = [tag for tag in counts if is_outside(tag) or parse_span_tag(tag)]
    if not tags or sum(counts[tag] for tag in tags) < _NEARLY_ALL * len(cells):
        return False
    return any(map(is_outside, tags)) or marks_spans(tags)


def _usual_width(rows: Sequence[list[str]]) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0] if rows else 0


def _has_tabs(text: str) -> bool:
    lines = [line for line in text.split("\n", 400)[:400] if line.strip() and not line.startswith("#")]
    return 2 * sum("\t" in line.strip() for line in lines) > len(lines)


def _sentences(text: str) -> list[_Sentence]:
    """The lines of words, by sentence. A spreadsheet saves an empty line as tabs."""
    separator = re.compile("\t" if _has_tabs(text) else "[ \t]")
    rows, document_starts = [], set()
    for number, line in enumerate(text.split("\n"), 1):
        if _NEW_DOCUMENT.match(line.lstrip()):
            document_starts.add(number)
            rows.append((number, [""]))
        elif not _COMMENT.match(line):
            rows.append((number, [field.strip() for field in separator.split(line)]))
    sentences = [_Sentence([], 0)]
    for number, cells in without_quoting(rows):
        if any(cells):
            first_gap = cells.index("") if "" in cells else None
            sentences[-1].lines.append(_Line(number, list(filter(None, cells)), first_gap))
        else:
            sentences.append(_Sentence([], sentences[-1].document + (number in document_starts)))
    _drop_comments(sentences)
    return [sentence for sentence in sentences if sentence.lines]


def _drop_comments(sentences: list[_Sentence]) -> None:
    """Drop the lines with ``#`` above each sentence, but for those where ``#`` or a hashtag is its first word."""
    other_rows = []
    for sentence in sentences:
        other_rows += [line.fields for line in sentence.lines if not line.fields[0].startswith("#")]
    width = _usual_width(other_rows)
    last_fields = {fields[-1] for fields in other_rows}
    are_numbered = all(fields[0].isdecimal() for fields in other_rows)

    def is_comment(fields: list[str]) -> bool:
        if not fields[0].startswith("#"):
            return False
        if len(fields) != width or are_numbered or " " in fields[0]:
            return True
        is_tag = fields[-1] in last_fields or re.fullmatch(r"#|[A-Z]+", fields[-1])
        return not (is_tag or parse_span_tag(fields[-1]) or fields[0].strip("#").isalnum())

    for sentence in sentences:
        first_word = next((at for at, line in enumerate(sentence.lines) if not is_comment(line.fields)), None)
        del sentence.lines[:first_word]


def _is_header(rows: list[list[str]]) -> bool:
    """Whether the first row names a column of words, and one of tags with a name that is no word's tag."""
    names, *word_rows = rows
    if not word_column(names) and plain_name(names[0]) not in ("text", "sentence", "id"):
        return False
    places = [names.index(name) for name in tag_columns(names)]
    return any(all(fields[at : at + 1] != [names[at]] for fields in word_rows) for at in places if at)
