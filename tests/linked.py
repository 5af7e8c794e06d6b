"""Documents of links for tests."""

import random

from discourse_probe.tasks.link_examples import LinkReader, chain_links
from discourse_probe.tasks.places import joined_sentences

WORDS = "the and of to in was it he she they for on with at but that".split()  # noqa: SIM905


def row_of(pieces, links, structure, **span_attributes):
    """A span for each piece of text."""
    text, spans = joined_sentences(list(pieces))
    row = {
        "text": text,
        "spans": list(map(list, spans)),
        "links": list(map(list, links)),
        "structure": structure,
    }
    return {**row, "span_attributes": span_attributes} if span_attributes else row


def document(*arguments, **span_attributes):
    return LinkReader().parse(row_of(*arguments, **span_attributes))


def matching_row(structure, size, rng):
    """Each word links to its latest occurrence. In a tree, a word's first occurrence links to the word before it."""
    words = rng.choices(WORDS, k=size)
    heads = dict(chain_links(words))
    if structure == "tree":
        heads = {span: heads.get(span, span - 1) for span in range(1, size)}
    links = [[span, head] for span, head in heads.items()]
    if structure in ("tree", "graph"):
        links = [[span, head, "short" if len(words[span]) < 3 else "long"] for span, head in links]
    kinds = ["pronoun" if word in ("it", "he", "she", "they") else "noun" for word in words]
    about = {"kind": kinds, "head_word": words, "speaker": rng.choices("ab", k=size)}
    return row_of(words, links, structure, **about, **({"entity": words} if structure == "anchors" else {}))


def matching_rows(structure, counts=(12, 6, 8), size=20):
    rng, splits = random.Random(0), {}
    for split, count in zip(("train", "dev", "test"), counts, strict=True):
        splits[split] = []
        for number in range(count):
            row = matching_row(structure, rng.randint(size // 2, size), rng)
            splits[split].append({**row, "doc": f"{split}{number}", "genre": "ab"[number % 2]})
    return splits
