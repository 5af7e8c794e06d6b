"""From the documents of a corpus to examples. A builder takes those of one split in turn, and then gives its own."""

import random
from abc import ABC, abstractmethod
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import cached_property, lru_cache
from itertools import chain, product

from discourse_probe.config.reading import Reading
from discourse_probe.data.building.markers import MarkerFinder
from discourse_probe.data.building.sentences import SentenceSplitter
from discourse_probe.data.building.spool import Spool
from discourse_probe.data.formats.contents import Document, is_blanked
from discourse_probe.data.labels import with_rare_as_other
from discourse_probe.files.digests import digest
from discourse_probe.files.remarks import Remarks
from discourse_probe.tasks import SPLITS
from discourse_probe.tasks.choice import Choice
from discourse_probe.tasks.examples import Example
from discourse_probe.tasks.order import Order
from discourse_probe.tasks.pair import Pair
from discourse_probe.tasks.places import Place, document_text, joined_sentences

_DISTRACTORS = 3
_DRAWS = 200
_FEW_DOCUMENTS = 20


def build(
    documents: Iterable[tuple[str, Document]],
    tasks: Sequence[str],
    lang: str,
    reading: Reading,
    remarks: Remarks,
) -> Iterator[tuple[str, str, Example]]:
    """Each example with its task and split, from each document with its split. One is in memory at a time."""
    with ExitStack() as stack:
        builders = {}
        for task, split in product(tasks, SPLITS):
            builder = _BUILDERS[task](task, split, lang, reading, remarks)
            builders[task, split] = stack.enter_context(closing(builder))
        splitter = None
        seen = set()
        for split, document in documents:
            words = "".join(document.text.split())
            key = digest(words)
            if not words:
                remarks.add("Skipped {} without text", "document")
            elif is_blanked(document.text):
                remarks.add("Skipped {} blanked with underscores", "document")
            elif key in seen:
                remarks.add("Skipped {} with the same text as an earlier one", "document")
            else:
                seen.add(key)
                sentences = None if reading.spacy_model else document.sentences
                if sentences is None:
                    splitter = splitter or SentenceSplitter(lang, reading.spacy_model)
                    sentences = splitter(document.text)
                for task in tasks:
                    builders[task, split].add(document.name, sentences)
        for task in tasks:
            train = builders[task, "train"]
            markers = train.markers() if isinstance(train, Connectives) else None
            for split in SPLITS:
                examples = builders[task, split].examples()
                if markers is not None:
                    examples = with_rare_as_other(examples, markers, reading.rare)
                yield from ((task, split, example) for example in examples)


class Builder(ABC):
    """Builds the examples of one task and split, keeping its material in a temporary file."""

    def __init__(self, task: str, split: str, lang: str, reading: Reading, remarks: Remarks) -> None:
        self._spool = Spool()
        self._random = random.Random(f"{reading.seed} {task} {split}")
        self._lang, self._reading, self._remarks = lang, reading, remarks
        self._task, self._split = task, split
        self._where = f"{task} {split}"

    @abstractmethod
    def add(self, doc: str, sentences: Sequence[str]) -> None: ...

    @abstractmethod
    def examples(self) -> Iterator[Example]: ...

    def close(self) -> None:
        self._spool.close()


class _Runs(Builder):
    """Runs of sentences, in equal shares of some lengths. At most one run ends at each sentence.

    The spool has each document's text. A run has that text's index, and the span of all but its last sentence.
    """

    lengths: Sequence[int]

    @cached_property
    def _by_length(self) -> Mapping[int, "array[int]"]:
        return {length: array("q") for length in self.lengths}

    def add(self, doc: str, sentences: Sequence[str]) -> None:
        if len(sentences) < min(self.lengths):
            self._remarks.add(f"Left {{}} out of {self._task} as too short", "document")
        text, spans = joined_sentences(sentences)
        text_index = len(self._spool)
        self._spool.append(text)
        for end in range(min(self.lengths), len(sentences) + 1):
            fitting = [length for length in self.lengths if length <= end]
            length = min(fitting, key=lambda candidate: (len(self._by_length[candidate]), -candidate))
            run = sentences[end - length : end]
            if len(set(run)) == length:  # with a sentence twice there is no one right answer
                self._by_length[length].append(len(self._spool))
                self._spool.append([doc, run, text_index, spans[end - length][0], spans[end - 2][1]])

    def _drawn(self) -> Sequence[int]:
        """The indices of a sample with as many runs of each length as the rarest has."""
        present = [indices for indices in self._by_length.values() if indices]
        if present and len(present) < len(self.lengths):
            self._remarks.add(f"The documents are too short for the longest examples of {self._where}")
        share = min(map(len, present), default=0)
        total = min(share * len(present), self._reading.max_examples or share * len(present))
        counts = [(total + place) // len(present) for place in range(len(present))]
        drawn = []
        for indices, count in zip(present, counts, strict=True):
            drawn += self._random.sample(indices, count)
        return array("q", sorted(drawn))


class NextSentences(_Runs):
    """Builds nsp: a context, its next sentence, and distractors from other documents of a small block.

    Folds keep a block together, so a sentence is never a distractor in one fold and the answer in another.
    """

    lengths = (3, 5, 7, 9)  # a context and its answer

    def examples(self) -> Iterator[Example]:
        drawn = self._drawn()
        runs_by_doc: dict[str, array[int]] = {}
        for index in drawn:
            runs_by_doc.setdefault(self._spool[index][0], array("q")).append(index)
        runs_in_block: dict[str, array[int]] = {}
        for block in self._blocks({doc: len(runs) for doc, runs in runs_by_doc.items()}):
            runs_in_block |= dict.fromkeys(block, array("q", chain(*(runs_by_doc[doc] for doc in block))))
        alone = len(runs_by_doc) == 1
        if alone:
            self._remarks.add(f"{self._where} has one document, so its distractors come from that", warn=True)
        document_at = lru_cache(1)(lambda text_index: document_text(self._spool[text_index]))
        for index in drawn:
            doc, run, text_index, start, end = self._spool[index]
            place = Place(document_at(text_index), (((start, end),),))
            wrong: list[str] = []
            # Distractors are other examples' answers, so that no candidate looks right without its context.
            for _ in range(_DRAWS):
                other, (*_, sentence), *_ = self._spool[self._random.choice(runs_in_block[doc])]
                if (other != doc or alone) and sentence not in run and sentence not in wrong:
                    wrong.append(sentence)
                if len(wrong) == _DISTRACTORS:
                    answer = self._random.randrange(_DISTRACTORS + 1)
                    candidates = (*wrong[:answer], run[-1], *wrong[answer:])
                    yield Choice(tuple(run[:-1]), candidates, answer, doc, place=place)
                    break
            else:
                self._remarks.add(f"Skipped {{}} of {self._where} for lack of other documents", "example")

    def _blocks(self, run_counts: Mapping[str, int]) -> list[list[str]]:
        """Blocks of four documents, or of two where train has few, and larger where that gives too few distractors.

        Documents of like length go together, so that every sentence is a distractor about equally often.
        """
        fewest = 2 if self._split == "train" and len(run_counts) < _FEW_DOCUMENTS else _DISTRACTORS + 1
        shuffled = self._random.sample(list(run_counts), len(run_counts))
        blocks: list[list[str]] = []
        block: list[str] = []
        runs = 0
        for doc in sorted(shuffled, key=lambda doc: -run_counts[doc]):
            block.append(doc)
            runs += run_counts[doc]
            longest = run_counts[block[0]]
            if len(block) >= fewest and runs - longest >= max(2 * _DISTRACTORS, longest / 2):
                blocks.append(block)
                block, runs = [], 0
        return [*blocks[:-1], blocks[-1] + block] if blocks else [block]


class Orderings(_Runs):
    """Builds ordering: a run of sentences, shuffled."""

    lengths = (3, 4, 5, 6, 7)

    def examples(self) -> Iterator[Example]:
        for index in self._drawn():
            doc, run, *_ = self._spool[index]
            order = self._random.sample(range(len(run)), len(run))
            yield Order(tuple(run[place] for place in order), tuple(order), doc)


class Connectives(Builder):
    """Builds connective: two clauses or sentences, labelled with the marker that joined them."""

    @cached_property
    def _finder(self) -> MarkerFinder:
        return MarkerFinder(self._lang, self._reading.markers)

    def add(self, doc: str, sentences: Sequence[str]) -> None:
        for before, sentence in zip([None, *sentences], sentences, strict=False):
            if sides_and_marker := self._finder.find(before, sentence):
                self._spool.append([*sides_and_marker, doc])

    @cached_property
    def _drawn(self) -> Sequence[int]:
        indices = range(len(self._spool))
        if self._reading.max_examples and self._reading.max_examples < len(indices):
            return sorted(self._random.sample(indices, self._reading.max_examples))
        return indices

    def examples(self) -> Iterator[Pair]:
        return (Pair(*self._spool[index]) for index in self._drawn)

    def markers(self) -> Counter[str]:
        return Counter(str(example.label) for example in self.examples())


_BUILDERS: dict[str, type[Builder]] = {"nsp": NextSentences, "ordering": Orderings, "connective": Connectives}
