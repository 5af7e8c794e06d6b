"""The short table of some results: each experiment at its best layer. ``run`` prints it, and a notebook shows it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from discourse_probe.config.metric_titles import metric_title
from discourse_probe.config.spec import FILTERS
from discourse_probe.exhibits.cells import (
    against_baseline,
    bracketed,
    dev_scores,
    estimate,
    group_legend,
    group_scores,
    interval_of,
    layer_mark,
    layer_title,
    spread,
)
from discourse_probe.exhibits.labels import notes_on
from discourse_probe.grouping import grouped
from discourse_probe.models.training_steps import training_step
from discourse_probe.reporting import contrast_words
from discourse_probe.reporting.contrast_records import contrast_families, runs_of
from discourse_probe.reporting.training.series import MOST_AS_MODELS
from discourse_probe.results.facets import TESTED_ON
from discourse_probe.results.records import Result

_NAMES = ("model", "data", "task", "probe")
_OPTIONAL = tuple(name for name in FILTERS if name not in (*_NAMES, "method", "commit", "max_tokens"))
"""The columns that are there only where they tell two rows apart."""
_MOST_CELLS = 3
"""More tests on other datasets are shown as a matrix."""


class Overview(NamedTuple):
    names: list[str]
    """The titles of the columns that say what a row is."""
    numbers: list[str]
    rows: list[list[str]]
    notes: list[str]


class _Noted(NamedTuple):
    facets: dict[str, str]
    notes: list[str]


def at_last_checkpoints(results: Sequence[Result]) -> tuple[list[Result], list[str]]:
    """The results with just the last checkpoint of each run that has many, and a note on each such run."""
    runs: dict[str, dict[str, int]] = {}
    for result in results:
        if place := training_step(result.model, result.source):
            runs.setdefault(place.run, {})[result.model] = place.step
    earlier, notes = set[str](), []
    for steps in runs.values():
        if len(steps) > MOST_AS_MODELS:
            last = max(steps, key=steps.__getitem__)
            earlier |= steps.keys() - {last}
            notes.append(f"{last} is the last of {len(steps)} checkpoints. The report draws them all.")
    return [result for result in results if result.model not in earlier], notes


def overviews_of(results: Sequence[Result]) -> list[Overview]:
    """What ``run`` prints: ``best_layers``, with many tests on other datasets set apart as a matrix."""
    if families := contrast_families(results):
        others = [result for result in results if not result.contrast]
        return [*(overviews_of(others) if others else ()), *_contrasts(families)]
    best = [result for result in results if result.best]
    across = [result for result in best if result.is_transfer]
    if len(_by_layer(across)) <= _MOST_CELLS:
        return [best_layers(results), *_groups(best)]
    targets = sorted({result.tested_on for result in across})
    names = [*(name for name in _naming_columns(across) if name not in (TESTED_ON, "limit")), "metric"]
    cells: dict[tuple[str, ...], dict[str, str]] = {}
    for seeds in _by_layer([*across, *best]):
        first, key = seeds[0], _named(seeds[0], names)
        if first.is_transfer or key in cells:
            cells.setdefault(key, {})[first.tested_on] = estimate([result.test for result in seeds])
    rows = [[*key, *(row.get(target, "") for target in targets)] for key, row in cells.items()]
    note = "Each column is a dataset that was tested on. The report has every cell's interval, baseline and notes."
    within = [result for result in results if not result.is_transfer]
    return [*overviews_of(within), Overview(names, targets, rows, [note])]


def _contrasts(families: Sequence[Sequence[Result]]) -> Iterator[Overview]:
    """A row for each expectation, with the counts over several beneath."""
    best = [result for family in families for result in family if result.best]
    names = [name for name in _naming_columns(best) if name not in ("task", "probe", "expectation")]
    names += _telling_settings(best, [*names, "expectation"])
    rows, counts, notes = [], [], {}
    for family in families:
        reported = [result for result in family if result.best]
        stored, named = list(map(runs_of, reported)), _named(reported[0], names)
        titles = contrast_words.expectation_titles(stored)
        for result in reported:
            share, rival = estimate([result.test], interval_of(result)), against_baseline(result.gain)[0]
            verdict = result.evidence["contrast"]["verdict"]
            rows.append([*named, titles[result.expectation or ""], share, rival, verdict])
        title = ", ".join(filter(None, named))
        counts += [f"{title}: {sentence}" for sentence in contrast_words.pooled_sentences(stored)]
        notes[title] = list(
            contrast_words.notes_by_title(
                {titles[result.expectation or ""]: result.notes for result in reported}
            )
        )
    beneath = [*counts, *contrast_words.notes_by_title(notes, "results")]
    yield Overview([*names, "expectation"], ["holds", "strongest baseline", "verdict"], rows, beneath)
    yield from _groups(best)


def _groups(best: Sequence[Result]) -> Iterator[Overview]:
    """For each attribute of ``--by``, its groups at the best layer."""
    names, numbers = [*_naming_columns(best), "metric"], ["examples", "test", "its strongest baseline", ""]
    for attribute in dict.fromkeys(attribute for result in best for attribute in result.by):
        rows = []
        for seeds in _by_layer(best):
            for value, group in seeds[0].by.get(attribute, {}).items():
                test = estimate(group_scores(seeds, attribute, value), group["interval"])
                cells = [value, f"{group['examples']:,}", test, *against_baseline(group["gain"])]
                rows.append([*_named(seeds[0], names), *cells])
        yield Overview([*names, attribute], numbers, rows, group_legend(best))


def best_layers(results: Sequence[Result]) -> Overview:
    """A row for each experiment."""
    best, names, rows = [result for result in results if result.best], _naming_columns(results), []
    names += [*_telling_settings(best, [*names, "lr"]), "metric"]
    trained = [result for result in best if result.profile.is_trained]
    has_lr = not all(result.penalty for result in trained)
    for seeds in _by_layer(best):
        first, dev = seeds[0], estimate(dev_scores(seeds)) if dev_scores(seeds) else ""
        test = estimate([result.test for result in seeds], interval_of(first))
        if first.nested:
            test = estimate([first.nested["test"]], first.nested["interval"])
        setting = first.settings.get("lr") if has_lr else first.penalty
        choices = [str(first.layer), *([f"{setting:g}" if setting else ""] if trained else [])]
        rows.append([*_named(first, names), *choices, dev, test, against_baseline(first.gain)[0]])
    chosen = ["best layer", "lr" if has_lr else "penalty"] if trained else ["layer"]
    numbers = [*chosen, "dev", "test", "strongest baseline"]
    return Overview(names, numbers, rows, _notes(best))


def every_layer(results: Sequence[Result]) -> Overview:
    """A row for each experiment and layer."""
    names, rows = _naming_columns(results), []
    names += [*_telling_settings(results, names), "metric"]
    for seeds in _by_layer(results):
        first, dev = seeds[0], spread(dev_scores(seeds)) if dev_scores(seeds) else ""
        scores, interval = [dev, spread([result.test for result in seeds])], bracketed(interval_of(first))
        rows.append([*_named(first, names), layer_title(first), *scores, interval, layer_mark(first)])
    return Overview(names, ["layer", "dev", "test", "95% interval", "best"], rows, _notes(results))


def _by_layer(results: Sequence[Result]) -> list[list[Result]]:
    """The seeds of each layer. A result that is listed twice counts once."""
    groups: dict[tuple[str, int | None], dict[int, Result]] = {}
    for result in results:
        groups.setdefault((result.signature, result.layer), {})[result.seed] = result
    return [list(seeds.values()) for seeds in groups.values()]


def _naming_columns(results: Sequence[Result]) -> list[str]:
    redefined = ["definition"] if _tells_apart(results, "definition", ["probe"]) else []
    names, pooled = [*_NAMES, *redefined], [result for result in results if result.pooling]
    for name in _OPTIONAL:
        if (name == "expectation" and any(result.expectation for result in results)) or _tells_apart(
            pooled if name == "pooling" else results, name, ["model", "task"]
        ):
            names.append(name)
    return names


def _telling_settings(results: Sequence[Result], names: Sequence[str]) -> list[str]:
    """The further columns that tell apart the experiments which agree in ``names``, as those of a grid do."""
    added: list[str] = []
    for name in dict.fromkeys(chain(*(result.settings for result in results), ["commit", "signature"])):
        if _tells_apart(results, name, [*names, "metric", *added]):
            added.append(name)
    return added


def _tells_apart(results: Sequence[Result], name: str, others: Sequence[str]) -> bool:
    """Whether a column tells apart some experiments that agree in the others."""
    experiments = {result.signature: result for result in results}.values()
    rows = {_named(result, [name, *others]) for result in experiments}
    return len(rows) > len({row[1:] for row in rows})


def _named(result: Result, names: Sequence[str]) -> tuple[str, ...]:
    """The opening cells of a result's row: its fields or settings of those names."""
    values = {**result.settings, **result.cells(), "commit": result.commit[:8], "signature": result.signature}
    values["metric"] = metric_title(result.metric)
    return tuple("" if values.get(name) is None else str(values[name]) for name in names)


def _notes(results: Sequence[Result]) -> list[str]:
    experiments = []
    for alike in grouped(results, lambda result: result.signature).values():
        facets, settings = defaultdict(str, alike[0].words("label")), alike[0].settings
        facets["probe"] += f" {settings['definition']}" if "definition" in settings else ""
        facets["lr"] = f"lr {settings['lr']:g}" if settings.get("lr") and not alike[0].grid else ""
        experiments.append(_Noted(facets, list(chain(*(result.notes for result in alike)))))
    return notes_on(experiments)
