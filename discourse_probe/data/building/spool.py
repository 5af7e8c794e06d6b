"""A list that lives in a temporary file, so that building from a large corpus takes little memory."""

import json
import tempfile
from array import array
from typing import Any


class Spool:
    """A list of JSON values that are all appended first, and then read by index."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives until close)
        self._offsets = array("q", [0])

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: int) -> Any:
        self._file.seek(self._offsets[index])
        return json.loads(self._file.read(self._offsets[index + 1] - self._offsets[index]))

    def append(self, value: Any) -> None:
        written = self._file.write(json.dumps(value, ensure_ascii=False).encode())
        self._offsets.append(self._offsets[-1] + written)

    def close(self) -> None:
        self._file.close()
