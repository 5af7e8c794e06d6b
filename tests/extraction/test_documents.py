"""Spans in their documents, attention and templates, against plain transformers."""

import functools
import gc
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf

from discourse_probe import DprobeError, extract, load_features, probe
from discourse_probe.data.sample import load_sample
from discourse_probe.extraction import encoder
from discourse_probe.extraction.rows import windows
from tests import tiny as tiny_models
from tests.grids import sampled, sampled_grid
from tests.plain import Plain
from tests.rows import sample_rows, write_splits

WINDOW = 24
ENGLISH = load_sample("segmentation").splits["train"][0].units[:7]
CHINESE = (
    *("今天了雨下，", "以所们我", "在留里家书看。", "天明果如晴天，"),
    *("们我去就园公步散，", "书看里家在留们我。", "天今们我去书看雨下。"),
)
"""Jumbled, so that the tiny tokenizers do not take a whole unit for one token."""
SPANS = [([0], [1]), ([2], [3, 4]), ([0, 1, 2], [4, 5, 6]), ([1, 3], [2]), ([6], [0])]
"""Each side's units. One side has a gap, and one pair has its right side first."""


def characters(units, chosen):
    starts = np.cumsum([0, *map(len, units)]).tolist()
    return [[starts[unit] + units[unit].startswith(" "), starts[unit + 1]] for unit in chosen]


def placed_pairs(units):
    rows = []
    for number, (left, right) in enumerate(SPANS):
        spans = {"left_span": characters(units, left), "right_span": characters(units, right)}
        rows.append({"text": "".join(units), **spans, "label": "ab"[number % 2]})
    return write_splits(Path("placed"), rows), rows


def in_windows(plain, text):
    """Each window as the model's ids, the place of the document's token 0 in those, and its two ranges."""
    encoded = plain.tokenizer(text, return_offsets_mapping=True, return_special_tokens_mask=True)
    tokens = [place for place, special in enumerate(encoded["special_tokens_mask"]) if not special]
    ids = encoded["input_ids"]
    before, body, after = ids[: tokens[0]], ids[tokens[0] : tokens[-1] + 1], ids[tokens[-1] + 1 :]
    passes = []
    for (start, end), answered in windows(len(body), WINDOW - len(before) - len(after)):
        passes.append(
            (before + body[start:end] + after, len(before) - start, range(start, end), range(*answered))
        )
    return passes, [encoded["offset_mapping"][place] for place in tokens]


def tokens_of(text, offsets, runs):
    """The tokens with a character of the span other than white space, and those between them."""
    tokens = []
    for low, high in runs:
        inside = [
            n for n, (start, end) in enumerate(offsets) if text[max(start, low) : min(end, high)].strip()
        ]
        tokens += range(inside[0], inside[-1] + 1)
    return sorted(set(tokens))


def merged(runs):
    joined = []
    for start, end in runs:
        if joined and start - joined[-1][1] <= 1:
            start = joined.pop()[0]
        joined.append([start, end])
    return joined


def assert_close(stored, expected):
    np.testing.assert_allclose(stored, expected, atol=2e-3 * float(np.abs(np.asarray(expected)).max()))


@pytest.mark.parametrize(
    ("family", "units"), sampled_grid(["bert", "roberta", "gpt2", "llama", "bart", "t5"], [ENGLISH, CHINESE])
)
def test_spans_are_pooled_from_plain_passes_over_the_windows(family, units, tiny):
    data, rows = placed_pairs(units)
    for row in rows:
        row |= {name: merged(row[name]) for name in ("left_span", "right_span")}
    write_splits(data, rows)
    plain, text, options = Plain(tiny(family)), "".join(units), {"context": "document", "max_tokens": WINDOW}
    [done] = extract(tiny(family), data=data, pooling="edges", **options)
    passes, offsets = in_windows(plain, text)
    states = torch.cat(
        [plain.states(ids)[:, [token + shift for token in answered]] for ids, shift, _, answered in passes],
        dim=1,
    )
    expected = []
    for row in rows:
        vectors = []
        for name in ("left_span", "right_span"):
            tokens = tokens_of(text, offsets, row[name])
            vectors += [states[:, tokens].mean(dim=1), states[:, tokens[0]], states[:, tokens[-1]]]
        expected.append(torch.cat(vectors, dim=1))
    assert len(passes) > 2
    assert_close(load_features(tiny(family), "pair", all_layers=True), torch.stack(expected, dim=1))
    assert done.tokens <= sum(len(ids) for ids, *_ in passes)
    assert "did not fit in one window of 24 tokens" in done.notes[0]


def test_all_tasks_share_one_pass_whatever_their_spans(tiny):
    options = {"context": "document", "max_tokens": 64, "layers": 1}
    [tokens] = extract(tiny("roberta"), task="segmentation", cache="tokens", **options)
    tasks = ["relation", "nuclearity", "tree"]
    foreseen = extract(tiny("roberta"), task=tasks, dry_run=True, **options)
    spans = extract(tiny("roberta"), task=tasks, **options)
    assert sum(done.tokens for done in spans) == sum(done.tokens for done in foreseen) == tokens.tokens
    assert not any("tokens" in path.read_text() for path in Path("cache").glob("features/*/manifest.json"))
    together = extract(tiny("roberta"), task=[*tasks, "segmentation"], cache="together", **options)
    assert sum(done.tokens for done in together) == tokens.tokens

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(encoder, "load_weights", None)
        later = extract(tiny("roberta"), task=tasks, cache="tokens", **options)
    assert [done.tokens for done in later] == [0, 0, 0]
    for task in tasks:
        pooled = [load_features(tiny("roberta"), task, layer=1, cache=cache) for cache in ("cache", "tokens")]
        assert_close(*pooled)


def test_edges_of_a_pair_alone(tiny):
    rows, plain = sample_rows("connective", 3)["train"], Plain(tiny("bert"))
    extract(tiny("bert"), data=write_splits(Path("pairs"), rows), pooling="edges")
    for row, stored in zip(rows, load_features(tiny("bert"), "pair", layer=2, pooling="edges"), strict=True):
        states, places = plain.standard([row["left"], row["right"]], as_pair=True)
        vectors = [
            [states[2, tokens].mean(dim=0), states[2, tokens[0]], states[2, tokens[-1]]] for tokens in places
        ]
        assert_close(stored, torch.cat([*vectors[0], *vectors[1]]))
    assert extract(tiny("bert"), data="pairs")[0].tokens == 0


def test_a_usual_pass_grows_beside_one_for_edges(tiny):
    options = {"task": "nuclearity", "layers": 1}
    extract(tiny("bert"), limit=6, **options)
    extract(tiny("bert"), limit=9, pooling="edges", **options)
    extract(tiny("bert"), limit=9, **options)
    assert len(load_features(tiny("bert"), "nuclearity", layer=1, limit=9)) == 9


@pytest.mark.slow
def test_two_workers_pool_the_same_spans_as_one(tiny):
    for cache, device in (("one", "cpu"), ("two", "cpu,cpu")):
        extract(tiny("gpt2"), task=["relation", "tree"], context="document", cache=cache, device=device)
    for task in ("relation", "tree"):
        np.testing.assert_array_equal(
            *(load_features(tiny("gpt2"), task, all_layers=True, cache=cache) for cache in ("one", "two"))
        )


@pytest.mark.parametrize("pooling", ["edges", "attention"])
def test_more_threads_or_a_gpu_give_the_same_features(pooling, tiny, device):
    options = {"context": "document", "pooling": pooling, "precision": "fp32", "limit": 4}
    for cache, on in (("expected", "cpu"), ("actual", device)):
        extract(
            tiny("llama"), task="relation", cache=cache, device=on, jobs=1 + (cache == "actual"), **options
        )
    assert_close(
        *(
            load_features(tiny("llama"), "relation", layer=3, cache=cache, **options)
            for cache in ("actual", "expected")
        )
    )


@functools.cache
def eager_model(folder):
    return hf.AutoModel.from_pretrained(folder, attn_implementation="eager").eval()


@torch.no_grad()
def plain_attention(folder, ids, segments=None):
    """[layers, heads, tokens, tokens]"""
    model = eager_model(folder)
    inputs = {"input_ids": torch.tensor([ids]), "output_attentions": True}
    if segments and getattr(model.config, "type_vocab_size", 0) > 1:
        inputs["token_type_ids"] = torch.tensor([segments])
    if not model.config.is_encoder_decoder:
        return torch.cat(model(**inputs).attentions)
    output = model(**inputs, decoder_input_ids=torch.tensor([[model.config.decoder_start_token_id, *ids]]))
    return torch.cat(
        [*output.encoder_attentions, *(matrix[:, :, 1:, 1:] for matrix in output.decoder_attentions)]
    )


def maxima(attention, left, right):
    earlier, later = sorted([left, right])
    blocks = [
        attention[:, :, rows][..., columns]
        for rows, columns in ((later, earlier), (left, left), (right, right))
    ]
    return torch.stack([block.amax(dim=(2, 3)) for block in blocks], dim=2).flatten(1)


@pytest.mark.parametrize(
    "family",
    sampled(
        ["bert", "albert", "distilbert", "gpt2", "llama", "bart", "t5"], quick=["albert", "llama", "bart"]
    ),
)
def test_attention_of_a_pair_alone(family, tiny, monkeypatch):
    rows, plain, read = sample_rows("connective", 4)["train"], Plain(tiny(family)), []
    extract(tiny(family), data=write_splits(Path("pairs"), rows), pooling="attention")
    monkeypatch.setattr(plain, "states", lambda ids, segments: plain_attention(tiny(family), ids, segments))
    for row in rows:
        attention, places = plain.standard([row["left"], row["right"]], as_pair=True)
        read.append(maxima(attention, *places))
    assert_close(load_features(tiny(family), "pair", all_layers=True), torch.stack(read, dim=1))


@pytest.mark.parametrize("family", ["roberta", "gpt2", "t5"])
def test_attention_in_a_document(family, tiny):
    data, rows = placed_pairs(ENGLISH)
    text, plain = "".join(ENGLISH), Plain(tiny(family))
    [done] = extract(tiny(family), data=data, pooling="attention", context="document")
    encoded = plain.tokenizer(text, return_offsets_mapping=True)
    attention, expected = plain_attention(tiny(family), encoded["input_ids"]), []
    for row in rows:
        spans = [
            tokens_of(text, encoded["offset_mapping"], row[name]) for name in ("left_span", "right_span")
        ]
        expected.append(maxima(attention, *spans))
    assert done.tokens == len(encoded["input_ids"])
    assert_close(
        load_features(tiny(family), "pair", all_layers=True)[:, :2], torch.stack(expected[:2], dim=1)
    )
    assert_close(
        load_features(tiny(family), "pair", all_layers=True)[:, 3:], torch.stack(expected[3:], dim=1)
    )


def test_attention_takes_the_window_where_a_pair_meets(tiny):
    data, rows = placed_pairs(ENGLISH)
    text, plain = "".join(ENGLISH), Plain(tiny("bert"))
    extract(tiny("bert"), data=data, pooling="attention", context="document", max_tokens=WINDOW)
    passes, offsets = in_windows(plain, text)
    spans = [tokens_of(text, offsets, rows[1][name]) for name in ("left_span", "right_span")]
    candidates = []
    for ids, shift, held, _ in passes:
        within = [[token + shift for token in span if token in held] for span in spans]
        if all(within):
            candidates.append(maxima(plain_attention(tiny("bert"), ids), *within).numpy())
    stored = load_features(tiny("bert"), "pair", all_layers=True)[:, 1]
    assert any(np.allclose(stored, candidate, atol=2e-3) for candidate in candidates)


@pytest.mark.parametrize("family", ["bert", "t5"])
def test_only_one_layers_attention_is_held(family, tiny, monkeypatch):
    matrices, alive, real = [], [], encoder.attention_maxima

    def watched(batch, attention):
        gc.collect(0)
        alive.append(sum(matrix() is not None for matrix in matrices))
        matrices.append(weakref.ref(attention.untyped_storage()))
        return real(batch, attention)

    monkeypatch.setattr(encoder, "attention_maxima", watched)
    extract(tiny(family), task="connective", limit=3, pooling="attention")
    assert len(alive) >= 3
    assert not any(alive)


def test_a_model_without_attention_gets_a_message(tokenizer_of):
    config = hf.MambaConfig(vocab_size=tiny_models.VOCABULARY, hidden_size=16, num_hidden_layers=2)
    hf.AutoModel.from_config(config).save_pretrained("mamba")
    tokenizer_of("gpt2").save_pretrained("mamba")
    with pytest.raises(DprobeError, match="mamba does not have a matrix of attention"):
        extract("mamba", task="connective", limit=3, pooling="attention")


CHAT = (
    "{{ bos_token }}{{ strftime_now('%Y') }} {% for turn in messages %}user: {{ turn.content | trim }}\n{% endfor %}"
    "{% if add_generation_prompt %}assistant:\n{% endif %}"
)
PAIR = {"left": "The bridge was closed", "right": "a plank broke.", "label": "x"}


@pytest.fixture
def chatty(tokenizer_of):
    tiny_models.make_model("llama").save_pretrained("chatty")
    tokenizer_of("llama").save_pretrained("chatty")
    Path("chatty/chat_template.jinja").write_text(CHAT)
    return "./chatty"


@pytest.mark.parametrize(
    ("family", "template"),
    [
        ("gpt2", 'Then {right} {"json": 1} First {left} Why? '),
        ("gpt2", "First {left}\nThen {right}\n\n"),
        ("t5", "First {left} Then {right} Why"),
        ("bert", "First {left} Then {right} Why"),
    ],
)
def test_a_template_is_tokenised_whole_and_its_spans_are_the_texts(family, template, tiny):
    extract(tiny(family), data=write_splits(Path("pairs"), [PAIR]), template=template)
    plain, text = (
        Plain(tiny(family)),
        template.replace("{left}", PAIR["left"]).replace("{right}", PAIR["right"]),
    )
    encoded = plain.tokenizer(text, return_offsets_mapping=True)
    states, means = plain.states(encoded["input_ids"])[2], []
    for side in (PAIR["left"], PAIR["right"]):
        span = [[text.index(side), text.index(side) + len(side)]]
        means.append(states[tokens_of(text, encoded["offset_mapping"], span)].mean(dim=0))
    assert_close(load_features(tiny(family), "pair", layer=2)[0], torch.cat(means))
    if family != "bert":
        last = -2 if family == "t5" else -1  # T5 closes with a special token
        assert_close(load_features(tiny(family), "pair", layer=2, pooling="last")[0], states[last])


@pytest.mark.parametrize(
    ("template", "turn"), [(None, "{left} {right}"), ("{left}? {right}", "{left}? {right}")]
)
def test_a_chat_ends_where_the_answer_would_begin(template, turn, chatty):
    extract(chatty, data=write_splits(Path("pairs"), [PAIR]), template=template, chat=True)
    plain = Plain(chatty)
    ids = plain.ids(f"<s>2025 user: {turn.format(**PAIR)}\nassistant:\n")
    assert_close(load_features(chatty, "pair", layer=3, pooling="last")[0], plain.states(ids)[3, -1])


def test_templates_are_in_the_key_and_the_signature(chatty):
    options = {"task": "nuclearity", "limit": 12, "layers": 1}
    framings = [{}, {"template": "{left} {right}?"}, {"template": "{left} {right}? "}, {"chat": True}]
    assert all(extract(chatty, **options, **framing)[0].encoded for framing in framings)
    assert not any(extract(chatty, **options, **framing)[0].encoded for framing in framings)
    signatures = [probe(probe="ridge", jobs=1, **framing)[0].signature for framing in framings]
    Path("chatty/chat_template.jinja").write_text(CHAT.replace("user", "human"))
    assert extract(chatty, **options, chat=True)[0].encoded
    signatures.append(probe(probe="ridge", jobs=1, chat=True)[0].signature)
    assert len(set(signatures)) == 5


def test_long_texts_are_cut_and_the_template_is_not(tokenizer_of):
    tiny_models.make_model("gpt2", n_positions=40).save_pretrained("short")
    tokenizer_of("gpt2").save_pretrained("short")
    row = {"left": "old " * 60 + "end", "right": "start" + " new" * 60, "label": "x"}
    [done] = extract("./short", data=write_splits(Path("pairs"), [row]), template="A: {left} B: {right} so")
    assert 30 < done.tokens <= 40
    with pytest.raises(DprobeError, match="leaves no room"):
        extract("./short", data="pairs", template="{left} {right}" + " so" * 40)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "ordering", "context": "document"}, "applies to texts, pairs"),
        ({"task": "connective", "context": "document"}, "the very connective"),
        (
            {"task": "relation", "context": "document", "pooling": "cls"},
            "Choose mean, last, edges or attention",
        ),
        ({"context": "document", "protocol": "paper"}, "no part of --protocol paper"),
        ({"task": "tree", "context": "document", "chat": True}, "apply to texts, pairs and choices"),
        ({"task": "tree", "protocol": "paper"}, "trees are no part"),
        ({"task": "tree", "pooling": "mean"}, "Choose edges"),
        ({"template": "Why?"}, "has no place for the example"),
        ({"task": "relation", "template": "{left} {rigth}"}, r"must have \{left\} and \{right\}"),
        ({"task": "ordering", "template": "{text}"}, "apply to texts, pairs and choices"),
        ({"task": "relation", "chat": True}, "has no chat template"),
        ({"task": "relation", "pooling": "attention", "layers": "0-2"}, "have no attention"),
    ],
)
def test_what_does_not_apply_is_refused(options, message, tiny):
    with pytest.raises(DprobeError, match=message):
        extract(tiny("bert"), **options)
