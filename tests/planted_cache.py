"""A real cache in which we choose what each layer knows."""

import random
from pathlib import Path

import numpy as np
import pytest
import torch

from discourse_probe import extract
from discourse_probe.extraction.encoder import Encoder
from discourse_probe.extraction.poolings import get_pooling
from tests.rows import write_splits

WORDS = "the and of to in was it he she they for on with at but that had his her not".split()  # noqa: SIM905
LABELS = ("x", "y", "z")


def pair_rows(sizes=(200, 80, 120), seed=0):
    """The left text opens with the word whose number is the label's. The right text is at random."""
    rng = random.Random(seed)

    def row(split, number):
        label = rng.randrange(3)
        left, right = (" ".join(rng.choices(WORDS, k=4)) for _ in range(2))
        return {
            "left": f"{WORDS[label]} {left}",
            "right": right,
            "label": LABELS[label],
            "doc": f"{split}{number // 3}",
        }

    return {
        split: [row(split, n) for n in range(size)]
        for split, size in zip(("train", "dev", "test"), sizes, strict=True)
    }


def plant(model, tokenizer, signals, rows=None, name="pairs", **options):
    """Extract noise, with the label added to each layer at its strength in ``signals``."""
    codes = {tokenizer.convert_tokens_to_ids(word): code for code, word in enumerate(WORDS[:3])}

    def pool(self, batch, layers, poolings, cls):
        pooled = {(layer, pooling): [] for layer in layers for pooling in poolings}
        for row in batch.rows:
            for (layer, pooling), vectors in pooled.items():
                rng = np.random.default_rng([int(row.key, 16), layer, len(pooling)])
                vectors.append(rng.normal(size=(row.vectors(get_pooling(pooling)), 16)).astype(np.float32))
                vectors[-1][0, codes[row.ids[1]]] += signals[layer]
        return {key: torch.from_numpy(np.concatenate(vectors)) for key, vectors in pooled.items()}

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Encoder, "pool", pool)
        extract(model, data=write_splits(Path(name), rows or pair_rows()), **options)
