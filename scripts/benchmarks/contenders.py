"""One measurement, in a process of its own: contenders.py FUNCTION JSON. No time includes loading a model."""

import json
import math
import sys
import time
from typing import Any

import numpy as np
import torch

Figures = dict[str, float]
EPOCHS, BATCH_SIZE = 20, 64


def extract(share: bool = True, **options: Any) -> Figures:
    import discourse_probe
    from discourse_probe.extraction import encoder

    if not share:
        encoder.keeps_branches_apart = lambda *_: False
    [done] = discourse_probe.extract(device="cpu", **options)
    return {"seconds": done.seconds, "examples": done.encoded, "tokens": done.tokens}


def minicons(model: str, texts: str) -> Figures:
    """Every layer's mean, in batches of 32. It writes nothing."""
    from minicons import cwe

    encoder, lines = cwe.CWE(model), _lines(texts)
    start = time.perf_counter()
    with torch.no_grad():
        for at in range(0, len(lines), 32):
            _, states = encoder.encode_text(lines[at : at + 32], "all")
            torch.stack([state.sum(dim=1) for state in states])
    return {"seconds": time.perf_counter() - start}


def neurox(model: str, texts: str, out: str) -> Figures:
    """Its own loop, which takes one text at a time and writes every word's states to HDF5."""
    from neurox.data.extraction import transformers_extractor as extractor

    loaded = extractor.get_model_and_tokenizer(model)
    extractor.get_model_and_tokenizer = lambda *_, **__: loaded
    start = time.perf_counter()
    extractor.extract_representations(
        model, texts, f"{out}/states.hdf5", aggregation="average", output_type="hdf5"
    )
    return {"seconds": time.perf_counter() - start}


def sorted_loop(model: str, texts: str) -> Figures:
    """Every layer's mean from transformers, in batches of 32 that are sorted by length. It writes nothing."""
    import transformers

    body = transformers.AutoModel.from_pretrained(model)
    tokenizer, lines = transformers.AutoTokenizer.from_pretrained(model), _lines(texts)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    start = time.perf_counter()
    by_length = sorted(tokenizer(lines)["input_ids"], key=len)
    for at in range(0, len(lines), 32):
        batch = tokenizer.pad({"input_ids": by_length[at : at + 32]}, return_tensors="pt")
        weights = batch["attention_mask"] / batch["attention_mask"].sum(dim=1, keepdim=True)
        with torch.inference_mode():
            states = body(**batch, output_hidden_states=True).hidden_states
        torch.stack([weights[:, None] @ state for state in states])
    return {"seconds": time.perf_counter() - start}


def plain_loop(layer: int, scale: int, **where: Any) -> Figures:
    """One probe as it is usually written, with its time multiplied by ``scale``."""
    import transformers

    features, labels = _data(layer, where)
    for split in features:
        features[split], labels[split] = torch.from_numpy(features[split]), torch.from_numpy(labels[split])
    inputs, targets = features["train"], labels["train"]
    model = torch.nn.Sequential(
        torch.nn.Dropout(0.2), torch.nn.Linear(inputs.shape[1], int(targets.max()) + 1)
    )
    optimiser = torch.optim.Adam(model.parameters(), lr=1e-3)
    steps = EPOCHS * math.ceil(len(inputs) / BATCH_SIZE)
    schedule = transformers.get_linear_schedule_with_warmup(optimiser, steps // 10, steps)

    def accuracy(split: str) -> float:
        with torch.no_grad():
            return float((model(features[split]).argmax(1) == labels[split]).float().mean())

    best_dev, test = -1.0, 0.0
    start = time.perf_counter()
    for _ in range(EPOCHS):
        model.train()
        for batch in torch.randperm(len(inputs)).split(BATCH_SIZE):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(model(inputs[batch]), targets[batch]).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            schedule.step()
        model.eval()
        dev = accuracy("dev")
        if dev > best_dev:
            best_dev, test = dev, accuracy("test")
    return {"seconds": scale * (time.perf_counter() - start), "accuracy": test}


def scikit_learn(layer: int, scale: int, **where: Any) -> Figures:
    """Logistic regression with its defaults, with its time multiplied by ``scale``."""
    from sklearn.linear_model import LogisticRegression

    features, labels = _data(layer, where)
    start = time.perf_counter()
    model = LogisticRegression().fit(features["train"], labels["train"])
    accuracy = model.score(features["test"], labels["test"])
    return {"seconds": scale * (time.perf_counter() - start), "accuracy": accuracy}


def tuned_scikit_learn(layer: int, scale: int, **where: Any) -> Figures:
    """The same on standardised features, going up through C with warm starts until dev stops gaining."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    features, labels = _data(layer, where)
    start = time.perf_counter()
    scaler = StandardScaler().fit(features["train"])
    scaled = {split: scaler.transform(values) for split, values in features.items()}
    model, best_dev, accuracy = LogisticRegression(warm_start=True, max_iter=1000), -1.0, 0.0
    for inverse_penalty in (1e-4, 1e-3, 1e-2, 1e-1, 1):
        model.set_params(C=inverse_penalty).fit(scaled["train"], labels["train"])
        dev = model.score(scaled["dev"], labels["dev"])
        if dev <= best_dev:
            break
        best_dev, accuracy = dev, model.score(scaled["test"], labels["test"])
    return {"seconds": scale * (time.perf_counter() - start), "accuracy": accuracy}


def load_features(layer: int, **where: Any) -> Figures:
    """One layer of all three splits, with the imports that the first call needs."""
    import discourse_probe

    start = time.perf_counter()
    for split in ("train", "dev", "test"):
        discourse_probe.load_features(split=split, layer=layer, **where)
    return {"seconds": time.perf_counter() - start}


def no_cache(model: str, texts: str, layer: int, scale: float) -> Figures:
    """A slice of one epoch in which the model, cut after a layer, reads each batch again."""
    import transformers

    body = transformers.AutoModel.from_pretrained(model, num_hidden_layers=layer)
    tokenizer, lines = transformers.AutoTokenizer.from_pretrained(model), _lines(texts)
    head = torch.nn.Linear(body.config.hidden_size, 15)
    optimiser = torch.optim.Adam(head.parameters())
    start = time.perf_counter()
    for at in range(0, len(lines), BATCH_SIZE):
        batch = tokenizer(
            lines[at : at + BATCH_SIZE], padding=True, truncation=True, max_length=50, return_tensors="pt"
        )
        with torch.no_grad():
            features = body(**batch).last_hidden_state[:, 0]
        optimiser.zero_grad()
        head(features).logsumexp(dim=1).mean().backward()
        optimiser.step()
    return {"seconds": scale / len(lines) * (time.perf_counter() - start)}


def _lines(path: str) -> list[str]:
    with open(path, encoding="utf-8") as file:
        return file.read().splitlines()


def _data(layer: int, where: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    import discourse_probe

    features, labels, classes = {}, {}, []
    for split in ("train", "dev", "test"):
        names = [example["label"] for example in discourse_probe.load_examples(split=split, **where)]
        if split == "train":
            classes = sorted(set(names))
        features[split] = discourse_probe.load_features(split=split, layer=layer, **where)
        labels[split] = np.array([classes.index(name) for name in names])
    return features, labels


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
