"""What happened to rows and files on the way in. It is counted, and said once at the end."""

import logging
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from discourse_probe.log import counted, log

_MOST_NAMES = 40


@dataclass
class _Remark:
    level: int
    task: str | None
    count: int = 0
    places: dict[Path, None] = field(default_factory=dict)
    names: dict[str, None] = field(default_factory=dict)
    sample: str = ""


class Remarks:
    """Collects remarks, so that each kind is reported once with its count."""

    def __init__(self) -> None:
        self._remarks: dict[tuple[str, str], _Remark] = {}
        self.heading = ""
        """What the report says that the remarks are about, in place of naming files that the user never gave."""

    def add(
        self,
        text: str,
        noun: str = "",
        place: Path | None = None,
        count: int = 1,
        *,
        names: Iterable[str] = (),
        sample: str = "",
        warn: bool = False,
        task: str | None = None,
    ) -> None:
        """Count a remark. ``{}`` in its text stands for the count with its noun, such as "3 rows".

        The ``names`` of all files are listed after the text, and so is the first ``sample``.
        ``task`` is for a remark that concerns only one.
        """
        if not count:
            return
        level = logging.WARNING if warn else logging.INFO
        remark = self._remarks.setdefault((text, noun), _Remark(level, task))
        remark.count += count
        remark.names.update(dict.fromkeys(names))
        remark.sample = remark.sample or sample
        if place:
            remark.places[place] = None

    def drop_other_tasks(self, tasks: Collection[str]) -> None:
        for key, remark in list(self._remarks.items()):
            if remark.task and remark.task not in tasks:
                del self._remarks[key]

    def has(self, text: str) -> bool:
        return any(text == known for known, _ in self._remarks)

    def has_skipped(self, noun: str) -> bool:
        return any(text.startswith("Skipped") and noun == subject for text, subject in self._remarks)

    def lines(self) -> list[str]:
        return [_line(text, noun, remark) for (text, noun), remark in self._remarks.items()]

    def report(self) -> None:
        if self.heading and self._remarks:
            log.info(self.heading)
        for (text, noun), remark in self._remarks.items():
            indent = "  " if self.heading and remark.level == logging.INFO else ""
            shown = replace(remark, places={}) if self.heading else remark
            log.log(remark.level, indent + _line(text, noun, shown))


def _line(text: str, noun: str, remark: _Remark) -> str:
    line = text.replace("{}", counted(remark.count, noun), 1) if noun else text
    if remark.names:
        line += ": " + ", ".join(map(repr, list(remark.names)[:_MOST_NAMES]))
        if len(remark.names) > _MOST_NAMES:
            line += f" and {len(remark.names) - _MOST_NAMES:,} more"
    if remark.sample:
        line += f": {remark.sample!r}"
    if remark.places:
        others = " and others" if len(remark.places) > 1 else ""
        line += f" ({next(iter(remark.places))}{others})"
    return f"{line}."
