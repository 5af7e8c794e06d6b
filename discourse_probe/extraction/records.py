"""The record that ``extract`` returns."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Extraction:
    """What one call did for one model, dataset and task."""

    model: str
    data: str
    task: str
    protocol: str
    commit: str
    precision: str
    layers: list[int]
    poolings: list[str]
    examples: int
    """Like the layers and poolings, what the cache now has for the call."""
    encoded: int
    """The examples that this call ran through the model: 0 on a cache hit."""
    tokens: int
    """The tokens that it ran through the model, without padding. A shared context counts once, and a pass that tasks
    share counts for the first."""
    seconds: float
    """Tokenising, encoding and writing, without loading the model."""
    bytes: int
    """The size of the shards that it wrote."""
    notes: list[str]
    context: str = "none"
    template: str | None = None
    chat: bool = False

    def to_json(self) -> dict[str, Any]:
        return asdict(self)
