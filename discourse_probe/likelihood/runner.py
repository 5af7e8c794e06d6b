"""Running passes through a model. Its head runs only where it is read, on a bounded number of states at once."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import sdpa_kernel
from torch.nn.utils.rnn import pad_sequence

from discourse_probe.errors import DprobeError, debugging, first_line
from discourse_probe.likelihood.lens import states_for_head
from discourse_probe.likelihood.objectives import Objective
from discourse_probe.likelihood.passes import Packing, Pass, Prediction, Tree
from discourse_probe.models import kernels
from discourse_probe.models.checkpoints import Checkpoint
from discourse_probe.models.families import Family
from discourse_probe.models.head_loading import head_kind, load_with_head
from discourse_probe.models.heads import Inputs, SplitModel
from discourse_probe.models.loading import quietly
from discourse_probe.models.states import ATTENTION_KERNELS, FLOAT32_TOLERANCE, agree
from discourse_probe.parallel.devices import gpu_failure, is_out_of_memory

MOST_LOGITS = 2**24
"""The head gives at most this many at once: 64 MB."""
_TRIAL_TEXT = "A short trial shows how a model behaves, and it takes almost no time to run."
_TRIAL_TOKENS = 8


class Runner:
    """A model with its head, on its devices. Short trials show which short cuts leave its states as they are."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        config: Any,
        family: Family,
        objective: Objective,
        precision: str,
        devices: Sequence[str],
    ) -> None:
        self.objective = objective
        self.name, self._pad, self._device = checkpoint.spec.name, objective.tokens.pad, devices[0]
        self._head = head_kind(family)
        self._encoded: dict[tuple[int, ...], Tensor] = {}
        """The encoder's output for each source of the last batch."""
        self.trial = trial = _trial_ids(objective, family)
        with self._explaining_failures():
            model, placement = load_with_head(checkpoint, config, family, precision, devices)
            self._dtype = model.dtype
            with torch.no_grad():
                trial_ids = self._tensor([trial])
                kernels.use_faster_gelus(model)
                self.model = SplitModel(model, family, trial_ids)
                if self._device == "cpu":
                    kernels.use_onednn(model, lambda: [self.model.plain_logits(trial_ids)])
                self.packing = self._try_packing(
                    trial, family, placement.token_budget(family.width, family.depth)
                )
                self._classes = self._token_classes(objective)

    def run(self, passes: Sequence[Pass], layers: Sequence[int]) -> Iterator[int]:
        """Give each pass its predictions at these layers. After each batch, this yields how many passes that had."""
        for batch in self.packing.batches(passes):
            with self.running():
                by_layer = states_for_head(self.model, self.inputs(batch), layers)
                for layer, states in zip(layers, by_layer, strict=True):
                    self._predict(batch, layer, states)
            yield sum(len(tree.members) for tree in batch)

    def _predict(self, batch: Sequence[Tree], layer: int, states: Tensor) -> None:
        """Give a batch's passes their predictions, from the ``[trees, length, width]`` that the head reads."""
        places, tokens = [], []
        for row, tree in enumerate(batch):
            for member, member_places in tree.members:
                places += [row * states.shape[1] + place for place in member_places]
                tokens += [token for _, token in member.reads]
        values = self.read(states.flatten(0, 1), self._tensor(places), self._tensor(tokens))
        predictions = iter(values.tolist())
        for tree in batch:
            for member, _ in tree.members:
                member.predictions[layer] = [Prediction(*next(predictions)) for _ in member.reads]

    def read(self, states: Tensor, rows: Tensor, tokens: Tensor) -> Tensor:
        """``[reads, 3]``: the ``Prediction`` of each token, from its row of the states."""
        distinct, rows = rows.to(self._device).unique(return_inverse=True)
        states, tokens = states.to(self._device)[distinct], tokens.to(self._device)
        values = torch.empty(len(rows), 3, device=self._device)
        step = max(1, MOST_LOGITS // self.model.vocabulary)
        for start in range(0, len(states), step):
            reads = ((rows >= start) & (rows < start + step)).nonzero()[:, 0]
            values[reads] = self._log_softmax(
                states[start : start + step], rows[reads] - start, tokens[reads]
            )
        if not values.isfinite().all():
            raise DprobeError(
                f"{self.name} gave a probability of zero, or one that is not a number. If you chose a "
                f"--precision, try fp32."
            )
        return values

    def _log_softmax(self, states: Tensor, rows: Tensor, tokens: Tensor) -> Tensor:
        """``read`` for a few states. It works in place, since a second table of logits would double its time."""
        logits = self.model.logits(states).to(self._device, torch.float32)
        logits -= logits.amax(-1, keepdim=True)
        token_logits = logits[rows, tokens]
        odds = logits.exp_()
        # Under the lens, a whole class can be less likely than float32 can tell.
        class_logits = (odds @ self._classes.T).clamp(min=torch.finfo(torch.float32).tiny).log()
        normalisers = odds.sum(-1, keepdim=True).log()
        return torch.column_stack([token_logits, class_logits[rows]]) - normalisers[rows]

    def _token_classes(self, objective: Objective) -> Tensor:
        """``[2, vocabulary]``: which tokens count for ``word_start``, and which for ``unspaced``."""
        vocabulary = torch.arange(self.model.vocabulary)
        spaced = torch.isin(vocabulary, torch.tensor(list(objective.spaced), dtype=torch.long))
        ending = torch.isin(vocabulary, torch.tensor(list(objective.end_tokens), dtype=torch.long))
        return torch.stack([spaced | ending, ~spaced]).float().to(self._device)

    def inputs(self, batch: Sequence[Tree], encoded: Tensor | None = None) -> Inputs:
        """An encoder is run for them, unless what it has ``encoded`` for each tree is given."""
        ids = self._padded([tree.ids for tree in batch], self._pad)
        if self._head == "seq2seq":
            sources = [tree.source for tree in batch]
            return {
                "encoder_outputs": self._encode(sources) if encoded is None else encoded,
                "attention_mask": self._mask(sources),
                "decoder_input_ids": ids,
            }
        if not batch[0].is_branched:
            return {"input_ids": ids, "attention_mask": self._mask([tree.ids for tree in batch])}
        order = torch.arange(ids.shape[1], device=self._device)
        # Padding sees itself.
        last = self._padded([tree.last_descendants for tree in batch], 0).maximum(order)
        visible = (order[:, None] <= last[:, None, None]).tril()  # [trees, 1, queries, keys]
        mask = torch.zeros_like(visible, dtype=self._dtype).masked_fill_(
            ~visible, torch.finfo(self._dtype).min
        )
        positions = self._padded([tree.positions for tree in batch], 0)
        return {"input_ids": ids, "attention_mask": mask, "position_ids": positions}

    def encoder_inputs(self, sources: Sequence[Sequence[int]]) -> Inputs:
        return {"input_ids": self._padded(sources, self._pad), "attention_mask": self._mask(sources)}

    def _encode(self, sources: Sequence[tuple[int, ...]]) -> Tensor:
        """The encoder's padded outputs. It reads only the sources that the last batch did not have, once each."""
        new_sources = [source for source in dict.fromkeys(sources) if source not in self._encoded]
        if new_sources:
            outputs = self.model.encode(self.encoder_inputs(new_sources))
            for source, output in zip(new_sources, outputs, strict=True):
                self._encoded[source] = output[: len(source)]
        self._encoded = {source: self._encoded[source] for source in sources}
        return pad_sequence([self._encoded[source] for source in sources], batch_first=True)

    def _mask(self, rows: Sequence[Sequence[int]]) -> Tensor:
        return self._padded([[1] * len(row) for row in rows], 0)

    def _padded(self, rows: Sequence[Sequence[int]], filler: int) -> Tensor:
        length = max(map(len, rows))
        return self._tensor([[*row, *[filler] * (length - len(row))] for row in rows])

    def _tensor(self, values: Sequence[Any]) -> Tensor:
        return torch.tensor(values, dtype=torch.long, device=self._device)

    def _try_packing(self, trial: tuple[int, ...], family: Family, budget: int) -> Packing:
        half = len(trial) // 2
        rival = (*trial[:half], *trial[:half])
        alone = self._trial_states(self._trial_tree(trial))
        same_positions = family.rotary_limit or math.inf
        if self._head == "causal" and not agree(
            [alone[:half]], [self._trial_states(self._trial_tree(rival))[:half]], self.model.tolerance
        ):
            raise ValueError("it does not read from left to right")
        padded = self._trial_states(self._trial_tree(trial[:half]), self._trial_tree(trial))[:half]
        may_pad = agree([self._trial_states(self._trial_tree(trial[:half]))], [padded], self.model.tolerance)
        return Packing(
            budget,
            longest_padded=same_positions if may_pad else 0,
            longest_extended=same_positions if self._head == "causal" else 0,
            largest_branched=family.branching if family.branching and self._may_branch(trial, alone) else 0,
        )

    def _may_branch(self, trial: tuple[int, ...], alone: Tensor) -> bool:
        """Whether a text's second half has its usual states, whichever other continuation stands before it."""
        half, beside_rivals = len(trial) // 2, []
        for filler in [token for token in dict.fromkeys(trial) if token != trial[half]][:2]:
            try:
                states = self._trial_states(self._trial_tree((*trial[:half], *[filler] * half), trial))
            except Exception as error:  # a model that takes no such mask may fail in any way
                if is_out_of_memory(error):
                    raise
                return False
            beside_rivals.append(states[2 * half :])
        first, second = beside_rivals
        is_alike = agree([first], [second], FLOAT32_TOLERANCE)
        return is_alike and agree([alone[half:]], [first], self.model.tolerance)

    def _trial_tree(self, *sequences: tuple[int, ...]) -> Tree:
        tree = Tree(sequences[0] if self._head == "seq2seq" else ())
        for ids in sequences:
            tree.add(Pass(ids, []))
        return tree

    def _trial_states(self, *batch: Tree) -> Tensor:
        """The states of a batch's first tree."""
        return self.model.states(self.inputs(batch))[0]

    @contextmanager
    def running(self, attempt: str = "score text with") -> Iterator[None]:
        """The setting in which the model is run. A failure is worded as that of the ``attempt``."""
        with self._explaining_failures(attempt), torch.inference_mode(), sdpa_kernel(ATTENTION_KERNELS):
            yield

    @contextmanager
    def _explaining_failures(self, attempt: str = "score text with") -> Iterator[None]:
        try:
            with quietly():
                yield
        except Exception as error:  # a model's code may fail in any way
            if isinstance(error, DprobeError) or debugging():
                raise
            if is_out_of_memory(error):
                raise DprobeError(
                    f"{self.name} ran out of memory on {self._device}. Try --precision bf16 or a lower "
                    f"--max-tokens. What was scored is kept."
                ) from error
            unfit = DprobeError(f"Cannot {attempt} {self.name}: {first_line(error)}.")
            raise gpu_failure(error, self._device) or unfit from error


def _trial_ids(objective: Objective, family: Family) -> tuple[int, ...]:
    """To a model of another script or of an artificial language, English is one unknown token after another."""
    ids = tuple(objective.tokens.ids([_TRIAL_TEXT])[0][:_TRIAL_TOKENS])
    if len(set(ids)) > _TRIAL_TOKENS // 2:
        return ids
    return tuple((family.vocabulary // 2 + offset) % family.vocabulary for offset in range(_TRIAL_TOKENS))
