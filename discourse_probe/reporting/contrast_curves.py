"""The curves of contrasts, as the report groups them: a family for each model and dataset."""

from collections.abc import Sequence
from dataclasses import dataclass

from discourse_probe.exhibits.labels import task_order, words
from discourse_probe.exhibits.tables import identities_of
from discourse_probe.grouping import grouped
from discourse_probe.reporting.contrast_words import expectation_titles, notes_by_title
from discourse_probe.results.facets import DATA
from discourse_probe.results.sites import Site
from discourse_probe.statistics.contrasts import Tested, outlines_in, tested_together
from discourse_probe.statistics.curves import Curve, Point
from discourse_probe.statistics.runs import Runs

CONTRAST_DATA = tuple(name for name in DATA if name not in ("expectation", "version"))
"""The facets that say which items a contrast's curves are on."""


@dataclass(frozen=True)
class Row:
    """One expectation under one model."""

    title: str
    curve: Curve
    point: Point
    """The layer that is reported."""
    tested: Tested

    @property
    def chance(self) -> float:
        return outlines_in(self.tested.runs)[0]["chance"]

    @property
    def no_context(self) -> float | None:
        return self.curve.baselines.get("no_context")


@dataclass(frozen=True)
class Family:
    data: str
    label: str
    """The model, with the settings that tell it from the report's others."""
    rows: Sequence[Row]

    @property
    def runs(self) -> list[Runs]:
        return [row.tested.runs for row in self.rows]

    @property
    def notes(self) -> list[str]:
        return list(notes_by_title({row.title: row.curve.notes for row in self.rows}))


def is_contrast(curve: Curve) -> bool:
    return bool(curve.experiment.expectation and curve.verdict)


def families_of(curves: Sequence[Curve]) -> list[Family]:
    """The families of the curves that are contrasts, dataset by dataset."""
    contrasts = sorted(
        filter(is_contrast, curves), key=lambda curve: (task_order(curve), curve.experiment.data)
    )
    identities, families = identities_of(contrasts), list[Family]()
    for data, on_data in grouped(contrasts, lambda curve: words(curve, CONTRAST_DATA)).items():
        stored = {
            curve: Runs(curve.grid[0].unread(), Site.of_layer(curve.best or 0), [1]) for curve in on_data
        }
        titles, labels = expectation_titles(list(stored.values())), set[str]()
        for members in _distinct_families(on_data):
            members.sort(key=lambda curve: titles[curve.experiment.expectation or ""])
            first, rows = members[0], []
            gains = [(stored[curve], curve.verdict.gain) for curve in members if curve.verdict]
            for curve, tested in zip(members, tested_together(gains), strict=True):
                assert curve.at_best
                rows.append(Row(titles[curve.experiment.expectation or ""], curve, curve.at_best, tested))
            label = ", ".join(filter(None, [first.experiment.model, str(identities[first]["settings"])]))
            families.append(
                Family(data, f"{label}, {first.facets['key']}" if label in labels else label, rows)
            )
            labels.add(label)
    return families


def _distinct_families(curves: Sequence[Curve]) -> list[list[Curve]]:
    """An expectation that comes twice, as on data that was edited, does not come twice in one family."""
    families: dict[object, dict[str | None, Curve]] = {}
    for curve in curves:
        versions = tuple(dataset.version for dataset in curve.provenance.datasets)
        key: object = curve.experiment.family_signature, versions
        while curve.experiment.expectation in families.get(key, {}):
            key = key, "again"
        families.setdefault(key, {})[curve.experiment.expectation] = curve
    return [list(family.values()) for family in families.values()]


def notes_on_families(families: Sequence[Family]) -> list[str]:
    """Each note once, with the models or datasets that it is about unless those are all."""
    names = [(family.label, family.data) for family in families]
    varying = [place for place in (0, 1) if len({name[place] for name in names}) > 1]
    titles = [" on ".join(name[place] for place in varying) for name in names]
    return list(
        notes_by_title(dict(zip(titles, (family.notes for family in families), strict=True)), "results")
    )
