import weakref
from pathlib import Path

import pytest
import torch
import transformers as hf

from discourse_probe import compare, extract, finetune, probe
from discourse_probe.extraction import encoder
from discourse_probe.finetuning import model as tuning
from discourse_probe.probing.randomness import draw_epoch, initial_weights
from discourse_probe.probing.solvers import gradient_descent
from tests import tiny as tiny_models
from tests.planted_cache import LABELS, pair_rows
from tests.rows import write_splits


def files(*folders):
    return {
        path: path.read_bytes() for folder in folders for path in Path(folder).rglob("*") if path.is_file()
    }


@pytest.mark.parametrize(("tokens_at_once", "class_weight"), [(2048, None), (40, "balanced")])
def test_it_follows_a_plain_loop_over_a_model_of_k_layers(
    tokens_at_once, class_weight, tokenizer_of, monkeypatch
):
    still = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    tiny_models.make_model("bert", **still).save_pretrained("model")
    tokenizer = tokenizer_of("wordpiece")
    tokenizer.save_pretrained("model")
    rows, losses, loss_of = pair_rows((20, 10, 30)), [], gradient_descent.item_losses
    monkeypatch.setattr(tuning, "_TOKENS_AT_ONCE", tokens_at_once)
    monkeypatch.setattr(gradient_descent, "item_losses", lambda *a: losses.append(loss_of(*a)) or losses[-1])
    options = {"layers": 2, "pooling": "cls", "seeds": 1, "lr": 0.003, "batch_size": 5, "dropout": 0}
    [result] = finetune(
        "model", data=write_splits(Path("pairs"), rows), device="cpu", class_weight=class_weight, **options
    )

    model, head = hf.AutoModel.from_pretrained("model", num_hidden_layers=2), torch.nn.Linear(16, 3)
    for parameter, start in zip(head.parameters(), initial_weights(1, [16, 3]), strict=True):
        parameter.data = torch.from_numpy(start).reshape(parameter.shape)
    weights = [*model.parameters(), *head.parameters()]
    groups = [{"params": w, "weight_decay": 0.01 * (w.dim() > 1)} for w in weights]
    optimiser = torch.optim.AdamW(groups, lr=0.003)
    schedule = hf.get_linear_schedule_with_warmup(optimiser, 1, 12)

    def logits(some):
        texts = ([row[side] for row in some] for side in ("left", "right"))
        inputs = tokenizer(*texts, padding=True, return_tensors="pt", return_token_type_ids=True)
        return head(model(**inputs).last_hidden_state[:, 0])

    expected, predictions = [], {}
    counts = torch.tensor([sum(row["label"] == label for row in rows["train"]) for label in LABELS])
    label_weights = 20 / 3 / counts if class_weight else torch.ones(3)
    for epoch in (1, 2, 3):
        for chosen in draw_epoch(1, epoch, torch.arange(21).numpy(), 5).items.reshape(4, 5):
            some = [rows["train"][index] for index in chosen]
            targets = torch.tensor([LABELS.index(row["label"]) for row in some])
            expected.append(torch.nn.functional.cross_entropy(logits(some), targets, reduction="none"))
            optimiser.zero_grad()
            (expected[-1] * label_weights[targets]).mean().backward()
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimiser.step()
            schedule.step()
        predictions[epoch] = [LABELS[code] for code in logits(rows["test"]).argmax(1)]
    torch.testing.assert_close(torch.stack(losses), torch.stack(expected), atol=1e-4, rtol=1e-4)
    assert result.predictions() == predictions[result.epoch]


def test_it_learns_what_the_frozen_layer_lacks_and_leaves_cache_and_model_alone(tiny, capsys):
    data, model = write_splits(Path("pairs"), pair_rows()), f"m={tiny('bert')}"
    extract(model, data=data, layers=1)
    frozen = probe(pooling="cls", seeds=1, epochs=10, lr=0.02, jobs=1)
    before = files("cache", tiny("bert"))
    options = {
        "data": data,
        "layers": 1,
        "pooling": "cls",
        "seeds": 1,
        "lr": 0.02,
        "epochs": 15,
        "patience": 15,
    }
    tuned = finetune(model, **options)
    assert files("cache", tiny("bert")) == before
    assert Path(tuned[0].path).parents[1] == Path(frozen[0].path).parents[1]
    [comparison] = compare(probe=["finetune", "linear"], layers=1)
    assert (tuned[0].test > 0.9, comparison.significant, comparison.difference > 0) == (True, True, True)
    assert finetune(model, **options) == tuned
    assert "Reused 1 stored result" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("family", "protocol", "layers"),
    [("albert", "paper", "0,2"), ("gpt2", "standard", "1"), ("t5", "standard", "3")],
)
@pytest.mark.slow
def test_every_shape_runs_and_a_seed_repeats(family, protocol, layers, tiny, device):
    tasks = ["nsp", "ordering", "relation", "segmentation"]
    options = {
        "task": tasks,
        "protocol": protocol,
        "layers": layers,
        "limit": 5,
        "max_tokens": 40,
        "seeds": 1,
    }
    first, again = (finetune(tiny(family), epochs=1, device=device, results=name, **options) for name in "ab")
    assert [result.task for result in first if result.layer == int(layers[-1])] == tasks
    assert all(len(result.predictions()) == 5 for result in first)
    if device == "cpu":
        assert [result.predictions() for result in again] == [result.predictions() for result in first]
    assert not Path("cache").exists()


def test_a_diverging_run_is_reported(tiny, dprobe):
    words = ("--task", "cloze", "--layers", 1, "--seeds", 1, "--lr", "1e30", "--limit", 20)
    done = dprobe("finetune", "--model", tiny("bert"), *words)
    assert "failed" in done.stdout
    assert "1 probe failed" in done.stderr


def test_each_model_is_freed_before_the_next_is_loaded(tiny, monkeypatch):
    models, alive, real = [], [], encoder.load_weights

    def load_weights(*arguments):
        alive.append(sum(model() is not None for model in models))
        model = real(*arguments)
        models.append(weakref.ref(next(model.parameters())))
        return model

    monkeypatch.setattr(encoder, "load_weights", load_weights)
    finetune(tiny("gpt2"), task="cloze", layers="1,2", seeds=2, epochs=1, limit=5)
    assert alive == [0] * 4
