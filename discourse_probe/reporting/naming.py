"""``--rename`` and ``--order``. Neither changes which curves belong together, nor any file's name."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from discourse_probe.errors import unknown
from discourse_probe.exhibits.charts import Chart, Dots, HeatMap, Lines, Panel, Standings
from discourse_probe.exhibits.labels import task_name_title
from discourse_probe.exhibits.sheets import Sheet
from discourse_probe.log import log
from discourse_probe.results.facets import METHOD
from discourse_probe.statistics.curves import Curve, Ranks

Item = TypeVar("Item", bound=Chart | Sheet)


def in_order(curves: Sequence[Curve], order: Sequence[str], new_names: Mapping[str, str]) -> list[Curve]:
    """What ``order`` names comes first, by its old name or its new one."""
    old_names = {new: old for old, new in new_names.items()}
    known = dict.fromkeys(name for curve in curves for names in _names(curve) for name in names if name)
    places: dict[str, int] = {}
    for asked in order:
        for name in [asked] if asked in known or asked in old_names else map(str.strip, asked.split(",")):
            old = name if name in known else old_names.get(name, name)
            if old not in known:
                raise unknown("name for --order", name, known)
            places.setdefault(old, len(places))
    ranked = []
    for curve in curves:
        ranks = [min(places.get(name, len(places)) for name in names) for names in _names(curve)]
        ranked.append(replace(curve, ranks=Ranks(*ranks)))
    return sorted(ranked, key=lambda curve: curve.ranks.curve)


def _names(curve: Curve) -> list[list[str]]:
    """The names that set each of a curve's ``Ranks``."""
    experiment = curve.experiment
    names = [experiment.model, experiment.probe, experiment.pooling, *(curve.facets[name] for name in METHOD)]
    return [[experiment.task], [experiment.data], [experiment.tested_on], names]


class Renamer:
    """Replaces whole names in what a reader sees. Signatures and quoted examples stay as they are."""

    def __init__(self, new_names: Mapping[str, str], tasks: Sequence[str]) -> None:
        self._new_names = dict(new_names)
        self._titles = {task_name_title(task): task for task in tasks if task in new_names}
        names = sorted({*self._new_names, *self._titles}, key=len, reverse=True)
        choices = "|".join(map(re.escape, names)) or "(?!)"
        self._pattern = re.compile(rf"(?<![\w./@#-])({choices})(?![\w/@-]|\.\w|\+random\d)")
        self._used: set[str] = set()

    def text(self, text: str) -> str:
        return self._pattern.sub(self._new_name, text)

    def _new_name(self, match: re.Match[str]) -> str:
        old = match[1] if match[1] in self._new_names else self._titles[match[1]]
        self._used.add(old)
        return self._new_names[old]

    def item(self, item: Item) -> Item:
        notes = list(map(self.text, item.notes))
        item = replace(item, title=self.text(item.title), caption=self.text(item.caption), notes=notes)
        if isinstance(item, Chart):
            return replace(item, panels=list(map(self._panel, item.panels)))
        assert isinstance(item, Sheet)
        if item.is_quoting:
            return item
        rows = []
        for row in item.rows:
            rows.append(
                [cell if column == item.long else self._cell(cell) for column, cell in enumerate(row)]
            )
        return replace(item, columns=list(map(self.text, item.columns)), rows=rows)

    def _cell(self, cell: Any) -> Any:
        return self.text(cell) if isinstance(cell, str) else cell

    def _keys(self, by_name: Mapping[str, Any]) -> dict[str, Any]:
        return {self.text(name): value for name, value in by_name.items()}

    def _panel(self, panel: Panel) -> Panel:
        panel = replace(panel, title=self.text(panel.title), subtitle=self.text(panel.subtitle))
        if isinstance(panel, Lines):
            lines = [replace(line, label=self.text(line.label)) for line in panel.lines]
            levels = [replace(level, label=self.text(level.label)) for level in panel.baselines]
            return replace(panel, lines=lines, baselines=levels, warning=self.text(panel.warning))
        if isinstance(panel, Dots):
            series = []
            for dots in panel.series:
                shares, baselines = self._keys(dots.shares), self._keys(dots.baselines)
                series.append(replace(dots, label=self.text(dots.label), shares=shares, baselines=baselines))
            return replace(panel, chance=self._keys(panel.chance), series=series)
        if isinstance(panel, Standings):
            return replace(panel, rows=[replace(row, label=self.text(row.label)) for row in panel.rows])
        if isinstance(panel, HeatMap):
            columns = list(map(self._cell, panel.columns))
            return replace(panel, rows=list(map(self.text, panel.rows)), columns=columns)
        return panel

    def warn_of_unused(self) -> None:
        for old, new in self._new_names.items():
            if old not in self._used:
                log.warning(f"Nothing here is called {old}, so --rename {old}={new} has no effect.")
