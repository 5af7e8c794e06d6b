"""One measurement of scoring, in a process of its own: scorers.py FUNCTION JSON.

Each function loads a model, and returns one from pairs of a context and a target to each target's summed
log-probability. A causal model reads no start token. A masked one also masks the rest of a token's word.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import transformers

Pairs = list[tuple[str, str]]
Score = Callable[[Pairs], list[float]]
_LOOP_TOKENS = 1024
"""The size of the sorted loop's batches."""


def dprobe(model: str, masked: bool, cache: str) -> Score:
    """It also sums the probabilities of word boundaries, and writes all to its cache."""
    from discourse_probe.config.options import ComputeOptions
    from discourse_probe.likelihood.requests import Request, Scoring
    from discourse_probe.likelihood.scorer import Scorer
    from discourse_probe.models.checkpoints import parse_model, resolve_model

    checkpoint = resolve_model(parse_model(model), Path(cache))
    scorer = Scorer(checkpoint, None, Scoring(bos=masked), Path(cache), ComputeOptions(device="cpu"))
    scorer.__enter__()  # keeps the model until the process ends

    def score(pairs: Pairs) -> list[float]:
        return [sum(scores.logprobs) for scores in scorer.score([Request(*pair) for pair in pairs])]

    return score


def minicons(model: str, masked: bool, batch_size: int) -> Score:
    """Batches in the order of the file."""
    from minicons import scorer

    peer = scorer.MaskedLMScorer(model) if masked else scorer.IncrementalLMScorer(model)
    peer.tokenizer.batch_encode_plus = peer.tokenizer.__call__  # transformers 5 has dropped that name

    def total(logprobs: torch.Tensor) -> float:
        return logprobs.sum().item()

    def score(pairs: Pairs) -> list[float]:
        sums = []
        for at in range(0, len(pairs), batch_size):
            contexts, targets = map(list, zip(*pairs[at : at + batch_size], strict=True))
            if masked:
                sums += peer.sequence_score(targets, reduction=total, PLL_metric="within_word_l2r")
            else:
                sums += peer.conditional_score(contexts, targets, reduction=total)
        return sums

    return score


def sorted_loop(model: str, masked: bool) -> Score:
    """Plain transformers on sequences that are sorted by length, with a softmax only where one is read."""
    auto_class = transformers.AutoModelForMaskedLM if masked else transformers.AutoModelForCausalLM
    network = auto_class.from_pretrained(model, dtype=torch.float32, use_cache=False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token

    @torch.inference_mode()
    def score(pairs: Pairs) -> list[float]:
        sequences = list((_masked_copies if masked else _continuations)(tokenizer, pairs))
        sequences.sort(key=lambda sequence: -len(sequence["ids"]))
        sums = [0.0] * len(pairs)
        while sequences:
            count = max(1, _LOOP_TOKENS // len(sequences[0]["ids"]))
            batch, sequences = sequences[:count], sequences[count:]
            inputs = tokenizer.pad(
                {"input_ids": [sequence["ids"] for sequence in batch]}, return_tensors="pt"
            )
            for sequence, logits in zip(batch, network(**inputs).logits, strict=True):
                logprobs = logits[sequence["places"]].log_softmax(-1)
                sums[sequence["pair"]] += logprobs[range(len(logprobs)), sequence["tokens"]].sum().item()
        return sums

    return score


def _continuations(tokenizer: Any, pairs: Pairs) -> Iterator[dict[str, Any]]:
    for pair, (context, target) in enumerate(pairs):
        context_ids, ids = tokenizer([context, f"{context} {target}"])["input_ids"]
        start = len(context_ids)
        yield {"pair": pair, "ids": ids[:-1], "places": slice(start - 1, len(ids) - 1), "tokens": ids[start:]}


def _masked_copies(tokenizer: Any, pairs: Pairs) -> Iterator[dict[str, Any]]:
    for pair, (_, sentence) in enumerate(pairs):
        encoded = tokenizer(sentence)
        ids, words = encoded["input_ids"], encoded.word_ids()
        for place in range(1, len(ids) - 1):
            hidden = words[place:].count(words[place])
            copy = [*ids[:place], *[tokenizer.mask_token_id] * hidden, *ids[place + hidden :]]
            yield {"pair": pair, "ids": copy, "places": [place], "tokens": [ids[place]]}


def measure(load: Callable[..., Score], pairs: str, out: str, **options: Any) -> dict[str, float]:
    """Loading ends with a first sentence, and so covers dprobe's trials and its packing of the weights."""
    start = time.perf_counter()
    score = load(**options)
    score([("" if options["masked"] else "The model has loaded.", "It is ready.")])
    loaded = time.perf_counter()
    sums = score(json.loads(Path(pairs).read_text()))
    seconds = time.perf_counter() - loaded
    Path(out).write_text(json.dumps(sums))
    return {"seconds": seconds, "loading seconds": loaded - start}


if __name__ == "__main__":
    print(json.dumps(measure(globals()[sys.argv[1]], **json.loads(sys.argv[2]))))
