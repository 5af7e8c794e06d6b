"""The model that was built by hand uses gender and only carries age. Edits must tell the two apart."""

from dataclasses import replace

import numpy as np
import pytest

import discourse_probe as dp
from discourse_probe.intervention.damage import damage, ordinary_cases
from discourse_probe.intervention.edits import Erase, Intervention, RandomControl, Steer, Swap
from discourse_probe.intervention.sites import ANSWER, EditSite, last_token
from discourse_probe.intervention.texts import Case, Text
from tests.hand_built import NOUNS, PRONOUNS, REGIONS, VERBS, WIDTH, save_hand_built, sentences
from tests.intervention.conftest import editor_for
from tests.intervention.plain_hooks import PlainModel

TRAIN = [sentence for sentence in sentences() if sentence.verb in VERBS[:7]]
TEST = [sentence for sentence in sentences() if sentence.verb in VERBS[7:]]
OTHER = {"male": "female", "female": "male", "old": "young", "young": "old"}
SITE = EditSite(1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_hand_built(tmp_path_factory.mktemp("hand-built"))


@pytest.fixture
def editor(folder):
    with editor_for(folder) as editor:
        yield editor


def text_of(sentence, gender=None):
    return Text(REGIONS, sentence.regions(PRONOUNS[gender or sentence.gender]), ("pronoun",))


def signs(rows, attribute):
    return np.array([1.0 if getattr(row, attribute) in ("male", "old") else -1.0 for row in rows])


def margins(editor, interventions, differing="gender"):
    """Under each intervention, by how many nats the right pronoun is preferred. The source differs in one way."""
    cases = []
    for sentence in TEST:
        other = sentence._replace(**{differing: OTHER[getattr(sentence, differing)]})
        other = other._replace(noun=NOUNS[other.gender, other.age][0])
        for gender in (sentence.gender, OTHER[sentence.gender]):
            cases.append(Case(text_of(sentence, gender), text_of(other, gender)))
    effects = dict(editor.sweep(cases, interventions))
    return [effects[member].logprobs.reshape(-1, 2) @ [1, -1] for member in interventions]


def direction(editor, attribute):
    """Half the difference between the means of the two classes."""
    states = editor.states(list(map(text_of, TRAIN)), [SITE])[SITE].values
    return signs(TRAIN, attribute) @ states / len(TRAIN)


def eraser(editor, attribute):
    return Erase.fit(editor.states(list(map(text_of, TRAIN)), [SITE])[SITE], signs(TRAIN, attribute)[:, None])


def class_distance(states, attribute):
    return np.linalg.norm(signs(TEST, attribute) @ states.values / len(TEST))


def test_both_can_be_read_and_erased_and_only_one_is_missed(editor):
    gender, age = (Intervention(SITE, eraser(editor, attribute)) for attribute in ("gender", "age"))
    texts = list(map(text_of, TEST))
    untouched = editor.states(texts, editor.sites())
    erased = dict(editor.states_after(list(map(Case, texts)), [gender, age]))
    for attribute, its_erasure, other_erasure in (("gender", gender, age), ("age", age, gender)):
        assert class_distance(untouched[EditSite(0)], attribute) < 1e-6
        for site in editor.sites(layers=[1, 2, 3]):
            assert class_distance(untouched[site], attribute) > 0.9
            assert class_distance(erased[its_erasure][site], attribute) < 0.01
            assert class_distance(erased[other_erasure][site], attribute) > 0.9

    nothing, control = (
        Intervention(SITE, Steer(np.zeros(WIDTH))),
        Intervention(SITE, RandomControl(gender.edit, 0)),
    )
    usual, without_gender, without_age, at_random = margins(editor, [nothing, gender, age, control])
    assert usual.min() > 3.5
    assert abs(without_gender.mean()) < 0.05
    assert without_age.mean() == pytest.approx(usual.mean(), abs=0.01)
    assert at_random.min() > 2


def test_swaps_follow_gender_from_the_noun_through_one_head_and_one_mlp(editor):
    sites = editor.sites([last_token(region) for region in REGIONS[:3]])
    for component in ("attention", "mlp", "heads"):
        sites += editor.sites([last_token("connective")], component)
    swaps = [Intervention(site, Swap()) for site in sites]
    reversing = {
        site for site, margin in zip(sites, margins(editor, swaps), strict=True) if margin.min() < 3.5
    }
    at_because = EditSite(1, last_token("connective"))
    assert reversing == {
        EditSite(0, last_token("subject")),
        *(replace(at_because, layer=layer) for layer in (1, 2, 3)),
        replace(at_because, component="attention"),
        replace(at_because, component="heads", head=0),
        replace(at_because, layer=2, component="mlp"),
    }
    assert np.min(margins(editor, swaps, differing="age")) > 3.5


def test_only_the_direction_of_gender_swaps_and_steers_the_pronoun(editor):
    gender, age = direction(editor, "gender"), direction(editor, "age")
    edits = [Swap(gender[None]), Swap(age[None]), Steer(-2 * gender), Steer(-2 * age)]
    along_gender, along_age, steered, aged = margins(editor, [Intervention(SITE, edit) for edit in edits])
    assert along_gender.max() < -3.5
    assert (steered * signs(TEST, "gender")).max() < -3
    assert min(along_age.min(), aged.min()) > 3.3


def test_damage_is_the_added_loss_of_drawn_words(language_model):
    folder, model, tokenizer = language_model("gpt2")
    texts = ["it was in the house", "Word", "we are not of it", "a man"]
    text_numbers, cases = ordinary_cases(texts, words_per_text=2, seed=0)
    assert text_numbers.tolist() == [0, 0, 2, 2, 3]
    for number, (base, source) in zip(text_numbers, cases, strict=True):
        assert "".join(base.regions) == texts[number] != "".join(source.regions)

    swap = Swap()
    interventions = [
        Intervention(EditSite(1, where), swap) for where in (last_token("a"), last_token("b"), ANSWER)
    ]
    measured = dict(damage(editor_for(folder), texts, interventions, words_per_text=2))
    plain, added, tokens = PlainModel("gpt2", model, tokenizer), 0, 0
    for pair in cases:
        base, source = (replace(text, regions=tuple(map(str.strip, text.regions))) for text in pair)
        added += plain.logprob(base) - plain.effect(Case(base, source), SITE, lambda old, new: new - old)[0]
        tokens += len(plain.runs(base)[0].reads)
    assert [measured[member].added_loss for member in interventions] == pytest.approx(
        [added / tokens] * 3, abs=1e-4
    )
    with pytest.raises(dp.DprobeError, match="at least two ordinary texts"):
        ordinary_cases(texts[:2], 2, 0)


def test_words_are_drawn_from_text_without_spaces():
    _, cases = ordinary_cases(["今天下雨了", "我们用GPT2看书"], words_per_text=9, seed=0)
    assert sorted(base.regions[1] for base, _ in cases) == sorted([*"天下雨了们用看书", "GPT2"])
