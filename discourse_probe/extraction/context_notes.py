"""What must be said of examples that were not simply read in their document."""

from collections.abc import Iterable, Sequence
from typing import Any

from discourse_probe.extraction.poolings import get_pooling
from discourse_probe.log import counted
from discourse_probe.store.catalog import Entry
from discourse_probe.tasks.examples import Example
from discourse_probe.tasks.items import Address


def context_notes(entry: Entry, examples: Sequence[Example], addresses: Iterable[Address]) -> list[str]:
    """The notes count just these examples, whatever else the entry has."""
    if not entry.window:
        return []
    notes, total = [], counted(len(examples), "example")
    too_long = sum("exceeds_window" in address for address in addresses)
    if too_long:
        effect = "some of their tokens were read without all the rest"
        if get_pooling(entry.poolings[0]).reads_attention:
            effect = "only the part in the window where their texts meet counts"
        notes.append(
            f"{too_long:,} of the {total} did not fit in one window of {entry.window:,} tokens, so {effect}."
        )
    unplaced = sum(example.place is None for example in examples)
    if unplaced and entry.task == "cloze":
        notes.append("A story has no text before its context, so --context document adds none.")
    elif unplaced:
        notes.append(f"{unplaced:,} of the {total} had no place in a document, and had to be read alone.")
    repeated = sum(map(_has_candidate_in_earlier_text, examples)) if entry.shape.reading.has_candidates else 0
    if repeated:
        notes.append(f"In {repeated:,} of the {total} a candidate also stands earlier in the document.")
    return notes


def _has_candidate_in_earlier_text(choice: Any) -> bool:
    """A model may tell such a candidate by the repetition. A split of one document draws its wrong ones so."""
    earlier = choice.place.document.text[: choice.place.spans[0][0][0]] if choice.place else ""
    return any(candidate in earlier for candidate in choice.candidates)
