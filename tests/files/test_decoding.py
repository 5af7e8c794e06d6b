"""Each test has a file that chardet's one call and ``bytes.decode`` alone would misread, or refuse unclearly."""

import gzip
import io
import tarfile
from pathlib import Path

import pytest

from discourse_probe import DprobeError
from discourse_probe.files import decoding
from discourse_probe.files.remarks import Remarks

LINE = "Él no oyó nada, y se quedó en casa.\n"
PLAIN = "It rained, and we stayed in.\n"


def saved(raw, encoding=None):
    Path("a.txt").write_bytes(raw)
    return decoding.TextFile(Path("a.txt"), encoding, Remarks())


def whole_and_streamed(raw):
    file = saved(raw)
    return {file.text(), "".join(file.lines())}


@pytest.mark.parametrize(
    "raw",
    [
        pytest.param(LINE.encode("utf-8-sig") * 3, id="files with marks, joined with cat"),
        pytest.param(LINE.encode() * 3 + b"\x1a", id="the end of file of DOS"),
        pytest.param((LINE * 3).replace(",", "\0,").encode("utf-8-sig"), id="padding with NUL"),
        pytest.param((LINE * 3).replace("\n", "\r").encode("cp1252"), id="carriage returns"),
    ],
)
def test_a_file_as_it_is_saved_reads_like_a_clean_one(raw):
    assert whole_and_streamed(raw) == {LINE * 3}


def test_line_ends_of_a_csv_writer_on_windows_are_single():
    assert saved(b"a,b\r\r\nc,d\r\r\n").text() == "a,b\nc,d\n"


def test_short_text_with_a_control_character_is_not_taken_for_binary():
    assert whole_and_streamed(b"a,b\n\x1a") == {"a,b\n"}


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("iso2022_jp", "今日は雨が降っています。\n"), ("utf-16-le", "Сегодня шёл дождь, 2019.\n")],
)
def test_bytes_that_are_valid_utf_8_by_chance_keep_their_encoding(encoding, text):
    assert whole_and_streamed((text * 9).encode(encoding)) == {text * 9}


def test_xml_that_declares_latin_1_keeps_the_quotes_of_windows():
    text = '<?xml version="1.0" encoding="ISO-8859-1"?>\n<a>Él dijo “no”</a>'
    assert saved(text.encode("cp1252")).text() == text


def test_a_late_accent_decides_the_encoding(monkeypatch):
    monkeypatch.setattr(decoding, "_SAMPLE_BYTES", 2**10)
    text = PLAIN * 8000 + LINE * 3
    assert saved(text.encode("cp1252")).text() == text


def test_a_stream_that_starts_as_ascii_goes_on_in_utf_8(monkeypatch):
    monkeypatch.setattr(decoding, "_SAMPLE_BYTES", 2**10)
    text = PLAIN * 50 + LINE
    assert whole_and_streamed(text.encode()) == {text}


@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("lines_before", [3, 700])
def test_a_stray_byte_is_named_with_its_line(mark, line_end, lines_before):
    line = LINE.replace("\n", line_end).encode()
    file = saved(mark + line * lines_before + b"\xff" + line)
    for read in (file.text, lambda: list(file.lines())):
        with pytest.raises(DprobeError, match=f"line {lines_before + 1}: byte 0xff is not valid UTF-8"):
            read()


def test_a_stream_of_utf_16_without_its_mark_is_refused():
    with pytest.raises(DprobeError, match=r"line 1: .* is not valid UTF-16"):
        list(saved(LINE.encode("utf-16-le"), "utf-16").lines())


def tar_archive():
    archive, member = io.BytesIO(), tarfile.TarInfo("a.csv")
    member.size = len(PLAIN)
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.addfile(member, io.BytesIO(PLAIN.encode()))
    return archive.getvalue()


@pytest.mark.parametrize(
    ("raw", "kind"),
    [
        (gzip.compress(tar_archive()), "a tar archive"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500), "a workbook in Excel's old format"),
        (gzip.compress(gzip.compress(PLAIN.encode())), "compressed twice"),
    ],
    ids=["tar", "xls", "gzip"],
)
def test_what_is_not_text_is_named(raw, kind):
    with pytest.raises(DprobeError, match=f"is {kind}"):
        saved(raw).head()
