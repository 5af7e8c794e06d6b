"""The .tok and .conllu files of the DISRPT shared tasks: a token on each line, and whether a space followed it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from pathlib import Path

from discourse_probe.data.formats.conllu import token_documents
from discourse_probe.data.formats.contents import (
    PARAGRAPH_MARK,
    ByTask,
    Contents,
    Document,
    FurtherTasks,
    is_blanked,
)
from discourse_probe.data.formats.corefud import declares_mentions, mention_documents
from discourse_probe.data.formats.mentions import MENTION_TASKS
from discourse_probe.files.remarks import Remarks
from discourse_probe.tasks.spacing import from_words
from discourse_probe.tasks.span_tags import OUTSIDE
from discourse_probe.tasks.tags import Tagged
from discourse_probe.tasks.units import Units

RESTORED = "Restored the spacing of {}"
_NO_SPACE = "spaceafter=no"
_UNIT_MARKS = {"beginseg=yes", "seg=b-seg"}
_CONNECTIVE_TAGS = {
    "seg=b-conn": "B-Conn",
    "conn=b-conn": "B-Conn",
    "seg=i-conn": "I-Conn",
    "conn=i-conn": "I-Conn",
}


@dataclass
class Word:
    form: str
    number: int
    """The word's place among its document's tokens, from 1."""
    space_after: bool


def as_written(pieces: Sequence[str], words: Sequence[Word], path: Path, remarks: Remarks) -> list[str]:
    """The pieces of a text, which concatenate to it, without the spaces that its writer did not have."""
    forms = ["".join(form.split()) for form in from_words([word.form for word in words])]
    if "".join(forms) != "".join("".join(pieces).split()):
        remarks.add(
            "Kept the spacing of {} for want of CoNLL-U with the same text", "document", path, warn=True
        )
        return list(pieces)
    ends = accumulate(map(len, forms))
    unspaced = {end for end, word in zip(ends, words, strict=True) if not word.space_after}
    remarks.add(RESTORED, "document", count=int(bool(unspaced)))
    written, characters = [], 0  # both count what is not white space
    for piece in pieces:
        kept = []
        for part in re.findall(r"\s+|\S+", piece):
            if not part.isspace():
                characters += len(part)
            if not (part.isspace() and characters in unspaced):
                kept.append(part)
        written.append("".join(kept))
    return written


def is_tokens(text: str) -> bool:
    return re.match(r"\s*#\s*newdoc[ _]id\s*=.*\n(#.*\n)*1\S*(\t[^\t\n]*){8}", text) is not None


@dataclass
class _Text:
    name: str
    units: list[list[str]] = field(default_factory=list)
    sentences: list[list[str]] = field(default_factory=list)
    tags: list[list[str]] = field(default_factory=list)
    """For each word of each sentence, its place in a connective."""
    words: list[Word] = field(default_factory=list)
    token_count: int = 0


def read_words(path: Path, text: str) -> dict[str, list[Word]]:
    """The words of each document of a file."""
    return {document.name: document.words for document in _texts(path, text, Remarks())[0]}


def read_tokens(path: Path, text: str, restore_spaces: bool, remarks: Remarks) -> Contents:
    texts, segmented = _texts(path, text, remarks)
    documents: dict[int, Document] = {}
    contents = Contents(documents=documents.values)
    tagged = any(tag != OUTSIDE for document in texts for tags in document.tags for tag in tags)
    for number, document in enumerate(texts):
        units = from_words([" ".join(words) for words in document.units])
        if not units or is_blanked("".join(units)):
            cause = "blanked with underscores" if units else "without text"
            remarks.add("Skipped {} " + cause, "document", path)
            continue
        # A .tok file numbers its tokens through the document, and a .conllu file afresh in each sentence.
        spaced = from_words([" ".join(words) for words in document.sentences])
        if restore_spaces:
            units = as_written(units, document.words, path, remarks)
            spaced = as_written(spaced, document.words, path, Remarks())
        if segmented:
            contents.add("segmentation", Units(tuple(units), document.name))
        if tagged:
            for words, tags in zip(document.sentences, document.tags, strict=True):
                contents.add("tags", Tagged(tuple(words), tuple(tags), document.name))
        sentences = [sentence.strip() for sentence in spaced] if len(spaced) > 1 else None
        documents[number] = Document(document.name, "".join(units), sentences)
    if "Entity=(" in text:
        read = partial(_mention_examples, path, text, documents, remarks)
        contents.further.append(FurtherTasks(MENTION_TASKS, read, is_last_resort=not declares_mentions(text)))
    return contents if documents else Contents()


def _mention_examples(path: Path, text: str, documents: dict[int, Document], remarks: Remarks) -> ByTask:
    """The mentions of the ``documents`` that were kept, each by its place in the file."""
    contents = Contents()
    for number, annotated in enumerate(mention_documents(path, text)):
        if number in documents:
            contents.extend(annotated.examples(annotated.name, documents[number].text, remarks))
    return contents.examples


def _texts(path: Path, text: str, remarks: Remarks) -> tuple[list[_Text], bool]:
    """The file's documents, and whether it marks any unit."""
    texts: list[_Text] = []
    segmented = starts_unit = starts_sentence = False
    inherited: dict[str, str] = {}  # the tags that a multiword token passes to its words, by their numbers
    multiword: list[str] = []  # the cells of the last such token
    for name, lines in token_documents(path, text, remarks):
        texts.append(_Text(name))
        for _, cells, _ in lines:
            marks = set(cells[-1].lower().split("|"))
            tag = next((_CONNECTIVE_TAGS[mark] for mark in marks & _CONNECTIVE_TAGS.keys()), OUTSIDE)
            if "-" in cells[0] and tag != OUTSIDE:
                first, last = cells[0].split("-")
                inherited = {first: tag, last: "I-Conn"}
                for word in range(int(first) + 1, min(int(last), int(first) + 20)):
                    inherited[str(word)] = "I-Conn"
            inherited_tag = inherited.pop(cells[0], OUTSIDE)
            starts_unit |= bool(marks & _UNIT_MARKS)
            starts_sentence |= cells[0] == "1"
            segmented |= starts_unit
            multiword = cells if "-" in cells[0] else multiword
            texts[-1].token_count += int(cells[0].isdigit())
            if not cells[0].isdigit() or PARAGRAPH_MARK.fullmatch(cells[1]):
                continue  # what starts at a multiword token, an empty node or a mark starts at the next word
            if cells[1]:
                texts[-1].words.append(Word(cells[1], texts[-1].token_count, _NO_SPACE not in marks))
            if multiword and multiword[0].endswith(f"-{cells[0]}"):
                _join_multiword(multiword, texts[-1].words)
                multiword = []
            _append(texts[-1].units, cells[1], starts_unit)
            _append(texts[-1].sentences, cells[1], starts_sentence)
            _append(texts[-1].tags, inherited_tag if tag == OUTSIDE else tag, starts_sentence)
            starts_unit = starts_sentence = False
    return texts, segmented


def _join_multiword(cells: list[str], words: list[Word]) -> None:
    """Mark the last words as one token, where they spell it: "do" and "n't", but not "de" and "el" for "del"."""
    first, last = map(int, cells[0].split("-"))
    parts = words[first - last - 1 :]
    if "".join(word.form for word in parts) == cells[1]:
        for word in parts[:-1]:
            word.space_after = False
    if parts and _NO_SPACE in cells[-1].lower().split("|"):
        parts[-1].space_after = False


def _append(groups: list[list[str]], value: str, starts_group: bool) -> None:
    if starts_group or not groups:
        groups.append([])
    groups[-1].append(value)
