"""What to know about a dataset before trusting a score on it."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, combinations
from typing import Any

from discourse_probe.data.datasets import Dataset
from discourse_probe.data.records import DataSummary
from discourse_probe.tasks import SPLITS
from discourse_probe.tasks.attributes import Grouping, attribute_keys, values_of
from discourse_probe.tasks.contrast_items import Contrast
from discourse_probe.tasks.examples import Example, text_key

_SHOWN = 3


def summarise(dataset: Dataset, about: dict[str, Any], notes: Sequence[str]) -> DataSummary:
    """Summarise one task of a dataset. ``about`` has the language, licence and citation, as far as they are known."""
    splits, shape = dataset.splits, dataset.shape
    counts: dict[str, Counter[str]] = {split: Counter() for split in SPLITS}
    for split in SPLITS:
        for example in splits[split]:
            counts[split].update(shape.reading.categories(example))
    labels = sorted(set().union(*counts.values()), key=lambda label: (-counts["train"][label], label))
    baseline: dict[str, Any] = {"name": "none", "dev": None, "test": None}
    for split in ("dev", "test"):
        if splits[split] and splits["train"]:
            baseline["name"], baseline[split] = shape.metrics.trivial_score(splits["train"], splits[split])
    shared = [_shared(dataset, first, second) for first, second in combinations(SPLITS, 2)]
    return DataSummary(
        data=dataset.name,
        task=dataset.task,
        lang=about.get("lang"),
        licence=about.get("licence"),
        citation=about.get("citation"),
        sizes={split: len(splits[split]) for split in SPLITS},
        documents={split: len(_documents(splits[split])) for split in SPLITS},
        labels={label: {split: counts[split][label] for split in SPLITS} for label in labels},
        baseline=baseline,
        shared=[overlap for overlap in shared if overlap["texts"] or overlap["documents"]],
        examples=list(
            map(shape.reading.brief_row_of, dataset.limited(_SHOWN)["train" if splits["train"] else "test"])
        ),
        notes=list(notes),
        attributes=_attributes(list(chain(*splits.values()))),
        expectations=_expectations(splits["test"]),
    )


def _expectations(examples: Sequence[Example]) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for example in examples:
        if isinstance(example, Contrast):
            counts.update(list(example.testable_expectations()))
    return dict(counts)


def _attributes(examples: Sequence[Example]) -> dict[str, dict[str, int]]:
    group_sizes = {}
    for name in attribute_keys(examples):
        values = values_of(examples, name)
        grouping = Grouping(values)
        counts = Counter(map(grouping.group_of, values))
        group_sizes[name] = {group: counts[group] for group in grouping.names} if grouping.is_usable else {}
    return group_sizes


def _documents(examples: Sequence[Example]) -> set[str]:
    return {example.doc for example in examples if example.doc}


def _texts(examples: Sequence[Example]) -> set[str]:
    texts = {text for example in examples for text in example.whole_texts}
    return {" ".join(text.casefold().split()) for text in texts} - {""}


def _shared(dataset: Dataset, first: str, second: str) -> dict[str, Any]:
    """What two splits have in common."""
    earlier, later = dataset.splits[first], dataset.splits[second]
    keys, texts = set(map(text_key, earlier)), _texts(earlier) & _texts(later)
    return {
        "splits": [first, second],
        "examples": sum(text_key(example) in keys for example in later),
        "texts": len(texts),
        "documents": len(_documents(earlier) & _documents(later)),
        "text": max(texts, key=lambda text: (len(text), text), default=None),
    }
