"""The features of marked spans, against plain transformers."""

from pathlib import Path

import pytest
import torch

import discourse_probe as dp
from discourse_probe.data.sample import load_sample
from discourse_probe.models.tokenizer import Tokenizer
from discourse_probe.store.catalog import Catalog
from discourse_probe.tasks.span_windows import are_in_one_window
from tests.extraction.test_documents import ENGLISH, WINDOW, assert_close, in_windows, tokens_of
from tests.plain import Plain
from tests.rows import write_splits

TEXT = "".join(ENGLISH)
END = len(TEXT)
SPANS = [[[0, 20]], [[5, 12]], [[10, 90]], [[1, 2]], [[0, 9], [END - 30, END]], [[END - 9, END]]]
"""They nest, overlap, cut tokens, cross windows and have a gap."""


@pytest.mark.parametrize(
    ("family", "pooling", "count"), [("bert", "last", 2), ("gpt2", "mean", 1), ("roberta", "edges", 2)]
)
def test_any_spans_are_pooled_from_one_pass_over_their_text(family, pooling, count, tiny):
    examples = [[span, SPANS[number - 1]][:count] for number, span in enumerate(SPANS)]
    rows = [
        {"text": TEXT, "spans": spans, "label": "ab"[number % 2]} for number, spans in enumerate(examples)
    ]
    [done] = dp.extract(
        tiny(family), data=write_splits(Path("marked"), rows), pooling=pooling, max_tokens=WINDOW
    )
    plain = Plain(tiny(family))
    passes, offsets = in_windows(plain, TEXT)
    by_window = [
        plain.states(ids)[:, [token + shift for token in answered]] for ids, shift, _, answered in passes
    ]
    states, expected = torch.cat(by_window, dim=1), []
    for spans in examples:
        vectors = []
        for tokens in (tokens_of(TEXT, offsets, runs) for runs in spans):
            mean, first, last = states[:, tokens].mean(dim=1), states[:, tokens[0]], states[:, tokens[-1]]
            vectors += {"mean": [mean], "last": [last], "edges": [mean, first, last]}[pooling]
        expected.append(torch.cat(vectors, dim=1))
    assert_close(dp.load_features(tiny(family), "span", all_layers=True), torch.stack(expected, dim=1))
    assert done.tokens <= sum(len(ids) for ids, *_ in passes)
    loaded = dp.load_examples(tiny(family), "span")
    assert [row["text"] for row in loaded] == [TEXT] * len(rows)
    assert loaded[4]["spans"][0] == SPANS[4]
    if count == 2:
        assert [row["one_window"] for row in loaded[:2]] == ["no", "yes"]


def test_which_units_were_read_together(tiny):
    units = list(load_sample("segmentation").splits["train"][0].units[:9])
    data = write_splits(Path("trees"), [{"units": units, "constituents": []}])
    dp.extract(tiny("bert"), data=data, task="tree", max_tokens=40, layers=1)
    [entry] = Catalog(Path("cache")).entries()
    [address] = Catalog(Path("cache")).index(entry).values()
    pairs = [(first, second) for first in range(9) for second in range(9)]
    text, ends = "".join(units), [len("".join(units[:count])) for count in range(10)]
    rows = [{"text": text, "spans": [ends[unit : unit + 2] for unit in pair], "label": "a"} for pair in pairs]
    dp.extract(tiny("bert"), data=write_splits(Path("pairs"), rows), max_tokens=40, layers=1)
    marked = [row["one_window"] == "yes" for row in dp.load_examples(tiny("bert"), "span")]
    assert are_in_one_window(address, *zip(*pairs, strict=True)).tolist() == marked
    assert 9 < sum(marked) < 60


def mentions_of_the_sample():
    """Each word of the sample's first documents, in the text that its units make."""
    by_split = {}
    for split, documents in load_sample("segmentation").splits.items():
        by_split[split] = []
        for document in documents[:4]:
            [text] = document.texts
            starts = [0, *(place + 1 for place, character in enumerate(text) if character == " ")]
            by_split[split] += [
                {"text": text, "spans": [[start, start + 2]], "label": "ab"[start % 2]}
                for start in starts[:-1]
            ]
    return write_splits(Path("mentions"), by_split)


def test_a_text_is_tokenised_once_and_after_segmentation_is_not_encoded(tiny, monkeypatch):
    dp.extract(tiny("roberta"), task="segmentation", layers=1)
    tokenised, tokenise = [], Tokenizer.ids_with_offsets
    monkeypatch.setattr(
        Tokenizer, "ids_with_offsets", lambda self, texts: tokenised.extend(texts) or tokenise(self, texts)
    )
    [done] = dp.extract(tiny("roberta"), data=mentions_of_the_sample(), task="infstat", layers=1)
    assert (done.tokens, len(tokenised)) == (0, 12)
    assert done.encoded == done.examples > 1000
    [snapshot] = Path("cache/snapshots").glob("mentions-*")
    assert snapshot.stat().st_size < 250 * done.examples  # a text alone has about 1,000 characters


def test_a_limit_encodes_few_texts_and_a_larger_one_includes_it(tiny):
    data, drawn = mentions_of_the_sample(), []
    for limit in (20, 150):
        dp.extract(tiny("roberta"), data=data, layers=1, limit=limit)
        drawn.append([(row["text"], str(row["spans"])) for row in dp.load_examples(tiny("roberta"), "span")])
    assert list(map(len, drawn)) == [20, 150]
    assert set(drawn[0]) < set(drawn[1])
    assert len({text for text, _ in drawn[0]}) <= 2
