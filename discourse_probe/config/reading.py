"""The options that say how data files are read. They are stored with a dataset."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from discourse_probe.config.declaring import Group, Value, option
from discourse_probe.config.values import COUNT, FLAG, TEXT, PathLike, names, whole
from discourse_probe.errors import DprobeError, unknown
from discourse_probe.files.decoding import check_encoding, read_text
from discourse_probe.files.keys import key_fields
from discourse_probe.tasks import SHAPES, get_shape

Columns = str | Iterable[str] | Mapping[str, str | int | Iterable[str | int]]
Words = PathLike | Iterable[str]

LABEL_COLUMNS = ("connective", "nuclearity", "relation")
"""The tasks whose name may stand for a pair's label."""
CONTRAST_FIELDS = ("item", "condition", "target", "after", "good", "bad", "rating", "expect")
"""The columns that only a table of a contrast has."""
_IN_SEVERAL_COLUMNS = ("item", "condition", "rating")


def list_fields() -> set[str]:
    """The fields of all shapes that hold lists."""
    return {name for shape in SHAPES for name in get_shape(shape).reading.list_fields}


def span_fields() -> list[str]:
    return [name for shape in SHAPES for name in get_shape(shape).reading.span_fields]


def parse_columns(raw: Columns, fields: Iterable[str] | None = None) -> dict[str, list[str]]:
    """The columns of each field, from ``FIELD=COLUMN`` texts or a mapping. The usual ``fields`` are a dataset's."""
    pairs: list[tuple[str, str]] = []
    if isinstance(raw, Mapping):
        for name, columns in raw.items():
            pairs += [
                (name, str(column)) for column in ([columns] if isinstance(columns, str | int) else columns)
            ]
    else:
        for text in [raw] if isinstance(raw, str) else raw:
            name, _, column = text.partition("=")
            if not column.strip():
                raise DprobeError(f"Cannot read --column {text}. Give FIELD=COLUMN, such as label=marker.")
            pairs.append((name.strip(), column.strip()))
    readers = [get_shape(shape).reading for shape in SHAPES]
    shape_fields = [name for reader in readers if reader.is_trained_on for name in reader.fields]
    usual = [*shape_fields, *span_fields(), *LABEL_COLUMNS, *CONTRAST_FIELDS, "doc", "split"]
    known = dict.fromkeys(fields or usual)
    parsed: dict[str, list[str]] = {}
    for name, column in pairs:
        if name not in known:
            raise unknown("field", name, known)
        if name in parsed and name not in (*list_fields(), *span_fields(), *_IN_SEVERAL_COLUMNS):
            raise DprobeError(f"--column gives {name} twice, and it takes one column.")
        parsed.setdefault(name, []).append(column)
    return parsed


def parse_words(name: str, raw: Words) -> list[str]:
    """Words in lower case, from a list, a text with commas, or a file with one on each line."""
    if isinstance(raw, os.PathLike) or (
        isinstance(raw, str) and (os.path.isfile(raw) or "/" in raw or raw.endswith(".txt"))
    ):
        raw = read_text(Path(raw))
    words = raw.replace("\n", ",").replace("，", ",").split(",") if isinstance(raw, str) else raw
    cleaned = [" ".join(word.split()).lower() for word in words if word.strip()]
    if not cleaned:
        raise DprobeError(f"--{name} names nothing. Give words with commas between them, or a file of them.")
    return list(dict.fromkeys(cleaned))


def _regions(_: str, raw: str | Iterable[str | int]) -> list[str]:
    regions = [str(region).strip() for region in (raw.split(",") if isinstance(raw, str) else raw)]
    if not regions or not all(regions):
        raise DprobeError(
            f"Cannot read --regions {raw}. Give columns with commas between them, such as a,b,c."
        )
    return regions


def _encoding(_: str, name: str) -> str:
    check_encoding(name)
    return name


_WORDS = Value(parse_words, metavar="LIST")


@dataclass(frozen=True)
class Reading(Group):
    """How files become examples."""

    lang: str | None = option(
        TEXT,
        "Picks the added datasets, and is the language of raw text. [en, or the model's]",
        metavar="CODE",
    )
    columns: dict[str, list[str]] = option(
        Value(lambda _, raw: parse_columns(raw), repeatable=True),
        "Which column or key holds a field, as label=marker or left=1.",
        {},
        name="column",
        metavar="FIELD=COLUMN",
        in_python="A dict from fields to columns will do too.",
    )
    fine_relations: bool = option(FLAG, "Do not group RST-DT's or CDTB's relations into classes.", False)
    multinuclear: list[str] | None = option(_WORDS, "The multinuclear relations of a DISRPT .rels file.")
    spacy_model: str | None = option(
        TEXT, "Split sentences with this spaCy model. [spaCy's rules]", metavar="MODEL"
    )
    markers: list[str] | None = option(
        _WORDS, "Connectives to look for: with commas, or a file. [the language's]"
    )
    rare: int = option(whole(0), "A marker seen at most N times in train is other. [12]", 12)
    seed: int = option(
        Value(lambda _, seed: seed, (int,), "N"), "For the examples that are built from running text. [0]", 0
    )
    max_examples: int | None = option(COUNT, "Build at most N examples a task and split.")
    encoding: str | None = option(
        Value(_encoding),
        "How the files' text is encoded, such as cp1252. [told from the bytes]",
        metavar="NAME",
    )
    regression: bool = option(FLAG, "The labels of texts, pairs or spans are numbers, not classes.", False)
    restore_spaces: bool = option(
        FLAG, "Space the words as they were written, where CoNLL-U says how.", False, study=None
    )
    regions: list[str] | None = option(
        Value(_regions, metavar="LIST", is_list=True),
        "The columns that make up the text of a contrast, in order. [context,target,after]",
    )
    target: str | None = option(
        Value(lambda _, raw: str(raw).strip()), "The region of a contrast that is scored.", metavar="REGION"
    )
    expect: list[str] | None = option(
        Value(lambda _, raw: [text.strip() for text in names(raw)], repeatable=True),
        "In a contrast, condition A's target should be likelier than B's. [what the data expects]",
        metavar='"A>B"',
    )

    def __post_init__(self) -> None:
        if self.target and "target" in self.columns:
            raise DprobeError("Give --target or --column target=NAME, not both.")

    @property
    def named_columns(self) -> dict[str, list[str]]:
        """The columns of each field, with those of ``--regions`` and ``--target``."""
        named = {"regions": self.regions, "target": [self.target] if self.target else None}
        return self.columns | {field: columns for field, columns in named.items() if columns}

    @property
    def is_for_contrasts(self) -> bool:
        return bool(self.expect or self.named_columns.keys() & {*CONTRAST_FIELDS, "regions"})

    def key(self) -> dict[str, Any]:
        labelling = ("columns", "fine_relations", "multinuclear")
        building = ("lang", "spacy_model", "markers", "rare", "seed", "max_examples")
        return key_fields(self, always=(*labelling, *building))
