"""From the bytes of a file, however it was saved, to text."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path

from discourse_probe.errors import DprobeError, first_line
from discourse_probe.files.remarks import Remarks
from discourse_probe.files.unpacking import Unpacked, max_unpacked_bytes

_SAMPLE_BYTES = 2**22
# A stream that starts as ASCII may go on in UTF-8, and XML that declares Latin-1 often has Windows' quotes.
_SUPERSETS = {"ascii": "utf-8", "iso8859-1": "cp1252"}
_NOT_TEXT = {
    rb"PK\x03\x04": "a zip archive",
    rb"\xd0\xcf\x11\xe0": "a workbook in Excel's old format",
    rb"(?s).{257}ustar[\0 ]": "a tar archive",
    rb"\x1f\x8b|PAR1": "compressed twice",
}


def malformed(path: Path, line: int, cause: object) -> DprobeError:
    return DprobeError(f"{path}, line {line}: {cause}.")


def without_gz(path: Path) -> Path:
    """The name that tells a file's format and split."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def check_encoding(name: str) -> None:
    try:
        "text".encode(name)
    except (LookupError, ValueError):
        raise DprobeError(
            f"Unknown encoding {name!r}. Give one of Python's, such as utf-8, cp1252, shift_jis or gb18030."
        ) from None


def read_text(path: Path) -> str:
    """The text of a file that is no part of a dataset."""
    remarks = Remarks()
    text = TextFile(path, None, remarks).text()
    remarks.report()
    return text


class TextFile:
    """Gives a file's text with line feeds for line ends, and no byte order marks. It may be compressed with gzip."""

    def __init__(self, path: Path, encoding: str | None, remarks: Remarks) -> None:
        """Without an ``encoding``, chardet tells it."""
        self.path = path
        self._stated_encoding = encoding and codecs.lookup(encoding).name
        self._remarks = remarks
        self._warned = False

    def head(self) -> str:
        """The start of the text, to tell the file's format by."""
        raw = self.first_bytes(_SAMPLE_BYTES)
        for start, kind in _NOT_TEXT.items():
            if re.match(start, raw):
                advice = "Give the data as CSV, TSV, JSON Lines, Parquet or .xlsx"
                raise DprobeError(f"{self.path} is {kind}. {advice}.")
        return _tidy(raw.decode(self._head_encoding, "replace"))

    def text(self) -> str:
        raw = bytearray()
        with self._opened() as file:
            unpacked = Unpacked(self.path)
            while chunk := file.read(_SAMPLE_BYTES):
                raw += chunk
                if isinstance(file, gzip.GzipFile):
                    unpacked.add(len(chunk), rows=chunk.count(b"\n"))
        encoding = self._head_encoding if len(raw) <= _SAMPLE_BYTES else self._encoding(bytes(raw))
        try:
            text = raw.decode(encoding)
        except UnicodeDecodeError as error:
            raise self._bad_byte(error, encoding) from None
        self._warn_unless_utf(text, encoding)
        return _tidy(text)

    def lines(self) -> Iterator[str]:
        """The lines of a file that may be too large to hold. Its start tells the encoding."""
        encoding, line_count = self._head_encoding, 0
        with self._opened() as raw, io.TextIOWrapper(raw, encoding) as file:
            longest = max_unpacked_bytes(self.path) + 1
            try:
                for line in iter(partial(file.readline, longest), ""):
                    line_count += 1
                    if len(line) == longest:
                        Unpacked(self.path).add(longest)
                    self._warn_unless_utf(line, encoding)
                    yield _tidy(line)
            except UnicodeError as error:
                raise self._bad_byte(error, encoding, line_count) from None

    def first_bytes(self, count: int) -> bytes:
        with self._opened() as file:
            return file.read(count)

    @contextmanager
    def _opened(self) -> Iterator[io.BufferedReader | gzip.GzipFile]:
        try:
            with self.path.open("rb") as file:
                yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            cause = first_line(error)
            raise DprobeError(f"Cannot unpack {self.path}: {cause}. It may be cut short.") from error
        except OSError as error:
            raise DprobeError(f"Cannot read {self.path}: {error.strerror}.") from error

    @cached_property
    def _head_encoding(self) -> str:
        return self._encoding(self.first_bytes(_SAMPLE_BYTES))

    def _encoding(self, raw: bytes) -> str:
        return self._stated_encoding or _detected_encoding(raw)

    def _warn_unless_utf(self, text: str, encoding: str) -> None:
        if self._warned or encoding.startswith(("utf-8", "utf-16", "utf-32")) or text.isascii():
            return
        first = next(place for place, character in enumerate(text) if not character.isascii())
        sample = " ".join(text[max(0, first - 20) : first + 40].split())
        warning = f"Read {{}} as {encoding}, not UTF-8. If this looks wrong, give the right --encoding"
        self._remarks.add(warning, "file", self.path, sample=sample, warn=True)
        self._warned = True

    def _bad_byte(self, error: UnicodeError, encoding: str, lines_before: int = 0) -> DprobeError:
        line, subject = lines_before + 1, "the text"
        if isinstance(error, UnicodeDecodeError):  # else a stream of UTF-16 lacks its byte order mark
            line += with_line_feeds(error.object[: error.start].decode(encoding, "replace")).count("\n")
            subject = f"byte 0x{error.object[error.start]:02x}"
        cause = f"{subject} is not valid {encoding.upper()}. Give the right --encoding, or correct that line"
        return malformed(self.path, line, cause)


def _detected_encoding(raw: bytes) -> str:
    import chardet

    # It would take carriage returns for a sign of an old Mac's encoding.
    detected = chardet.detect(raw.replace(b"\r", b"\n"), max_bytes=len(raw) or 1)
    name = codecs.lookup(detected["encoding"] or "utf-8").name
    if name.startswith("utf") or raw.isascii():
        return _SUPERSETS.get(name, name)
    # chardet rules UTF-8 out for one bad byte. Any code page would then garble more than that byte.
    as_utf_8 = raw.decode("utf-8", "replace")
    bad_bytes = as_utf_8.count("\N{REPLACEMENT CHARACTER}")
    accents = len(as_utf_8) - len(as_utf_8.encode("ascii", "ignore")) - bad_bytes
    return "utf-8" if accents >= bad_bytes else _SUPERSETS.get(name, name)


def with_line_feeds(text: str) -> str:
    return re.sub(r"\r+\n|\r", "\n", text)


def _tidy(text: str) -> str:
    text = with_line_feeds(text)
    # Files that were joined with `cat` have a mark at the start of each part. DOS ends a file with Ctrl-Z.
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n").replace("\0", "").rstrip("\x1a")
