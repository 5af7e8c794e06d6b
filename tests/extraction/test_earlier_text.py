"""A template or a choice in context follows its document's earlier text. Plain transformers gives the answers."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import discourse_probe as dp
from discourse_probe.data.copies import copy_key
from discourse_probe.data.sample import load_sample
from discourse_probe.store.added_datasets import AddedDatasets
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
    [record] = json.loads(
        dprobe("probe", "--probe=ridge", "--jobs=1", "--save-probe", "--json", *flags).stdout
    )
    assert "context:document|template:" in record["signature"]
    rows = []
    for pair in load_sample("relation").limited(12)["test"]:
        left, right = pair.place.spans
        rows.append({"text": pair.place.document.text, "left_span": left, "right_span": right})
    [result] = [result for result in dp.load_results() if result.layer == 1]
    assert [row["prediction"] for row in dp.predict(record["probe_file"], rows)] == result.predictions()


CANDIDATES = ["and so the old dog slept on the warm floor.", RIGHT, "in spring."]
CHOICE = {"text": TEXT, "context_span": LEFT_SPAN, "candidates": CANDIDATES, "answer": 1}


@pytest.mark.parametrize("template", [None, "{context} Next {candidate}"])
def test_each_candidate_follows_the_document_up_to_the_end_of_its_context(template, tiny):
    dp.extract(tiny("gpt2"), data=write_splits(Path("choices"), [CHOICE]), template=template, **IN_CONTEXT)
    plain, joint = Plain(tiny("gpt2")), " Next " if template else " "
    expected = [plain_means(plain, EARLIER + LEFT + joint + text, [LEFT, text])[0] for text in CANDIDATES]
    assert_close(dp.load_features(tiny("gpt2"), "choice", layer=2), torch.stack(expected))


def test_an_encoder_reads_every_candidate_as_the_second_of_a_pair_after_the_same_text(tiny):
    plain, kept = Plain(tiny("bert")), f"the town had slept. {LEFT}"
    window = len(plain.tokenizer(kept, CANDIDATES[0])["input_ids"])
    dp.extract(tiny("bert"), data=write_splits(Path("choices"), [CHOICE]), max_tokens=window, **IN_CONTEXT)
    for candidate, stored in zip(CANDIDATES, dp.load_features(tiny("bert"), "choice", layer=2), strict=True):
        states, (first, second) = plain.standard([kept, candidate], as_pair=True)
        context = first[-len(plain.ids(LEFT)) :]
        assert_close(stored, torch.cat([states[2, context].mean(dim=0), states[2, second].mean(dim=0)]))


def test_what_follows_a_context_changes_no_row(tiny):
    dp.extract(tiny("bert"), data=write_splits(Path("choices"), [CHOICE]), **IN_CONTEXT)
    other = {**CHOICE, "text": f"{EARLIER}{LEFT} {CANDIDATES[2]}", "answer": 2}
    assert dp.extract(tiny("bert"), data=write_splits(Path("others"), [other]), **IN_CONTEXT)[0].encoded == 0


def test_a_candidate_that_stands_earlier_in_the_document_is_noted(tiny):
    repeated = {**CHOICE, "candidates": ["The river rose in the night.", RIGHT]}
    [done] = dp.extract(tiny("bert"), data=write_splits(Path("choices"), [repeated]), **IN_CONTEXT)
    assert "In 3 of the 3 examples a candidate also stands earlier in the document." in done.notes


def test_nsp_that_is_built_from_text_knows_where_its_contexts_stand():
    rows = []
    for doc in range(24):
        rows.append(
            {"doc": str(doc), "text": " ".join(f"Day {day} of trip {doc} was long." for day in range(10))}
        )
    dp.add_data("trips", rows, task="nsp")
    built = AddedDatasets(Path("cache")).load("trips", "nsp")
    for choice in [*built.splits["train"], *load_sample("nsp").splits["train"]]:
        [[(start, end)]], text = choice.place.spans, choice.place.document.text
        assert text[start:end] == " ".join(choice.context)
        assert text[end:].startswith(" " + choice.candidates[choice.answer])
        assert copy_key(choice) == copy_key(replace(choice, place=None))  # or stored folds would move


def test_choices_in_context_through_the_commands(tiny, dprobe):
    flags = ["--task", "nsp", "--task", "cloze", "--layers", 1]
    assert dprobe("extract", "--model", tiny("gpt2"), *flags).exit_code == 0
    flags += ["--context", "document"]
    extracted = json.loads(dprobe("extract", "--model", tiny("gpt2"), "--json", *flags).stdout)
    choices = [choice for split in load_sample("nsp").splits.values() for choice in split]
    assert [done["encoded"] for done in extracted] == [sum(c.place.spans[0][0][0] > 0 for c in choices), 0]
    nsp, cloze = json.loads(
        dprobe("probe", "--probe=ridge", "--jobs=1", "--save-probe", "--json", *flags).stdout
    )
    assert "A story has no text before its context, so --context document adds none." in cloze["notes"]
    rows = []
    for choice in load_sample("nsp").splits["test"]:
        text, [span] = choice.place.document.text, choice.place.spans
        rows.append({"text": text, "context_span": span, "candidates": list(choice.candidates)})
    [result] = [result for result in dp.load_results(task="nsp") if result.layer == 1]
    assert [row["prediction"] for row in dp.predict(nsp["probe_file"], rows)] == result.predictions()
