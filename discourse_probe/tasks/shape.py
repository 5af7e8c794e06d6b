"""A shape: all that dprobe knows about one kind of example."""

from dataclasses import dataclass

from discourse_probe.tasks.decoding import Decoder
from discourse_probe.tasks.item_views import ItemView
from discourse_probe.tasks.items import ItemBuilder
from discourse_probe.tasks.metrics import Metrics
from discourse_probe.tasks.reading import Reader


@dataclass(frozen=True)
class Shape:
    """Four parts that do not know of each other, so shapes can share them. Ask a part, never the shape's name."""

    name: str
    task: str
    """The task that a file of such examples has, if nothing names another."""
    reading: Reader
    items: ItemBuilder
    decoding: Decoder
    metrics: Metrics
    regression: str | None = None
    """The name of the shape that such examples take under ``--regression``."""
    variant: str = ""
    """Where it asks another question of a task's examples: the words that follow the task's name."""
    by_item: ItemView | None = None
    """Where an example has many items that are scored one by one."""
