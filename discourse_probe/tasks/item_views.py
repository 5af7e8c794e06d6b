"""Results by item, for a shape whose examples are whole documents of items that are scored one by one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from discourse_probe.errors import DprobeError
from discourse_probe.tasks.attributes import Grouping, Values, values_of
from discourse_probe.tasks.items import Address

ItemColumns = Mapping[str, Sequence[Values] | None]
"""For each attribute, the values of each example's items; or None for one with too many values to group by."""


class Verdict(NamedTuple):
    """One item's right answer and prediction, as a person would want them."""

    gold: Any
    prediction: Any
    is_right: bool


class ItemView(ABC):
    """With one, ``--by`` and ``--erase`` take the attributes of items, and ``errors`` lists items."""

    @abstractmethod
    def attributes(self, example: Any, address: Address | None) -> dict[str, Values]:
        """Each attribute's value for each of an example's items. Those that depend on the model need the address."""

    @abstractmethod
    def narrowed(self, gold: Any, items: Sequence[int]) -> Any:
        """The right answer by which whole predictions are scored on only these items."""

    @abstractmethod
    def verdicts(self, metric: str, example: Any | None, gold: Any, prediction: Any) -> dict[int, Verdict]:
        """The verdict on each item that counts in the main metric."""

    @abstractmethod
    def describe(self, example: Any, item: int) -> str:
        """An item in its text."""

    def notes(self, columns: ItemColumns, tested: Sequence[int]) -> list[str]:
        """What must be said of the items of the ``tested`` examples, which are places in the ``columns``."""
        return []

    def columns(self, examples: Sequence[Any], addresses: Sequence[Address] = ()) -> dict[str, list[Values]]:
        """For each attribute that any item has, its values in each example."""
        by_example = [
            self.attributes(example, address) for example, address in zip_longest(examples, addresses)
        ]
        columns: dict[str, list[Values]] = {}
        for name in dict.fromkeys(name for attributes in by_example for name in attributes):
            column = []
            for attributes in by_example:
                column.append(attributes.get(name) or [None] * len(next(iter(attributes.values()))))
            if any(map(any, column)):
                columns[name] = column
        return columns

    def item_values(self, examples: Sequence[Any], name: str) -> list[Values]:
        """Each example's values of an attribute that only its items have. For any other name it is empty."""
        return [] if any(values_of(examples, name)) else self.columns(examples).get(name, [])

    def check_condition(self, examples: Sequence[Any], name: str) -> None:
        if self.item_values(examples, name):
            raise DprobeError(
                f"--where keeps or drops whole documents, whose items depend on each other, and {name} is an "
                f"attribute of single items. --by {name} scores each value apart."
            )

    def usable_columns(self, examples: Sequence[Any], addresses: Sequence[Address]) -> ItemColumns:
        columns = self.columns(examples, addresses)
        return {
            name: values if Grouping(list(chain(*values))).is_usable else None
            for name, values in columns.items()
        }
