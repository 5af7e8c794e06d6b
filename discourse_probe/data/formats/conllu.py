"""The lines of a CoNLL-U file, by document."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from discourse_probe.data.formats.contents import document_name
from discourse_probe.files.decoding import malformed
from discourse_probe.files.remarks import Remarks

COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
ID, FORM, _, UPOS, _, FEATS, HEAD = range(7)
MISC = -1
_NEW_DOCUMENT = re.compile(r"#\s*newdoc(?:[ _]id\s*=(.*)|\s*)$")
_TOKEN_ID = re.compile(r"\d+([-.]\d+)?")


class TokenLine(NamedTuple):
    """A word, a multiword token (``1-2``) or an empty node (``1.1``)."""

    number: int
    cells: list[str]
    comments: Sequence[str]
    """The lines with ``#`` since the token before."""


def token_documents(path: Path, text: str, remarks: Remarks) -> Iterator[tuple[str, list[TokenLine]]]:
    """Each document's name and lines. Tokens above any ``# newdoc`` are a document that is named for the file."""
    name: str | None = None
    lines: list[TokenLine] = []
    comments: list[str] = []
    document_count = 0
    for number, line in enumerate(text.split("\n"), 1):
        stripped = line.strip()
        if stripped.startswith("#"):
            comments.append(stripped)
            if new_document := _NEW_DOCUMENT.match(stripped):
                if name:
                    yield name, lines
                document_count += 1
                name = (new_document[1] or "").strip() or f"{document_name(path)}-{document_count}"
                lines = []
        elif stripped:
            cells = list(map(str.strip, line.rstrip().split("\t")))
            if len(cells) not in (9, 10) or not _TOKEN_ID.fullmatch(cells[ID]):
                cause = f"expected a token's number and 9 more fields, but found {line[:40]!r}"
                raise malformed(path, number, cause)
            if len(cells) == 9:
                remarks.add("Read {} with a field missing", "token", path)
            if not name:
                name, document_count = document_name(path), 1
            lines.append(TokenLine(number, cells, comments))
            comments = []
    if name:
        yield name, lines


def features(cell: str) -> dict[str, str]:
    """The keys and values of FEATS or MISC, such as ``Case=Nom|Number=Sing``."""
    values = {}
    for feature in cell.split("|"):
        key, _, value = feature.partition("=")
        if value:
            values[key] = value
    return values
