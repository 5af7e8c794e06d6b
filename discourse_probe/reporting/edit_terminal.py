"""What ``intervene`` prints."""

from collections.abc import Callable, Iterator, Sequence

from rich.console import RenderableType
from rich.text import Text

from discourse_probe.exhibits.cells import estimate, interval_of, table_of
from discourse_probe.exhibits.sheets import printable
from discourse_probe.grouping import grouped
from discourse_probe.reporting import edit_words as words
from discourse_probe.reporting.edit_words import Sites, signed
from discourse_probe.results.edit_records import EditResult
from discourse_probe.results.records import Result

_Cell = Callable[[EditResult], str]


def edit_tables(results: Sequence[Result]) -> Iterator[RenderableType]:
    """For each intervention among some records: the untouched behaviour, the sites, and what they show."""
    for sites in words.experiments_of(results):
        first = sites[0]
        yield Text(printable(f"{first.title}: {first.model}"), style="bold")
        yield printable(f"{words.description(sites)}; {words.sizes(first)}")
        labels, headings = first.words("label"), first.words("heading")
        unusual = [labels[name] for name in ("normalize", "pll", "no_bos") if name in labels]
        if settings := [*(headings[name] for name in headings if name != "erase"), *unusual]:
            yield printable("; ".join(settings))
        yield Text(
            printable(" ".join(words.untouched_sentences(first))),
            style="" if first.untouched["shows"] else "yellow",
        )
        yield ""
        is_by_layer = len({site.layer for site in sites}) == len(sites)
        yield from _rows(sites) if is_by_layer else _grids(sites)
        yield from _groups(sites)
        yield ""
        yield from map(printable, words.findings(sites))
        for note in first.notes:
            yield Text(printable(note), style="yellow")
        yield Text(printable(first.signature) + "\n", style="dim")


def every_site(results: Sequence[Result]) -> tuple[list[str], list[list[str]], list[str]]:
    """For a notebook: the titles, rows and notes of one table of some interventions."""
    rows, notes = [], []
    for sites in words.experiments_of(results):
        first = sites[0]
        names = {"model": first.model, "data": first.data, "edit": words.edit_title(first)}
        for site in sites:
            place = {
                "layer": str(site.layer),
                "region": site.region,
                "head": "" if site.head is None else str(site.head),
            }
            rows.append({**names, **place, **_cells(site)})
        notes += [f"{', '.join(names.values())}: {' '.join(words.untouched_sentences(first))}", *first.notes]
    columns = [title for title in rows[0] if any(row[title] for row in rows)]
    return columns, [[printable(row[title]) for title in columns] for row in rows], list(dict.fromkeys(notes))


def _cells(site: EditResult) -> dict[str, str]:
    """A site's scores, by the titles of their columns."""
    control, fresh = words.control_of(site), words.fresh_probes(site)
    cells = {
        "probe": f"{site.probed['before']:.3f}" if site.probed else "",
        "fresh": f"{site.probed['unerased']['test']:.3f}" if site.probed and fresh else "",
        "after": f"{fresh[0]['test']:.3f}" if fresh else "",
        "at top": f"{fresh[-1]['test']:.3f}" if fresh[1:] else "",
        "strength": "/".join(f"{strength:g}" for strength in sorted(set(site.strength or ()))),
        "test": estimate([site.test], interval_of(site)),
        "test, random": f"{control['test']:.3f}",
        "shift": signed(site.shift, site.shift_interval),
        "shift, random": signed(control["shift"]),
        "effect": "" if site.effect is None else signed(site.effect, site.effect_interval),
        "effect, whole": signed(site.whole["effect"]) if site.whole and site.effect is not None else "",
        "damage": signed(site.damage),
        "damage, random": signed(control["damage"]),
        "p": words.p_in_cell(site.p_corrected),
    }
    return {**cells, "verdict": site.verdict}


def _rows(sites: Sites) -> Iterator[RenderableType]:
    first, rows = sites[0], [{"layer": str(site.layer), **_cells(site)} for site in sites]
    columns = [title for title in rows[0] if any(row[title] for row in rows)]
    titles = [title.rpartition(", ")[2] for title in columns]
    table = table_of((), titles, ([row[title] for title in columns] for row in rows))
    table.columns[-1].justify = "left"
    yield table
    if first.probed:
        yield printable(f"probe: a ridge probe's accuracy on {words.key_of(first)}")
    if first.erase:
        at_top = "; at top: then at the last layer" * ("at top" in columns)
        yield f"fresh: that of one fitted on {words.fresh_probe_data(first)}; after: the same after the erasure{at_top}"
    yield printable(
        f"test: the model's own {words.score_name(first)} with the edit; random: with the random edits"
    )
    yield printable(
        f"shift: the change of {words.measure_in_words(first)}, in {words.unit(first)} [95% interval]"
    )
    yield "damage: the added loss on ordinary text, in nats a token"
    yield f"p: of the test that {words.key_to_test(first)}"


def _grids(sites: Sites) -> Iterator[RenderableType]:
    first, has_effects = sites[0], sites[0].effect is not None

    def marked(site: EditResult) -> str:
        return signed(site.shift if site.effect is None else site.effect) + (
            "*" if site.is_significant else " "
        )

    title = f"The shift of {words.measure_in_words(first)}, in {words.unit(first)}"
    yield from _grid(sites, "The effect: the shift as a share of the gap" if has_effects else title, marked)
    if first.untouched["shows"]:
        yield f"* {words.key_to_test(first)}"
    if first.whole:
        measure = "effect" if has_effects else "shift"
        yield from _grid(
            sites, f"\nThe whole swap's {measure}", lambda site: signed((site.whole or {})[measure])
        )
    if first.probed:
        title = f"\nA ridge probe's accuracy on {words.key_of(first)}"
        yield from _grid(sites, title, lambda site: _cells(site)["probe"])
    yield "Each site's intervals, random edits and damage are in --json and in the report."


def _grid(sites: Sites, title: str, cell: _Cell) -> Iterator[RenderableType]:
    """A row for each layer, and a column for each region; or for each region, a column for each head."""
    is_by_head = sites[0].head is not None
    for region, members in grouped(sites, lambda site: site.region if is_by_head else "").items():
        by_layer: dict[int | None, dict[str, str]] = {}
        for site in members:
            by_layer.setdefault(site.layer, {})[str(site.head) if is_by_head else site.region] = cell(site)
        columns = list(dict.fromkeys(column for row in by_layer.values() for column in row))
        rows = [[str(layer), *(row.get(column, "") for column in columns)] for layer, row in by_layer.items()]
        heading = (
            f"{title.strip()}, by head, {words.position_in_words(region)}" if is_by_head else title.strip()
        )
        yield "\n" * title.startswith("\n") + printable(heading)
        yield table_of((), ["layer", *map(printable, columns)], rows)


def _groups(sites: Sites) -> Iterator[RenderableType]:
    for attribute, groups in sites[0].by.items():
        rows = [["untouched", *(f"{group['untouched']:.3f}" for group in groups.values())]]
        for site in sites:
            cells = []
            for group in site.by[attribute].values():
                cells.append(f"{signed(group['shift'], group['intervals']['shift'])} {group['test']:.3f}")
            rows.append([printable(words.sites_in_words([site], sites)), *cells])
        yield "\n" + printable(f"The shift and the test score by {attribute}. Groups are not tested.")
        yield table_of(
            (), ["", *(printable(f"{name} ({groups[name]['examples']:,})") for name in groups)], rows
        )
