"""Measure the card's reference models, and record their scores and signatures in the package.

    python scripts/measure_references.py FOLDER [MODEL ...]

FOLDER takes the cache and the results, so a second call resumes. Models that are not named keep their records.
"""

import argparse
from pathlib import Path

import discourse_probe as dp
from discourse_probe.evidence import EVIDENCE
from discourse_probe.reporting.card.finding import cards_of
from discourse_probe.reporting.card.records import Card
from discourse_probe.reporting.card.references import store_references, stored_references
from discourse_probe.results.filters import current_matching
from discourse_probe.statistics.families import stored_curves

MODELS = (
    "answerdotai/ModernBERT-base",
    "FacebookAI/roberta-base",
    "google-bert/bert-base-uncased",
    "distilbert/distilbert-base-uncased",
    "sentence-transformers/all-MiniLM-L6-v2",
    "google-t5/t5-small",
    "openai-community/gpt2",
    "distilbert/distilgpt2",
    "EleutherAI/pythia-160m",
    "EleutherAI/pythia-70m",
)
"""In the order of the card's rows: encoders, an encoder-decoder, decoders."""


def measured(model: str, folder: Path) -> Card:
    name = model.rpartition("/")[2]
    results, report = folder / name, folder / f"{name}-report"
    run = dp.run("card", model=model, precision="fp32", cache=folder / "cache", results=results, out=report)
    if run.left_out:
        raise SystemExit(f"{model} is incomplete: {run.left_out}")
    folders, _ = current_matching(results, {}, with_edits=True)
    [card] = cards_of(stored_curves(folders, (), EVIDENCE))
    return card


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", metavar="MODEL")
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(MODELS):
        parser.error(f"Add {', '.join(sorted(unknown))} to MODELS first.")
    cards = {card.model: card for card in stored_references()}
    for model in arguments.models or MODELS:
        cards[model] = measured(model, arguments.folder)
        store_references([cards[name] for name in MODELS if name in cards])


if __name__ == "__main__":
    main()
