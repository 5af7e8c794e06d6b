"""CoNLL-2012, as OntoNotes and LitBank have it: a word on each line, and its coreference in the last column."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from discourse_probe.data.formats.columns import Columns
from discourse_probe.data.formats.contents import ByTask, Contents, document_name, is_blanked
from discourse_probe.data.formats.mentions import (
    OTHER_KIND,
    Mention,
    OpenMentions,
    brackets,
    mention_examples,
    token_runs,
)
from discourse_probe.data.formats.tagged_words import read_tagged_words
from discourse_probe.files.decoding import malformed
from discourse_probe.files.remarks import Remarks
from discourse_probe.tasks.link_examples import HEAD_WORD, KIND, NAME, NOUN, PRONOUN, SPEAKER
from discourse_probe.tasks.spacing import from_words

SUFFIXES = (".v4_gold_conll", ".gold_conll")
_COLUMNS = {"word": 3, "pos": 4, "lemma": 6, "frameset": 7, "sense": 8, "speaker": 9, "entities": 10}
_FULL_WIDTH = 12
_BEGIN = re.compile(r"#\s*begin document\b\s*(.*)")
_NAME_AND_PART = re.compile(r"\((.*)\)\s*;?(\s*part\s*\d+)?")
_COREFERENCE = re.compile(r"[ \t]\([^\s()*]*\d[^\s*]*[ \t]*$", re.MULTILINE)
_NAMED_ENTITY = re.compile(r"(?:\(([^()*]+))?\*?(\))?")
_EMPTY = ("-", "_", "")
_ESCAPES = dict(
    zip(["/.", "/?", "/-", "-LRB-", "-RRB-", "-LSB-", "-RSB-", "-LCB-", "-RCB-"], ".?-()[]{}", strict=True)
)
# The tags of the English and Chinese Penn treebanks.
_KINDS = {
    **dict.fromkeys(("PRP", "PRP$", "WP", "PN"), PRONOUN),
    **dict.fromkeys(("NNP", "NNPS", "NR"), NAME),
    **dict.fromkeys(("NN", "NNS", "NT"), NOUN),
}
_OPENS_MODIFIER = re.compile(r"IN|TO|W.*|VB.?|MD|,|:|-LRB-")


class _Word(NamedTuple):
    line: int
    form: str
    coreference: str
    pos: str = ""
    speaker: str = ""
    named_entity: str = ""


def is_conll2012(head: str) -> bool:
    first_line, _, rest = head.lstrip().partition("\n")
    if not _BEGIN.match(first_line):
        return False
    return len(rest.lstrip().partition("\n")[0].split()) >= _FULL_WIDTH or bool(_COREFERENCE.search(rest))


def read_conll2012(path: Path, text: str, remarks: Remarks) -> ByTask:
    """Each part has its own entities, and so is an example. The parts of one document stay in one split."""
    contents = Contents()
    for name, words in _parts(path, text):
        forms = [word.form for word in words]
        if "[WORD]" in forms[:1]:
            cause = "this is a skeleton, with [WORD] for each word. Fill those in from OntoNotes first"
            raise malformed(path, words[0].line, cause)
        part_text = "".join(from_words(forms))
        if not words or is_blanked(part_text):
            remarks.add(
                "Skipped {} " + ("blanked with underscores" if words else "without text"), "document", path
            )
            continue
        mentions = [*_coreferent_mentions(path, words), *_named_entities(path, words)]
        for mention in mentions:
            [numbers] = mention.ranges
            mention.attributes = _attributes(words[numbers.start : numbers.stop])
        tokens = token_runs(forms, part_text)
        assert tokens
        contents.extend(mention_examples(path, name, part_text, tokens, mentions, remarks))
    return contents.examples


def read_conll2012_tags(path: Path, text: str, columns: Columns, remarks: Remarks) -> Contents:
    """A column as tags. Sentences have a column for each predicate, so all lines are first made equally wide."""
    rows = [[line] if line.startswith("#") else _cells(line) for line in text.split("\n")]
    width = max(map(len, rows))
    lines = []
    for cells in rows:
        padding = ["-"] * (width - len(cells)) if len(cells) >= _FULL_WIDTH else []
        lines.append("\t".join([*cells[:-1], *padding, *cells[-1:]]))
    numbered = {}
    for field, names in columns.items():
        numbered[field] = [
            str(_COLUMNS[name.lower()] + 1) if name.lower() in _COLUMNS else name for name in names
        ]
    return read_tagged_words(path, "\n".join(lines), numbered, remarks)


def _cells(line: str) -> list[str]:
    return list(map(str.strip, line.strip().split("\t"))) if "\t" in line.strip() else line.split()


def _parts(path: Path, text: str) -> list[tuple[str, list[_Word]]]:
    """The name of each part's document, and the part's words."""
    parts: list[tuple[str, list[_Word]]] = []
    open_since = None
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if begin := _BEGIN.match(line):
            named = _NAME_AND_PART.fullmatch(begin[1])
            parts.append(((named[1] if named else begin[1]).strip() or document_name(path), []))
            open_since = number
        elif re.match(r"#\s*end document", line):
            open_since = None
        elif line and not line.startswith("#"):
            if not open_since:
                raise malformed(path, number, "a word follows #end document. Put #begin document above it")
            parts[-1][1].append(_word(path, number, _cells(line)))
    if open_since:
        raise malformed(path, open_since, "no #end document closes this document; the file may be cut short")
    return parts


def _word(path: Path, line: int, cells: list[str]) -> _Word:
    """The word follows its document, part and number, or in a narrow file just its number."""
    is_full = len(cells) >= _FULL_WIDTH
    has_numbers = len(cells) > 3 and cells[1].isdecimal() and cells[2].isdecimal()
    has_part = has_numbers and (is_full or not cells[0].isdecimal())
    if not has_part and not (cells[0].isdecimal() and len(cells) > 1):
        cause = f"expected a document, a part, a number and a word, but found {' '.join(cells)[:40]!r}"
        raise malformed(path, line, cause)
    word_at = _COLUMNS["word"] if has_part else 1
    form = _ESCAPES.get(cells[word_at], cells[word_at])
    coreference = cells[-1] if len(cells) > word_at + 1 else ""
    others = [cells[_COLUMNS[name]] for name in ("pos", "speaker", "entities") if has_part and is_full]
    return _Word(line, form, *("" if cell in _EMPTY else cell for cell in (coreference, *others)))


def _coreferent_mentions(path: Path, words: Sequence[_Word]) -> Iterator[Mention]:
    open_mentions = OpenMentions(path)
    for number, word in enumerate(words):
        for entity, opens, closes in brackets(path, word.line, word.coreference):
            if opens:
                open_mentions.open(entity, Mention(word.line, entity), number)
            if closes:
                yield open_mentions.close(entity, number, word.line)
    open_mentions.check_all_closed()


def _named_entities(path: Path, words: Sequence[_Word]) -> Iterator[Mention]:
    """The spans of a column with ``(PERSON*``, ``*`` and ``*)``."""
    open_mentions = OpenMentions(path)
    for number, word in enumerate(words):
        cell = _NAMED_ENTITY.fullmatch(word.named_entity)
        if cell and cell[1]:
            open_mentions.open("a name", Mention(word.line, None, entity_type=cell[1]), number)
        if cell and cell[2]:
            yield open_mentions.close("a name", number, word.line)
    open_mentions.check_all_closed()


def _attributes(words: Sequence[_Word]) -> dict[str, str]:
    attributes = {}
    if head := _head(words):
        attributes[HEAD_WORD] = head.form
        if head.pos:
            attributes[KIND] = PRONOUN if head.pos == "DT" else _KINDS.get(head.pos, OTHER_KIND)
    if words[0].speaker:
        attributes[SPEAKER] = words[0].speaker
    return attributes


def _head(words: Sequence[_Word]) -> _Word | None:
    """The last noun or pronoun before a preposition, clause or comma. The file has no dependencies to tell."""
    head = words[0] if len(words) == 1 else None
    for word in words:
        if head and _OPENS_MODIFIER.fullmatch(word.pos) and head.pos != "PRP$":
            break
        if word.pos in _KINDS:
            head = word
    return head
