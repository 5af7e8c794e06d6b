"""No fold trains on a copy of an example that it holds out, however the copies chain the documents together."""

import unicodedata

import pytest

from discourse_probe.config.validation import Validation
from discourse_probe.experiments.cross_validation import divide
from discourse_probe.tasks.pair import Pair

SPELLINGS = [str, str.upper, lambda text: unicodedata.normalize("NFD", text), "\u200b{}.".format]


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("options", [{"folds": 4}, {"test_folds": 4}, {"folds": 3, "test_folds": 3}])
def test_copies_that_chain_all_documents(options, spelling):
    examples, originals = [], []
    for doc in range(40):
        for original, spell in ((doc, str), (doc + 1, spelling), (100 + doc, str)):
            examples.append(Pair(left=spell(f"Café {original}"), right="so", label="a", doc=f"d{doc}"))
            originals.append(original)
    splits = {"train": examples[:90], "dev": examples[90:105], "test": examples[105:]}
    for outer_fold in divide(splits, Validation(**options)).outer_folds:
        pairs = [(cut.train, cut.dev) for cut in outer_fold.choosing]
        if "test_folds" in options:
            pairs.append((outer_fold.final.train, outer_fold.final.test))
        for train, held_out in pairs:
            assert len(train) > len(held_out) / 2
            assert {originals[place] for place in train}.isdisjoint(originals[place] for place in held_out)
