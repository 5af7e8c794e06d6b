"""From the items of one or more files to those of one contrast."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from discourse_probe.data.formats.contents import SourceFile, document_name
from discourse_probe.errors import DprobeError
from discourse_probe.files.names import readable
from discourse_probe.files.remarks import Remarks
from discourse_probe.tasks.attributes import OURS
from discourse_probe.tasks.contrast_items import Contrast, with_expectations
from discourse_probe.tasks.examples import Example, Splits
from discourse_probe.tasks.fields import Malformed


def contrast_splits(
    parts: Sequence[tuple[SourceFile, list[Example]]], expectations: Sequence[str], remarks: Remarks
) -> Splits:
    """All the items are for testing, and each has an id of its own. ``expectations`` replace those of the files."""
    if any(file.split in ("train", "dev") for file, _ in parts):
        remarks.add("A contrast has no train or dev split, so all its items are tested")
    by_file: dict[Path, list[Contrast]] = {}
    for file, examples in parts:
        by_file.setdefault(file.path, []).extend(item for item in examples if isinstance(item, Contrast))
    for path, file_items in by_file.items():
        [(name, count)] = Counter(item.item for item in file_items).most_common(1)
        if count > 1:
            raise DprobeError(f"{path} has the item {name} twice. Give each an id of its own.")
        if not expectations:
            by_file[path] = _expecting(file_items, (), f"{path}: ")
    items = _with_file_names(by_file) if len(by_file) > 1 else next(iter(by_file.values()))
    splits: Splits = {"train": [], "dev": [], "test": list(items)}
    return expecting(splits, expectations)


def expecting(splits: Splits, expectations: Sequence[str]) -> Splits:
    """A contrast's items with the expectations of ``--expect``, if any were given. Do this before narrowing them."""
    if not expectations:
        return splits
    items = [item for item in splits["test"] if isinstance(item, Contrast)]
    if not items:
        raise DprobeError("--expect is for a contrast, and this data has none. Leave it out.")
    return {**splits, "test": list(_expecting(items, expectations, "--expect: "))}


def _expecting(items: Sequence[Contrast], expectations: Sequence[str], place: str) -> list[Contrast]:
    try:
        return with_expectations(items, expectations)
    except Malformed as error:
        raise DprobeError(f"{place}{error}.") from None


def _with_file_names(by_file: dict[Path, list[Contrast]]) -> list[Contrast]:
    """The items, with their file as an attribute. Where files share ids, its name opens each id too."""
    ids = [item.item for items in by_file.values() for item in items]
    share_ids, stems = len(set(ids)) < len(ids), Counter(map(document_name, by_file))
    named = []
    for path, items in by_file.items():
        name = document_name(path) if stems[document_name(path)] == 1 else readable(str(path))
        for item in items:
            item_id = f"{name}/{item.item}" if share_ids else item.item
            named.append(replace(item, item=item_id, attributes={f"{OURS}file": name, **item.attributes}))
    return named
