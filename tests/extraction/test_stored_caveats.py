"""What extraction learns about the meaning of a score is stored with the features."""

from pathlib import Path

import transformers as hf

from discourse_probe import extract, probe
from discourse_probe.store.catalog import Catalog
from tests.earlier_release import forget_in_catalog

PAIRS = {"task": "nuclearity", "limit": 12}
QUICK = {"seeds": 1, "epochs": 1, "jobs": 1, "layers": 1}


def test_the_note_on_hooks_follows_the_model_that_was_given(tiny, tokenizer_of):
    model = hf.AutoModel.from_pretrained(tiny("bert"))

    def is_noted():
        extract(model, tokenizer=tokenizer_of("wordpiece"), **PAIRS)
        return any("forward hooks" in note for note in probe(model, **QUICK)[0].notes)

    for _ in ("encoded", "cached"):
        with model.encoder.register_forward_hook(lambda *_: None):
            assert is_noted()
        assert not is_noted()


def test_texts_without_tokens_are_noted_beside_the_score(tiny):
    rows = [{"text": f"day {day}", "label": str(day % 2)} for day in range(30)]
    extract(tiny("bert"), data=[*rows, {"text": "\u200b", "label": "0"}])
    assert any("no tokens in 1 example" in note for note in probe(**QUICK)[0].notes)


def test_an_earlier_entry_gains_the_models_positions(tiny):
    extract(tiny("roberta"), **PAIRS)
    forget_in_catalog("checks", "positions")
    assert extract(tiny("roberta"), **PAIRS)[0].encoded == 0
    assert [entry.positions for entry in Catalog(Path("cache")).entries()] == [512]
