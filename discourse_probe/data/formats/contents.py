"""What reading one file gives."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from discourse_probe.data.examples import Example

BUILT_TASKS = ("nsp", "ordering", "connective")
"""The tasks that can be built from running text."""


@dataclass(frozen=True)
class Document:
    """Running text."""

    name: str
    text: str
    """An empty line stands between paragraphs."""
    sentences: list[str] | None = None
    """Where the file gives them."""
    split: str | None = None


@dataclass
class Contents:
    examples: dict[str, list[Example]] = field(default_factory=dict)
    documents: Callable[[], Iterable[Document]] | None = None
    """Reads the running text. A large file gives it a document at a time."""
    raw: bool = False
    """Whether running text is all that the format holds."""
    treebank: bool = False
    """Whether the labels are as a treebank has them, so that relations and rare connectives may be grouped."""
    parts: dict[str, "Contents"] = field(default_factory=dict)
    """The same by each value of a split column, where the file has one."""

    def add(self, task: str, example: Example) -> None:
        self.examples.setdefault(task, []).append(example)


def is_blanked(text: str) -> bool:
    """Corpora that may not be passed on have an underscore for each character, of all but a few words."""
    if "_" not in text:
        return False
    words = text.replace("<*>", " ").split()
    return 2 * sum(not word.strip("_") for word in words) > len(words)
