"""What reading one file gives."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from discourse_probe.files.decoding import without_gz
from discourse_probe.files.names import readable
from discourse_probe.tasks.examples import Attributes, Example

BUILT_TASKS = ("nsp", "ordering", "connective")
"""The tasks that can be built from running text."""
PARAGRAPH_MARK = re.compile(r"<P>|(?<!\S)#{5}(?!\S)")
"""RST-DT's mark follows a paragraph, and the Russian treebank's opens one. Left in, they give boundaries away."""
_SENTENCE_BREAK = re.compile(r"[.!?…؟।][\"'”’»)]*\s+\S|[。！？]\S|\n")
_SHORT_TEXT = 300

ByTask = dict[str, list[Example]]


@dataclass(frozen=True)
class Document:
    """Running text."""

    name: str
    text: str
    """An empty line stands between paragraphs."""
    sentences: list[str] | None = None
    """The sentences, where the file gives them."""
    split: str | None = None
    attributes: Attributes = field(default_factory=dict)
    """The attributes of the examples that are built from this text."""


@dataclass(frozen=True)
class FurtherTasks:
    """Tasks that a file is annotated for besides its main ones, such as the mentions beside its units.

    They are read only if they are wanted. They never move a document to another split, and unless they were asked
    for, a fault in them does not stop the main ones.
    """

    tasks: tuple[str, ...]
    """The tasks that the file may turn out to have."""
    read: Callable[[], ByTask]
    is_last_resort: bool = False
    """Whether they are read only when one is named, and no file has it otherwise."""


@dataclass
class Contents:
    """The examples of a file by task, and its running text."""

    examples: ByTask = field(default_factory=dict)
    documents: Callable[[], Iterable[Document]] | None = None
    """Reads the running text. A large file gives it a document at a time."""
    raw: bool = False
    """Whether running text is all that the format holds."""
    treebank: bool = False
    """Whether the labels are as a treebank has them, so that relations and rare connectives may be grouped."""
    parts: dict[str, "Contents"] = field(default_factory=dict)
    """The contents by each value of a split column, where the file has one."""
    label_column: str | None = None
    """For a table of running text, an unused column that looks like its labels."""
    from_rows: bool = False
    """Whether it comes from the rows of a table or of JSON."""
    sentence_blocks: bool = False
    """Whether it comes from CoNLL's columns, where a file is often one document."""
    hidden_rows: int = 0
    """The number of rows that were skipped because their label is marked as hidden."""
    has_companions: bool = False
    """Whether other files than its own may have a part in the examples."""
    further: list[FurtherTasks] = field(default_factory=list)
    obstacle: str | None = None
    """What is amiss if every file says so, such as a feature that none has."""

    def add(self, task: str, example: Example) -> None:
        self.examples.setdefault(task, []).append(example)

    def extend(self, by_task: ByTask) -> None:
        for task, examples in by_task.items():
            self.examples.setdefault(task, []).extend(examples)


@dataclass(frozen=True)
class SourceFile:
    """What a file or a table in memory holds, or the part of it that belongs to one split."""

    path: Path
    split: str | None
    contents: Contents


def without_paragraph_marks(text: str, units_before: int, breaks: list[int]) -> str:
    """A unit's text. For each mark in it, the number of the unit that ends the paragraph is added to ``breaks``."""
    for mark in PARAGRAPH_MARK.finditer(text):
        breaks.append(units_before if text[: mark.start()].strip() else units_before - 1)
    return PARAGRAPH_MARK.sub(" ", text).strip()


def is_blanked(text: str) -> bool:
    """Whether most words are underscores, as in corpora whose text may not be passed on."""
    if "_" not in text:
        return False
    words = text.replace("<*>", " ").split()
    return 2 * sum(not word.strip("_") for word in words) > len(words)


def are_too_short(texts: Sequence[str]) -> bool:
    """Whether most texts are a sentence or two, and so no documents."""
    short = [text for text in texts if len(text) < _SHORT_TEXT and len(_SENTENCE_BREAK.findall(text)) < 2]
    return 2 * len(short) > len(texts)


def document_name(path: Path) -> str:
    """The name of the document that a whole file is."""
    return readable(without_gz(path).stem)
