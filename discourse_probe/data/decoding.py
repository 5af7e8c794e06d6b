"""From the bytes of a file, however it was saved, to text."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from discourse_probe.data.remarks import Remarks
from discourse_probe.errors import DprobeError

_SAMPLE_BYTES = 2**22
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x1f\x8b": "compressed with gzip",
    b"PAR1": "a Parquet file",
}


def malformed(path: Path, line: int, cause: object) -> DprobeError:
    return DprobeError(f"{path}, line {line}: {cause}.")


def read_text(path: Path) -> str:
    """The file's text, with line feeds for line ends and no byte order marks."""
    raw = _bytes(path)
    return _tidy(_decode(path, raw, _encoding(raw)))


def read_head(path: Path, remarks: Remarks) -> str:
    """The start of a file's text, to tell its format by."""
    raw = _bytes(path, _SAMPLE_BYTES)
    for start, kind in _NOT_TEXT.items():
        if raw.startswith(start):
            raise DprobeError(f"{path} is {kind}. Give it as plain text: CSV, TSV or JSON Lines.")
    encoding = _sampled_encoding(raw)
    if not encoding.startswith("utf"):
        remarks.add(f"Read {{}} as {encoding}, not UTF-8", "file", path)
    return _tidy(raw.decode(encoding, "replace"))


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a file that may be too large to hold."""
    encoding = _sampled_encoding(_bytes(path, _SAMPLE_BYTES))
    with path.open(encoding=encoding, errors="surrogateescape", newline=None) as file:
        for number, line in enumerate(file, 1):
            if not line.isascii() and (bad := re.search("[\udc80-\udcff]", line)):
                raise _bad_byte(path, number, ord(bad[0]) - 0xDC00, encoding)
            yield _tidy(line)


def _bytes(path: Path, count: int = -1) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(count)
    except OSError as error:
        raise DprobeError(f"Cannot read {path}: {error.strerror}.") from error


def _decode(path: Path, raw: bytes, encoding: str) -> str:
    try:
        return raw.decode(encoding)
    except UnicodeDecodeError as error:
        line = raw[: error.start].decode(encoding, "replace").count("\n") + 1
        raise _bad_byte(path, line, raw[error.start], encoding) from None


def _bad_byte(path: Path, line: int, byte: int, encoding: str) -> DprobeError:
    return malformed(path, line, f"byte 0x{byte:02x} is not valid {encoding.upper()}. Save the file as UTF-8")


def _tidy(text: str) -> str:
    text = re.sub(r"\r+\n|\r", "\n", text)
    # Files that were joined with `cat` have a mark at the start of each part. DOS ends a file with Ctrl-Z.
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n").replace("\0", "").rstrip("\x1a")


def _sampled_encoding(raw: bytes) -> str:
    """A sample may end in the middle of a character."""
    return _encoding(raw.rstrip(bytes(range(128, 256))) if len(raw) == _SAMPLE_BYTES else raw)


def _encoding(raw: bytes) -> str:
    for mark, encoding in _MARKS:
        if raw.startswith(mark):
            return encoding
    head = raw[:4096].rstrip(b"\0")
    if head.count(0) > len(head) // 50:
        return "utf-16-be" if head[::2].count(0) > head[1::2].count(0) else "utf-16-le"
    if raw.isascii():
        return "utf-8"
    as_utf8 = raw.decode("utf-8", "surrogateescape")
    invalid = len(re.findall("[\udc80-\udcff]", as_utf8))
    # Chinese in UTF-16 has few zero bytes, but its line ends have them.
    units = Counter(raw[at : at + 2] for at in range(0, min(len(raw), 2**16), 2)) if invalid else Counter()
    little, big = units[b"\n\0"], units[b"\0\n"]
    if max(little, big) > 1:
        return "utf-16-le" if little > big else "utf-16-be"
    if not invalid or len(re.findall("[^\0-\x7f\udc80-\udcff]", as_utf8)) >= invalid:
        return "utf-8"  # with a few bad bytes it is damaged UTF-8, and any other reading would garble it
    declared = re.match(rb"""\s*<\?xml[^>]*encoding=["']([\w-]+)""", raw)
    with suppress(LookupError):
        name = codecs.lookup(declared[1].decode()).name if declared else ""
        # Files that are declared Latin-1 or GB2312 commonly use their supersets, which are found below.
        if name.startswith(("iso8859-", "cp", "big5", "koi8", "euc", "shift")) and name != "iso8859-1":
            return name
    # In Chinese the bytes above 127 come in runs. In a Western language they stand among ASCII letters.
    in_runs = sum(map(len, re.findall(rb"[\x80-\xff]{4,}", raw)))
    if 2 * in_runs > len(re.findall(rb"[\x80-\xff]", raw)):
        return "gb18030"
    return "windows-1252"
