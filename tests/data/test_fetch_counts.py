"""The counts that ``data fetch`` prints can be matched with its table."""

import hashlib
from pathlib import Path

import pytest

from discourse_probe.data.fetching import corpora


@pytest.fixture
def mirrored(monkeypatch):
    """Puts a corpus ``toy`` in a folder that serves as the mirror, with a table of pairs for each split."""

    def declare(task, rows):
        remote = []
        for split, count in {"train": 8, "dev": 2, "test": 3}.items():
            lines = [row.format(f"{split} {n}") for n in range(count) for row in rows]
            body = "\n".join(["left,right,label", *lines]).encode()
            path = Path(f"mirror/o/r/c/{split}.csv")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(body)
            sha1 = hashlib.sha1(b"blob %d\0" % len(body) + body).hexdigest()
            remote.append(corpora.RemoteFile(f"o/r/c/{split}.csv", (task,), split, len(body), sha1))
        monkeypatch.setitem(
            corpora.CORPORA, "toy", corpora.PublicCorpus("toy", "en", "o/r", "c", "CC0", "Toy")
        )
        monkeypatch.setattr(corpora.PublicCorpus, "files", remote)
        monkeypatch.setenv("DPROBE_MIRROR", str(Path("mirror").resolve()))

    return declare


def test_skipped_rows_name_their_task_and_what_is_left(mirrored, dprobe):
    mirrored("connective", ["a {},b,and", "c {},d,but", ",,and"])
    said = dprobe("data", "fetch", "toy").stderr
    assert "In the files for connective:" in said
    assert "Skipped 13 rows" in said
    assert "That leaves 26 examples of connective: 16 + 4 + 6." in said
    assert "downloads" not in said


def test_examples_that_the_labels_leave_out_are_set_against_the_stored_ones(mirrored, dprobe):
    mirrored("relation", ["a {},b,contrast", "c {},d,cause", "e {},f,same-unit"])
    said = dprobe("data", "fetch", "toy", "--labels", "unified").stderr
    assert "All 39 examples of relation are stored, and a probe gets 26." in said
