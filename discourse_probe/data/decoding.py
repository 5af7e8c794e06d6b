"""From the bytes of a file, however it was saved, to text."""

import codecs
import re
from pathlib import Path

from discourse_probe.errors import DprobeError
from discourse_probe.notices import log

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
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise DprobeError(f"Cannot read {path}: {error.strerror}.") from error
    for start, kind in _NOT_TEXT.items():
        if raw.startswith(start):
            raise DprobeError(f"{path} is {kind}. Give it as plain text: CSV, TSV or JSON Lines.")
    encoding = _encoding(raw)
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        line = raw[: error.start].decode(encoding, "replace").count("\n") + 1
        cause = f"byte 0x{raw[error.start]:02x} is not valid {encoding.upper()}. Save the file as UTF-8"
        raise malformed(path, line, cause) from None
    if not encoding.startswith("utf"):
        log.info(f"{path} is not UTF-8; reading it as {encoding}.")
    text = re.sub(r"\r+\n|\r", "\n", text)
    # Files that were joined with `cat` have a mark at the start of each part. DOS ends a file with Ctrl-Z.
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n").rstrip("\x1a\0")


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
    if not invalid or len(re.findall("[^\0-\x7f\udc80-\udcff]", as_utf8)) >= invalid:
        return "utf-8"  # with a few bad bytes it is damaged UTF-8, and any other reading would garble it
    # In Chinese the bytes above 127 come in runs. In a Western language they stand among ASCII letters.
    in_runs = sum(map(len, re.findall(rb"[\x80-\xff]{4,}", raw)))
    if 2 * in_runs > len(re.findall(rb"[\x80-\xff]", raw)):
        return "gb18030"
    return "windows-1252"
