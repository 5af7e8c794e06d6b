"""The files of tokens that accompany a treebank. They have its documents' words, and how those were spaced."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from discourse_probe.config.reading import Reading
from discourse_probe.data.formats.contents import document_name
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
        for folder in self._path.absolute().parents[:_FOLDERS_UP] if Path(document).name == document else ():
            yield from _document_words(document, self._read(folder / "dep" / f"{document}.conllu"))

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
