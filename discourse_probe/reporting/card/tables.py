"""The card as a table: on the page, as CSV, and in Markdown for a model's README."""

import html
import re
from collections.abc import Sequence

from discourse_probe.exhibits.citing import listed
from discourse_probe.exhibits.sheets import Cell, Sheet, printable, shown
from discourse_probe.reporting.card.abilities import ABILITIES, VERSION, Ability
from discourse_probe.reporting.card.records import ABOVE, BELOW, Card

_COLUMNS = ("model", "ability", "test", "baseline", "baseline_name", "peak layer")
_TEST = _COLUMNS.index("test")
_MARKS = {ABOVE: "†", BELOW: "↓"}
_CAPTION = (
    "Test scores with 95% intervals. † is significantly above the strongest baseline and ↓ below it, after Holm's "
    f"correction for a card's {len(ABILITIES)} abilities. The peak layer is chosen on dev."
)


def card_sheet(cards: Sequence[Card], references: Sequence[Card]) -> Sheet:
    """A row for each model and ability, with the lowest and highest score of the references."""
    rows, marks = list[list[Cell]](), {}
    for card in cards:
        for ability in ABILITIES:
            score = card.scores.get(ability.name)
            if score and score.verdict in _MARKS:
                marks[len(rows), _TEST] = _MARKS[score.verdict]
            verdict, signature = (score.verdict, score.signature) if score else ("absent", None)
            about = [ability.question, ability.metric, verdict, signature]
            rows.append([*_cells(card, ability), _range_of(references, ability), *about])
    columns = [*_COLUMNS, "references", "question", "metric", "verdict", "signature"]
    only_in_csv = [columns.index(name) for name in ("verdict", *(() if references else ["references"]))]
    return Sheet(
        "The card",
        ["card"],
        "The card",
        f"{_CAPTION} Further down, each task is corrected by itself, so a verdict there can differ.",
        columns=columns,
        rows=rows,
        marks=marks,
        naming=[0],
        only_in_csv=only_in_csv,
        long=len(columns) - 1,
    )


def as_markdown(cards: Sequence[Card], references: Sequence[Card], notes: Sequence[str]) -> str:
    lines = []
    for card in cards:
        sheet = card_sheet([card], references)
        lines += [f"## Discourse card of {_as_text(card.model)}", ""]
        table = [list(map(sheet.heading, sheet.visible)), ["---"] * len(sheet.visible)]
        for number, row in enumerate(sheet.rows):
            cells = []
            for column in sheet.visible:
                cells.append(f"{shown(row[column])} {sheet.marks.get((number, column), '')}".strip())
            table.append(cells)
        lines += [f"| {' | '.join(cells)} |" for cells in table]
        made = (
            f"version {VERSION} of the card, for weights {card.commit[:8]} in {' and '.join(card.precisions)}"
        )
        lines += ["", f"Made by `dprobe run card`: {made}. {_CAPTION}", ""]
    if references:
        names = listed(reference.model for reference in references)
        notes = [
            f"The references are the lowest and highest score, significant or not, that any of these has: {names}.",
            *notes,
        ]
    return "\n".join([*lines, *(f"- {_as_text(note)}" for note in notes), ""])


def _cells(card: Card, ability: Ability) -> list[Cell]:
    names, score = [card.model, ability.name], card.scores.get(ability.name)
    if not score or not score.estimate:
        return [*names, score.verdict if score else "absent", None, None, None]
    peak = None if score.layer is None else f"{score.layer} of {card.depth}"
    return [*names, score.estimate, score.baseline, score.baseline_name, peak]


def _range_of(references: Sequence[Card], ability: Ability) -> str | None:
    scores = []
    for reference in references:
        score = reference.scores.get(ability.name)
        if score and score.test is not None:
            scores.append(score.test)
    return f"{min(scores):.3f} to {max(scores):.3f}" if scores else None


def _as_text(text: str) -> str:
    """Escaped, so that a model's name is not read as Markdown or HTML."""
    return re.sub(r"[\\`*_\[\]|#]", r"\\\g<0>", html.escape(printable(text), quote=False))
