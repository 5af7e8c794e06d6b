"""What ``predict`` returns."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from discourse_probe.errors import DprobeError

Record = dict[str, Any]


class Predictions(list[Record]):
    """A record for each example. The ``notes`` say which probes made them, and what a reader should know."""

    def __init__(self, records: Iterable[Record] = (), notes: Iterable[str] = ()) -> None:
        super().__init__(records)
        self.notes = list(notes)


def check_trees(records: Sequence[Mapping[str, Any]], suffix: str) -> None:
    """Fail unless these are predicted trees, which alone can be written with this suffix."""
    are_trees = all("units" in record and isinstance(record.get("prediction"), list) for record in records)
    if not (records and are_trees):
        raise DprobeError(f"Only the predictions of a probe for the task tree can be written as {suffix}.")
