"""Gathering the rows of a table or a JSON file, and counting those that cannot be used."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from discourse_probe.data.examples import Units
from discourse_probe.data.formats.contents import Contents, Document, is_blanked
from discourse_probe.data.formats.layouts import Item, Labelled, Skipped
from discourse_probe.data.remarks import Remarks
from discourse_probe.data.spacing import look_trimmed, restore_spaces


def gather(path: Path, items: Iterable[Item], remarks: Remarks) -> Contents:
    kept: list[Labelled | Document] = []
    noted: Counter[tuple[str, str]] = Counter()  # by task too, since one row can serve several
    for item in items:
        if isinstance(item, Document):
            kept.append(item)
        elif isinstance(item, Skipped):
            remarks.add("Skipped {} " + item.reason, "row", path)
        elif any(map(is_blanked, item.example.texts)):
            noted["Skipped {} blanked with underscores", item.task] += 1
        elif not any(map(str.strip, item.example.texts)):
            noted["Skipped {} without any text", item.task] += 1
        else:
            noted["Kept {} with an empty text", item.task] += not all(map(str.strip, item.example.texts))
            kept.append(item)
    for text in dict.fromkeys(text for text, _ in noted):
        remarks.add(text, "row", path, max(count for (own, _), count in noted.items() if own == text))

    segmented = {
        index: item.example
        for index, item in enumerate(kept)
        if isinstance(item, Labelled) and isinstance(item.example, Units)
    }
    if look_trimmed([example.units for example in segmented.values()]):
        remarks.add("Put spaces back between the trimmed units of {}", "document", path, len(segmented))
        for index, example in segmented.items():
            spaced = replace(example, units=tuple(restore_spaces(example.units)))
            kept[index] = Labelled("segmentation", spaced, split=kept[index].split)

    by_split: dict[str | None, list[Labelled | Document]] = {}
    for item in kept:
        by_split.setdefault(item.split, []).append(item)
    contents = _contents(kept)
    if any(by_split):
        contents.parts = {split or "": _contents(own) for split, own in by_split.items()}
    return contents


def _contents(items: Sequence[Labelled | Document]) -> Contents:
    if documents := [item for item in items if isinstance(item, Document)]:
        return Contents(documents=lambda: documents, raw=True)
    contents = Contents()
    for item in items:
        assert isinstance(item, Labelled)
        contents.treebank = item.treebank
        contents.add(item.task, item.example)
    return contents
