"""The card's figure: a panel for each ability, with a row for each model."""

from collections.abc import Sequence

from discourse_probe.exhibits.charts import Chart, Standing, Standings
from discourse_probe.exhibits.palette import Palette
from discourse_probe.reporting.card.abilities import ABILITIES, Ability
from discourse_probe.reporting.card.records import ABOVE, Card
from discourse_probe.reporting.naming import Renamer

_REFERENCE_COLOUR = "#777777"
_LONGEST_LABEL = 24
_CAPTION = (
    "Test scores with 95% intervals. “Read” is a probe on the model's states, “prefers” the model's own likelihood, "
    "and “uses” an edit to the running model. The peak is the layer that dev chose, over the model's depth."
)


def card_chart(
    cards: Sequence[Card], references: Sequence[Card], palette: Palette, renamer: Renamer
) -> Chart:
    labels, panels = _labels([*cards, *references], renamer), []
    colours = [palette.style(card.model).colour for card in cards] + [_REFERENCE_COLOUR] * len(references)
    for ability in ABILITIES:
        rows = []
        for place, card in enumerate([*cards, *references]):
            rows.append(_standing(card, ability, labels[place], colours[place], is_own=place < len(cards)))
        subtitle = f"{ability.question}: {ability.metric.removeprefix('antecedent ')}"  # or it would not fit
        panels.append(Standings(ability.name.capitalize(), subtitle, x_label="", rows=rows))
    caption = f"{_CAPTION} Grey rows are reference models." if references else _CAPTION
    return Chart("The card", ["card"], "The card", caption, panels=panels)


def _standing(card: Card, ability: Ability, label: str, colour: str, is_own: bool) -> Standing:
    score = card.scores.get(ability.name)
    if not score or not score.estimate:
        return Standing(label, colour, is_own, lack=score.verdict if score else "absent")
    peak = None if score.layer is None else score.layer / card.depth
    return Standing(label, colour, is_own, score.estimate, score.baseline, peak, score.verdict == ABOVE)


def _labels(cards: Sequence[Card], renamer: Renamer) -> list[str]:
    """Each model's name without its owner or folder, and cut to fit, as far as that tells it from the others.

    A name that is yet to be renamed stays whole, or it would not be found.
    """
    labels = [card.model for card in cards]
    for shorten in (lambda label: label.rpartition("/")[2], _cut):
        shorter = list(map(shorten, labels))
        for place, card in enumerate(cards):
            if shorter.count(shorter[place]) == 1 and renamer.text(card.model) == card.model:
                labels[place] = shorter[place]
    return labels


def _cut(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else f"{label[:11]}…{label[-12:]}"
