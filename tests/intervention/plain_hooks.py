"""Edits with plain forward hooks, on whole runs of one sequence at a time."""

from itertools import count, groupby
from typing import NamedTuple

import numpy as np
import torch

from discourse_probe.intervention.sites import ANSWER, EVERYWHERE
from tests.likelihood.conftest import CAUSAL, SEQ2SEQ

_BERT = ("attention.output.dense", "output.dense")
_LLAMA = ("model.layers", "self_attn.o_proj", "mlp.down_proj")
# family: its lists of blocks, and the last linear maps of a block's attention and MLP
PATHS = {
    **{family: (f"{family}.encoder.layer", *_BERT) for family in ("bert", "roberta", "electra", "convbert")},
    **dict.fromkeys(("llama", "gemma2", "cohere"), _LLAMA),
    "albert": (
        "albert.encoder.albert_layer_groups",
        "albert_layers.0.attention.dense",
        "albert_layers.0.ffn_output",
    ),
    "distilbert": ("distilbert.transformer.layer", "attention.out_lin", "ffn.lin2"),
    "gpt2": ("transformer.h", "attn.c_proj", "mlp.c_proj"),
    "opt": ("model.decoder.layers", "self_attn.out_proj", "fc2"),
    "bloom": ("transformer.h", "self_attention.dense", "mlp.dense_4h_to_h"),
    "gpt_neox": ("gpt_neox.layers", "attention.dense", "mlp.dense_4h_to_h"),
    "gptj": ("transformer.h", "attn.out_proj", "mlp.fc_out"),
    "mixtral": ("model.layers", "self_attn.o_proj", "mlp"),
    "mamba": ("backbone.layers", None, None),
    "bart": ("model.encoder.layers model.decoder.layers", "self_attn.out_proj", "fc2"),
    "t5": ("encoder.block decoder.block", "layer.0.SelfAttention.o", "DenseReluDense.wo"),
}
HEAD_WIDTH, ENCODER_DEPTH = 8, 2


class Sequence(NamedTuple):
    ids: list
    places: list
    """For each id, the place in the text of the token that it stands for, or None."""
    answer: list


class Run(NamedTuple):
    main: Sequence
    encoder: Sequence | None
    reads: list
    regions: dict


class PlainModel:
    def __init__(self, family, model, tokenizer):
        self.family, self.model, self.tokenizer = family, model, tokenizer
        self.blocks = [block for path in PATHS[family][0].split() for block in model.get_submodule(path)]
        if family == "albert":
            self.blocks *= model.config.num_hidden_layers

    def effect(self, case, site, change, watched=None):
        """The log-probability under an edit, the norms of its changes and states, and the states at a watched site.

        ``change`` is a function of the states and the source's. Without a source, no positions are paired.
        """
        total, norms, seen = 0.0, [], []
        source_runs = self.runs(case.source) if case.source else None
        for number, run in enumerate(self.runs(case.base)):
            indices, source = self.indices(run, site), None
            if source_runs:
                like = source_runs[min(number, len(source_runs) - 1)]
                pairs = min(len(indices), len(self.indices(like, site)))
                indices, source = indices[:pairs], self._states(like, site, self.indices(like, site)[:pairs])

            def edit(states, indices=indices, source=source):
                before = states[indices].double().numpy()
                added = change(before, source)
                states[indices] = torch.from_numpy(before + added).float()
                norms.extend(zip(np.linalg.norm(added, axis=1), np.linalg.norm(before, axis=1), strict=True))

            visits = [(site, edit)]
            if watched:
                kept = sorted(self.indices(run, watched))
                visits.append((watched, lambda states, kept=kept: seen.extend(states[kept].tolist())))
            total += self._logprob(run, visits)
        return total, np.reshape(norms, (-1, 2)), seen

    def logprob(self, text):
        return sum(self._logprob(run, []) for run in self.runs(text))

    def indices(self, run, site):
        sequence = run.encoder if run.encoder and site.layer <= ENCODER_DEPTH else run.main
        if site.positions == ANSWER:
            return sequence.answer
        if site.positions == EVERYWHERE:
            return list(range(len(sequence.ids)))[::-1]
        places = run.regions[site.positions.region]
        places = places[-1:] if site.positions.tokens == "last" else places
        return [index for index, place in enumerate(sequence.places) if place in places][::-1]

    def runs(self, text):
        def encoded(regions):
            return self.tokenizer(" ".join(filter(None, regions)), add_special_tokens=False)

        ids, regions = encoded(text.regions).input_ids, {}
        for index, name in enumerate(text.names):
            regions[name] = range(
                *(len(encoded(text.regions[:stop]).input_ids) for stop in (index, index + 1))
            )
        target = regions["target"]
        if self.family in CAUSAL:
            start = self.tokenizer.bos_token_id or self.tokenizer.eos_token_id
            main = Sequence([start, *ids[: target[-1]]], [None, *range(target[-1])], [target[0]])
            return [Run(main, None, [(place, ids[place]) for place in target], regions)]
        words = [list(places) for _, places in groupby(target, encoded(text.regions).word_ids().__getitem__)]
        if self.family in SEQ2SEQ:
            return [self._infilling(ids, word, regions) for word in words]
        return [self._masked(ids, word[offset:], regions) for word in words for offset in range(len(word))]

    def _masked(self, ids, hidden, regions):
        first, last = self.tokenizer("").input_ids
        masked = [
            self.tokenizer.mask_token_id if place in hidden else token for place, token in enumerate(ids)
        ]
        main = Sequence(
            [first, *masked, last], [None, *range(len(ids)), None], [place + 1 for place in hidden]
        )
        return Run(main, None, [(hidden[0] + 1, ids[hidden[0]])], regions)

    def _infilling(self, ids, word, regions):
        *opening, closing = self.tokenizer("").input_ids
        gap, start = self.tokenizer.mask_token_id, self.model.config.decoder_start_token_id
        source = [*opening, *ids[: word[0]], gap, *ids[word[-1] + 1 :], closing]
        places = [*[None] * len(opening), *range(word[0]), *range(word[-1], len(ids)), None]
        lead, shown = (
            ([start, gap], word[:-1]) if self.family == "t5" else ([start, *opening], range(word[-1]))
        )
        first_read = 2 + len(shown) - len(word)
        main = Sequence([*lead, *(ids[place] for place in shown)], [None, None, *shown], [first_read])
        reads = list(enumerate((ids[place] for place in word), first_read))
        return Run(main, Sequence(source, places, [source.index(gap)]), reads, regions)

    def _states(self, run, site, indices):
        kept = []
        self._logprob(run, [(site, lambda states: kept.append(states[indices].double().numpy()))])
        return kept[0]

    @torch.no_grad()
    def _logprob(self, run, visits):
        inputs = {"input_ids": torch.tensor([(run.encoder or run.main).ids])}
        if run.encoder:
            inputs["decoder_input_ids"] = torch.tensor([run.main.ids])
        hooks = [self._hook(site, visit) for site, visit in visits]
        table = self.model(**inputs).logits[0].log_softmax(-1)
        for hook in hooks:
            hook.remove()
        return sum(table[index, token].item() for index, token in run.reads)

    def _hook(self, site, visit):
        module, calls = self.blocks[max(site.layer - 1, 0)], count(1)
        if site.component != "residual":
            path = PATHS[self.family][2 if site.component == "mlp" else 1]
            if self.family == "t5" and site.component == "mlp":
                module = module.layer[-1]
            module = module.get_submodule(path)

        def hook(_, args, output=None):
            if next(calls) == (max(site.layer, 1) if self.family == "albert" else 1):
                values = args if output is None else output
                states = values if isinstance(values, torch.Tensor) else values[0]
                states = states[0] if states.dim() == 3 else states
                if site.head is not None:
                    states = states[:, site.head * HEAD_WIDTH : (site.head + 1) * HEAD_WIDTH]
                visit(states)

        is_input = site.component == "heads" or not site.layer
        return module.register_forward_pre_hook(hook) if is_input else module.register_forward_hook(hook)
