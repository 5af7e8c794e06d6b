"""``errors`` on a contrast: each item with its texts, their log-probabilities and its difference."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from discourse_probe.exhibits.sheets import Sheet, printable
from discourse_probe.likelihood.stretches import Stretch
from discourse_probe.log import counted
from discourse_probe.reporting.contrast_curves import Family
from discourse_probe.results.examples import Tested, tested_examples
from discourse_probe.statistics.contrasts import answers_in, outlines_in
from discourse_probe.statistics.mistakes import Mistakes, Sides, kept_examples
from discourse_probe.tasks.attributes import free_keys
from discourse_probe.tasks.contrast_items import Contrast

Row = Mapping[str, Any]
_OPENING = ["index", "data", "expectation"]
_LONGEST = 160


def contrast_mistakes(
    by_expectation: Sequence[Sides], cache: Path, where: Sequence[str] = (), all_examples: bool = False
) -> Mistakes:
    """One side's failing items, from the worst. Of two sides, those that hold under the second alone come first."""
    rows, attributes = [], list[dict[str, str]]()
    for sides in by_expectation:
        runs = next(iter(sides.values()))
        tested = tested_examples(runs.folder, cache)
        for index in kept_examples(runs.folder, tested, runs.folder.outlines("test"), where):
            rows.append(_row(sides, index, tested[index]))
            attributes.append(tested[index].attributes)
    names = list(dict.fromkeys(name for values in attributes for name in values))
    keys = free_keys(names, {key for row in rows for key in row})
    for row, values in zip(rows, attributes, strict=True):
        row |= {key: values.get(name) for name, key in keys.items()}
    datasets = ", ".join(
        dict.fromkeys(next(iter(sides.values())).experiment.data for sides in by_expectation)
    )
    place = f"{counted(len(rows), 'comparison' if len(by_expectation) > 1 else 'item')} of {datasets}"
    place += f" with {' and '.join(where)}" if where else ""
    if len(by_expectation[0]) == 1:
        listed = sorted((row for row in rows if not row["holds"]), key=lambda row: row["difference"])
        models = "; ".join(dict.fromkeys(name for sides in by_expectation for name in sides))
        heading = f"Of {place}, {len(listed):,} do not hold with {models}."
    else:
        first, second = by_expectation[0]
        ranked = sorted(rows, key=lambda row: -abs(row["second_difference"] - row["first_difference"]))
        fixed = [row for row in ranked if row["second_holds"] > row["first_holds"]]
        broken = [row for row in ranked if row["second_holds"] < row["first_holds"]]
        listed = fixed + broken
        heading = (
            f"Of {place}, {len(fixed):,} hold only with {second}, and {len(broken):,} only with {first}."
        )
    return Mistakes(heading, rows if all_examples else listed, list(keys.values()))


def _row(sides: Sides, index: int, tested: Tested) -> dict[str, Any]:
    """The terms are numbered from the greater side of the expectation's first comparison."""
    runs = next(iter(sides.values()))
    experiment, outline = runs.experiment, outlines_in(runs)[index]
    row: dict[str, Any] = dict(zip(_OPENING, [index, experiment.data, experiment.expectation], strict=True))
    row |= {"item": outline["item"], "doc": outline["doc"]}
    prefixes = ["first_", "second_"] if len(sides) > 1 else [""]
    answers = [answers_in(side)[index] for side in sides.values()]
    for prefix, name, answer in zip(prefixes, sides, answers, strict=True):
        row |= {prefix.rstrip("_"): name} if prefix else {"model": experiment.model}
        row |= {f"{prefix}holds": bool(answer["holds"]), f"{prefix}difference": answer["difference"]}
    if outline["rated_margin"] is not None:
        row["rated_difference"] = outline["rated_margin"]
    stretches = {}
    if isinstance(tested.example, Contrast):
        item = tested.example.expecting(experiment.expectation or "")
        stretches = {term.name: Stretch.of(item, term) for term in item.expectation.terms}
    for number, name in enumerate(stretches or answers[0]["logprobs"], 1):
        stretch = stretches.get(name)
        row |= {f"term_{number}": name, f"text_{number}": stretch and stretch.text}
        row[f"scored_{number}"] = stretch and stretch.words
        for prefix, answer in zip(prefixes, answers, strict=True):
            row[f"{prefix}logprob_{number}"] = answer["logprobs"][name]
    return row


def are_of_contrasts(rows: Sequence[Row]) -> bool:
    return list(rows[0])[: len(_OPENING)] == _OPENING


def contrasts_in_brief(rows: Sequence[Row]) -> tuple[list[str], list[list[str]]]:
    """Titles and cells. An item has a line for each term, with its log-probability under each side."""
    is_one = "first_difference" not in rows[0]
    sides = {"": "difference"} if is_one else {"first_": rows[0]["first"], "second_": rows[0]["second"]}
    cells = []
    for row in rows:
        lines, number = [], 1
        while f"term_{number}" in row:
            logprobs = " ".join(f"{row[f'{prefix}logprob_{number}']:.2f}" for prefix in sides)
            text = _shown(row[f"text_{number}"] or "", row[f"scored_{number}"] or "")
            lines.append(printable(f"{row[f'term_{number}']} {logprobs}: {text}"))
            number += 1
        differences = [f"{row[f'{prefix}difference']:+.2f}" for prefix in sides]
        cells.append([printable(row["item"]), *differences, "\n".join(lines)])
    return ["item", *sides.values(), "condition, log-probability and text"], cells


def _shown(text: str, scored: str) -> str:
    """The end of a long text, and its scored words unless it ends with them."""
    shortened = text if len(text) <= _LONGEST else f"…{text[1 - _LONGEST :]}"
    return shortened if scored and text.endswith(scored) else f"{shortened} [{scored[:_LONGEST]}]"


def failing_items(families: Sequence[Family], count: int, cache: Path) -> Iterator[Sheet]:
    """For the report's ``--examples``."""
    for family in families:
        failing = contrast_mistakes([{family.label: runs} for runs in family.runs], cache)
        if failing.rows:
            columns, rows = contrasts_in_brief(failing.rows[:count])
            title, caption = (
                f"{family.data} · {family.label}",
                f"{failing.heading} The corpus's licence applies to these.",
            )
            yield Sheet(
                "Wrong examples",
                ["examples", title],
                title,
                caption,
                columns=columns,
                rows=rows,
                is_quoting=True,
            )
