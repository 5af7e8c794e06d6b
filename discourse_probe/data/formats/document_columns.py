"""The names of columns that plainly name documents, such as ``filename`` and ``article_id``."""

import re
from typing import NamedTuple

_DOCUMENT = (
    "doc|document|file|article|story|essay|paper|book|novel|abstract|report|transcript|interview|meeting|"
    "conversation|conv|convo|dialog|dialogue|dial|dlg|chat|thread|discussion|debate"
)
_PART = "text|passage|chapter|page|post|review|speech|talk|episode|session|recording"
_NUMBER = "idx|index|no|nr|num|number"
_ID_COLUMN = re.compile(
    rf"(.* )?({_DOCUMENT}|(?P<part>{_PART})) ?(id|uid|uuid|key|name|title|path|url|(?P<number>{_NUMBER}))"
    r"|((source|src|input) ?)?(doc|file)|fname|pmid"
)
_BARE_COLUMN = re.compile(rf"((source|src|input) ?)?({_DOCUMENT})|url")


class DocumentColumn(NamedTuple):
    """What speaks against a column, the weightiest first."""

    may_name_parts: bool
    """As pages and posts are often parts of a document."""
    may_count: bool
    """As story 1 may be the first of each book."""
    is_bare: bool
    """Without a word such as "id", it may hold kinds of something: "article" may have the, a and an."""


def document_column(name: str) -> DocumentColumn | None:
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()
    if match := _ID_COLUMN.fullmatch(words):
        return DocumentColumn(bool(match["part"]), bool(match["number"]), is_bare=False)
    return DocumentColumn(False, False, is_bare=True) if _BARE_COLUMN.fullmatch(words) else None
