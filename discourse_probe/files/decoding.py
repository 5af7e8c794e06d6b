"""From the bytes of a file, however it was saved, to text."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from discourse_probe.errors import DprobeError, first_line
from discourse_probe.files.remarks import Remarks
from discourse_probe.files.unpacking import Unpacked, max_unpacked_bytes

_SAMPLE_BYTES = 2**22
# A file that starts as ASCII may go on in UTF-8, and one that declares Latin-1 often has Windows' quotes.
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
        self._given = encoding
        self._remarks = remarks
        self._warned = False

    def head(self) -> str:
        """The start of the text, to tell the file's format by."""
        raw = self._bytes(_SAMPLE_BYTES)
        for start, kind in _NOT_TEXT.items():
            if re.match(start, raw):
                raise DprobeError(
                    f"{self.path} is {kind}. Give the data as CSV, TSV, JSON Lines, Parquet or .xlsx."
                )
        return _tidy(raw.decode(self._encoding(raw), "replace"))

    def text(self) -> str:
        self._check_unpacked_size()
        raw = self._bytes()
        encoding = self._encoding(raw)
        try:
            text = raw.decode(encoding)
        except UnicodeDecodeError as error:
            line = raw[: error.start].decode(encoding, "replace").count("\n") + 1
            raise self._bad_byte(line, raw[error.start], encoding) from None
        self._warn_unless_utf(text, encoding)
        return _tidy(text)

    def lines(self) -> Iterator[str]:
        """The lines of a file that may be too large to hold. Its start tells the encoding."""
        encoding = self._encoding(self._bytes(_SAMPLE_BYTES))
        number = 0
        with self._opened() as raw, io.TextIOWrapper(raw, encoding, errors="surrogateescape") as file:
            try:
                longest = max_unpacked_bytes(self.path) + 1
                for number, line in enumerate(iter(partial(file.readline, longest), ""), 1):
                    if len(line) == longest:
                        Unpacked(self.path).add(longest)
                    escaped = None if line.isascii() else re.search("[\udc80-\udcff]", line)
                    if escaped:
                        raise self._bad_byte(number, ord(escaped[0]) - 0xDC00, encoding)
                    self._warn_unless_utf(line, encoding)
                    yield _tidy(line)
            except UnicodeError:  # bytes of UTF-16 cannot be escaped
                cause = f"the text from here on is not valid {encoding.upper()}. Name another with --encoding"
                raise malformed(self.path, number + 1, cause) from None

    def is_larger_than(self, count: int) -> bool:
        """Whether it has more bytes than that, once unpacked."""
        with self._opened() as file:
            file.seek(count)
            return bool(file.read(1))

    def _check_unpacked_size(self) -> None:
        with self._opened() as file:
            if isinstance(file, gzip.GzipFile):
                unpacked = Unpacked(self.path)
                while chunk := file.read(_SAMPLE_BYTES):
                    unpacked.add(len(chunk), rows=chunk.count(b"\n"))

    def _bytes(self, count: int = -1) -> bytes:
        with self._opened() as file:
            return file.read(count)

    @contextmanager
    def _opened(self) -> Iterator[io.BufferedReader | gzip.GzipFile]:
        try:
            with self.path.open("rb") as file:
                yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise DprobeError(
                f"Cannot unpack {self.path}: {first_line(error)}. It may be cut short."
            ) from error
        except OSError as error:
            raise DprobeError(f"Cannot read {self.path}: {error.strerror}.") from error

    def _encoding(self, raw: bytes) -> str:
        return codecs.lookup(self._given).name if self._given else _detected_encoding(raw)

    def _warn_unless_utf(self, text: str, encoding: str) -> None:
        if self._warned or encoding.startswith(("utf-8", "utf-16", "utf-32")) or text.isascii():
            return
        first = next(place for place, character in enumerate(text) if not character.isascii())
        self._remarks.add(
            f"Read {{}} as {encoding}, not UTF-8. If this looks wrong, give the right --encoding",
            "file",
            self.path,
            sample=" ".join(text[max(0, first - 20) : first + 40].split()),
            warn=True,
        )
        self._warned = True

    def _bad_byte(self, line: int, byte: int, encoding: str) -> DprobeError:
        cause = f"byte 0x{byte:02x} is not valid {encoding.upper()}"
        return malformed(self.path, line, f"{cause}. Give the right --encoding, or correct that line")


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
