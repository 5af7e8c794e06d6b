"""The test examples behind stored predictions. Results hold no text, so that comes from the cache."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from discourse_probe.errors import DprobeError
from discourse_probe.files.digests import digest
from discourse_probe.log import log, muted
from discourse_probe.results.experiment import Experiment
from discourse_probe.results.folders import ResultFolder
from discourse_probe.store.catalog import Catalog
from discourse_probe.store.sources import stored_data
from discourse_probe.tasks.attributes import BUILT_IN, attribute_keys, values_of
from discourse_probe.tasks.examples import Example
from discourse_probe.tasks.items import Address


@dataclass(frozen=True)
class Tested:
    """One test example. What the cache no longer has is None."""

    example: Example | None
    address: Address | None
    """Only where an answer needs it to be read."""
    attributes: dict[str, str]


def tested_examples(folder: ResultFolder, cache: Path) -> list[Tested]:
    """The example of each test prediction."""
    experiment = folder.experiment
    by_id: dict[str, list[tuple[Example, Address | None]]] = {}
    for example, address in _cached(folder, cache):
        by_id.setdefault(digest(example.identity()), []).append((example, address))
    columns = folder.attribute_columns
    keys = attribute_keys(example for copies in by_id.values() for example, _ in copies)
    tested = []
    for outline, place in zip(experiment.outlines("test"), experiment.places("test"), strict=True):
        stored = {name: values[place] for name, values in columns.items() if values}
        recorded = {name: value for name, value in stored.items() if value}
        copies = by_id.get(outline["id"], [])
        if not copies:
            tested.append(Tested(None, None, _without_built_in(recorded)))
            continue
        # The same text may occur several times, with other attributes.
        fits = [_fit(example, outline["doc"], recorded) for example, _ in copies[:100]]
        best = fits.index(max(fits))
        example, address = copies.pop(best) if len(copies) > 1 else copies[0]
        cached = {name: example.attributes[key] for name, key in keys.items() if key in example.attributes}
        tested.append(Tested(example, address, {**cached, **_without_built_in(recorded)}))
    if lost := sum(test.example is None for test in tested):
        log.warning(
            f"{lost:,} of these examples are no longer in {experiment.tested_on}, and so have no texts."
        )
    return tested


@dataclass(frozen=True)
class TestedItem:
    tested: Tested
    """The item's example, with the item's attributes too."""
    cells: dict[str, Any]
    """The example's ``index`` and ``doc``, the item's number and text, and its right answer."""


def tested_items(folder: ResultFolder, tested: Sequence[Tested]) -> list[TestedItem]:
    """The items that count in the test score, for a shape whose examples have many."""
    experiment, items = folder.experiment, list[TestedItem]()
    view = experiment.shape and experiment.shape.by_item
    if not view:
        return items
    columns = {name: values for name, values in folder.item_columns.items() if values}
    placed = zip(tested, experiment.outlines("test"), experiment.places("test"), strict=True)
    for index, (test, outline, place) in enumerate(placed):
        for item, verdict in view.verdicts(
            experiment.metric, test.example, outline["gold"], outline["gold"]
        ).items():
            attributes = {name: value for name, values in columns.items() if (value := values[place][item])}
            text = view.describe(test.example, item) if test.example else None
            cells = {"index": index, "doc": outline["doc"], "item": item, "text": text, "gold": verdict.gold}
            items.append(TestedItem(replace(test, attributes={**attributes, **test.attributes}), cells))
    return items


def _without_built_in(attributes: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in attributes.items() if name not in BUILT_IN}


def _fit(example: Example, doc: str | None, recorded: dict[str, str]) -> tuple[bool, int]:
    """Datasets that are trained on together put their names before their documents'."""
    agreeing = sum(values_of([example], name) == [value] for name, value in recorded.items())
    return (doc or "").endswith(example.doc or ""), agreeing


def _cached(folder: ResultFolder, cache: Path) -> Iterator[tuple[Example, Address | None]]:
    experiment, names = folder.experiment, [source.name for source in folder.provenance.datasets]
    for name in [experiment.tested_on] if experiment.is_transfer else names:
        try:
            with muted():
                dataset = stored_data(name, experiment.task, cache)
        except DprobeError as error:
            raise DprobeError(
                f"Results hold no texts, and the cache {cache} lacks those of {experiment.task} on {name}. Give the "
                f"--cache that was probed."
            ) from error
        examples = [example for split in ("test", "dev", "train") for example in dataset.splits[split]]
        yield from zip(examples, _addresses(experiment, name, examples, cache), strict=True)


def _addresses(
    experiment: Experiment, name: str, examples: list[Example], cache: Path
) -> list[Address | None]:
    catalog = Catalog(cache)
    for entry in catalog.entries() if experiment.shape and experiment.shape.reading.per_token else ():
        if (entry.data, entry.task, entry.features) == (name, experiment.task, experiment.features):
            index = catalog.index(entry)
            return [index.get(entry.example_key(example)) for example in examples]
    return [None] * len(examples)
