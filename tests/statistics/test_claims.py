"""Marks and findings claim a difference where there is one, and on noise hardly ever."""

import random
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch

import discourse_probe as dp
from discourse_probe.evidence.transfer_matrices import matrices_of, transfer_section
from discourse_probe.exhibits.labels import notes_on
from discourse_probe.exhibits.tables import mark_of
from discourse_probe.extraction.encoder import Encoder
from discourse_probe.extraction.poolings import get_pooling
from discourse_probe.reporting.breakdowns import group_sections
from discourse_probe.reporting.findings import findings_of
from tests.planted_cache import WORDS
from tests.reporting.stored import curves_in, examples, store
from tests.rows import write_splits

RIDGE = {"probe": "ridge", "jobs": 1}


def texts(name, documents=15, sizes=(150, 60, 120)):
    rng = random.Random(name)
    rows = {}
    for split, size in zip(("train", "dev", "test"), sizes, strict=True):
        rows[split] = [
            {
                "text": " ".join(rng.choices(WORDS, k=6)),
                "doc": f"{name}{split}{int(documents * (n / size) ** 1.3)}",
            }
            for n in range(size)
        ]
    return rows


@pytest.fixture
def world(tiny, tokenizer_of):
    """Extracts and labels datasets. A hidden label is the sum of a text's token ids, which no linear model sees."""
    tokenizer = tokenizer_of("wordpiece")

    def labelled(name, seed=None, **sizes):
        rng, rows = random.Random(seed), texts(name, **sizes)
        for row in (row for split in rows.values() for row in split):
            hidden = sum(tokenizer(row["text"])["input_ids"]) % 3
            label = (
                hidden if seed is None else rng.choices(range(3), [5, 3, 2][:: 1 if name == "a" else -1])[0]
            )
            row |= {
                "label": "xyz"[label],
                "half": rng.choice("pq"),
                "cue": hidden if seed is None else rng.randrange(3),
            }
        return write_splits(Path(name), rows)

    def extract(model, family, signals, data):
        def pool(self, batch, layers, poolings, cls):
            pooled = {(layer, pooling): [] for layer in layers for pooling in poolings}
            for row in batch.rows:
                for (layer, pooling), vectors in pooled.items():
                    rng = np.random.default_rng([int(row.key, 16), layer, len(pooling), len(family)])
                    vectors.append(
                        rng.normal(size=(row.vectors(get_pooling(pooling)), 16)).astype(np.float32)
                    )
                    vectors[-1][0, int(row.ids.sum()) % 3] += signals[layer]
            return {key: torch.from_numpy(np.concatenate(vectors)) for key, vectors in pooled.items()}

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Encoder, "pool", pool)
            dp.extract(f"{model}={tiny(family)}", data=data)

    return labelled, extract


def findings(results="results", by=(), **kept):
    curves = curves_in(Path(results), by)
    curves = [curve for curve in curves if all(getattr(curve.experiment, key) == kept[key] for key in kept)]
    return " ".join(sentence for finding in findings_of(curves, []) for sentence in finding.sentences)


def claims(results):
    """Which marks and findings claim a difference. Each is asked for alone, so that no other lessens its chance."""
    options = {"model": "m", "data": "a", **RIDGE}
    layers = dp.probe(by="half", results=f"{results}/plain", **options)
    [best] = [result for result in layers if result.best]
    said = findings(f"{results}/plain", ["half"])
    dp.probe("n", data="a", results=f"{results}/plain", **RIDGE)
    [compared] = dp.compare(model=["m", "n"], results=f"{results}/plain")
    dp.probe(eval_data="b", results=f"{results}/transfer", **options)
    [cell] = curves_in(Path(results, "transfer"))
    dp.probe(erase="cue", layers=2, results=f"{results}/erased", **options)
    return {
        "above the baseline": best.gain["significant"],
        "above it, in words": bool(re.search(r"That is [\d.]+ above", said)),
        "layers differ": not all(result.best or result.like_best for result in layers),
        "above layer 0": " above the embeddings" in said.replace("not above", ""),
        "by group": any(group["gain"]["significant"] for group in best.by["half"].values()),
        "compare": compared.significant,
        "transfer": mark_of(cell) == "†",
        "erasure": "Erasing cue costs" in findings(f"{results}/erased"),
    }


def test_a_planted_effect_is_claimed(world):
    labelled, extract = world
    for model, family, signals in (("m", "bert", [0, 1, 4, 0]), ("n", "distilbert", [0, 0, 0, 0])):
        extract(model, family, signals, [labelled("a"), labelled("b")])
    is_claimed = claims("planted")
    assert is_claimed == dict.fromkeys(is_claimed, True)


@pytest.mark.slow
def test_noise_is_seldom_claimed(world):
    labelled, extract = world
    for model, family in (("m", "bert"), ("n", "distilbert")):
        extract(model, family, [0, 0, 0, 0], [labelled("a"), labelled("b")])
    counts, runs = Counter(), 200
    for seed in range(runs):
        labelled("a", seed)
        labelled("b", seed + runs)
        counts.update({claim: int(is_made) for claim, is_made in claims(f"noise/{seed}").items()})
    assert max(counts.values()) <= 0.06 * runs, counts


def test_too_few_documents_are_never_called_a_tie(world, dprobe):
    """Six documents can beat a baseline, but three comparisons of layers take seven."""
    labelled, extract = world
    extract("m", "bert", [0, 1, 4, 4], labelled("a", documents=6))
    results = dp.probe(**RIDGE)
    assert [(result.like_best, result.documents_needed) for result in results if not result.best] == [
        (False, 7)
    ] * 3
    said = findings()
    assert (
        "Between the layers, there is too little data to test: as one of 3 tests it takes 7 test documents, "
        "and there are 6" in said
    )
    assert "cannot be told" not in said + dprobe("probe", "--probe", "ridge").stdout
    assert [comparison.documents_needed for comparison in dp.compare()] == [7] * 3
    assert "too little data to test" in dprobe("compare").stdout
    assert dp.compare(layers=[0, 2])[0].significant


def test_a_result_is_never_both_significant_and_untestable():
    splits = examples("pair", "xyz", "few")
    for number, outline in enumerate(splits["test"]):
        outline["doc"] = f"d{number * 6 // 100}"
    store("m", "relation", {1: 1.0}, splits=splits, data="few")
    store("m", "relation", {1: 1.0}, data="many")
    said = findings()
    assert (said.count("above the majority baseline"), "too little" in said) == (2, False)


def test_a_grid_is_one_claim():
    for lr in (0.01, 0.03, 0.1):
        store("m", "relation", {1: 0.65}, settings={"lr": lr})
    [tuned] = [curve for curve in curves_in() if curve.tuned]
    assert tuned.verdict.gain.p_corrected == tuned.verdict.gain.p


def test_a_note_names_just_the_results_that_it_is_about():
    for model in "mn":
        for data in "ab":
            store(
                model,
                "relation",
                {1: 0.9},
                data=data,
                notes=["Mind this."] if model + data in ("ma", "nb") else [],
            )
    assert "m, a; n, b: Mind this." in notes_on(curves_in())


def test_two_probes_that_only_guess_are_not_said_to_differ():
    for model, score in (("majority", 0.5), ("worse", 0.2), ("better", 0.8)):
        store(model, "relation", {1: score})
    [guessing], [learning] = (dp.compare(model=[model, "worse"]) for model in ("majority", "better"))
    assert (guessing.p < 0.001, guessing.significant, learning.significant) == (True, False, True)
    assert "neither side is above the trivial baseline" in guessing.notes[-1]


def test_a_probe_that_always_gives_one_label_beats_no_baseline(world):
    """Train's labels tie, and the target has mostly the last."""
    _, extract = world
    source, target = texts("a"), texts("b")
    for rows, labels in ((source, "xyz"), (target, "zzzzzzzy")):
        for split in rows.values():
            for number, row in enumerate(split):
                row["label"] = labels[number % len(labels)]
    for row in source["train"][:30]:
        row["label"] = {"x": "x", "y": "x", "z": "z"}[row["label"]]
    extract("m", "bert", [0] * 4, [write_splits(Path("a"), source), write_splits(Path("b"), target)])
    dp.probe(data="a", eval_data=["a", "b"], **RIDGE)
    curves = curves_in()
    [cell] = [curve for curve in curves if curve.experiment.eval_data]
    assert (cell.baseline_name, cell.baseline, mark_of(cell)) == ("own_majority", 7 / 8, "")
    sheet = next(
        item for item in transfer_section(list(matrices_of(curves))) if item.title.startswith("Matrix")
    )
    assert sheet.footer[0][2:] == pytest.approx([1 / 3, 7 / 8])


def test_of_labels_that_tie_in_train_the_better_on_test_is_the_majority(world):
    _, extract = world
    rows = texts("a")
    for split, labels in (("train", "xy"), ("dev", "xy"), ("test", "xyyy")):
        for number, row in enumerate(rows[split]):
            row["label"] = labels[number % len(labels)]
    extract("m", "bert", [0] * 4, write_splits(Path("a"), rows))
    assert dp.probe(layers=1, **RIDGE)[0].baselines["majority"]["test"] == 0.75


def test_a_finding_says_what_tells_against_it(world):
    labelled, extract = world
    extract("m", "bert", [2, 2, 2, 2], labelled("a"))
    dp.probe(layers=2, control=True, **RIDGE)
    said = findings()
    for part in (
        "only layer 2 was probed",
        "context is not shown to help",
        "bag-of-words 0.",
        "Selectivity is",
    ):
        assert part in said
    assert "best on dev" not in said
    assert "best layer" not in dp.report().methods.read_text()


def test_transfer_panels_by_an_attribute_go_row_by_row(world):
    labelled, extract = world
    extract("m", "bert", [1] * 4, [labelled("b"), labelled("a")])
    for data in "ba":
        dp.probe(data=data, eval_data=["b", "a"], layers=1, **RIDGE)
    chart = next(group_sections(curves_in(by=["half"])))
    cells = ["".join(re.findall(r"\b[ab]\b", panel.title)) for panel in chart.panels]
    assert cells == ["a", "ab", "ba", "b"]


def test_the_same_words_in_another_document_are_a_leak_only_when_read_alone(tiny):
    rows = texts("a")
    for split in rows.values():
        for number, row in enumerate(split):
            row |= {"text": f"he was {row['text']}", "doc": None, "span": [0, 6], "label": "xy"[number % 2]}
    data = write_splits(Path("a"), rows)
    for context, is_leak in (("none", True), ("document", False)):
        dp.extract(tiny("bert"), data=data, context=context)
        [result] = dp.probe(context=context, layers=1, **RIDGE)
        assert any("memorising" in note for note in result.notes) == is_leak
