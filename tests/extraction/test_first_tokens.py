"""A word or a text is read at its first token that holds a character of it, and never at a bare space."""

import numpy as np
import pytest
import tokenizers
import torch
import transformers as hf
from tokenizers import pre_tokenizers

from discourse_probe import DprobeError, extract, load_examples, load_features, predict, probe
from discourse_probe.extraction.inputs import InputBuilder
from discourse_probe.models.tokenizer import Tokenizer
from tests.earlier_release import forget_in_catalog
from tests.grids import sampled_grid
from tests.plain import Plain
from tests.tiny import make_model

NAMES = [f"{first}{second}" for first in "BDKMT" for second in "aeio"]
SENTENCES = [{"tokens": [name, "met", name], "tags": ["B-PER", "O", "B-PER"]} for name in NAMES]
PAIRS = [{"left": f"{name} met", "right": f"{name} met {name}", "label": name[1]} for name in NAMES]
QUICK = {"seeds": 1, "epochs": 1, "jobs": 1, "layers": 1}


def save(kind):
    """A tokenizer that cuts each name into a bare space and the rest. Returns the model's plain twin."""
    space = "Ġ" if kind in ("bytes", "gpt2") else "▁"
    pieces = ["<unk>", space, *NAMES, f"{space}met"]
    core = tokenizers.Tokenizer(tokenizers.models.Unigram([(piece, -1.0) for piece in pieces], unk_id=0))
    core.pre_tokenizer = {
        "xlm-r": pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]),
        "llama": pre_tokenizers.Metaspace(),
        "bytes": pre_tokenizers.ByteLevel(add_prefix_space=True),
        "gpt2": pre_tokenizers.ByteLevel(add_prefix_space=False),
    }[kind]
    hf.PreTrainedTokenizerFast(tokenizer_object=core, unk_token="<unk>").save_pretrained("model")
    make_model("llama").save_pretrained("model")
    return Plain("model")


def states_at_words(plain, words):
    """The top layer at each token that is not a bare space, of which every word has one."""
    ids = plain.ids(" ".join(words))
    return plain.states(ids)[3, [place for place, token in enumerate(ids) if token != 1]]


@pytest.mark.parametrize("kind", ["xlm-r", "llama", "bytes"])
def test_tags_are_read_at_a_token_of_the_word(kind):
    plain = save(kind)
    extract("model", data=SENTENCES)
    expected = [states_at_words(plain, row["tokens"]) for row in load_examples("model", "tags")]
    np.testing.assert_allclose(load_features("model", "tags", layer=3), torch.cat(expected), atol=3e-3)


@pytest.mark.parametrize(
    ("kind", "framing"),
    sampled_grid(["xlm-r", "llama", "bytes"], [{}, {"template": "{left} {right}"}, {"context": "document"}]),
)
def test_so_is_the_first_edge_of_a_text(kind, framing):
    plain, rows = save(kind), []
    for pair in PAIRS:
        text = f"{pair['left']} {pair['right']}"
        rows.append({"text": text, "left_span": [0, 6], "right_span": [7, len(text)], "label": pair["label"]})
    data = rows if "context" in framing else PAIRS
    extract("model", data=data, pooling="edges", **framing)
    row = load_examples("model", "pair", pooling="edges")[0]
    edges = load_features("model", "pair", layer=3, pooling="edges")[0].reshape(2, 3, -1)
    expected = states_at_words(plain, [row["left"], row["right"]])
    np.testing.assert_allclose(edges[:, 1], expected[[0, 2]], atol=3e-3)
    np.testing.assert_allclose(edges[:, 2], expected[[1, 4]], atol=3e-3)
    extract("model", data=data, cache="usual", **framing)
    usual_means = load_features("model", "pair", layer=3, cache="usual")[0]
    np.testing.assert_array_equal(edges[:, 0].ravel(), usual_means)


def test_earlier_tags_are_read_anew_from_the_same_features(monkeypatch):
    save("xlm-r")
    with monkeypatch.context() as patch:
        patch.setattr(Tokenizer, "off_letters", lambda _, text, ids, offsets: offsets)
        extract("model", data=SENTENCES)
    [old] = probe(**QUICK)
    forget_in_catalog("checks")
    with pytest.raises(DprobeError, match="bare space"):
        probe(**QUICK)
    assert extract("model", data=SENTENCES)[0].encoded == 0
    [new] = probe(**QUICK)
    assert new.path != old.path
    assert (
        len(np.unique(load_features("model", "tags", layer=0), axis=0))
        == len(load_examples("model", "tags")) + 1
    )


def test_a_probe_that_was_saved_from_bare_spaces_is_refused(monkeypatch):
    save("xlm-r")
    with monkeypatch.context() as patch:
        patch.setattr(InputBuilder, "corrections", [])
        extract("model", data=SENTENCES)
    [saved] = probe(save_probe=True, **QUICK)
    with pytest.raises(DprobeError, match="bare space"):
        predict(saved.probe_file, [{"tokens": ["met"]}])


@pytest.mark.parametrize("kind", ["xlm-r", "gpt2"])
def test_earlier_edges_are_made_again_only_where_a_text_began_with_a_space(kind, monkeypatch):
    save(kind)
    pairs = [*PAIRS, {"left": "met" if kind == "xlm-r" else "Ba", "right": "met met", "label": "a"}]
    with monkeypatch.context() as patch:
        patch.setattr(InputBuilder, "_passes_spaces", False)
        extract("model", data=pairs, pooling="edges")
    forget_in_catalog("checks")
    with pytest.raises(DprobeError, match=r"(?s)bare space.*pooling.+edges"):
        probe(pooling="edges", **QUICK)
    assert extract("model", data=pairs, pooling="edges")[0].encoded == len(PAIRS)


def test_byt5_reads_each_word_at_its_first_byte():
    make_model("t5").save_pretrained("model")
    hf.ByT5Tokenizer().save_pretrained("model")
    assert "segmentation" in [done.task for done in extract("model", limit=1, layers=1)]
    words = ["Où", "été", "雨", "is"]
    extract("model", data=[{"tokens": [*words, name], "tags": [*"OOOO", "B-PER"]} for name in NAMES])
    plain, text = Plain("model"), " ".join(load_examples("model", "tags")[0]["tokens"])
    expected = plain.states(plain.tokenizer(text)["input_ids"])[2, [0, 4, 10, 14, 17]]
    np.testing.assert_allclose(load_features("model", "tags", layer=2)[:5], expected, rtol=2e-3, atol=3e-3)
