"""Measure both stages on a CPU, each against a yardstick that runs beside it. Run nothing else meanwhile.

DATA is the folder dissent/data/data_en of github.com/fajri91/discourse_probing.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
import transformers

import discourse_probe

MODEL = "bert-base-uncased"
LAYERS, SEEDS = range(12), range(1, 4)  # with layer 0, which dprobe would add as a baseline
EPOCHS, BATCH_SIZE = 20, 64


def product_rates(seconds: float = 4.0) -> dict[str, float]:
    """The sustained float32 FLOP/s of a 1024 x 768 x 3072 product, in torch and in NumPy."""
    left, right, out = torch.rand(1024, 768), torch.rand(768, 3072), torch.empty(1024, 3072)
    products = {
        "torch": lambda: torch.mm(left, right, out=out),
        "numpy": lambda: np.matmul(left.numpy(), right.numpy(), out=out.numpy()),
    }
    rates = {}
    for name, product in products.items():
        product()
        start, count = time.perf_counter(), 0
        while time.perf_counter() - start < seconds:
            product()
            count += 1
        rates[name] = count * 2 * 1024 * 768 * 3072 / (time.perf_counter() - start)
    return rates


def extraction(where: dict[str, Any]) -> None:
    """Extract in slices, with the yardstick between them: a shared machine's speed drifts within minutes."""
    config = transformers.AutoConfig.from_pretrained(MODEL)
    weights = 4 * config.hidden_size**2 + 2 * config.hidden_size * config.intermediate_size
    flops_per_token = 2 * weights * config.num_hidden_layers  # attention's own products are not counted
    rates, done = [product_rates()], []
    for limit in (600, 2000, 4000, 6000, 8000, None):
        done += discourse_probe.extract(MODEL, limit=limit, device="cpu", **where)
        rates.append(product_rates())
    tokens, seconds = sum(record.tokens for record in done), sum(record.seconds for record in done)
    ours = tokens * flops_per_token / seconds
    print(
        f"extraction: {tokens:,} tokens in {seconds:.0f} s, {tokens / seconds:.0f}/s, {ours / 1e9:.0f} GFLOP/s"
    )
    for name in rates[0]:
        own = [rate[name] / 1e9 for rate in rates]
        spread = f"{fmean(own):.0f} GFLOP/s, from {min(own):.0f} to {max(own):.0f}"
        print(f"  {ours / 1e9 / fmean(own):.0%} of {name}'s matrix-product rate ({spread})", flush=True)


def plain_probe(features: dict[str, torch.Tensor], labels: dict[str, torch.Tensor], seed: int) -> float:
    """One probe as it is usually written. Returns its test accuracy at the best dev epoch."""
    torch.manual_seed(seed)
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
    for _ in range(EPOCHS):
        model.train()
        for batch in torch.randperm(len(inputs)).split(BATCH_SIZE):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(model(inputs[batch]), targets[batch]).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            schedule.step()
        model.eval()
        if (dev := accuracy("dev")) > best_dev:
            best_dev, test = dev, accuracy("test")
    return test


def probing(where: dict[str, Any], results: Path) -> None:
    """Neither side stops early, so both take the same steps."""
    options = {**where, "results": results, "layers": "0-11", "seeds": len(SEEDS), "device": "cpu"}
    options |= {"epochs": EPOCHS, "patience": EPOCHS, "batch-size": BATCH_SIZE}
    command = [sys.executable, "-m", "discourse_probe", "probe", "--model", MODEL, "--json"]
    start = time.perf_counter()
    output = subprocess.check_output(command + [f"--{name}={value}" for name, value in options.items()])
    ours, our_scores = time.perf_counter() - start, [result["test"] for result in json.loads(output)]

    names = {
        split: [example["label"] for example in discourse_probe.load_examples(MODEL, split=split, **where)]
        for split in ("train", "dev", "test")
    }
    classes = sorted(set(names["train"]))
    labels = {split: torch.tensor([classes.index(name) for name in own]) for split, own in names.items()}
    plain, plain_scores = 0.0, []
    for layer in LAYERS:
        features = {
            split: torch.from_numpy(discourse_probe.load_features(MODEL, split=split, layer=layer, **where))
            for split in names
        }
        start = time.perf_counter()
        plain_scores += [plain_probe(features, labels, seed) for seed in SEEDS]
        plain += time.perf_counter() - start
    print(
        f"{len(our_scores)} probes: {ours:.1f} s for the whole command, mean accuracy {fmean(our_scores):.3f}"
    )
    print(f"  a plain torch loop: {plain:.1f} s for training alone, mean accuracy {fmean(plain_scores):.3f}")
    print(f"  {plain / ours:.1f} times as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, help="a new folder to keep the features in")
    args = parser.parse_args()
    if args.cache and args.cache.exists():
        parser.error("--cache must be a new folder, or there would be nothing to extract")
    with tempfile.TemporaryDirectory() as scratch:
        cache = args.cache or Path(scratch, "cache")
        where = {"data": args.data, "task": "connective", "protocol": "paper", "cache": cache}
        print(f"torch {torch.__version__}, {torch.get_num_threads()} threads")
        extraction(where)
        probing(where, Path(scratch, "results"))


if __name__ == "__main__":
    main()
