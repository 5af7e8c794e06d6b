"""A compressed table that unpacks past the limit is refused. The limits are made small here."""

import gzip
from pathlib import Path

import pytest

from discourse_probe import DprobeError
from tests.data.reading import read_saved
from tests.data.test_texts_and_tags import table

TEXT = "so and on " * 200


def save(name, count):
    rows = [(TEXT, "ab"[n % 2]) for n in range(count)]
    if name.endswith(".gz"):
        Path(name).write_bytes(gzip.compress(table([("text", "label"), *rows]).encode()))
    elif name.endswith(".xlsx"):
        book = pytest.importorskip("openpyxl").Workbook()
        for row in [("text", "label"), *rows]:
            book.active.append(row)
        book.save(name)
    else:
        pyarrow = pytest.importorskip("pyarrow")
        texts, labels = map(pyarrow.array, zip(*rows, strict=True))
        columns = pyarrow.table(
            {"text": texts.dictionary_encode() if "codes" in name else texts, "label": labels}
        )
        if name.endswith(".parquet"):
            pytest.importorskip("pyarrow.parquet").write_table(columns, name)
        else:
            pytest.importorskip("pyarrow.feather").write_feather(
                columns, name, compression=Path(name).stem[-4:].strip("-")
            )
    return Path(name)


@pytest.mark.parametrize(
    "name", ["a.csv.gz", "a.xlsx", "a.parquet", "codes.parquet", "zstd.arrow", "lz4.arrow", "codes-lz4.arrow"]
)
@pytest.mark.parametrize(
    ("limit", "value", "said"), [("MAX_BYTES", 10**6, "1 MB"), ("MAX_ROWS", 500, "500 rows")]
)
def test_below_and_past_a_limit(name, limit, value, said, monkeypatch):
    monkeypatch.setattr(f"discourse_probe.files.unpacking.{limit}", value)
    assert len(read_saved(save(name, 100))["text"]) == 100
    with pytest.raises(DprobeError, match=f"{name} unpacks to more than {said}"):
        read_saved(save(name, 600))
