"""The files of tokens that accompany a treebank. They have its words, how those were spaced, and its mentions."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from discourse_probe.config.reading import Reading
from discourse_probe.data.formats.contents import ByTask, Contents, FurtherTasks, document_name
from discourse_probe.data.formats.corefud import declares_mentions, mention_documents
from discourse_probe.data.formats.mentions import MENTION_TASKS
from discourse_probe.data.formats.token_files import Word, as_written, read_words
from discourse_probe.errors import DprobeError
from discourse_probe.files.decoding import TextFile, without_gz
from discourse_probe.files.remarks import Remarks

_FOLDERS_UP = 4


class Companions:
    """A file's companions: a .conllu or .tok file of its name beside it, or ``dep/DOCUMENT.conllu`` above it."""

    def __init__(self, path: Path, reading: Reading, remarks: Remarks) -> None:
        self._path, self._reading, self._remarks = path, reading, remarks
        self._beside: dict[Path, dict[str, list[Word]]] = {}

    def versions(self, document: str) -> Iterator[list[Word]]:
        """A document's words, from each companion that has them."""
        for suffix in (".conllu", ".tok"):
            twin = without_gz(self._path).with_suffix(suffix)
            if twin not in self._beside:
                self._beside[twin] = self._read(twin)
            yield from _document_words(document, self._beside[twin])
        for path in self._files_above(document):
            yield from _document_words(document, self._read(path))

    def _files_above(self, document: str) -> list[Path]:
        folders = self._path.absolute().parents[:_FOLDERS_UP] if Path(document).name == document else ()
        return [folder / "dep" / f"{document}.conllu" for folder in folders]

    def with_mentions(self, contents: Contents) -> Contents:
        """A tree's contents, with its companion's mentions on request. They count in the tree's own text."""
        for units in contents.examples.get("segmentation", ()):
            read = partial(self._mention_examples, str(units.doc), *units.texts)
            contents.further.append(FurtherTasks(MENTION_TASKS, read, is_last_resort=True))
        return contents

    def _mention_examples(self, document: str, text: str) -> ByTask:
        twin = without_gz(self._path).with_suffix(".conllu")
        for path in filter(Path.is_file, [twin, *self._files_above(document)]):
            conllu = TextFile(path, self._reading.encoding, Remarks()).text()
            annotated = list(mention_documents(path, conllu)) if declares_mentions(conllu) else []
            if len(annotated) == 1:
                return annotated[0].examples(document, text, self._remarks)
        cause = "Found no CoNLL-U with the mentions of {}, beside it or in a folder dep above it"
        self._remarks.add(cause, "tree", self._path, warn=True)
        return {}

    def spaced(self, pieces: Sequence[str], words: Sequence[Word] | None = None) -> list[str]:
        """A document's pieces, as they were written if that was asked for. Without ``words`` it is the whole file."""
        if not self._reading.restore_spaces:
            return list(pieces)
        words = words or next(self.versions(document_name(self._path)), [])
        return as_written(pieces, words, self._path, self._remarks)

    def _read(self, path: Path) -> dict[str, list[Word]]:
        """A companion that is absent or malformed has no documents. The main file is sound without it."""
        try:
            return read_words(path, TextFile(path, self._reading.encoding, Remarks()).text())
        except (DprobeError, OSError, ValueError):
            return {}


def _document_words(document: str, by_document: dict[str, list[Word]]) -> Iterator[list[Word]]:
    if document in by_document:
        yield by_document[document]
    elif len(by_document) == 1:
        yield from by_document.values()
