"""``--data A+B``: several datasets as one subject, and what two datasets must have in common."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from discourse_probe.data.checks import classes_of
from discourse_probe.data.label_maps import LabelMap
from discourse_probe.errors import DprobeError
from discourse_probe.experiments.subject import Subject
from discourse_probe.log import counted
from discourse_probe.tasks import SPLITS
from discourse_probe.tasks.attributes import OURS, with_attributes
from discourse_probe.tasks.examples import Example

DATA_ATTRIBUTE = "data"
ADVICE_ON_LABELS = (
    "--labels unified gives both DISRPT's 17 relations, and --labels FILE those of your own map"
)


def joined(subjects: Sequence[Subject]) -> Subject:
    """One subject of several datasets. Each example has its own as the attribute ``data``."""
    parts = sorted(subjects, key=lambda part: part.entry.data)
    first = parts[0]
    if len(parts) == 1:
        return first
    for part in parts[1:]:
        check_alike(first, part)
    examples: dict[str, list[Example]] = {split: [] for split in SPLITS}
    for part in parts:
        attribute = {OURS + DATA_ATTRIBUTE: part.entry.data}
        for split in SPLITS:
            examples[split] += [with_attributes(example, attribute) for example in part.examples[split]]
    layers = tuple(layer for layer in first.layers if all(layer in part.layers for part in parts))
    name = "+".join(part.entry.data for part in parts)
    if not layers:
        raise DprobeError(f"The parts of {name} were extracted with no layer in common.")
    return replace(
        first,
        entry=replace(first.entry, data=name, caveats=[]),
        examples=examples,
        addresses={split: list(chain(*(part.addresses[split] for part in parts))) for split in SPLITS},
        limit=max(part.limit or 0 for part in parts) or None,
        layers=layers,
        sources=[source for part in parts for source in part.sources],
        origin=None,
        labels=first.labels if all(part.labels == first.labels for part in parts) else None,
        parts=parts,
        notes=_notes_on_parts(parts),
    )


def _notes_on_parts(parts: Sequence[Subject]) -> list[str]:
    notes = []
    for part in parts:
        others = [other for other in parts if other is not part]
        shared = classes_of(chain(*(other.all_examples for other in others)))
        labels = part.labels if part.labels == others[0].labels else None
        if 2 * len(with_foreign_labels(part.all_examples, shared, labels)) > len(part.all_examples):
            notes.append(
                f"Most examples of {part.entry.data} have a label that the other datasets lack. {ADVICE_ON_LABELS}."
            )
        for other in others:
            notes += overlap_notes(other, part)
    return notes


def check_alike(first: Subject, second: Subject) -> None:
    names = f"{first.entry.data} and {second.entry.data}"
    if not first.entry.same_rows(second.entry) or first.pooling.name != second.pooling.name:
        raise DprobeError(
            f"{names} were extracted with different weights, tokenizers or options of {first.entry.model}. "
            f"Run dprobe extract on both together."
        )
    if first.shape.reading.texts_per_row != second.shape.reading.texts_per_row:
        raise DprobeError(f"Only one of {names} has two spans in each example.")
    if first.shape.name != second.shape.name:
        raise DprobeError(f"Only one of {names} was read with --regression.")


def overlap_notes(source: Subject, target: Subject) -> list[str]:
    """What to say of the target's test examples and documents that the source trains or tunes on."""
    seen, test = [*source.examples["train"], *source.examples["dev"]], target.examples["test"]
    keys = set(map(source.entry.example_key, seen))
    examples = sum(target.entry.example_key(example) in keys for example in test)
    documents = len({example.doc for example in seen} & {example.doc for example in test} - {None})
    name, elsewhere = target.entry.data, f"in {source.entry.data}'s train or dev split"
    notes = [f"{name} has {counted(examples, 'test example')} also {elsewhere}."] if examples else []
    if documents:
        notes.append(f"{name} has {counted(documents, 'test document')} named like one {elsewhere}.")
    return notes


def with_foreign_labels(
    examples: Sequence[Example], known: set[str], labels: LabelMap | None
) -> list[Example]:
    """The examples with a label of another scheme. One of the same map is only a label that train happens to lack."""
    scheme = known.union(labels.targets.values()) if labels else known
    return [example for example in examples if not scheme.issuperset(example.classes)]
