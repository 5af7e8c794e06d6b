"""Every kind of head, against plain transformers on one text at a time."""

import copy
from pathlib import Path

import pytest
import tokenizers
import torch
import transformers as hf

import discourse_probe as dp
from discourse_probe.likelihood import runner, scorer
from discourse_probe.models import placement
from discourse_probe.models.heads import SplitModel
from tests.likelihood.conftest import CAUSAL, MASKED, SEQ2SEQ, make_language_model

ROWS = [
    {"context": "It rained all day,", "target": "so we stayed", "after": "at home."},
    {"context": "It rained all day,", "target": "but nobody minded", "after": "much."},
    {"context": "It rained all day, so we", "target": "left", "after": "early."},
    {"context": "It was", "target": "so", "after": "cold."},
    {"context": "It was", "target": "unthinkable", "after": "then."},
    {"context": "The old man was", "target": "there", "after": "too."},
]


def ids_of(tokenizer, text):
    return tokenizer(text, add_special_tokens=False)["input_ids"]


@torch.no_grad()
def logprobs(model, ids, **inputs):
    inputs = {name: torch.tensor([values]) for name, values in inputs.items()}
    return model(input_ids=torch.tensor([ids]), **inputs).logits[0].log_softmax(-1)


def causal_surprisals(model, tokenizer, before, whole):
    """The corrected and the plain surprisal of what ``whole`` has after ``before``. Both are token ids."""
    table = logprobs(model, whole)
    plain = -sum(table[place - 1, whole[place]] for place in range(len(before), len(whole)))
    spaced = [id_ for token, id_ in tokenizer.get_vocab().items() if token[0] in "Ġ▁"]
    starts = [*spaced, tokenizer.eos_token_id]
    opening = starts if whole[len(before)] in spaced else sorted(set(range(table.shape[1])) - set(spaced))
    corrected = plain + table[len(before) - 1, opening].logsumexp(0) - table[-1, starts].logsumexp(0)
    return pytest.approx([corrected.item(), plain.item()], abs=2e-4)


def causal_row(model, tokenizer, row):
    start = [tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id]
    before, whole = (ids_of(tokenizer, text) for text in (row["context"], "{context} {target}".format(**row)))
    return causal_surprisals(model, tokenizer, start + before, start + whole)


def both_columns(table):
    return [[row["surprisal"], row["surprisal_plain"]] for row in table]


def target_words(tokenizer, row):
    """A row's token ids with their special tokens, and the places of each word of its target."""
    encoded = tokenizer("{context} {target} {after}".format(**row))
    first = len(tokenizer(row["context"])["input_ids"]) - 1
    stop = len(tokenizer("{context} {target}".format(**row))["input_ids"]) - 1
    words = {}
    for place in range(first, stop):
        words.setdefault(encoded.word_ids()[place], []).append(place)
    return encoded["input_ids"], list(words.values())


@pytest.mark.parametrize("family", CAUSAL)
def test_causal_models(family, language_model, monkeypatch, device):
    folder, model, tokenizer = language_model(family)
    monkeypatch.setattr(runner, "MOST_LOGITS", 3000)
    expected = [causal_row(model, tokenizer, row) for row in ROWS]
    assert both_columns(dp.surprisal(folder, ROWS, device=device)) == expected
    assert both_columns(dp.surprisal(folder, ROWS[1:2], device=device, cache="alone")) == expected[1:2]


@pytest.mark.parametrize(("family", "pll"), [*((family, None) for family in MASKED), ("bert", "original")])
def test_masked_models(family, pll, language_model, device):
    folder, model, tokenizer = language_model(family)
    for row in dp.surprisal(folder, ROWS, pll=pll, device=device):
        ids, words = target_words(tokenizer, row)
        expected = 0.0
        for word in words:
            for place in word:
                hidden = [place] if pll else [other for other in word if other >= place]
                masked = [tokenizer.mask_token_id if at in hidden else token for at, token in enumerate(ids)]
                expected -= logprobs(model, masked)[place, ids[place]].item()
        assert row["surprisal"] == row["surprisal_plain"] == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("family", SEQ2SEQ)
def test_encoder_decoders_fill_in_each_word(family, language_model, device):
    folder, model, tokenizer = language_model(family)
    gap = tokenizer.mask_token_id
    for row in dp.surprisal(folder, ROWS, device=device):
        ids, words = target_words(tokenizer, row)
        expected = 0.0
        for word in words:
            labels = ids if family == "bart" else [gap, *(ids[place] for place in word)]
            table = logprobs(model, [*ids[: word[0]], gap, *ids[word[-1] + 1 :]], labels=labels)
            places = word if family == "bart" else range(1, len(labels))
            expected -= sum(table[place, labels[place]].item() for place in places)
        assert row["surprisal"] == pytest.approx(expected, abs=2e-4)


def answer_surprisal(model, tokenizer, row):
    labels = tokenizer(row["target"])["input_ids"]
    table = logprobs(model, tokenizer(row["context"])["input_ids"], labels=labels)
    places = range(model.config.model_type == "bart", len(labels) - 1)
    return pytest.approx(-sum(table[at, labels[at]].item() for at in places), abs=2e-4)


@pytest.mark.parametrize("family", SEQ2SEQ)
def test_encoder_decoders_answer_in_a_chat(family, language_model):
    folder, model, tokenizer = language_model(family)
    for row in dp.surprisal(folder, ROWS, chat=True):
        assert row["surprisal"] == answer_surprisal(model, tokenizer, row)


def test_a_chat_template_and_its_place_in_the_key(language_model):
    _, model, tokenizer = language_model("gpt2")
    tokenizer = copy.deepcopy(tokenizer)
    for opening in ("User:", "Question:"):
        tokenizer.chat_template = opening + " {{ messages[0].content }}\nAnswer:\n"
        prompt = f"{opening} Is it cold?\nAnswer:"  # Jinja drops the last newline
        before, whole = ids_of(tokenizer, prompt), ids_of(tokenizer, prompt + "It is")
        table = dp.surprisal(
            model, [{"context": "Is it cold?", "target": "It is"}], tokenizer=tokenizer, chat=True
        )
        assert both_columns(table) == [causal_surprisals(model, tokenizer, before, whole)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("targets", [["c_attn"], ["c_attn", "lm_head"], ["wte"]])
def test_adapters_saved_and_loaded(targets, language_model):
    peft = pytest.importorskip("peft")
    folder, _, tokenizer = language_model("gpt2")
    config = peft.LoraConfig(task_type="CAUSAL_LM", target_modules=targets, init_lora_weights=False, r=2)
    torch.manual_seed(0)
    adapted = peft.get_peft_model(hf.AutoModelForCausalLM.from_pretrained(folder), config).eval()
    adapted.save_pretrained("adapter")
    expected = [causal_row(adapted, tokenizer, row) for row in ROWS[:2]]
    assert both_columns(dp.surprisal("adapter", ROWS[:2])) == expected
    assert both_columns(dp.surprisal(adapted, ROWS[:2], tokenizer=tokenizer)) == expected


@pytest.mark.filterwarnings("ignore")
def test_a_classifiers_adapter_is_refused(language_model):
    peft = pytest.importorskip("peft")
    classifier = hf.AutoModelForSequenceClassification.from_pretrained(language_model("gpt2")[0])
    peft.get_peft_model(classifier, peft.LoraConfig(task_type="SEQ_CLS")).save_pretrained("adapter")
    with pytest.raises(dp.DprobeError, match="trained for the task SEQ_CLS"):
        dp.surprisal("adapter", ROWS)


def test_a_loaded_model_is_left_as_it_was_and_its_head_is_in_the_key(language_model):
    _, model, tokenizer = language_model("llama")
    model = copy.deepcopy(model).train()
    attributes = [set(vars(module)) for module in model.modules()]
    for _ in range(2):
        weights = copy.deepcopy(model.state_dict())
        table = dp.surprisal(model, ROWS[:1], tokenizer=tokenizer)
        assert model.training
        assert all(weight.requires_grad for weight in model.parameters())
        assert attributes == [set(vars(module)) for module in model.modules()]
        torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)
        assert both_columns(table) == [causal_row(copy.deepcopy(model).eval(), tokenizer, ROWS[0])]
        model.lm_head.weight.data *= 2


@pytest.mark.parametrize(
    ("family", "auto_class"),
    [
        ("bert", hf.AutoModel),
        ("llama", hf.AutoModel),
        ("gpt2", hf.AutoModelForSequenceClassification),
        ("electra", hf.AutoModelForPreTraining),
        ("t5", hf.AutoModelForTextEncoding),
    ],
)
def test_a_checkpoint_without_a_trained_head_is_refused(family, auto_class, language_model):
    tokenizer = language_model(family)[2]
    model = make_language_model(family, auto_class)
    model.save_pretrained("headless")
    for refused in ("headless", model):
        with pytest.raises(dp.DprobeError, match="language-model head"):
            dp.surprisal(refused, ROWS, tokenizer=tokenizer)


def test_heads_that_load_whole_but_mean_nothing_are_refused(language_model, tiny):
    folder, model, tokenizer = language_model("gpt2")
    model.save_pretrained("embedder")
    Path("embedder/modules.json").write_text("[]")
    random_head = hf.AutoModelForMaskedLM.from_pretrained(
        tiny("bert"), vocab_size=701, ignore_mismatched_sizes=True
    )
    for refused, its_tokenizer in (
        ("embedder", tokenizer),
        (f"{folder}+random1", tokenizer),
        (random_head, language_model("bert")[2]),
    ):
        with pytest.raises(dp.DprobeError, match="no trained language-model head"):
            dp.surprisal(refused, ROWS, tokenizer=its_tokenizer)


@pytest.mark.parametrize(("family", "repeats"), [("gpt2", 1), ("llama", 75)])
def test_a_shared_context_runs_once_and_the_head_only_where_it_is_read(
    family, repeats, language_model, monkeypatch
):
    folder, model, tokenizer = language_model(family)
    encoded, read = [], []
    states, logits = SplitModel.states, SplitModel.logits
    monkeypatch.setattr(
        SplitModel, "states", lambda self, inputs: encoded.append(inputs["input_ids"]) or states(self, inputs)
    )
    monkeypatch.setattr(SplitModel, "logits", lambda self, rows: read.append(len(rows)) or logits(self, rows))
    monkeypatch.setattr(scorer, "BLOCK_CHARACTERS", 100)
    context = " ".join(["It rained all day, and nobody in the village went out to see"] * repeats)
    rows = [{"context": context, "target": word} for word in ("the", "a", "it")]
    assert both_columns(dp.surprisal(folder, rows)) == [causal_row(model, tokenizer, row) for row in rows]
    assert encoded[-1].shape == (1, 1 + len(ids_of(tokenizer, context)) + 3)
    assert encoded[-1].shape[1] > 14 * repeats
    assert read[-1] == 1 + 3


@pytest.mark.parametrize("family", SEQ2SEQ)
def test_an_encoder_reads_a_context_once_for_all_its_answers(family, language_model, monkeypatch):
    folder, model, tokenizer = language_model(family)
    sources, encode = [], SplitModel.encode
    monkeypatch.setattr(
        SplitModel,
        "encode",
        lambda self, inputs: sources.extend(inputs["input_ids"].tolist()) or encode(self, inputs),
    )
    contexts = [f"{word} was in the house, and nobody went out to see" for word in ("it", "he")]
    context_ids = tokenizer(contexts)["input_ids"]
    monkeypatch.setitem(placement.TOKEN_BUDGETS, "cpu", 3 * len(context_ids[0]))
    answers = ("no", "it is", "we left early", "so we all stayed at home", "but nobody minded")
    rows = [{"context": context, "target": answer} for context in contexts for answer in answers]
    for row in dp.surprisal(folder, rows, chat=True, device="cpu"):
        assert row["surprisal"] == answer_surprisal(model, tokenizer, row)
    assert sorted(source for source in sources if len(source) > 8) == sorted(context_ids)


def test_a_long_text_slides_through_the_window(language_model):
    folder, model, tokenizer = language_model("gpt2")
    words = ("the a to of and it was in " * 5).split()[1:]
    ids = ids_of(tokenizer, " ".join(words))
    assert len(ids) == len(words)
    table = dp.surprisal(folder, [" ".join(words)], max_tokens=9)
    assert [row["context_tokens"] for row in table[:14]] == [*range(9), 5, 6, 7, 8, 5]
    for place, row in enumerate(table):
        seen = [tokenizer.eos_token_id, *ids[place - row["context_tokens"] : place]]
        assert row["surprisal_plain"] == pytest.approx(
            -logprobs(model, seen)[-1, ids[place]].item(), abs=2e-4
        )


def test_a_masked_models_window_is_centred(language_model):
    folder, model, tokenizer = language_model("bert")
    words = ("the a to of and it was in " * 2).split()
    table = dp.surprisal(folder, [" ".join(words)], max_tokens=9)
    assert [row["context_tokens"] for row in table] == [0, 1, 2, *[3] * 10, 4, 5, 6]
    window = tokenizer(" ".join([*words[5:8], "<mask>", *words[9:12]]))["input_ids"]
    expected = -logprobs(model, window)[4, tokenizer.convert_tokens_to_ids(words[8])].item()
    assert table[8]["surprisal"] == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("family", SEQ2SEQ)
def test_a_word_longer_than_the_window_is_scored_whole(family, language_model):
    [short, long] = dp.surprisal(language_model(family)[0], ["a " + "qzx" * 9], max_tokens=8)
    assert long["surprisal"] > 10 * short["surprisal"] > 0


def test_a_clause_without_spaces_is_not_masked_as_one_word(language_model):
    folder, model, _ = language_model("bert")
    vocabulary = {token: id_ for id_, token in enumerate(["<mask>", *"ab今天下雨"], 5)}
    backend = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, []))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=backend, mask_token="<mask>")
    [row] = dp.surprisal(folder, [{"context": "今", "target": "天", "after": "下雨"}], tokenizer=tokenizer)
    expected = -logprobs(model, ids_of(tokenizer, "今<mask>下雨"))[1, vocabulary["天"]].item()
    assert row["surprisal"] == pytest.approx(expected, abs=2e-4)


def test_changes_beside_a_loaded_models_weights_are_in_the_key(language_model):
    _, model, tokenizer = language_model("llama")
    model = copy.deepcopy(model)
    block = model.model.layers[0]
    for change in (
        lambda: None,
        lambda: setattr(block.mlp, "act_fn", torch.nn.Identity()),
        lambda: setattr(block.self_attn, "scaling", 9.0),
        lambda: model.model.rotary_emb.inv_freq.zero_(),
    ):
        change()
        table = dp.surprisal(model, ROWS[:1], tokenizer=tokenizer)
        assert both_columns(table) == [causal_row(model.eval(), tokenizer, ROWS[0])]


@pytest.mark.parametrize("path", ["", "lm_head", "transformer.h.0"])
def test_hooks_are_never_dropped_in_silence(path, language_model, capsys):
    _, model, tokenizer = language_model("gpt2")
    with model.get_submodule(path).register_forward_hook(lambda *_: None):
        for _ in ("computed", "cached"):
            dp.surprisal(model, ROWS[:1], tokenizer=tokenizer)
            assert capsys.readouterr().err.count("forward hooks") == 1
