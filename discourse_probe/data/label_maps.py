"""``--labels``: a corpus's own labels, DISRPT 2025's 17, or those of a user's map.

``unified_labels.tsv`` is the map of the DISRPT 2025 shared task, but for its last nine lines. Those leave out
same-unit, which is no relation there, and add a misprint and seven senses whose subtypes the map has.
"""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from discourse_probe.data.formats.delimited import likeliest_delimiter, split_rows
from discourse_probe.data.formats.relation_attributes import COARSE_LABEL, FINE_LABEL
from discourse_probe.errors import DprobeError
from discourse_probe.files.decoding import malformed, read_text
from discourse_probe.files.digests import digest
from discourse_probe.log import counted
from discourse_probe.tasks.attributes import OURS
from discourse_probe.tasks.examples import Example
from discourse_probe.tasks.fields import Malformed, checked_label, some_labels

ORIGINAL, UNIFIED = "original", "unified"
LEFT_OUT = "-"
ORIGINAL_LABEL = f"{OURS}original_label"
"""The attribute in which a relabelled example keeps the corpus's own label."""
_NOT_RELATIONS = ("connective", "nuclearity", "text", "infstat", "entity-type")
"""The tasks whose labels may only look like relations, as the connective "unless" does."""


@dataclass(frozen=True)
class LabelMap:
    """New labels for old, whatever their letter case. An empty one gives a corpus's own labels back."""

    name: str
    """original or unified; or for a user's map, ``map-`` and its digest."""
    targets: Mapping[str, str]
    path: str | None = field(default=None, compare=False)
    """The user's file that it was read from."""

    @property
    def is_users(self) -> bool:
        return self.name not in (ORIGINAL, UNIFIED)

    def to_json(self) -> str | dict[str, str]:
        """What ``label_map`` makes it again from."""
        return dict(self.targets) if self.is_users else self.name

    def new_label(self, example: Example) -> str | None:
        """An example's new label, or None if the map does not know it. The finest of its names counts."""
        [label], attributes = example.classes, example.attributes
        if self.name == ORIGINAL:
            return attributes.get(ORIGINAL_LABEL, label)
        fine, original, coarse = map(attributes.get, (FINE_LABEL, ORIGINAL_LABEL, COARSE_LABEL))
        for name in (fine, original, label, coarse):
            target = name and (self.targets.get(name) or self._in_any_case.get(name.casefold()))
            if target:
                return target
        return None

    def applies_to(self, task: str, examples: Iterable[Example]) -> bool:
        """Whether a task's examples have one class each, of which the map knows any."""
        if self.name == UNIFIED and task in _NOT_RELATIONS:
            return False
        return any(
            hasattr(example, "label") and example.classes and self.new_label(example) for example in examples
        )

    def relabelled(self, example: Any) -> Any:
        """The example with its new label. It keeps the old if the map leaves it out, or does not know it."""
        target = self.new_label(example)
        if not target or target == LEFT_OUT:
            return example
        return replace(
            example, label=target, attributes={ORIGINAL_LABEL: example.label, **example.attributes}
        )

    def leaves_out(self, example: Example) -> bool:
        return self.name != ORIGINAL and self.new_label(example) == LEFT_OUT

    def notes(self, examples: Iterable[Example]) -> list[str]:
        """What to say of the examples that get no new label."""
        unknown, left_out = Counter[str](), Counter[str]()
        for example in examples:
            if self.leaves_out(example):
                left_out.update(example.classes)
            elif self.new_label(example) is None:
                unknown.update(example.classes)
        subject = "The unified scheme" if self.name == UNIFIED else "The map of labels"
        notes = []
        if left_out:
            notes.append(
                f"{subject} leaves out {counted(left_out.total(), 'example')}: {some_labels(left_out)}."
            )
        if unknown:
            notes.append(
                f"{subject} has no label for {counted(unknown.total(), 'example')}, so the old one stays: "
                f"{some_labels(unknown)}."
            )
        return notes

    @cached_property
    def _in_any_case(self) -> dict[str, str]:
        return {label.casefold(): target for label, target in self.targets.items()}


def label_map(labels: str | Mapping[Any, Any] | None) -> LabelMap | None:
    """The map that ``--labels`` names, or that a dict is."""
    if labels is None:
        return None
    if labels == ORIGINAL:
        return LabelMap(ORIGINAL, {})
    if labels == UNIFIED:
        return _unified()
    origin = None
    if isinstance(labels, str):
        path = Path(labels).expanduser()
        if not path.is_file():
            raise DprobeError(
                f"--labels takes {ORIGINAL}, {UNIFIED} or a file, and there is no file {labels}."
            )
        targets, origin = _read(path), str(path.resolve())
    else:
        try:
            targets = {checked_label(old): checked_label(new) for old, new in _old_and_new(labels)}
        except Malformed as error:
            raise DprobeError(f"In the map of labels, {error}.") from None
    if not targets:
        raise DprobeError("The map of labels is empty. Give each old label with its new one.")
    return LabelMap(f"map-{digest(sorted(targets.items()))[:8]}", targets, origin)


def _old_and_new(targets: Mapping[Any, Any]) -> list[list[Any]]:
    return [[old, LEFT_OUT if new is None else new] for old, new in targets.items()]


@cache
def _unified() -> LabelMap:
    return LabelMap(UNIFIED, _read(Path(__file__).with_name("unified_labels.tsv")))


def _read(path: Path) -> dict[str, str]:
    """The map in a table of two columns, or in one JSON object."""
    text = read_text(path)
    if text.lstrip().startswith("{"):
        try:
            rows = [(1, pair) for pair in _old_and_new(json.loads(text))]
        except RecursionError:
            raise DprobeError(
                f"{path} is nested too deeply. A map has one new label for each old one."
            ) from None
        except ValueError as error:
            raise DprobeError(f"Cannot read {path} as JSON: {error}.") from None
    else:
        lines = ["" if line.lstrip('" ').startswith(("#", "sep=")) else line for line in text.split("\n")]
        rows = split_rows(path, lines, 0, likeliest_delimiter(lines))
    targets: dict[str, str] = {}
    for line, cells in rows:
        filled = [cell for cell in (cells[0].split() if len(cells) == 1 else cells) if str(cell).strip()]
        try:
            if len(filled) != 2:
                raise Malformed(f"expected a label and its new one, or {LEFT_OUT} to leave it out")
            old, new = map(checked_label, filled)
            if targets.setdefault(old, new) != new:
                raise Malformed(f"{old!r} becomes both {targets[old]!r} and {new!r}")
        except Malformed as error:
            raise malformed(path, line, error) from None
    return targets
