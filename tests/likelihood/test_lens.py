"""The logit lens: every layer from one run, against plain transformers."""

import copy
from collections import Counter
from functools import partial
from pathlib import Path

import pytest
import torch

import discourse_probe as dp
from discourse_probe.extraction.preparation import examine
from discourse_probe.likelihood.lens import lens_layers
from discourse_probe.likelihood.requests import Request, Scoring
from discourse_probe.likelihood.scorer import Scorer
from discourse_probe.models.checkpoints import parse_model, resolve_model
from discourse_probe.models.heads import SplitModel
from tests.likelihood.conftest import CAUSAL, SEQ2SEQ

REQUESTS = [Request("it rained", "and"), Request("it rained", "a"), Request("it was in the", "a")]
FINAL_NORMS = {
    "gpt2": lambda model, states: model.transformer.ln_f(states),
    "llama": lambda model, states: model.model.norm(states),
    "bloom": lambda model, states: model.transformer.ln_f(states),
    "roberta": lambda model, states: states,
    "t5": lambda model, states: model.decoder.final_layer_norm(states) * model.config.d_model**-0.5,
    "bart": lambda model, states: states,
}


def scorer_for(folder, **scoring):
    return Scorer(resolve_model(parse_model(str(folder)), None), None, Scoring(**scoring), Path("cache"))


@torch.no_grad()
def plain_lens(family, model, tokenizer, request):
    """By layer, the log-probability of a target's first token. The output layer is None."""
    context = tokenizer(request.context).input_ids
    if family in SEQ2SEQ:
        labels = tokenizer(request.target).input_ids
        place = int(family == "bart")
        output = model(torch.tensor([context]), labels=torch.tensor([labels]), output_hidden_states=True)
        token, below_top = labels[place], dict(enumerate(output.decoder_hidden_states[1:-1], 3))
    else:
        ids = tokenizer(f"{request.context} {request.target}").input_ids
        if family in CAUSAL:
            start = [] if family == "llama" else [tokenizer.eos_token_id]
            token, ids, place = ids[len(context)], start + context, -1
        else:
            token, ids[-2], place = ids[-2], tokenizer.mask_token_id, -2
        output = model(torch.tensor([ids]), output_hidden_states=True)
        below_top = dict(enumerate(output.hidden_states[:-1]))
    logits = {layer: model.lm_head(FINAL_NORMS[family](model, states)) for layer, states in below_top.items()}
    logits[None] = output.logits
    return {layer: values[0, place].log_softmax(-1)[token].item() for layer, values in logits.items()}


@pytest.mark.parametrize("family", FINAL_NORMS)
def test_all_layers_at_once_are_those_of_plain_transformers(family, language_model, monkeypatch):
    folder, model, tokenizer = language_model(family)
    expected = [plain_lens(family, model, tokenizer, request) for request in REQUESTS]
    scorer = scorer_for(folder, chat=family in SEQ2SEQ)
    scorer.cache_layers(REQUESTS, list(expected[0]))
    monkeypatch.setattr(Scorer, "_compute", lambda *_: pytest.fail("the model ran again"))
    for layer in expected[0]:
        first_tokens = [scores.logprobs[0] for scores in scorer.score(REQUESTS, layer)]
        assert first_tokens == pytest.approx([by_layer[layer] for by_layer in expected], abs=1e-4)


def test_score_runs_each_block_once_and_reads_only_the_layers_that_are_not_cached(
    language_model, monkeypatch
):
    folder, model, _ = language_model("gpt2")
    score = partial(dp.score, folder, data="sample", task="cloze", limit=5, normalize="sum")
    block_type = type(model.transformer.h[0])
    tokens, forward, logits = Counter(), block_type.forward, SplitModel.logits

    def counting_block(block, states, *args, **kwargs):
        count = states.shape[:2].numel()
        tokens[block.attn.layer_idx + 1] += count if count > 16 else 0  # the trials are shorter
        return forward(block, states, *args, **kwargs)

    def counting_head(split_model, states):
        tokens["head"] += len(states) if len(states) > 8 else 0
        return logits(split_model, states)

    monkeypatch.setattr(block_type, "forward", counting_block)
    monkeypatch.setattr(SplitModel, "logits", counting_head)
    score(layers=[1])
    run, head = tokens[1], tokens["head"]
    assert run > head > 0 == tokens[2]
    tokens.clear()
    score(all_layers=True, results="other")
    assert tokens == {1: run, 2: run, 3: run, "head": 3 * head}


def test_of_an_encoder_decoder_only_the_decoder_is_read(language_model, capsys):
    family, _ = examine(resolve_model(parse_model(language_model("t5")[0]), None), None)
    assert lens_layers("t5", family, None, all_layers=False) == (5,)
    assert lens_layers("t5", family, None, all_layers=True) == (3, 4, 5)
    assert "only the decoder" in capsys.readouterr().err
    with pytest.raises(dp.DprobeError, match="only the decoder of t5, which is layers 3-5"):
        lens_layers("t5", family, (2, 3), all_layers=False)


def test_a_layer_that_is_sure_of_one_token_can_be_read(language_model):
    _, model, tokenizer = language_model("gpt2")
    model = copy.deepcopy(model)
    model.transformer.ln_f.weight.data *= 1000
    model.save_pretrained("sure")
    tokenizer.save_pretrained("sure")
    [scores] = scorer_for("sure").score(REQUESTS[:1], 0)
    expected = plain_lens("gpt2", model, tokenizer, REQUESTS[0])[0]
    assert expected < -200
    assert scores.logprobs[0] == pytest.approx(expected, rel=1e-4)
