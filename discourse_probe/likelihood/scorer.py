"""From requests to the log-probabilities of their targets' tokens. Only what the cache lacks goes to the model."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from discourse_probe.config.options import ComputeOptions
from discourse_probe.files.atomic import check_writable
from discourse_probe.files.digests import digest
from discourse_probe.files.versions import installed_versions
from discourse_probe.grouping import grouped
from discourse_probe.likelihood.requests import Passage, Request, Scoring
from discourse_probe.log import log, progress
from discourse_probe.models.checkpoints import Checkpoint
from discourse_probe.models.corrections import precision_corrections
from discourse_probe.parallel.executor import Executor
from discourse_probe.parallel.resident import unload
from discourse_probe.parallel.resources import Resources
from discourse_probe.parallel.torch_state import running_model
from discourse_probe.store.logprobs import LOGPROBS, SCORING_VERSION, LogprobSet, TokenScores

if TYPE_CHECKING:
    from discourse_probe.likelihood.worker import LanguageModel, ScoresByLayer

BLOCK_CHARACTERS = 50_000
"""Texts are scored and stored in blocks of about this size, which bounds memory and what an interruption loses."""
_LARGEST_BLOCK = 20 * BLOCK_CHARACTERS
"""A block grows up to this size rather than part the targets of one context."""
BLOCKS_PER_WORKER = 4

_Lacking = Mapping[Passage, Sequence[int | None]]
"""Passages, each with the layers that the cache lacks for it. The output layer is None."""


class Scorer:
    """One model with one way of scoring. Within ``with scorer:``, its workers keep the model from call to call."""

    def __init__(
        self,
        model: Checkpoint,
        tokenizer: Checkpoint | None,
        scoring: Scoring,
        cache: Path,
        compute: ComputeOptions | None = None,
    ) -> None:
        self._resources = Resources.of(compute or ComputeOptions())
        self._model, self._tokenizer, self._scoring = model, tokenizer or model, scoring
        self.settings = _settings(model, self._tokenizer, scoring)
        self.cache = cache
        self._workers: Executor | None = None
        self._entered = 0
        self._spelled_tokens: set[str] = set()
        if model.spec.loaded is not None:
            _warn_if_patched(model.spec.loaded)

    def __enter__(self) -> Self:
        self._entered += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._entered -= 1
        if self._workers and not self._entered:
            self._workers.close()
            self._workers = None

    def score(self, requests: Sequence[Request], layer: int | None = None) -> list[TokenScores]:
        """The scores of each request's target, in order. A ``layer`` is read by the logit lens."""
        stored, passages = self._stored(layer), self._passages(requests)
        if description := stored.description():
            self._scoring.check_applies(self._model.spec.name, description["head"])
        scores = stored.read({passage.key for passage in passages})
        if lacking := {passage: [layer] for passage in passages if passage.key not in scores}:
            with self:
                for block_scores in self._compute(lacking):
                    scores |= block_scores[layer]
        self._warn_of_special_tokens(passages, stored)
        return [scores[passage.key] for passage in passages]

    def cache_layers(self, requests: Sequence[Request], layers: Sequence[int | None]) -> None:
        """Store what ``score`` would lack at any of these layers, with one run of the model for them all."""
        passages = set(self._passages(requests))
        lacking: dict[Passage, list[int | None]] = {}
        for layer in dict.fromkeys(layers):
            stored_keys = self._stored(layer).stored_keys()
            for passage in passages:
                if passage.key not in stored_keys:
                    lacking.setdefault(passage, []).append(layer)
        if lacking:
            with self:
                for _ in self._compute(lacking):
                    pass  # all the layers together would not fit in memory

    @property
    def model(self) -> "LanguageModel":
        return self._examined[0]

    def workers(self) -> tuple["LanguageModel", Executor]:
        """The model as a task is to be given it, and the workers. They last until ``with scorer:`` ends."""
        if self._workers is None:
            weights = self.model.family.weight_bytes(self._scoring.precision)
            self._workers = self._resources.for_model(weights, self._model.spec.loaded is not None)
            self._workers.tidy = unload
        # A copy lacks the tokenizer and config that the model has loaded here.
        return self.model if self._workers.in_this_process else replace(self.model), self._workers

    def _passages(self, requests: Sequence[Request]) -> list[Passage]:
        return [Passage.of(request, self._scoring.chat) for request in requests]

    def _settings_at(self, layer: int | None) -> dict[str, Any]:
        return self.settings if layer is None else {**self.settings, "layer": layer}

    def _stored(self, layer: int | None) -> LogprobSet:
        return LogprobSet.for_settings(self.cache, self._settings_at(layer))

    def _warn_of_special_tokens(self, passages: Sequence[Passage], stored: LogprobSet) -> None:
        texts = "\n".join(f"{passage.prompt or ''}\n{passage.text}" for passage in passages)
        spelled = [token for token in stored.description().get("special_tokens", ()) if token in texts]
        if not self._spelled_tokens.issuperset(spelled):
            self._spelled_tokens.update(spelled)
            log.warning(
                f"The texts spell {', '.join(spelled[:5])}, which {self._model.spec.name} reads as its special "
                f"token and not as text. Unless you mean that, write it another way."
            )

    def _compute(self, lacking: _Lacking) -> Iterator["ScoresByLayer"]:
        """Have the workers score blocks of passages, and store and yield each block as it comes back."""
        from discourse_probe.likelihood.worker import score_block

        _, description = self._examined
        check_writable(self.cache / LOGPROBS)
        model, workers = self.workers()
        characters = sum(passage.size for passage in lacking)
        block_size, is_here = BLOCK_CHARACTERS, workers.in_this_process
        if not is_here:
            block_size = min(block_size, characters // (BLOCKS_PER_WORKER * workers.processes))
        with progress(f"Scoring with {self._model.spec.name}", characters, "characters") as advance:
            tasks = []
            for layers, passages in grouped(lacking, lambda passage: tuple(lacking[passage])).items():
                for block in _blocks(passages, block_size):
                    tasks.append(partial(score_block, model, block, layers, advance if is_here else None))
            for block_scores, block_characters in workers.run(tasks):
                for layer, scores in block_scores.items():
                    self._stored(layer).write(scores, {**description, "settings": self._settings_at(layer)})
                advance(0 if is_here else block_characters)
                yield block_scores

    @cached_property
    def _examined(self) -> tuple["LanguageModel", dict[str, Any]]:
        """The model, and what the cache records of it. All that can be is refused here, before the weights load."""
        from discourse_probe.likelihood.worker import LanguageModel
        from discourse_probe.models import head_loading

        spec = self._model.spec
        model = LanguageModel(self._model, self._tokenizer, self._scoring, digest(self.settings))
        with running_model(None):
            head_loading.check_made_for_language(self._model, model.config)
            description = {
                "model": spec.name,
                "source": spec.location,
                "head": head_loading.head_kind(model.family),
                "versions": installed_versions(),
                "special_tokens": model.objective.special_tokens,
            }
        head_loading.warn_if_saved_without_head(self._model, model.config, model.family)
        return model, description


def _settings(model: Checkpoint, tokenizer: Checkpoint, scoring: Scoring) -> dict[str, Any]:
    """All that changes a text's scores."""
    settings = {
        "version": SCORING_VERSION,
        "commit": model.commit,
        "code": model.code,
        "tokenizer": tokenizer.commit,
        "tokenizer_files": tokenizer.tokenizer_files(scoring.chat),
        **vars(scoring),
        "pll": scoring.pll or "word",
    }
    if corrections := precision_corrections(scoring.precision):
        settings["corrections"] = list(corrections)
    # A loaded object's commit covers only what features depend on.
    if model.spec.loaded is not None:
        settings["head_weights"] = _head_digest(model.spec.loaded)
    if tokenizer.spec.loaded is not None:
        names = [
            "bos_token_id",
            "eos_token_id",
            "mask_token_id",
            "unk_token_id",
            "split_special_tokens",
            *(["chat_template"] if scoring.chat else []),
        ]
        settings["tokenizer_roles"] = digest([getattr(tokenizer.spec.loaded, name, None) for name in names])
    return settings


def _warn_if_patched(loaded: Any) -> None:
    from discourse_probe.models.in_memory import is_patched

    if is_patched(loaded):
        log.warning(
            "The loaded model has forward hooks or replaced forward methods. Its probabilities are those of "
            "its weights, without them."
        )


def _head_digest(loaded: Any) -> str:
    """Covers the head's weights, and what a caller can change beside weights: modules, their numbers, buffers."""
    import torch

    from discourse_probe.models.in_memory import unwrapped

    model, sha = unwrapped(loaded), hashlib.sha256()
    for name, module in model.named_modules():
        sha.update(f"{name} {type(module).__qualname__}\n".encode())
        for attribute, value in sorted(vars(module).items()):
            if isinstance(value, int | float) and attribute != "training" and not attribute.startswith("_"):
                sha.update(f"{attribute} {value}\n".encode())
    tensors = dict(model.named_buffers())
    for name, tensor in model.state_dict().items():
        if model.base_model is not model and not name.startswith(f"{model.base_model_prefix}."):
            tensors[name] = tensor
    for name, tensor in tensors.items():
        sha.update(f"{name} {tensor.dtype} {list(tensor.shape)}\n".encode())
        sha.update(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return sha.hexdigest()


def _text_order(passage: Passage) -> tuple[str, str, int, int]:
    return passage.prompt or "", passage.text, passage.start, passage.end


def _blocks(passages: Sequence[Passage], size: int) -> Iterator[list[Passage]]:
    """Blocks of about ``size`` characters, in an order that brings the passages of one context together."""
    block: list[Passage] = []
    characters = 0
    for passage in sorted(passages, key=_text_order):
        shares_context = block and passage.context and passage.context == block[-1].context
        if characters > (_LARGEST_BLOCK if shares_context else size):
            yield block
            block, characters = [], 0
        block.append(passage)
        characters += passage.size
    yield block
