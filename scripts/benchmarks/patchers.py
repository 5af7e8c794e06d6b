"""One measurement of activation patching on GPT-2, in a process of its own: patchers.py FUNCTION JSON.

Each function loads the model, and returns one from items to ``[sites, items]``: the logit of "he" less that of
"she", with the source's state at the site. The sites are each region's last token at layers 0 to 12, or each head
at the verb's last token. The peers run each source once, take many sites in a batch without padding, and compute
only those two logits. dprobe computes whole log-probabilities, and the untouched ones too.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from torch import Tensor

MODEL, DEPTH, HEADS = "gpt2", 12, 12
REGIONS, PRONOUNS = ("subject", "verb", "object", "connective"), ("he", "she")
VERB = REGIONS.index("verb")
_PEER_TOKENS = 1024
"""The most in a peer's batch."""

Items = Sequence[tuple[Sequence[str], Sequence[str]]]
Sweep = Callable[[Items], Any]


def dprobe(component: Any) -> Sweep:
    from discourse_probe.config.options import ComputeOptions
    from discourse_probe.intervention.editor import Editor
    from discourse_probe.intervention.edits import Intervention, Swap
    from discourse_probe.intervention.sites import last_token
    from discourse_probe.intervention.texts import Case, Text
    from discourse_probe.likelihood.requests import Scoring
    from discourse_probe.likelihood.scorer import Scorer
    from discourse_probe.models.checkpoints import parse_model, resolve_model

    checkpoint, unused_cache = resolve_model(parse_model(MODEL), None), Path(tempfile.gettempdir())
    editor = Editor(Scorer(checkpoint, None, Scoring(), unused_cache, ComputeOptions(device="cpu")))
    editor.__enter__()  # keeps the model until the process ends
    regions = REGIONS if component == "residual" else [REGIONS[VERB]]
    swaps = [Intervention(site, Swap()) for site in editor.sites(list(map(last_token, regions)), component)]

    def sweep(items: Items) -> Any:
        cases = []
        for item, pronoun in product(items, PRONOUNS):
            cases.append(
                Case(*(Text((*REGIONS, "pronoun"), (*texts, pronoun), ("pronoun",)) for texts in item))
            )
        effects = dict(editor.sweep(cases, swaps))
        return np.array([effects[swap].logprobs.reshape(-1, 2) @ [1, -1] for swap in swaps])

    return sweep


class _Rows(NamedTuple):
    """A peer's batch: for each row its item, the site within a layer, and the swapped position in both texts."""

    items: Tensor
    sites: Tensor
    base_positions: Tensor
    source_positions: Tensor


_Patch = Callable[[Tensor, int, Any, _Rows], Tensor]
"""From ids, a layer, the sources' states and rows, to each row's last state after the final norm."""


def transformer_lens(component: str) -> Sweep:
    """Its ``start_at_layer`` still runs the blocks below, so it would save nothing."""
    from transformer_lens.model_bridge import TransformerBridge

    model = TransformerBridge.boot_transformers(MODEL, device="cpu", dtype=torch.float32)
    if component == "heads":
        names = {block + 1: f"blocks.{block}.attn.hook_z" for block in range(DEPTH)}
    else:
        names = {0: "blocks.0.hook_in", **{block + 1: f"blocks.{block}.hook_out" for block in range(DEPTH)}}

    def source_states(ids: Tensor) -> dict[int, Tensor]:
        _, cache = model.run_with_cache(ids, names_filter=list(names.values()), stop_at_layer=DEPTH)
        return {layer: cache[name] for layer, name in names.items()}

    def patch(ids: Tensor, layer: int, source: Tensor, rows: _Rows) -> Tensor:
        def swap(states: Tensor, hook: Any) -> Tensor:
            heads = (rows.sites,) if component == "heads" else ()
            swapped = source[rows.items, rows.source_positions, *heads]
            states[torch.arange(len(ids)), rows.base_positions, *heads] = swapped
            return states

        states = model.run_with_hooks(ids, fwd_hooks=[(names[layer], swap)], stop_at_layer=DEPTH)
        normed: Tensor = model.ln_final(states[:, -1:])[:, 0]
        return normed

    return partial(_peer_sweep, component, _tokenizer(), model.W_U.T, source_states, patch)


def pyvene(component: str) -> Sweep:
    import pyvene as peer

    model = transformers.GPT2Model.from_pretrained(MODEL, dtype=torch.float32, use_cache=False)
    places = [{"layer": 0, "component": "block_input"}]
    places += [{"layer": block, "component": "block_output"} for block in range(DEPTH)]

    def intervenable(kind: Any, chosen: Sequence[dict[str, Any]]) -> Any:
        config = [{**place, "intervention": kind(keep_last_dim=True)} for place in chosen]
        return peer.IntervenableModel(config, model)

    collector = intervenable(peer.CollectIntervention, places)
    swappers = [intervenable(peer.VanillaIntervention, [place]) for place in places]

    def source_states(ids: Tensor) -> dict[int, Tensor]:
        (_, collected), _ = collector({"input_ids": ids}, unit_locations={"base": list(range(ids.shape[1]))})
        return dict(enumerate(torch.stack(collected).view(len(places), *ids.shape, -1)))

    def patch(ids: Tensor, layer: int, source: Tensor, rows: _Rows) -> Tensor:
        _, output = swappers[layer](
            {"input_ids": ids},
            source_representations=source[rows.items, rows.source_positions][:, None],
            unit_locations={"sources->base": (None, [rows.base_positions[:, None].tolist()])},
        )
        normed: Tensor = output.last_hidden_state[:, -1]
        return normed

    return partial(_peer_sweep, component, _tokenizer(), model.wte.weight, source_states, patch)


def _tokenizer() -> Any:
    return transformers.AutoTokenizer.from_pretrained(MODEL)


@torch.no_grad()
def _peer_sweep(
    component: str,
    tokenizer: Any,
    unembedding: Tensor,
    source_states: Callable[[Tensor], dict[int, Tensor]],
    patch: _Patch,
    items: Items,
) -> Tensor:
    he, she = (unembedding[tokenizer(f" {pronoun}").input_ids[0]] for pronoun in PRONOUNS)
    regions = torch.tensor([VERB] * HEADS if component == "heads" else range(len(REGIONS)))
    differences = torch.zeros(DEPTH + 1, len(regions), len(items))
    for numbers, (base, base_ends), (source, source_ends) in _equally_long(tokenizer, items):
        pairs = torch.cartesian_prod(torch.arange(len(numbers)), torch.arange(len(regions)))
        for layer, states in source_states(source).items():
            for batch in pairs.split(_PEER_TOKENS // base.shape[1]):
                members, sites = batch.T
                rows = _Rows(
                    members, sites, base_ends[members, regions[sites]], source_ends[members, regions[sites]]
                )
                differences[layer, sites, numbers[members]] = patch(base[members], layer, states, rows) @ (
                    he - she
                )
    return differences[component == "heads" :].flatten(0, 1)


def _equally_long(tokenizer: Any, items: Items) -> Iterator[tuple[Any, ...]]:
    """Groups of items: their numbers, and for bases and sources the ids and each region's last position."""
    groups: dict[tuple[int, ...], list[Any]] = {}
    for number, item in enumerate(items):
        encoded = []
        for texts in item:
            prefixes = [tokenizer(" ".join(texts[: stop + 1])).input_ids for stop in range(len(texts))]
            encoded += [[tokenizer.bos_token_id, *prefixes[-1]], list(map(len, prefixes))]
        groups.setdefault(tuple(map(len, encoded)), []).append((number, *encoded))
    for members in groups.values():
        numbers, base, base_ends, source, source_ends = map(torch.tensor, zip(*members, strict=True))
        yield numbers, (base, base_ends), (source, source_ends)


def measure(load: Callable[[str], Sweep], component: str, items: str, out: str) -> dict[str, float]:
    """Loading ends with a sweep of one short item, and so covers dprobe's trials and its packing of the weights."""
    start = time.perf_counter()
    sweep = load(component)
    sweep([(["A", "b", "c", "d"], ["A", "b", "c", "e"])])
    loaded, used = time.perf_counter(), time.process_time()
    differences = sweep(json.loads(Path(items).read_text()))
    seconds, processor_seconds = time.perf_counter() - loaded, time.process_time() - used
    Path(out).write_text(json.dumps(differences.tolist()))
    return {"seconds": seconds, "processor seconds": processor_seconds, "loading seconds": loaded - start}


if __name__ == "__main__":
    print(json.dumps(measure(globals()[sys.argv[1]], **json.loads(sys.argv[2]))))
