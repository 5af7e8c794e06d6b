"""What holds for any model: identities, agreement with ``score``, the work that is saved, and refusals."""

import copy
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import discourse_probe as dp
from discourse_probe.config.objects import Loaded
from discourse_probe.intervention import scheduling
from discourse_probe.intervention.editor import Editor
from discourse_probe.intervention.edits import Erase, Intervention, RandomControl, Steer, Swap
from discourse_probe.intervention.sites import ANSWER, EVERYWHERE, EditSite, all_tokens, last_token
from discourse_probe.intervention.texts import Case, Text
from discourse_probe.likelihood import runner
from discourse_probe.likelihood.requests import Request, Scoring
from discourse_probe.likelihood.scorer import Scorer
from discourse_probe.models.checkpoints import parse_model, resolve_model
from discourse_probe.models.heads import SplitModel
from discourse_probe.parallel import resident
from tests.intervention.conftest import CASES, case, editor_for, scorer_for, text
from tests.parallel.test_cluster import scheduler, worker  # noqa: F401

PUSH = Steer(np.linspace(-1, 1, 16))
BASES = [base for base, _ in CASES]


def effects_of(editor, cases, sites, edit):
    interventions = [Intervention(site, edit) for site in sites]
    effects = dict(editor.sweep(cases, interventions))
    return [effects[intervention] for intervention in interventions]


def shifts_of(*args):
    return np.array([effect.shift for effect in effects_of(*args)])


@pytest.mark.parametrize("family", ["gpt2", "bert", "t5"])
def test_identities(family, language_model):
    with editor_for(language_model(family)[0]) as editor:
        sites = editor.sites([EVERYWHERE])
        assert not shifts_of(editor, CASES, sites, Steer(np.zeros(16))).any()
        assert not shifts_of(editor, [Case(base, base) for base in BASES], sites, Swap()).any()
        # An edit that is just large enough to be run.
        assert np.abs(shifts_of(editor, CASES, sites, Steer(PUSH.vector * 1e-6))).max() < 1e-4

        pair = case((" the", "is in"), (" a", "of the"), "to it")
        [gap] = np.diff(editor.score(pair))
        assert abs(gap) > 1e-3
        # An encoder-decoder has the other text once its encoder is swapped, or the last block of its decoder.
        complete = [site for site in sites if family != "t5" or site.layer not in (3, 4)]
        assert shifts_of(editor, [pair], complete, Swap()) == pytest.approx(gap, abs=1e-4)

        sites = editor.sites([last_token("subject"), ANSWER], layers=[1])
        alone = [shifts_of(editor, [single], [site], Swap()).item() for site in sites for single in CASES]
        assert shifts_of(editor, CASES, sites, Swap()).ravel() == pytest.approx(alone, abs=1e-4)


@pytest.mark.parametrize(
    ("family", "scoring"),
    [
        ("gpt2", Scoring(bos=False, window=8)),
        ("roberta", Scoring(pll="original", window=8)),
        ("bart", Scoring(window=10)),
        ("t5", Scoring(chat=True)),
    ],
)
def test_texts_are_scored_as_score_does(family, scoring, language_model):
    requests = [
        Request("It rained all day,", "so we stayed at home", "and read."),
        Request("", "It was so", "."),
        Request("今天下雨了", "所以我们", "留在家里"),
    ]
    with scorer_for(language_model(family)[0], scoring) as scorer:
        expected = [sum(filter(None, scores.logprobs)) for scores in scorer.score(requests)]
        assert Editor(scorer).score(list(map(Text.of, requests))) == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("family", ["gpt2", "bert"])
def test_several_scored_regions_are_summed_without_those_between(family, language_model):
    regions = ("the man", "was not", "unfit", "to go")
    texts = [text(*regions, scored=scored) for scored in (("verb",), ("after",), ("verb", "after"))]
    site = EditSite(1, last_token("subject"))
    [effect] = effects_of(editor_for(language_model(family)[0]), list(map(Case, texts)), [site], PUSH)
    for values in (effect.untouched, effect.shift, effect.tokens):
        assert values[2] == pytest.approx(values[0] + values[1], abs=1e-4)
    assert effect.shift.all()


def test_in_a_long_text_each_window_that_has_the_site_is_edited(language_model):
    folder, _, tokenizer = language_model("gpt2")
    words = ["a", "of", "the", "in", "to", "the", "a"] * 2
    assert len(tokenizer(" ".join(words)).input_ids) == len(words)
    long = text(" ".join(words[:2]), " ".join(words[2:5]), " ".join(words[5:]), "")
    sites = [EditSite(1, last_token("subject")), EditSite(1, ANSWER), EditSite(1, last_token("verb"))]
    # Windows hold seven tokens of the text, and start at tokens 0, 3 and 6.
    subject, answer, verb = effects_of(editor_for(folder, Scoring(window=8)), [Case(long)], sites, PUSH)
    assert (subject.edited, answer.edited) == (1, 2)
    assert answer.shift == verb.shift != 0


def test_in_a_chat_the_regions_before_the_target_are_found_in_the_template(language_model):
    folder, model, tokenizer = language_model("gpt2")
    tokenizer = copy.deepcopy(tokenizer)
    tokenizer.chat_template = "the man: {{ messages[0].content | trim }} was the man"
    model.save_pretrained("chat")
    tokenizer.save_pretrained("chat")
    names, parts = ("opening", "subject", "verb", "closing", "target"), ("the man:", "the man", "was")
    spelled_out = Case(Text(names, (*parts, "was the man", "in it"), ("target",)))
    sites = [EditSite(1, positions) for positions in (all_tokens("subject"), last_token("verb"), ANSWER)]
    expected = shifts_of(editor_for(folder, Scoring(bos=False)), [spelled_out], sites, PUSH)
    in_chat = Case(text(" the man", "was", " in it", ""))
    assert shifts_of(editor_for("chat", Scoring(chat=True)), [in_chat], sites, PUSH) == pytest.approx(
        expected
    )


def test_in_a_chat_an_encoder_has_the_regions_before_the_target(language_model):
    folder, model, tokenizer = language_model("t5")
    sites = [EditSite(1, positions) for positions in (all_tokens("subject"), last_token("verb"), ANSWER)]
    states = editor_for(folder, Scoring(chat=True)).states([text("the man", "was", "in it", "")], sites)
    ids, subject = tokenizer("the man was", return_tensors="pt").input_ids, len(tokenizer.tokenize("the man"))
    expected = model.encoder(ids, output_hidden_states=True).hidden_states[1][0].detach().numpy()
    for site, tokens in zip(sites, [slice(subject), slice(-2, -1), slice(-2, -1)], strict=True):
        np.testing.assert_allclose(states[site].values, expected[tokens], atol=1e-4)


def test_what_a_swap_cannot_reach_or_pair_is_counted(language_model):
    cases = [case(("the", "a of"), ("the", "in"), "to"), case(("a", "of"), ("the", ""), "to")]
    sites = [EditSite(1, where) for where in (last_token("subject"), all_tokens("verb"), last_token("after"))]
    subject, verb, after = effects_of(editor_for(language_model("gpt2")[0]), cases, sites, Swap())
    assert subject.edited.tolist() == [1, 1]
    assert subject.shift[0] == subject.change_norms[0] == 0 != subject.shift[1]
    assert (verb.edited.tolist(), verb.unpaired.tolist()) == ([1, 0], [1, 1])
    assert after.size is None
    assert after.edited.tolist() == after.shift.tolist() == [0, 0]


def count_work(monkeypatch, block_type):
    """The tokens that go through each block's MLP, and through the head."""
    tokens, forward, logits = Counter(), block_type.forward, SplitModel.logits
    layers = {}

    def counting_block(block, states, *args, **kwargs):
        output = forward(block, states, *args, **kwargs)
        tokens[layers.setdefault(block, len(layers) + 1)] += states.shape[:2].numel()
        return output

    def counting_head(model, states):
        tokens["head"] += len(states)
        return logits(model, states)

    monkeypatch.setattr(block_type, "forward", counting_block)
    monkeypatch.setattr(SplitModel, "logits", counting_head)
    return tokens


@pytest.mark.parametrize(
    ("family", "blocks", "expected"),
    [
        # The tokens are the start, "a of the in", and "to" or "a": the last of each target is only predicted.
        ("gpt2", "transformer.h", {1: 7, 2: 7 + 5, 3: 7 + 3, "head": 3 + 3}),
        ("llama", "model.layers", {1: 7, 2: 7 + 5, 3: 7 + 3, "head": 3 + 3}),
        # It takes no mask of ours, so each target has a row.
        ("bloom", "transformer.h", {1: 12, 2: 12 + 12, "head": 4 + 4}),
        # Three passes of eight tokens, since one is the same for both targets.
        ("bert", "bert.encoder.layer", {1: 24, 2: 24 + 24, 3: 24 + 3, "head": 3 + 3}),
    ],
)
def test_only_what_an_edit_can_change_is_run_again(family, blocks, expected, language_model, monkeypatch):
    folder, model, _ = language_model(family)
    tokens = count_work(monkeypatch, type(model.get_submodule(blocks)[0]))
    cases = [Case(text("a of", "the in", target, "")) for target in ("to the", "a the")]
    with editor_for(folder) as editor:
        for _ in range(2):  # the first time has the trials too
            tokens.clear()
            effects_of(editor, cases, [EditSite(1, last_token("subject"))], PUSH)
    assert tokens == expected


def test_sites_finish_in_rounds_and_blocks_with_one_load(language_model, monkeypatch):
    folder, loads, load = language_model("gpt2")[0], [], runner.load_with_head
    interventions = []
    for layer in range(3):
        interventions += [Intervention(EditSite(layer), edit) for edit in (PUSH, RandomControl(PUSH, 0))]
    with editor_for(folder) as editor:
        expected = dict(editor.sweep(CASES, interventions))
        expected_states = editor.states(BASES, [EditSite(1, EVERYWHERE)])
    monkeypatch.setattr(runner, "load_with_head", lambda *args: loads.append(args) or load(*args))
    for name in ("RUNS_PER_ROUND", "SMALLEST_ROUND"):
        monkeypatch.setattr(scheduling, name, 0)
    monkeypatch.setattr(scheduling, "BLOCK_CHARACTERS", 1)
    unfit = Intervention(EditSite(3), Steer(np.ones(3)))
    finished = {}
    with editor_for(folder) as editor:
        with pytest.raises(dp.DprobeError, match="for 3 dimensions cannot act on states of 16"):
            finished.update(editor.sweep(CASES, [*interventions, unfit]))
        [(site, states)] = editor.states(BASES, list(expected_states)).items()
    assert list(finished) == interventions
    for intervention, effect in finished.items():
        assert effect.logprobs == pytest.approx(expected[intervention].logprobs, abs=1e-4)
    assert states.cases.tolist() == expected_states[site].cases.tolist()
    np.testing.assert_allclose(states.values, expected_states[site].values, atol=1e-4)
    assert len(loads) == 1
    assert not resident._loaded
    assert not any(Path("cache").iterdir())


@pytest.mark.parametrize(
    ("family", "site", "message"),
    [
        ("mamba", EditSite(1, component="attention"), "block 1 has no attention that"),
        ("mamba", EditSite(2, component="mlp"), "block 2 has no MLP"),
        ("convbert", EditSite(1, component="heads"), "block 1 has no attention heads"),
        ("gpt2", EditSite(0, component="mlp"), "layer 0 is the embeddings, which have no MLP"),
        ("gpt2", EditSite(1, component="heads", head=2), "has no head 2. Its heads are 0-1"),
        ("gpt2", EditSite(4), "has no layer 4. Its layers are 0-3"),
        ("gpt2", EditSite(1, last_token("object")), "no region object, only subject, verb, target, after"),
    ],
)
def test_a_site_that_is_not_there_is_refused(family, site, message, language_model):
    with pytest.raises(dp.DprobeError, match=message):
        effects_of(editor_for(language_model(family)[0]), CASES, [site], Swap())


def test_a_module_that_only_has_the_name_of_attention_fails_its_trial(language_model, monkeypatch):
    def mlp_of(block, _):
        return block.mlp.c_proj

    monkeypatch.setattr("discourse_probe.models.stacks.component_module", mlp_of)
    with pytest.raises(dp.DprobeError, match="block 1 has no attention"):
        editor_for(language_model("gpt2")[0]).sites(component="attention")


def loaded_editor(model, tokenizer):
    checkpoints = [resolve_model(parse_model(Loaded(loaded)), None) for loaded in (model, tokenizer)]
    return Editor(Scorer(*checkpoints, Scoring(), Path("cache")))


def test_a_loaded_model_is_left_as_it_was_even_after_an_error(language_model, monkeypatch):
    _, model, tokenizer = language_model("gpt2")

    def condition():
        modules = []
        for module in model.modules():
            modules.append((sorted(vars(module)), len(module._forward_hooks), len(module._forward_pre_hooks)))
        weights = [(weight.requires_grad, weight.tolist()) for weight in model.parameters()]
        return modules, weights, model.config._attn_implementation, model.config.to_dict()

    def interrupt(*_):
        raise KeyboardInterrupt

    before, sites = condition(), [EditSite(1, last_token("subject"), "heads", 0)]
    with loaded_editor(model, tokenizer) as editor:
        expected = shifts_of(editor, CASES, sites, Swap())
        with monkeypatch.context() as patch:
            patch.setattr("discourse_probe.models.single_tokens.SingleTokens._attend_among", interrupt)
            with pytest.raises(KeyboardInterrupt):
                shifts_of(editor, CASES, sites, Swap())
        assert condition() == before
        assert (shifts_of(editor, CASES, sites, Swap()) == expected).all()


@pytest.mark.filterwarnings("ignore")
def test_an_adapter_is_part_of_the_components_that_it_adapts(language_model):
    peft = pytest.importorskip("peft")
    _, model, tokenizer = language_model("llama")
    config = peft.LoraConfig(target_modules=["o_proj", "k_proj", "down_proj"], init_lora_weights=False, r=2)
    adapted = peft.get_peft_model(copy.deepcopy(model), config)
    sites = [EditSite(1, all_tokens("subject"), component) for component in ("attention", "mlp", "heads")]
    shifts = shifts_of(loaded_editor(adapted, tokenizer), CASES, sites, PUSH)
    merged = loaded_editor(adapted.merge_and_unload(), tokenizer)
    assert shifts == pytest.approx(shifts_of(merged, CASES, sites, PUSH), abs=1e-4)


@pytest.mark.parametrize("family", ["llama", "gpt2", "gpt_neox"])
def test_in_bfloat16_an_edit_has_nearly_its_effect_in_float32(family, language_model):
    folder = language_model(family)[0]
    sites = [EditSite(1, all_tokens("subject")), EditSite(2, component="mlp"), EditSite(2, component="heads")]
    expected = shifts_of(editor_for(folder), CASES, sites, PUSH)
    shifts = shifts_of(editor_for(folder, Scoring(precision="bf16")), CASES, sites, PUSH)
    assert np.linalg.norm(shifts - expected) < 0.1 * np.linalg.norm(expected)


def test_a_random_control_has_the_rank_of_its_edit_and_the_norm_of_each_change():
    random = np.random.default_rng(0)
    states, source = random.normal(size=(2, 50, 24))
    along = random.normal(size=(3, 24))
    edits = {
        Swap(): 24,
        Swap(np.vstack([along, -along.sum(0)]).astype(np.float32)): 3,
        Erase(states.mean(0), along[:2].T, along[1:]): 2,
        Steer(along[0]): 1,
    }
    for edit, rank in edits.items():
        real = edit.change(states, source)
        controls = [RandomControl(edit, seed).change(states, source) for seed in range(100)]
        assert np.linalg.matrix_rank(real) == np.linalg.matrix_rank(controls[0]) == rank
        assert np.linalg.norm(controls[0], axis=1) == pytest.approx(np.linalg.norm(real, axis=1))
        assert RandomControl(edit, 0).change(states[7:8], source[7:8])[0] == pytest.approx(controls[0][7])
        # Two uniformly random directions have a cosine with mean 0 and variance 1 / width.
        cosines = np.array([control[0] @ real[0] for control in controls]) / (real[0] @ real[0])
        assert abs(cosines.mean()) < 0.07
        assert cosines.var() == pytest.approx(1 / 24, rel=0.4)


def check_workers(editor, local):
    sites = local.sites([last_token("verb")], "heads")
    with editor:
        assert editor.sites([last_token("verb")], "heads") == sites
        shifts = shifts_of(editor, CASES, sites, Swap())
        states = editor.states(BASES, sites)
    assert shifts == pytest.approx(shifts_of(local, CASES, sites, Swap()), abs=1e-4)
    for site, expected in local.states(BASES, sites).items():
        np.testing.assert_allclose(states[site].values, expected.values, atol=1e-4)


@pytest.mark.slow
def test_two_devices_give_what_one_does(language_model):
    folder = language_model("gpt2")[0]
    check_workers(editor_for(folder, device="cpu,cpu"), editor_for(folder))


@pytest.mark.slow
def test_a_cluster_gives_what_a_local_run_does(scheduler, language_model):  # noqa: F811
    folder = language_model("gpt2")[0]
    with worker(scheduler[0]):
        check_workers(editor_for(folder, scheduler=scheduler[0]), editor_for(folder))
