"""The built-in dataset: model-written, model-labelled, and only large enough for a demonstration.

``documents.txt`` has a block for each document: ``# name``, a sentence a line with `` | `` between its
discourse units, and ``= tree``. A node is ``(NUCLEARITY relation left right)``, and a leaf a unit's number.
``stories.txt`` has ``# name``, four sentences, ``+ right ending`` and ``- wrong ending``.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib import resources
from itertools import accumulate, pairwise
from typing import TypeVar

from discourse_probe.data.datasets import SAMPLE, Dataset
from discourse_probe.files.digests import digest
from discourse_probe.tasks.choice import Choice
from discourse_probe.tasks.examples import Example, placed
from discourse_probe.tasks.order import Order
from discourse_probe.tasks.pair import Pair
from discourse_probe.tasks.places import Place, document_text, joined_sentences
from discourse_probe.tasks.spacing import restore_spaces
from discourse_probe.tasks.tree import DiscourseTree
from discourse_probe.tasks.units import Units

T = TypeVar("T")

SAMPLE_TASKS = ("nsp", "ordering", "connective", "nuclearity", "relation", "segmentation", "cloze", "tree")
DEMONSTRATION = "Demonstration only: the sample data is tiny, model-written and model-labelled."

_MARKERS = ("after", "although", "and", "because", "before", "but", "if", "so", "when", "while")
# Relations over longer spans would double the time of the first run.
_MOST_UNITS_IN_A_PAIR = 5
_NSP_BLOCK = 5


@dataclass(frozen=True)
class _Text:
    name: str
    lines: list[str]
    """The sentences, with their unit marks."""
    marked: dict[str, str]
    """The lines that open with =, + or -."""

    @property
    def sentences(self) -> list[str]:
        return [line.replace(" | ", " ") for line in self.lines]

    @property
    def units(self) -> list[str]:
        return [unit for line in self.lines for unit in line.split(" | ")]


def load_sample(task: str) -> Dataset:
    texts = _shuffled(_read("stories.txt" if task == "cloze" else "documents.txt"), "splits")
    sixth = len(texts) // 6
    parts = {"train": texts[2 * sixth :], "dev": texts[:sixth], "test": texts[sixth : 2 * sixth]}
    return Dataset(SAMPLE, task, {split: list(_BUILDERS[task](part)) for split, part in parts.items()})


def _read(name: str) -> list[_Text]:
    texts = []
    for block in resources.files(__name__).joinpath(name).read_text("utf-8").strip().split("\n\n"):
        title, *lines = block.splitlines()
        marked = {line[0]: line[2:] for line in lines if line[:2] in ("= ", "+ ", "- ")}
        texts.append(_Text(title[2:], lines[: -len(marked)], marked))
    return texts


def _shuffled(items: Sequence[T], seed: object) -> list[T]:
    """A random order that is the same in every version of Python and NumPy."""
    return [items[index] for index in sorted(range(len(items)), key=lambda index: digest([seed, index]))]


def _choice(text: _Text, context: list[str], right: str, wrong: list[str]) -> Choice:
    candidates = _shuffled([right, *wrong], context)
    return Choice(tuple(context), tuple(candidates), candidates.index(right), text.name)


def _nsp(texts: list[_Text]) -> Iterator[Example]:
    """Distractors come from within blocks of five documents, which folds keep together."""
    for index, text in enumerate(texts):
        block = texts[index - index % _NSP_BLOCK :][:_NSP_BLOCK]
        contexts = [(0, 2), (3, 2)] if index % 2 else [(1, 4)]
        whole, spans = joined_sentences(text.sentences)
        for start, length in contexts:
            others = [block[(index + step) % _NSP_BLOCK] for step in (1, 2, 3)]
            wrong = [other.sentences[start + length] for other in others]
            *context, right = text.sentences[start : start + length + 1]
            place = Place(document_text(whole), (((spans[start][0], spans[start + length - 1][1]),),))
            yield placed(_choice(text, context, right, wrong), place)


def _ordering(texts: list[_Text]) -> Iterator[Example]:
    for index, text in enumerate(texts):
        for start, length in ((0, 3 + index % 5), (len(text.lines) - 3, 3), (1, 4)):
            run = text.sentences[start : start + length]
            order = _shuffled(range(len(run)), run)
            yield Order(tuple(run[place] for place in order), tuple(order), text.name)


def _connective(texts: list[_Text]) -> Iterator[Example]:
    for text in texts:
        for line in text.lines:
            for left, right in pairwise(line.split(" | ")):
                marker, _, rest = right.partition(" ")
                if marker in _MARKERS:
                    yield Pair(left.rstrip(",;"), rest, marker, text.name)


def _constituents(text: _Text) -> Iterator[tuple[int, tuple[int, int, str, str]]]:
    """Each node of a text's tree after its children, with the first unit of its right child."""
    labels: list[tuple[str, str]] = []
    ranges: list[tuple[int, int]] = []
    for nuclearity, relation, leaf in re.findall(r"\((\w+) (\w+)|(\d+)|\)", text.marked["="]):
        if nuclearity:
            labels.append((nuclearity, relation))
        elif leaf:
            ranges.append((int(leaf) - 1, int(leaf)))
        else:
            (middle, end), (start, _) = ranges.pop(), ranges.pop()
            ranges.append((start, end))
            yield middle, (start, end, *labels.pop())


def _relations(texts: list[_Text], label: int) -> Iterator[Example]:
    """A pair for each small node of each tree. ``label`` 0 is its nuclearity, and 1 its relation."""
    for text in texts:
        document = document_text(" ".join(text.units))
        starts = list(accumulate((len(unit) + 1 for unit in text.units), initial=0))
        for middle, (start, end, *labels) in _constituents(text):
            if end - start <= _MOST_UNITS_IN_A_PAIR:
                runs = [(starts[first], starts[after] - 1) for first, after in pairwise([start, middle, end])]
                place = Place(document, tuple((run,) for run in runs))
                left, right = place.texts()
                yield Pair(left, right, labels[label], text.name, place=place)


def _trees(texts: list[_Text]) -> Iterator[Example]:
    for text in texts:
        nodes = tuple(node for _, node in sorted(_constituents(text)))
        yield DiscourseTree(tuple(restore_spaces(text.units)), text.name, nodes)


def _segmentation(texts: list[_Text]) -> Iterator[Example]:
    for text in texts:
        yield Units(tuple(restore_spaces(text.units)), text.name)


def _cloze(texts: list[_Text]) -> Iterator[Example]:
    for text in texts:
        yield _choice(text, text.sentences, text.marked["+"], [text.marked["-"]])


_BUILDERS: dict[str, Callable[[list[_Text]], Iterator[Example]]] = {
    "nsp": _nsp,
    "ordering": _ordering,
    "connective": _connective,
    "nuclearity": lambda texts: _relations(texts, 0),
    "relation": lambda texts: _relations(texts, 1),
    "segmentation": _segmentation,
    "cloze": _cloze,
    "tree": _trees,
}
