"""A template or a choice in context follows its document's earlier text. Plain transformers gives the answers."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import discourse_probe as dp
from discourse_probe.data.sample import load_sample
from tests.plain import Plain
from tests.rows import write_splits
from tests.tiny import make_model

EARLIER = "The river rose in the night. Nobody in the town had slept. "
LEFT, RIGHT, LATER = "The bridge was closed", "because a plank broke.", " We went home."
TEXT = f"{EARLIER}{LEFT} {RIGHT}{LATER}"
LEFT_SPAN = [len(EARLIER), len(EARLIER + LEFT)]
PAIR = {"text": TEXT, "left_span": LEFT_SPAN, "right_span": [LEFT_SPAN[1], TEXT.index(LATER)], "label": "x"}
IN_CONTEXT = {"context": "document"}


def assert_close(stored, expected):
    np.testing.assert_allclose(stored, expected, rtol=2e-3, atol=1e-3)


def plain_means(plain, text, pieces):
    """Layer 2 of a text that is tokenised whole: the mean over each piece side by side, and the last state."""
    encoded = plain.tokenizer(text, return_offsets_mapping=True)
    states, means = plain.states(encoded["input_ids"])[2], []
    for piece in pieces:
        low, high = text.index(piece), text.index(piece) + len(piece)
        tokens = [n for n, (start, end) in enumerate(encoded["offset_mapping"]) if start < high and low < end]
        means.append(states[tokens].mean(dim=0))
    return torch.cat(means), states[-1]


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_a_template_follows_the_earlier_text_and_nothing_later_is_read(family, tiny):
    data = write_splits(Path("pairs"), [PAIR])
    dp.extract(tiny(family), data=data, template="First {left} Then {right} Why", **IN_CONTEXT)
    means, last = plain_means(Plain(tiny(family)), f"{EARLIER}First {LEFT} Then {RIGHT} Why", [LEFT, RIGHT])
    assert_close(dp.load_features(tiny(family), "pair", layer=2)[0], means)
    if family == "gpt2":
        assert_close(dp.load_features(tiny(family), "pair", layer=2, pooling="last")[0], last)


def test_the_earlier_text_is_within_the_users_turn(tokenizer_of):
    make_model("gpt2").save_pretrained("chatty")
    tokenizer_of("gpt2").save_pretrained("chatty")
    Path("chatty/chat_template.jinja").write_text("user: {{ messages[0].content }}\nassistant:")
    dp.extract("./chatty", data=write_splits(Path("pairs"), [PAIR]), chat=True, **IN_CONTEXT)
    means, last = plain_means(Plain("chatty"), f"user: {EARLIER}{LEFT} {RIGHT}\nassistant:", [LEFT, RIGHT])
    assert_close(dp.load_features("chatty", "pair", layer=2)[0], means)
    assert_close(dp.load_features("chatty", "pair", layer=2, pooling="last")[0], last)


def test_a_window_keeps_the_end_of_the_earlier_text(tiny):
    plain, kept = Plain(tiny("bert")), f"in the town had slept. {LEFT} so {RIGHT}"
    window = len(plain.tokenizer(kept)["input_ids"])
    data = write_splits(Path("pairs"), [PAIR])
    [done] = dp.extract(
        tiny("bert"), data=data, template="{left} so {right}", max_tokens=window, **IN_CONTEXT
    )
    assert done.tokens == window
    assert_close(
        dp.load_features(tiny("bert"), "pair", layer=2)[0], plain_means(plain, kept, [LEFT, RIGHT])[0]
    )


def test_a_template_in_context_through_the_commands(tiny, dprobe):
    flags = ["--task", "relation", "--context", "document", "--template", "{left} so {right}", "--layers", 1]
    assert dprobe("extract", "--model", tiny("gpt2"), "--limit", 12, *flags).exit_code == 0
    [record] = json.loads(dprobe("probe", "--probe", "ridge", "--save-probe", "--json", *flags).stdout)
    assert "context:document|template:" in record["signature"]
    rows = []
    for pair in load_sample("relation").limited(12)["test"]:
        left, right = pair.place.spans
        rows.append({"text": pair.place.document.text, "left_span": left, "right_span": right})
    [result] = [result for result in dp.load_results() if result.layer == 1]
    assert [row["prediction"] for row in dp.predict(record["probe_file"], rows)] == result.predictions()
