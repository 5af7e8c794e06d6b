"""Every way of writing the same spans gives the same span F1."""

import random
from pathlib import Path

import pytest

import discourse_probe as dp
from discourse_probe.tasks.metrics import whole_sample
from discourse_probe.tasks.tags import SHAPE, Tagged, TagsMetrics

SCHEMES = {"BIO": "BIIB", "BIOES": "BIES", "BIEO": "BIEB", "BILOU": "BILU", "BMES": "BMES", "BMEWO": "BMEW"}
"""The letters of a span's first, inner and last words, and of a span of one word."""
FORMS = ["{letter}-{type}", "{type}-{letter}", "{letter}_{type}", "{type}_{letter}", "{letter}:{type}"]


def random_spans(rng, length):
    chosen, start = set(), rng.randrange(2)
    while start < length:
        last = min(length - 1, start + rng.choice([0, 0, 1, 3]))
        chosen.add((start, last, rng.choice(["PER", "ARG-TMP"])))
        start = last + rng.choice([1, 1, 2])
    return chosen


def written(spans, length, letters, form):
    tags = ["O"] * length
    for first, last, span_type in spans:
        span_letters = (
            letters[3] if first == last else letters[0] + letters[1] * (last - first - 1) + letters[2]
        )
        tags[first : last + 1] = [form.format(letter=letter, type=span_type) for letter in span_letters]
    return tags


@pytest.mark.parametrize("case", [str.upper, str.lower])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_span_f1_is_that_of_the_spans_themselves(scheme, case):
    rng = random.Random(0)
    gold, predicted = ([random_spans(rng, 7) for _ in range(60)] for _ in range(2))
    matches = sum(len(right & guess) for right, guess in zip(gold, predicted, strict=True))
    expected = 2 * matches / sum(map(len, gold + predicted))
    for form in FORMS:
        gold_tags, predicted_tags = (
            [list(map(case, written(spans, 7, SCHEMES[scheme], form))) for spans in side]
            for side in (gold, predicted)
        )
        metric = SHAPE.metrics.main_metric({"train": gold_tags})
        assert metric == "span_f1"
        [score] = SHAPE.metrics.main_score(metric, gold_tags, predicted_tags, whole_sample)
        assert score == pytest.approx(expected)


def test_other_tag_sets_are_not_taken_for_spans():
    def metric(tags):
        return SHAPE.metrics.main_metric({"train": [tags.split()]})

    for tags in ("B M E S", "PER-I LOC-I O", "i-per o", "B-NN M-NN E-NN S-VV"):
        assert metric(tags) == "span_f1", tags
    penn, twitter, peking = "NN IN SYM LS -LRB- , PRP$", "N O S L M E U V", "b e i l m n o s u v w"
    for tags in (penn, twitter, peking, "N-S V-I", "S M L", r"S/NP S\NP N", "PER LOC O", "B-PER PER-I O"):
        assert metric(tags) == "accuracy", tags


def test_bare_types_among_o_are_said_to_get_accuracy():
    [note] = SHAPE.reading.doubts({"train": [Tagged(tuple("abcd"), ("O", "O", "PER", "LOC"))]})
    assert "'I-LOC'" in note


def test_a_result_that_was_scored_by_accuracy_opens_and_is_not_reused(tiny, monkeypatch):
    rng, sentences = random.Random(0), []
    for _ in range(80):
        tags = written(random_spans(rng, 6), 6, "BMES", FORMS[0])
        words = rng.choices(["the", "he", "it", "but", "for", "that"], k=6)
        sentences.append("".join(f"{word}\t{tag}\n" for word, tag in zip(words, tags, strict=True)))
    Path("bmes.conll").write_text("\n".join(sentences))
    dp.extract(tiny("bert"), data="bmes.conll")
    # Only the tables are read, and rendering the figures would take most of the time.
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, file, **options: file.write(b"figure"))
    options = {"probe": "ridge", "layers": 1, "jobs": 1}
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(TagsMetrics, "main_metric", lambda self, answers: "accuracy")
        earlier_release.setattr(TagsMetrics, "scoring_key", lambda self, answers: [])
        [old] = dp.probe(**options)
        tables = [table["section"] for table in dp.report().tables]
    [opened] = dp.load_results()
    assert (opened.metric, opened.test) == ("accuracy", old.test)
    assert [table["section"] for table in dp.report().tables] == tables
    [new] = dp.probe(**options)
    assert (new.metric, new.test) == ("span_f1", new.scores["test"]["span_f1"])
    assert Path(new.path).parent != Path(old.path).parent
