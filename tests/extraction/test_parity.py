"""Cached features equal a plain unbatched pass, for every family."""

from itertools import chain, product
from pathlib import Path

import numpy as np
import pytest
import torch

from discourse_probe import add_data, extract, load_features
from discourse_probe.models import kernels, onednn, placement
from tests.grids import sampled
from tests.plain import Plain
from tests.rows import sample_rows, write_splits
from tests.tiny import FAMILIES

QUICK_BATCHES = {("llama", 1), *product(["bert", "convbert", "gpt2", "bart", "t5"], [8192])}

every_family = pytest.mark.parametrize("family", FAMILIES)


def every_family_with_quick(*families):
    return pytest.mark.parametrize("family", sampled(FAMILIES, quick=families))


def assert_same(cached, expected):
    # The cache holds float16, which has 11 bits.
    np.testing.assert_allclose(cached, torch.stack(list(expected)).numpy(), rtol=1e-3, atol=2e-4)


def sequences(row):
    if "left" in row:
        return [[row["left"], row["right"]]]
    if "context" in row:
        return [[" ".join(row["context"]), candidate] for candidate in row["candidates"]]
    return [row["sentences"]]


@pytest.mark.parametrize(
    ("family", "budget"),
    [
        pytest.param(*case, marks=() if case in QUICK_BATCHES else pytest.mark.slow)
        for case in product(FAMILIES, [8192, 1])
    ],
)
def test_standard_features_whatever_the_batch(family, budget, device, tiny, monkeypatch):
    monkeypatch.setitem(placement.TOKEN_BUDGETS, device, budget)
    plain = Plain(tiny(family))
    rows_by_task = {task: sample_rows(task, 5)["train"] for task in ("connective", "cloze", "ordering")}
    for task, rows in rows_by_task.items():
        add_data("mine", write_splits(Path(task), rows), task=task)
    extractions = {done.task: done for done in extract(tiny(family), max_tokens=200, device=device)}
    for task, rows in rows_by_task.items():
        done = extractions[task]
        passes = [plain.standard(texts, task != "ordering") for row in rows for texts in sequences(row)]
        assert done.layers == list(range(len(passes[0][0])))
        if task != "ordering":
            assert ("cls" in done.poolings) == (family not in ("gpt2", "llama", "t5"))
            assert ("last" in done.poolings) == (family in ("gpt2", "llama", "bart", "t5"))
        stored = {
            name: load_features(tiny(family), task, all_layers=True, pooling=name) for name in done.poolings
        }
        for layer in done.layers:
            means = [[states[layer, tokens].mean(0) for tokens in places] for states, places in passes]
            expected = {
                "mean": chain(*means) if task == "ordering" else map(torch.cat, means),
                "cls": [states[layer, 0] for states, _ in passes],
                "last": [states[layer, -1] for states, _ in passes],
            }
            for pooling in done.poolings:
                assert_same(stored[pooling][layer], expected[pooling])


@every_family_with_quick("roberta", "llama", "bart")
def test_standard_token_features(family, tiny, tmp_path):
    plain = Plain(tiny(family))
    rows = sample_rows("segmentation", 3)["train"]
    [done] = extract(tiny(family), data=write_splits(tmp_path / "data", rows))
    passes = [plain.standard(["".join(row["units"])], as_pair=False) for row in rows]
    stored = load_features(tiny(family), "segmentation", all_layers=True)
    for layer in done.layers:
        assert_same(stored[layer], torch.cat([states[layer, places[0]] for states, places in passes]))


@every_family_with_quick("bert", "gpt2", "bart", "t5")
def test_paper_features_are_those_of_a_model_cut_off(family, tiny, tmp_path):
    plain = Plain(tiny(family))
    rows = sample_rows("relation", 20)["train"]
    [done] = extract(
        tiny(family), data=write_splits(tmp_path / "data", rows), task="connective", protocol="paper"
    )
    texts = [(plain.ids(row["left"].lower()), plain.ids(row["right"].lower())) for row in rows]
    assert max(len(left) for left, _ in texts) > 25 < max(len(right) for _, right in texts)
    for layer in done.layers[1:]:
        expected = []
        for left, right in texts:
            if family in ("bert", "albert"):
                cls, sep = plain.tokenizer.cls_token_id, plain.tokenizer.sep_token_id
                left, right = [cls, *left[-23:], sep], [*right[:24], sep]
                expected.append(plain.cut_off(layer, left + right, [0] * len(left) + [1] * len(right))[0])
            else:
                parts = plain.cut_off(layer, left[-25:] + right[:25]).split(
                    [len(left[-25:]), len(right[:25])]
                )
                expected.append(torch.cat([part.mean(0) for part in parts]))
        assert_same(load_features(tiny(family), "connective", layer=layer), expected)


def test_paper_means_of_bert_are_a_pass_without_special_tokens(tiny, tmp_path):
    plain = Plain(tiny("bert"))
    rows = sample_rows("connective", 5)["train"]
    data = write_splits(tmp_path / "data", rows)
    extract(tiny("bert"), data=data, protocol="paper")
    [done] = extract(tiny("bert"), data=data, protocol="paper", pooling="mean")
    assert done.encoded > 0
    expected = []
    for row in rows:
        left, right = plain.ids(row["left"]), plain.ids(row["right"])
        parts = plain.cut_off(2, left + right).split([len(left), len(right)])
        expected.append(torch.cat([part.mean(0) for part in parts]))
    assert_same(load_features(tiny("bert"), "pair", layer=2, pooling="mean"), expected)
    assert load_features(tiny("bert"), "pair", layer=2).shape == (5, 16)


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_paper_segmentation_reads_the_first_tokens_unit_by_unit(family, tiny, tmp_path):
    plain = Plain(tiny(family))
    units = [unit for row in sample_rows("segmentation", 4)["train"] for unit in row["units"]]
    extract(tiny(family), data=write_splits(tmp_path / "data", [{"units": units}]), protocol="paper")
    ids = [token for unit in units for token in plain.ids(unit.strip().lower())]
    assert len(ids) > 512
    assert_same(load_features(tiny(family), "segmentation", layer=2), plain.cut_off(2, ids[:512]))


@every_family
@pytest.mark.parametrize("protocol", ["standard", "paper"])
@pytest.mark.slow
def test_stopping_early_changes_no_feature(family, protocol, tiny, tmp_path):
    data = write_splits(tmp_path / "data", sample_rows("connective", 4))
    [whole] = extract(tiny(family), data=data, protocol=protocol, cache="whole")
    for layer in whole.layers[:-1]:
        extract(tiny(family), data=data, protocol=protocol, layers=layer, cache="part")
        part, full = (load_features(tiny(family), "pair", layer=layer, cache=c) for c in ("part", "whole"))
        np.testing.assert_allclose(part, full, rtol=1e-3, atol=2e-4)


@pytest.mark.parametrize(
    ("family", "block"), [("bert", "BertLayer"), ("gpt2", "GPT2Block"), ("t5", "T5Block")]
)
def test_blocks_after_the_deepest_layer_do_not_run(family, block, tiny, tmp_path):
    data = write_splits(tmp_path / "data", [{"left": "one two " * 15, "right": "three", "label": "a"}])
    ran = set()

    def note(module, args):
        if type(module).__name__ == block and args[0].shape[1] > 30:  # longer than any trial
            ran.add(module)

    with torch.nn.modules.module.register_module_forward_pre_hook(note):
        extract(tiny(family), data=data, layers=1)
    assert len(ran) == 1


@pytest.mark.parametrize(
    "family", sampled(["bert", "albert", "distilbert", "gpt2", "llama", "t5"], quick=["bert", "gpt2"])
)
def test_onednn_gives_the_same_features(family, tiny, monkeypatch):
    if not onednn.has_avx512_kernel(torch.float32):
        pytest.skip("oneDNN is used only with AVX-512")
    options, calls, kernel = {"task": "relation", "limit": 6, "device": "cpu"}, [], onednn.linear
    extract(tiny(family), **options)
    monkeypatch.setattr(kernels, "SMALLEST_WEIGHT", 1)
    monkeypatch.setattr(onednn, "linear", lambda *args: calls.append(1) or kernel(*args))
    extract(tiny(family), cache="fast", **options)
    plain, fast = (
        load_features(tiny(family), "relation", layer=3, cache=cache) for cache in ("cache", "fast")
    )
    assert len(calls) > 25  # more than the trial's, so the kernels stayed
    np.testing.assert_allclose(fast, plain, atol=1e-3, rtol=2e-3)
