"""A result: the scores of one probe."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Result:
    """One probe: a model, dataset, task, layer and seed."""

    model: str
    data: str
    task: str
    protocol: str
    layer: int
    probe: str
    pooling: str
    seed: int
    metric: str
    dev: float
    test: float
    """At the best dev epoch. Both scores are NaN for a probe that diverged."""
    scores: dict[str, dict[str, float]]
    """Every metric, by split."""
    epoch: int
    commit: str
    precision: str
    limit: int | None
    examples: dict[str, int]
    """The size of each split."""
    settings: dict[str, Any]
    """How the probe was trained."""
    signature: str
    """One line with the settings that move the score."""
    notes: list[str]
    """What must be said beside the score."""
    path: str
    """The file that holds the result and its predictions."""

    def predictions(self, split: str = "test") -> list[Any]:
        """The probe's answer for each example of ``dev`` or ``test``."""
        return list(json.loads(Path(self.path).read_bytes())["predictions"].get(split, []))

    def to_json(self) -> dict[str, Any]:
        """The fields as JSON values, with null for NaN."""
        return {k: None if isinstance(v, float) and math.isnan(v) else v for k, v in asdict(self).items()}
