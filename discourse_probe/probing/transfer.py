"""Selections that draw on several datasets: ``--data A+B`` trains on both, and ``--eval-data`` tests on another."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from discourse_probe.data.checks import classes_of
from discourse_probe.data.fetching.corpora import CORPORA
from discourse_probe.data.label_maps import ORIGINAL, UNIFIED, LabelMap, label_map
from discourse_probe.errors import DprobeError
from discourse_probe.log import counted
from discourse_probe.probing.selection import Selection
from discourse_probe.results.notes import transfer_note
from discourse_probe.tasks import SPLITS
from discourse_probe.tasks.attributes import OURS, with_attributes
from discourse_probe.tasks.examples import Example
from discourse_probe.tasks.fields import some_labels

DATA_ATTRIBUTE = "data"
_MOST_UNKNOWN = 0.1
_CURE = "--labels unified gives both DISRPT's 17 relations, and --labels FILE those of your own map"


def joined(selections: Sequence[Selection]) -> Selection:
    """One selection of several datasets. Each example has its own as the attribute ``data``."""
    parts = sorted(selections, key=lambda part: part.entry.data)
    first = parts[0]
    if len(parts) == 1:
        return first
    for part in parts[1:]:
        _check_alike(first, part)
    examples: dict[str, list[Example]] = {split: [] for split in SPLITS}
    for part in parts:
        for split in SPLITS:
            examples[split] += [
                with_attributes(each, {OURS + DATA_ATTRIBUTE: part.entry.data})
                for each in part.examples[split]
            ]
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


def _notes_on_parts(parts: Sequence[Selection]) -> list[str]:
    notes = []
    for part in parts:
        others = [other for other in parts if other is not part]
        shared = classes_of(chain(*(other.all_examples for other in others)))
        strangers = _strangers(
            part.all_examples, shared, part.labels if part.labels == others[0].labels else None
        )
        if 2 * len(strangers) > len(part.all_examples):
            notes.append(
                f"Most examples of {part.entry.data} have a label that the other datasets lack. {_CURE}."
            )
        for other in others:
            notes += _overlaps(other, part)
    return notes


def tested_on(source: Selection, target: Selection, asked: LabelMap | None) -> Selection:
    """Train and dev of a narrowed ``source``, with the test split of a ``target`` that is not narrowed yet.

    Unless labels are ``asked`` for, the target has those of its ``_possible_maps`` that agree best with the source's.
    """
    _check_alike(source, target)
    name = target.entry.data
    only_test = replace(
        target,
        examples={"train": [], "dev": [], "test": target.examples["test"]},
        addresses={"train": [], "dev": [], "test": target.addresses["test"]},
    )
    if not only_test.all_examples:
        raise DprobeError(f"{name} has no test examples of {source.entry.task}.")
    known = classes_of(source.examples["train"])
    maps = [asked] if asked else _possible_maps(source, target)
    ways = [only_test.narrowed(labels, source.where) for labels in maps]
    target = min(ways, key=lambda way: len(_strangers(way.all_examples, known, source.labels)))
    _check_labels(source, target)
    notes = [transfer_note(source.entry.data, name), *_overlaps(source, target)]
    absent = known - classes_of(target.all_examples)
    if absent:
        notes.append(f"No test example of {name} has the label {some_labels(absent)}.")
    if target.limit != source.limit and target.limit:
        notes.append(f"{name} has --limit {target.limit}.")
    return replace(
        source,
        examples={**source.examples, "test": target.examples["test"]},
        addresses={**source.addresses, "test": target.addresses["test"]},
        eval_data=name,
        sources=[*source.sources, *target.sources],
        parts=[*(source.parts or [source]), target],
        notes=[*(source.notes if source.parts else ()), *notes],
    )


def _possible_maps(source: Selection, target: Selection) -> list[LabelMap | None]:
    """In order of preference. None leaves the target's labels as they are stored.

    A map that a user stored the target with always holds. A user's map for the source may rename one of its labels
    to another, so a target that already agrees does not get it.
    """
    [stored] = target.sources
    has_usual_map = target.labels and stored.is_corpus and target.labels.name == CORPORA[stored.name].labels
    if target.labels and not has_usual_map:
        return [None]
    if source.labels and source.labels.name != UNIFIED:
        return [None, source.labels]
    return [source.labels or label_map(ORIGINAL), None]


def _check_alike(first: Selection, second: Selection) -> None:
    names = f"{first.entry.data} and {second.entry.data}"
    if not first.entry.same_rows(second.entry) or first.pooling.name != second.pooling.name:
        raise DprobeError(
            f"{names} were extracted with different weights, tokenizers or options of {first.entry.model}. "
            f"Run dprobe extract on both together."
        )
    if first.shape.name != second.shape.name:
        raise DprobeError(f"Only one of {names} was read with --regression.")


def _overlaps(source: Selection, target: Selection) -> list[str]:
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


def _strangers(examples: Sequence[Example], known: set[str], labels: LabelMap | None) -> list[Example]:
    """Those with a label of another scheme. One of the same map is only a label that train happens to lack."""
    scheme = known.union(labels.targets.values()) if labels else known
    return [example for example in examples if not scheme.issuperset(example.classes)]


def _check_labels(source: Selection, target: Selection) -> None:
    """A few unknown labels are scored as wrong, as they are within a dataset. Many mean another scheme."""
    known, test = classes_of(source.examples["train"]), target.all_examples
    strangers = _strangers(test, known, source.labels)
    if len(strangers) > _MOST_UNKNOWN * len(test):
        raise DprobeError(
            f"The {source.entry.task} labels do not agree: {len(strangers):,} of the {len(test):,} test examples "
            f"of {target.entry.data} have one that {source.entry.data} does not train on "
            f"({some_labels(classes_of(strangers) - known)}). It has {some_labels(known)}. {_CURE}."
        )
