"""An intervention's figures and tables. ``sites`` are the records of one experiment."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from discourse_probe.exhibits.charts import GREY, Chart, HeatMap, Level, Line, Lines, Panel, Style
from discourse_probe.exhibits.palette import COLOURS
from discourse_probe.exhibits.sheets import Cell, Sheet
from discourse_probe.exhibits.tables import filled_columns
from discourse_probe.grouping import grouped
from discourse_probe.reporting import edit_words as words
from discourse_probe.reporting.edit_words import Sites
from discourse_probe.reporting.findings import Finding
from discourse_probe.results.edit_records import EditResult
from discourse_probe.statistics.baselines import baseline_title
from discourse_probe.statistics.table import Estimate

SECTION = "What is read and what is used"
_PROBE, _EDIT, _WHOLE = Style(COLOURS[0], "o"), Style(COLOURS[1], "s"), Style(COLOURS[2], "D", (1, 1.2))
_CONTROL = Style("#777777", "^", (4, 1.5))
_UNTOUCHED, _ZERO = Style("#000000"), Style(GREY, dashes=(6, 3))


def edit_exhibits(sites: Sites) -> Iterator[Chart | Sheet]:
    yield from main_charts(sites)
    if any(words.fresh_probes(site)[1:] for site in sites):
        yield _fresh_probes(sites)
    if sites[0].strengths and sites[0].head is None:
        yield _by_strength(sites)
    yield _table(sites)
    if sites[0].by:
        yield _group_table(sites)


def edit_finding(sites: Sites) -> Finding:
    opening = " ".join([_opening(sites), *words.untouched_sentences(sites[0])])
    return Finding(words.title(sites[0]), [opening, *words.findings(sites)], None, sites[0].notes)


def all_sites(experiments: Sequence[Sites]) -> Sheet:
    """A row for each intervention and site, for the user's own figures."""
    rows = []
    for site in chain(*experiments):
        test = {"layer": site.layer, "metric": site.metric, "test": _estimate(_scores(site), "test")}
        scores = site.site_cells() | test | site.score_cells()
        rows.append({**site.cells(), **scores, "id": site.id, "signature": site.signature})
    columns, cells = filled_columns(rows)
    return Sheet(
        "", ["edits"], "Every edit", "A row for each intervention and site.", columns=columns, rows=cells
    )


def main_charts(sites: Sites) -> list[Chart]:
    """A heat map where a layer has several sites, and otherwise or for a fitted edit the curves of each region."""
    by_region = grouped(sites, lambda site: site.region)
    is_by_head = sites[0].head is not None
    charts = [_heat_map(sites)] if is_by_head or len(by_region) > 1 else []
    if not charts or (sites[0].probed and not is_by_head):
        charts += map(_read_and_used, by_region.values())
    return charts


def _read_and_used(sites: Sites) -> Chart:
    first, layers = sites[0], [site.layer or 0 for site in sites]
    edited, key, has_effects = words.edit_title(first), words.key_of(first), first.effect is not None
    boundary = first.encoder_depth + 0.5 if 0 < first.encoder_depth < first.depth else None

    def line(label: str, style: Style, point: Callable[[EditResult], Estimate], **marks: Any) -> Line:
        return Line(label, style, layers, list(map(point, sites)), boundary, **marks)

    def pair(name: str, **marks: Any) -> list[Line]:
        control = line("model, random edit", _CONTROL, lambda site: _estimate(words.control_of(site), name))
        return [
            control,
            line(f"model, {edited}", _EDIT, lambda site: _estimate(_scores(site), name), **marks),
        ]

    gain, scores = first.untouched["gain"], pair("test")
    levels = [Level("model, untouched", first.untouched["test"], _UNTOUCHED)]
    levels.append(Level(f"{baseline_title(gain['against'])} baseline", gain["baseline"], _ZERO))
    if first.probed:
        scores.insert(0, line(f"probe for {key}", _PROBE, _before))
        if not math.isclose(first.probed["majority"], gain["baseline"]):
            levels.append(
                Level("probe's majority", first.probed["majority"], Style(_PROBE.colour, dashes=(1, 2)))
            )
    measure = "effect" if has_effects else "shift"
    shifts = pair(measure, marked=[site.layer for site in sites if site.is_significant])
    if first.whole:
        shifts.append(line("model, whole swap", _WHOLE, lambda site: _estimate(site.whole or {}, measure)))
    panels = [
        Lines(
            "What is read, and what is answered" if first.probed else "The model's answers",
            y_label="accuracy",
            lines=scores,
            baselines=levels,
        ),
        Lines("What the edit changes", y_label=_unit(first), lines=shifts, warning=_warning(first)),
    ]
    probe = f"a ridge probe's test accuracy on {key} at the very states that are edited, and " * bool(
        first.probed
    )
    caption = (
        f"Left: {probe}the model's own {words.score_name(first)} with the edit at that one layer. Right: "
        f"{_measure(first)}. The random edit has the same rank and size. Bands are 95% intervals. {_stars(sites)}"
    )
    return _chart(sites, ["by layer", first.region], caption, panels)


def _heat_map(sites: Sites) -> Chart:
    first, is_by_head, panels = sites[0], sites[0].head is not None, []
    for region, members in grouped(sites, lambda site: site.region if is_by_head else "").items():
        cells = {(str(site.head) if is_by_head else site.region, site.layer or 0): site for site in members}
        rows, layers = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
        values = [[math.nan] * len(layers) for _ in rows]
        marked = []
        for (row, layer), site in cells.items():
            values[rows.index(row)][layers.index(layer)] = site.shift if site.effect is None else site.effect
            marked += [(rows.index(row), layers.index(layer))] if site.is_significant else []
        panels.append(
            HeatMap(
                words.edit_title(first),
                _warning(first) or (words.position_in_words(region) if is_by_head else ""),
                y_label="head" if is_by_head else "",
                rows=rows,
                columns=layers,
                values=values,
                unit=_unit(first) if first.effect is None else "effect",
                is_signed=True,
                marked=marked,
            )
        )
    caption = f"Each cell is an edit at that one site: {_measure(first)}. {_stars(sites)}"
    return _chart(sites, ["by head" if is_by_head else "by region"], caption, panels)


def _fresh_probes(sites: Sites) -> Chart:
    panels, key = [], sites[0].erase
    for region, members in grouped(sites, lambda site: site.region).items():
        layers = [probe["layer"] for probe in words.fresh_probes(members[0])]
        values, marked = [], []
        for row, site in enumerate(members):
            probes = {probe["layer"]: probe for probe in words.fresh_probes(site)}
            values.append([probes[layer]["test"] if layer in probes else math.nan for layer in layers])
            marked += [(row, layers.index(layer)) for layer in probes if probes[layer]["reads"]]
        panels.append(
            HeatMap(
                f"A fresh probe for {key}",
                words.position_in_words(region),
                "probed at layer",
                "erased at layer",
                rows=[str(site.layer) for site in members],
                columns=layers,
                values=values,
                unit="accuracy",
                marked=marked,
            )
        )
    caption = (
        f"The test accuracy of a fresh ridge probe for {key}, fitted to the states that follow each erasure, on "
        f"{words.fresh_probe_data(sites[0])}. A star "
        f"marks one that is above the majority (paired, corrected over all cells, 0.05)."
    )
    return _chart(sites, ["fresh probes"], caption, panels)


def _by_strength(sites: Sites) -> Chart:
    panels = []
    for region, members in grouped(sites, lambda site: site.region).items():
        by_strength = list(zip(*(site.strengths or () for site in members), strict=True))
        for name, unit in (
            ("shift", words.unit(sites[0])),
            ("damage", "nats a token"),
        ):
            panels.append(
                HeatMap(
                    name.capitalize(),
                    words.position_in_words(region),
                    y_label="strength",
                    rows=[f"{tried[0]['strength']:g}" for tried in by_strength],
                    columns=[site.layer or 0 for site in members],
                    values=[[scores[name] for scores in tried] for tried in by_strength],
                    unit=unit,
                    is_signed=True,
                )
            )
    caption = (
        "The test shift, and the damage on ordinary text, at each strength. Test had no part in choosing one."
    )
    return _chart(sites, ["by strength"], caption, panels)


def _table(sites: Sites) -> Sheet:
    rows: list[Mapping[str, Cell]] = []
    for site in sites:
        scores, control, fresh = _scores(site), words.control_of(site), words.fresh_probes(site)
        rows.append(
            {
                **_place(site),
                "probe": _before(site) if site.probed else None,
                "fresh probe": site.probed["unerased"]["test"] if site.probed and fresh else None,
                "fresh after": fresh[0]["test"] if fresh else None,
                "strength": site.score_cells().get("strength"),
                "test": _estimate(scores, "test"),
                "random test": control["test"],
                "shift": _estimate(scores, "shift"),
                "random shift": control["shift"],
                "effect": None if site.effect is None else _estimate(scores, "effect"),
                "whole effect": site.whole["effect"] if site.whole else None,
                "damage": site.damage,
                "random damage": control["damage"],
                "p": words.p_in_cell(site.p_corrected),
                "verdict": site.verdict,
                "signature": site.signature,
            }
        )
    first = sites[0]
    caption = (
        f"Test is the model's own {words.score_name(first)} with the edit; untouched it is "
        f"{first.untouched['test']:.3f}. The shift is the change of {words.measure_in_words(first)}, in "
        f"{words.unit(first)}, and damage the added loss on ordinary text, in nats a token. The p-value is for "
        f"the test that {words.key_to_test(first)}."
    )
    return _sheet(sites, "sites", caption, rows)


def _group_table(sites: Sites) -> Sheet:
    rows: list[Mapping[str, Cell]] = []
    for site in sites:
        for attribute, groups in site.by.items():
            for value, group in groups.items():
                names = {"attribute": attribute, "group": value, "examples": group["examples"]}
                scores = {
                    name: _estimate(group, name)
                    for name in ("test", "shift", "effect")
                    if group[name] is not None
                }
                rivals = {"untouched": group["untouched"], "random shift": group["control_shift"]}
                rows.append({**_place(site), **names, **scores, **rivals, "signature": site.signature})
    return _sheet(sites, "groups", "Each group's scores with the edit. Groups are not tested.", rows)


def _sheet(sites: Sites, name: str, caption: str, rows: Sequence[Mapping[str, Cell]]) -> Sheet:
    columns, cells = filled_columns(rows)
    return Sheet(
        SECTION,
        [*_name(sites[0]), name],
        f"{name.capitalize()} · {words.title(sites[0])}",
        f"{_opening(sites)} {caption} In brackets are 95% intervals.",
        sites[0].notes,
        columns=columns,
        rows=cells,
        long=columns.index("signature"),
        naming=[place for place, column in enumerate(columns) if column in ("layer", "region", "attribute")],
    )


def _chart(sites: Sites, name: Sequence[str], caption: str, panels: Sequence[Panel]) -> Chart:
    first = sites[0]
    title, caption = words.title(first), f"{_opening(sites)} {caption}".strip()
    return Chart(SECTION, [*_name(first), *name], title, caption, first.notes, panels=panels)


def _opening(sites: Sites) -> str:
    first = sites[0]
    return f"{first.model}, {first.title} ({words.sizes(first)}): {words.description(sites)}."


def _name(site: EditResult) -> list[str]:
    settings = [site.settings[name] for name in ("edit", "component")]
    return [*settings, words.key_of(site), site.model.rpartition("/")[2], site.task, site.data]


def _place(site: EditResult) -> dict[str, Cell]:
    return {"layer": site.layer, "region": site.region, "head": site.head}


def _scores(site: EditResult) -> dict[str, Any]:
    """The real edit's scores, in the form that a control's have."""
    intervals = {
        "test": site.intervals["test"][site.metric],
        "shift": site.shift_interval,
        "effect": site.effect_interval,
    }
    return {"test": site.test, "shift": site.shift, "effect": site.effect, "intervals": intervals}


def _estimate(scores: Mapping[str, Any], name: str) -> Estimate:
    return Estimate(scores[name], interval=scores["intervals"][name])


def _before(site: EditResult) -> Estimate:
    assert site.probed
    return Estimate(site.probed["before"], interval=site.probed["interval"])


def _unit(site: EditResult) -> str:
    return f"shift, {words.unit(site)}" if site.effect is None else "effect, share of the gap"


def _measure(site: EditResult) -> str:
    share = "" if site.effect is None else ", as a share of the whole gap between the two conditions"
    return f"the mean change of {words.measure_in_words(site)}{share}"


def _warning(site: EditResult) -> str:
    """A figure travels without its caption."""
    return "" if site.untouched["shows"] else "The untouched behaviour is not shown"


def _stars(sites: Sites) -> str:
    if not sites[0].untouched["shows"]:
        return "The untouched model is not shown to have the behaviour, so nothing is claimed."
    return f"A star marks where {words.key_to_test(sites[0])}."
