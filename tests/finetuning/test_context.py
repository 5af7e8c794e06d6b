"""Fine-tuning reads an example as extraction does, and its gradient reaches the windows of a span."""

import numpy as np
import pytest
import torch
import transformers as hf

import discourse_probe as dp
from discourse_probe.extraction.encoder import Encoder
from discourse_probe.extraction.poolings import get_pooling
from discourse_probe.extraction.preparation import examine
from discourse_probe.extraction.rows import SpanRow, Windows, windows
from discourse_probe.finetuning import model as tuning
from discourse_probe.finetuning.trainer import FineTuner
from discourse_probe.models.checkpoints import parse_model, resolve_model
from discourse_probe.tasks.protocols import STANDARD
from tests.tiny import make_model, make_tokenizer


@pytest.mark.parametrize(
    ("family", "reading"),
    [
        ("roberta", {"context": "document", "max_tokens": 24}),
        ("gpt2", {"context": "document", "max_tokens": 64, "pooling": "edges"}),
        (
            "gpt2",
            {"context": "document", "max_tokens": 128, "template": "{left} So: {right}", "pooling": "last"},
        ),
        ("chat", {"chat": True}),
    ],
)
def test_a_model_that_has_not_moved_gives_the_cached_features(family, reading, tiny, monkeypatch):
    if family == "chat":
        tokenizer = make_tokenizer("gpt2")
        tokenizer.chat_template = "User: {{ messages[0]['content'] }} Answer:"
        tokenizer.save_pretrained("chat")
        make_model("gpt2").save_pretrained("chat")
    model, features, logits = "chat" if family == "chat" else tiny(family), [], FineTuner._logits
    monkeypatch.setattr(FineTuner, "_logits", lambda *a: features.append(a[1]) or logits(*a))
    options = {"task": "relation", "layers": 1, "limit": 8, "device": "cpu", **reading}
    dp.finetune(model, lr=1e-12, epochs=1, seeds=1, **options)
    dp.extract(model, **options)
    del options["device"]
    np.testing.assert_allclose(features[-1], dp.load_features(model, split="test", **options)[0], atol=5e-3)


@pytest.mark.parametrize("tokens_at_once", [2048, 20])
def test_a_spans_gradient_is_that_of_plain_transformers(tokens_at_once, tiny, monkeypatch):
    monkeypatch.setattr(tuning, "_TOKENS_AT_ONCE", tokens_at_once)
    checkpoint = resolve_model(parse_model(tiny("gpt2")), None, False)
    family, tokens = examine(checkpoint, None)
    encoder = Encoder(checkpoint, family, tokens, STANDARD.states, 1, ["cpu"], "fp32", to_train=True)
    ids, runs = list(range(100, 160)), ((8, 15), (20, 30))
    document = Windows.over(ids, 16, tokens.single, tokens.pad)
    rows = {"span": SpanRow.of(document, runs), "empty": SpanRow.of(document, ())}
    vectors = tuning.TunedModel(encoder, rows, 1, get_pooling("mean"), None).vectors(list(rows))
    vectors[rows["span"].key].square().sum().backward()

    plain, states = hf.AutoModel.from_pretrained(tiny("gpt2")), []
    for (start, end), (first, last) in windows(len(ids), 16):
        output = plain(torch.tensor([ids[start:end]]), output_hidden_states=True)
        states.append(output.hidden_states[1][0, first - start : last - start])
    torch.cat(states)[[*range(*runs[0]), *range(*runs[1])]].mean(dim=0).square().sum().backward()
    gradient = encoder.model.wte.weight.grad
    torch.testing.assert_close(gradient, plain.wte.weight.grad)
    assert gradient[ids[:8]].any(dim=1).all()  # the text before the span
    assert not vectors[rows["empty"].key].any()
