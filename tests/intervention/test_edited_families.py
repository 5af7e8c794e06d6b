"""Every family, component and kind of position, against plain forward hooks."""

from itertools import cycle, product

import numpy as np
import pytest

from discourse_probe.intervention import edited_runs
from discourse_probe.intervention.edits import Erase, Intervention, Steer, Swap
from discourse_probe.intervention.sites import ANSWER, EVERYWHERE, EditSite, all_tokens, last_token
from discourse_probe.intervention.texts import Case
from discourse_probe.models import placement
from discourse_probe.models.stacks import Stack
from tests.intervention.conftest import CASES, editor_for
from tests.intervention.plain_hooks import PATHS, PlainModel
from tests.likelihood.conftest import LANGUAGE_MODELS

POSITIONS = [
    last_token("verb"),
    ANSWER,
    all_tokens("subject"),
    EVERYWHERE,
    all_tokens("target"),
    last_token("after"),
]
QUICK = ("gpt2", "llama", "opt", "bloom", "mamba", "albert", "t5")
LACKING = {"mamba": ("attention", "mlp", "heads"), "convbert": ("heads",)}


def quick_or_slow(families):
    return [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in families]


def edits_of(width):
    """Each kind of edit, with its change written out."""
    random = np.random.default_rng(0)
    mean, vector = random.normal(size=(2, width))
    reader, writer, along = random.normal(size=(width, 2)), *random.normal(size=(2, 2, width)) / 4
    return [
        (Swap(), lambda states, source: source - states),
        (Erase(mean, reader, writer), lambda states, _: -(states - mean) @ reader @ writer),
        (Swap(along), lambda states, source: (source - states) @ np.linalg.pinv(along) @ along),
        (Swap(), lambda states, source: source - states),
        (Steer(vector), lambda states, _: np.tile(vector, (len(states), 1))),
    ]


def sampled(editor, family, per_point=1):
    """For each layer and component, some positions and edits in turn. Returns each intervention with its change."""
    changes, positions, numbers = {}, cycle(POSITIONS), cycle(range(5))
    for component in ("residual", "attention", "mlp", "heads"):
        if component in LACKING.get(family, ()):
            continue
        for site, _ in product(editor.sites(component=component), range(per_point)):
            if site.head in (None, site.layer % 2):
                edit, change = edits_of(16 if site.head is None else 8)[next(numbers)]
                changes[Intervention(EditSite(site.layer, next(positions), component, site.head), edit)] = (
                    change
                )
    return changes


def plain_effects(plain, intervention, change, watched=None):
    cases = CASES if intervention.edit.needs_source else [Case(base) for base, _ in CASES]
    return zip(*(plain.effect(case, intervention.site, change, watched) for case in cases), strict=True)


def check_sweep(editor, plain, per_point=1):
    with editor:
        changes = sampled(editor, plain.family, per_point)
        effects = dict(editor.sweep(CASES, list(changes)))
    untouched = [plain.logprob(base) for base, _ in CASES]
    for intervention, change in changes.items():
        effect = effects[intervention]
        logprobs, norms, _ = plain_effects(plain, intervention, change)
        assert effect.untouched == pytest.approx(untouched, abs=1e-4)
        assert effect.logprobs == pytest.approx(logprobs, abs=1e-4), intervention.site
        assert effect.edited.tolist() == list(map(len, norms)), intervention.site
        sums = np.array([case_norms.sum(0) for case_norms in norms])
        assert np.column_stack([effect.change_norms, effect.state_norms]) == pytest.approx(sums, 1e-4, 1e-4)
    assert 2 * sum(np.abs(effect.shift).max() > 1e-3 for effect in effects.values()) >= len(effects)


def plain_model(language_model, family):
    return PlainModel(family, *language_model(family)[1:])


def test_no_family_is_left_out():
    assert PATHS.keys() == LANGUAGE_MODELS.keys()


@pytest.mark.parametrize("family", quick_or_slow(PATHS))
def test_edits_are_those_of_plain_hooks(family, language_model, device):
    check_sweep(editor_for(language_model(family)[0], device=device), plain_model(language_model, family))


@pytest.mark.slow
@pytest.mark.parametrize("family", ["llama", "roberta", "bart"])
def test_more_positions_in_batches_of_a_few_rows(family, language_model, monkeypatch):
    monkeypatch.setitem(placement.TOKEN_BUDGETS, "cpu", 64)
    monkeypatch.setattr(edited_runs, "_CAUSAL_BATCHES", 1)
    check_sweep(editor_for(language_model(family)[0]), plain_model(language_model, family), 2)


def test_a_model_that_cannot_be_resumed_is_run_whole(language_model, monkeypatch):
    monkeypatch.setattr(Stack, "_try_resuming", lambda _: None)
    check_sweep(editor_for(language_model("gpt2")[0]), plain_model(language_model, "gpt2"))


@pytest.mark.parametrize("family", quick_or_slow(["llama", "bloom", "bert", "bart"]))
def test_states_under_an_edit_are_those_of_plain_hooks(family, language_model):
    plain = plain_model(language_model, family)
    with editor_for(language_model(family)[0]) as editor:
        changes = dict(list(sampled(editor, family).items())[1::3])
        collected = dict(editor.states_after(CASES, list(changes)))
        untouched = editor.states([base for base, _ in CASES], [site for site, _ in changes])
    for intervention, change in changes.items():
        site = intervention.site
        layers = range(site.layer, len(plain.blocks) + 1)
        assert set(collected[intervention]) == {site, *(EditSite(layer, site.positions) for layer in layers)}
        expected = [(states, change, watched) for watched, states in collected[intervention].items()]
        for states, applied, watched in [*expected, (untouched[site], lambda values, _: 0 * values, site)]:
            *_, seen = plain_effects(plain, intervention, applied, watched)
            assert states.cases.tolist() == [case for case, vectors in enumerate(seen) for _ in vectors]
            vectors = np.reshape([vector for vectors in seen for vector in vectors], states.values.shape)
            np.testing.assert_allclose(states.values, vectors, atol=1e-4, rtol=1e-4)
