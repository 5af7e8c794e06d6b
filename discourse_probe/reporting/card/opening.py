"""The top of a page whose results hold a card."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from discourse_probe.exhibits.citing import listed
from discourse_probe.exhibits.palette import Palette
from discourse_probe.exhibits.sheets import as_csv
from discourse_probe.reporting.card.abilities import ABILITIES, PREFERS, READ, USES, VERSION, WINDOW
from discourse_probe.reporting.card.figure import card_chart
from discourse_probe.reporting.card.finding import cards_of, probes_for
from discourse_probe.reporting.card.records import ABOVE, BELOW, NO_CLAIM, NOT_SHOWN, Card, Score
from discourse_probe.reporting.card.references import references_for
from discourse_probe.reporting.card.tables import as_markdown, card_sheet
from discourse_probe.reporting.naming import Renamer
from discourse_probe.reporting.opening import Opening
from discourse_probe.statistics.curves import Curve

_MOST_DESCRIBED = 2
"""With more models, only the figure and the table say how each does."""
_VERDICT_WORDS = {ABOVE: "above {} on", NOT_SHOWN: "not shown to differ from {} on", BELOW: "below {} on"}
_LIMITS = (
    "The card is in English, and its probes train on little data, so larger studies can give higher scores. The "
    "baselines read whole texts, where the model reads cut ones for order and the next sentence."
)
_NOT_COMPARED = (
    "No test compares one model with another here, and intervals that overlap do not show that two are equal."
)
_SUITES = (
    "What a model prefers and uses is measured on model-written templates, which no person has rated. A masked "
    "model also sees the words after the target, so it has more to go on than a causal one."
)


def card_opening(curves: Sequence[Curve], palette: Palette, renamer: Renamer) -> Opening | None:
    """Only its files have the ``renamer``'s names as yet."""
    cards = cards_of(curves)
    if not cards:
        return None
    references, withheld = references_for(cards)
    sentences: list[str] = []
    for card in cards if len(cards) <= _MOST_DESCRIBED else ():
        sentences += _sentences(card)
    notes = [*_on_conditions(cards, curves), *_notes(cards, references, withheld)]
    renamed = [replace(card, model=renamer.text(card.model)) for card in cards]
    files = {"card.md": as_markdown(renamed, references, list(map(renamer.text, notes))).encode()}
    if references:
        files["tables/card-references.csv"] = as_csv(card_sheet(references, [])).encode()
    title = f"Discourse card of {cards[0].model}" if len(cards) == 1 else "Discourse cards"
    chart, table = card_chart(cards, references, palette, renamer), card_sheet(cards, references)
    return Opening(title, chart, sentences, table, notes, files)


def _sentences(card: Card) -> Iterator[str]:
    if clauses := _standing(card, READ, "the strongest baseline"):
        yield f"Probes on {card.model} are {clauses}."
    if clauses := _standing(card, PREFERS, "chance"):
        yield f"By its own likelihood, the model is {clauses}."
    for ability in ABILITIES:
        if ability.question == USES and ability.name in card.scores:
            yield _on_swap(card.scores[ability.name])


def _on_swap(swap: Score) -> str:
    if swap.verdict == NO_CLAIM:
        return (
            "On the tested templates, changing a verb is not shown to move its pronoun, so nothing is claimed about "
            "what the model uses."
        )
    subject = f"Swapping the object's state at layer {swap.layer}"
    size = f"{swap.test:.2f} of what changing the verb does"
    if swap.verdict == ABOVE:
        return f"{subject} moves the pronoun by {size}, which is more than random edits do."
    if swap.verdict == BELOW:
        return f"{subject} moves the pronoun the opposite way ({size}), and further than random edits do."
    return f"{subject} is not shown to move the pronoun more than random edits do ({size})."


def _standing(card: Card, question: str, baseline: str) -> str:
    """How a model stands to the baseline on the abilities of one question, as the end of a sentence."""
    clauses = list[str]()
    for verdict, words in _VERDICT_WORDS.items():
        names = []
        for ability in ABILITIES:
            score = card.scores.get(ability.name)
            if ability.question == question and score and score.verdict == verdict:
                names.append(ability.name)
        if names:
            clauses.append(f"{words.format('it' if clauses else baseline)} {listed(names)}")
    return "; ".join(clauses)


def _on_conditions(cards: Sequence[Card], curves: Sequence[Curve]) -> Iterator[str]:
    """How a model's scores were measured, where that is not as usual."""
    for card in cards:
        probes = probes_for(card, curves)
        window = min(curve.provenance.positions or WINDOW for curve in probes)
        if window < WINDOW:
            yield f"{card.model} reads only {window} tokens at once, where the card gives other models {WINDOW}."
        unused = sorted({curve.experiment.precision for curve in probes} - set(card.precisions))
        if unused or card.precisions != ["fp32"]:
            yield f"The card of {card.model} was measured in {listed(card.precisions)}."
        if unused:
            yield (
                f"Its results in {listed(unused)} stand only further down. For their card, run dprobe report "
                f"--precision {unused[0]}."
            )


def _notes(cards: Sequence[Card], references: Sequence[Card], withheld: Sequence[str]) -> Iterator[str]:
    for card in cards:
        absent = [ability for ability in ABILITIES if ability.name not in card.scores]
        if absent and absent == [ability for ability in ABILITIES if ability.question != READ]:
            yield (
                f"What {card.model} prefers and uses is absent. If it has a trained language-model head, dprobe run "
                f"card adds that."
            )
        elif absent:
            names = listed([ability.name for ability in absent])
            yield f"{card.model} has no result for {names}. dprobe run card adds what it can."
    if withheld:
        yield (
            f"The reference models are not shown for {listed(withheld)}, where they were measured on other data or "
            f"with another version of the method."
        )
    yield f"{_LIMITS} {_NOT_COMPARED}" if len(cards) + len(references) > 1 else _LIMITS
    yield _SUITES
    if references:
        precisions = sorted({precision for card in references for precision in card.precisions})
        yield f"The reference models were measured with version {VERSION} of the card, in {listed(precisions)}."
