"""From the documents of a corpus to the examples of the built tasks."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import product

from discourse_probe.config.reading import Reading
from discourse_probe.data.building.builders import Builder, Connectives, NextSentences, Orderings
from discourse_probe.data.building.markers import MarkerFinder
from discourse_probe.data.building.sentences import SentenceSplitter
from discourse_probe.data.formats.contents import Document, is_blanked
from discourse_probe.data.labels import with_rare_as_other
from discourse_probe.files.digests import digest
from discourse_probe.files.remarks import Remarks
from discourse_probe.tasks import SPLITS
from discourse_probe.tasks.examples import Example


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
            builder = _builder(task, split, lang, reading, remarks)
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


def _builder(task: str, split: str, lang: str, reading: Reading, remarks: Remarks) -> Builder:
    if task == "connective":
        return Connectives(split, reading, remarks, MarkerFinder(lang, reading.markers))
    return (NextSentences if task == "nsp" else Orderings)(task, split, reading, remarks)
