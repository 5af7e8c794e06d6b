"""The reference models' cards, which ``scripts/measure_references.py`` measures into ``references.json``."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from discourse_probe.reporting.card.abilities import VERSION
from discourse_probe.reporting.card.records import WITHHELD, Card, Score

PATH = Path(__file__).with_name("references.json")


def stored_references() -> list[Card]:
    """The cards that were measured with this version of the card."""
    stored, cards = json.loads(PATH.read_bytes()), []
    for card in stored["cards"] if stored["version"] == VERSION else ():
        scores = {name: Score(**score) for name, score in card["scores"].items()}
        cards.append(Card(**{**card, "scores": scores}))
    return cards


def store_references(cards: Sequence[Card]) -> None:
    text = json.dumps({"version": VERSION, "cards": list(map(asdict, cards))}, indent=1)
    PATH.write_text(f"{text}\n", "utf-8")


def references_for(cards: Sequence[Card]) -> tuple[list[Card], list[str]]:
    """The other reference models, and the abilities left out of them for being measured on other data or code."""
    references, withheld = [], dict[str, None]()
    for reference in stored_references():
        scores = {}
        for name, score in reference.scores.items():
            if all(card.scores[name].basis == score.basis for card in cards if name in card.scores):
                scores[name] = score
            else:
                scores[name] = replace(score, test=None, interval=None, baseline=None, verdict=WITHHELD)
                withheld[name] = None
        if scores.keys() - withheld.keys() and reference.commit not in (card.commit for card in cards):
            references.append(replace(reference, scores=scores))
    return references, list(withheld)
