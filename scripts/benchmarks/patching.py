"""Activation patching."""

import json
import random
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measuring import Bench, Figures, contender, ratio
from discourse_probe.data.fetching.implicit_causality import read_implicit_causality

PEERS = (
    "transformer-lens==4.5.0",
    "pyvene==0.1.8",
    "transformers==5.23.0",  # the newest that TransformerLens takes
    "beartype==0.23.1",
    "einops==0.8.2",
    "fancy-einsum==0.0.3",
    "jaxtyping==0.3.11",
    "typeguard==4.8.0",
    "wadler-lindig==0.1.8",
)
ITEMS, ITEMS_BY_HEAD = 48, 4
ITEMS_FOR_MEMORY = 64
AGREEMENT = 1e-3
"""Between a peer's logit difference and dprobe's, for any item at any site."""

Item = tuple[Sequence[str], Sequence[str]]
"""The regions of a base, and those of its source."""


def patching(bench: Bench) -> None:
    """GPT-2 in float32, with each region's last token swapped at each layer, and at each head"""
    items = _items(bench)
    _side_by_side(bench, "residual", items[:ITEMS], ["transformer_lens", "pyvene"])
    _side_by_side(bench, "heads", items[:ITEMS_BY_HEAD], ["transformer_lens"])
    print("dprobe by layer and region", flush=True)
    sizes = {}
    for count in (ITEMS_FOR_MEMORY, 10 * ITEMS_FOR_MEMORY):
        out = bench.scratch / "differences.json"
        sizes[f"{count} items"] = partial(_measure, bench, "dprobe", "residual", items[:count], out)
    medians = bench.in_turn(sizes)
    ratio("peak MB, ten times the items", *(medians[size]["peak MB"] for size in reversed(medians)))


def _side_by_side(bench: Bench, component: str, items: Sequence[Item], peers: Sequence[str]) -> None:
    print(f"{len(items)} items, {component}", flush=True)
    outs = {name: Path(bench.new_folder(), "differences.json") for name in ("dprobe", *peers)}
    medians = bench.in_turn(
        {name: partial(_measure, bench, name, component, items, out) for name, out in outs.items()}
    )
    expected = np.array(json.loads(outs["dprobe"].read_text()))
    print(
        f"  {len(expected)} sites move an item's logit difference by up to {np.ptp(expected, axis=0).max():.2f}"
    )
    for name in peers:
        difference = np.abs(json.loads(outs[name].read_text()) - expected).max()
        if not difference <= AGREEMENT:
            sys.exit(f"On {component}, {name} and dprobe differ by {difference:.2g}.")
        label = f"times as fast as {name}, which agrees within {difference:.0e}"
        ratio(label, medians[name]["seconds"], medians["dprobe"]["seconds"])


def _measure(bench: Bench, name: str, component: str, items: Sequence[Item], out: Path) -> Figures:
    path = bench.scratch / "items.json"
    path.write_text(json.dumps(items))
    python = sys.executable if name == "dprobe" else bench.peer_python(PEERS, "patching")
    return contender(name, python, "patchers.py", component=component, items=str(path), out=str(out))


def _items(bench: Bench) -> list[Item]:
    """Implicit-causality sentences up to "because", in a random order. A source has the two nouns exchanged.

    So the texts differ from their first region on, and no swap is known beforehand to change nothing.
    """
    path = bench.corpus_file("implicit-causality-cased", "IC_mismatch_BERT.csv")
    items = []
    for contrast in read_implicit_causality(path, is_cased=True):
        subject, verb, verb_object, connective, *_ = contrast.conditions[0].texts
        source = (verb_object.capitalize(), verb, subject.lower(), connective)
        items.append(((subject, verb, verb_object, connective), source))
    return random.Random(0).sample(items, len(items))
