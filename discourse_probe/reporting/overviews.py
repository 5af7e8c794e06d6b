"""The short table of some results: each experiment at its best layer. ``run`` prints it, and a notebook shows it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, combinations

from discourse_probe.config.declaring import flag
from discourse_probe.config.metric_titles import metric_title
from discourse_probe.config.spec import FILTERS
from discourse_probe.exhibits.cells import (
    ABOVE_BASELINE,
    against_baseline,
    bracketed,
    estimate,
    layer_title,
    spread,
)
from discourse_probe.results.facets import TESTED_ON
from discourse_probe.results.records import Result

_NAMES = ("model", "data", "task", "probe")
_OPTIONAL = tuple(name for name in FILTERS if name not in (*_NAMES, "commit", "max_tokens"))
"""The columns that are there only where they tell two rows apart."""
_MOST_NAMED = 8
_MOST_CELLS = 3
"""More tests on other datasets are shown as a matrix."""


@dataclass(frozen=True)
class Overview:
    """A table of texts."""

    names: list[str]
    """The titles of the columns that say what a row is."""
    numbers: list[str]
    rows: list[list[str]]
    notes: list[str]


def overviews_of(results: Sequence[Result]) -> list[Overview]:
    """What ``run`` prints: ``best_layers``, with many tests on other datasets set apart as a matrix."""
    best = [result for result in results if result.best]
    across = [result for result in best if result.is_transfer]
    if len(_by_layer(across)) <= _MOST_CELLS:
        return [best_layers(results), *_groups(best)]
    targets = sorted({result.tested_on for result in across})
    names = [name for name in _naming_columns(across) if name not in (TESTED_ON, "limit")]
    cells: dict[tuple[str, ...], dict[str, str]] = {}
    for seeds in _by_layer([*across, *best]):
        first, key = seeds[0], tuple(_named(seeds[0], names))
        if first.is_transfer or key in cells:
            cells.setdefault(key, {})[first.tested_on] = estimate([result.test for result in seeds], None)
    rows = [[*key, *(row.get(target, "") for target in targets)] for key, row in cells.items()]
    note = "Each column is a dataset that was tested on. The report has every cell's interval, baseline and notes."
    untransferred = best_layers([result for result in results if not result.is_transfer])
    return [
        untransferred,
        *_groups([result for result in best if not result.is_transfer]),
        Overview([*names, "metric"], targets, rows, [note]),
    ]


def _groups(best: Sequence[Result]) -> list[Overview]:
    """For each attribute of ``--by``, its groups at the best layer."""
    names, overviews = _naming_columns(best), []
    for attribute in dict.fromkeys(attribute for result in best for attribute in result.by):
        rows = []
        for seeds in _by_layer([result for result in best if attribute in result.by]):
            for value, group in seeds[0].by[attribute].items():
                test = estimate([result.by[attribute][value]["test"] for result in seeds], group["interval"])
                rows.append(
                    [
                        *_named(seeds[0], names),
                        value,
                        f"{group['examples']:,}",
                        test,
                        *against_baseline(group["gain"]),
                    ]
                )
        overviews.append(
            Overview(
                [*names, "metric", attribute],
                ["examples", "test", "its strongest baseline", ""],
                rows,
                [ABOVE_BASELINE],
            )
        )
    return overviews


def best_layers(results: Sequence[Result]) -> Overview:
    """A row for each experiment."""
    best = [result for result in results if result.best]
    groups = _by_layer(best)
    names = _naming_columns(results)
    names += _telling_settings(best, [*names, "lr"])
    has_lr = not all(result.penalty for result in best)
    rows = []
    for seeds in groups:
        first = seeds[0]
        lr = first.settings.get("lr")
        dev = estimate([result.dev for result in seeds], None)
        test = estimate([result.test for result in seeds], _interval(first))
        if first.nested:
            test = estimate([first.nested["test"]], first.nested["interval"])
        setting = lr if has_lr else first.penalty
        rows.append(
            [
                *_named(first, names),
                str(first.layer),
                f"{setting:g}" if setting else "",
                dev,
                test,
                against_baseline(first.gain)[0],
            ]
        )
    numbers = ["best layer", "lr" if has_lr else "penalty", "dev", "test", "strongest baseline"]
    return Overview([*names, "metric"], numbers, rows, _notes([seeds[0] for seeds in groups]))


def every_layer(results: Sequence[Result]) -> Overview:
    """A row for each experiment and layer."""
    groups = _by_layer(results)
    names = _naming_columns(results)
    names += _telling_settings(results, names)
    rows = []
    for seeds in groups:
        first = seeds[0]
        dev = spread([result.dev for result in seeds])
        test = spread([result.test for result in seeds])
        mark = "*" if first.best else "=" if first.like_best else "?" if first.documents_needed else ""
        rows.append([*_named(first, names), layer_title(first), dev, test, bracketed(_interval(first)), mark])
    numbers = ["layer", "dev", "test", "95% interval", "best"]
    return Overview([*names, "metric"], numbers, rows, _notes([seeds[0] for seeds in groups]))


def _by_layer(results: Sequence[Result]) -> list[list[Result]]:
    """The seeds of each layer. A result that is listed twice counts once."""
    groups: dict[tuple[str, int | None], dict[int, Result]] = {}
    for result in results:
        groups.setdefault((result.signature, result.layer), {})[result.seed] = result
    return [list(seeds.values()) for seeds in groups.values()]


def _naming_columns(results: Sequence[Result]) -> list[str]:
    subjects = {(result.model, result.task) for result in results}
    names = list(_NAMES)
    if _redefined_probes(results):
        names.append("definition")
    for name in _OPTIONAL:
        if len({(result.model, result.task, str(getattr(result, name))) for result in results}) > len(
            subjects
        ):
            names.append(name)
    return names


def _redefined_probes(results: Sequence[Result]) -> set[str]:
    """The names under which the results have several versions of a user's probe."""
    definitions: dict[str, set[str | None]] = {}
    for result in results:
        definitions.setdefault(result.probe, set()).add(result.settings.get("definition"))
    return {probe for probe, digests in definitions.items() if len(digests) > 1}


def _telling_settings(results: Sequence[Result], names: Sequence[str]) -> list[str]:
    """The further columns that tell apart the experiments which agree in ``names``, as those of a grid do."""
    experiments = {result.signature: result for result in results}.values()

    def distinct_rows(columns: Sequence[str]) -> int:
        return len({tuple(_named(result, [*names, *columns])) for result in experiments})

    settings = dict.fromkeys(name for result in experiments for name in result.settings)
    added: list[str] = []
    for name in [*settings, "commit", "signature"]:
        if distinct_rows([*added, name]) > distinct_rows(added):
            added.append(name)
    return added


def _named(result: Result, names: Sequence[str]) -> list[str]:
    """The opening cells of a result's row: its fields or settings of those names, and its metric."""
    values = {**result.settings, **result.cells(), "commit": result.commit[:8], "signature": result.signature}
    cells = ["" if values.get(name) is None else str(values[name]) for name in names]
    return [*cells, metric_title(result.metric)]


def _interval(result: Result) -> list[float] | None:
    return result.intervals.get("test", {}).get(result.metric)


def _notes(rows: Sequence[Result]) -> list[str]:
    """Each note once. One that holds of only some rows opens with the cells that tell those from the others."""
    names = _naming_columns(rows)
    subjects = [tuple(_named(row, names)[:-1]) for row in rows]
    notes = []
    for note in dict.fromkeys(note for result in rows for note in result.notes):
        holding = {subject for subject, row in zip(subjects, rows, strict=True) if note in row.notes}
        notes.append(f"{_telling_cells(holding, subjects, names)}{note}")
    return notes


def _telling_cells(
    holding: set[tuple[str, ...]], subjects: Sequence[tuple[str, ...]], names: Sequence[str]
) -> str:
    """The fewest columns that pick out these subjects, as the opening of a note."""
    if holding == set(subjects):
        return ""
    for columns in chain.from_iterable(combinations(range(len(names)), count) for count in (1, 2, 3)):
        cells = {subject: tuple(subject[column] for column in columns) for subject in subjects}
        picked = dict.fromkeys(cells[subject] for subject in subjects if subject in holding)
        if len(picked) <= _MOST_NAMED and all(cells[other] not in picked for other in cells.keys() - holding):
            titles = [names[column] for column in columns]
            return f"For {', '.join(_subject(titles, values) for values in picked)}: "
    return f"For {len(holding)} of these {len(set(subjects))} results: "


def _subject(titles: Sequence[str], values: Sequence[str]) -> str:
    parts = []
    for title, value in zip(titles, values, strict=True):
        parts.append(value if title in _NAMES else f"{flag(title)} {value or 'none'}")
    return " ".join(parts)
