"""From requests to the log-probabilities of their targets' tokens. Only what the cache lacks goes to the model."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from discourse_probe.files.atomic import check_writable
from discourse_probe.files.digests import digest
from discourse_probe.files.versions import installed_versions
from discourse_probe.likelihood.requests import Passage, Request, Scoring
from discourse_probe.log import log, progress
from discourse_probe.models.checkpoints import Checkpoint
from discourse_probe.parallel.devices import parse_devices, resolve_device
from discourse_probe.parallel.torch_state import running_model
from discourse_probe.store.logprobs import SCORING_VERSION, LogprobSet, TokenScores

if TYPE_CHECKING:
    from discourse_probe.likelihood.objectives import Objective
    from discourse_probe.likelihood.runner import Runner

BLOCK_CHARACTERS = 50_000
"""Texts are scored and stored in blocks of about this size, which bounds memory and what an interruption loses."""


class Scorer:
    """One model with one way of scoring. The model is loaded when it is first needed, and then kept."""

    def __init__(
        self,
        model: Checkpoint,
        tokenizer: Checkpoint | None,
        scoring: Scoring,
        cache: Path,
        device: str | None = None,
        threads: int | None = None,
    ) -> None:
        parse_devices(device)
        self._model, self._tokenizer, self._scoring = model, tokenizer or model, scoring
        self._device, self._threads = device, threads
        self.settings = _settings(model, self._tokenizer, scoring)
        self._cache = cache
        if model.spec.loaded is not None:
            _warn_if_patched(model.spec.loaded)

    def score(self, requests: Sequence[Request], layer: int | None = None) -> list[TokenScores]:
        """The scores of each request's target, in order. A ``layer`` is read by the logit lens."""
        settings = self.settings if layer is None else {**self.settings, "layer": layer}
        stored = LogprobSet.for_settings(self._cache, settings)
        passages = [Passage.of(request, self._scoring.chat) for request in requests]
        if description := stored.description():
            self._scoring.check_applies(self._model.spec.name, description["head"])
        scores = stored.read({passage.key for passage in passages})
        missing = {passage for passage in passages if passage.key not in scores}
        if missing:
            with running_model(self._threads):
                # In this order, those that share a context are in one block.
                scores |= self._compute(sorted(missing, key=_text_order), stored, settings)
        self._warn_of_special_tokens(passages, stored)
        return [scores[passage.key] for passage in passages]

    def _warn_of_special_tokens(self, passages: Sequence[Passage], stored: LogprobSet) -> None:
        texts = "\n".join(f"{passage.prompt or ''}\n{passage.text}" for passage in passages)
        spelled = [token for token in stored.description().get("special_tokens", ()) if token in texts]
        if spelled:
            log.warning(
                f"The texts spell {', '.join(spelled[:5])}, which {self._model.spec.name} reads as its special "
                f"token and not as text. Unless you mean that, write it another way."
            )

    def _compute(
        self, passages: Sequence[Passage], stored: LogprobSet, settings: dict[str, Any]
    ) -> dict[str, TokenScores]:
        head, objective, runner = self._loaded
        spec = self._model.spec
        scores: dict[str, TokenScores] = {}
        description = {"model": spec.name, "source": spec.location, "head": head, "settings": settings}
        description |= {"versions": installed_versions(), "special_tokens": objective.special_tokens}
        check_writable(stored.folder)
        with progress(f"Scoring with {spec.name}", sum(map(_size, passages)), "characters") as advance:
            for block in _blocks(passages):
                plans = list(map(objective.plan, block))
                passes = [member for plan in plans for member in plan.passes]
                characters, done = sum(map(_size, block)), 0
                for count in runner.run(passes, settings.get("layer")):
                    advance(characters * (done + count) // len(passes) - characters * done // len(passes))
                    done += count
                block_scores = {plan.passage.key: objective.scores(plan) for plan in plans}
                stored.write(block_scores, description)
                scores |= block_scores
        return scores

    @cached_property
    def _loaded(self) -> tuple[str, "Objective", "Runner"]:
        """The kind of head, and what asks and runs the model. All that can be is refused before the weights load."""
        from discourse_probe.likelihood.objectives import objective_for
        from discourse_probe.likelihood.runner import Runner
        from discourse_probe.models.families import describe
        from discourse_probe.models.head_loading import check_made_for_language, head_kind
        from discourse_probe.models.loading import load_config, load_tokenizer

        model, scoring, device = self._model, self._scoring, resolve_device(self._device)
        config = load_config(model)
        check_made_for_language(model, config)
        family = describe(model, config)
        objective = objective_for(model.spec.name, load_tokenizer(self._tokenizer), config, family, scoring)
        return (
            head_kind(family),
            objective,
            Runner(model, config, family, objective, scoring.precision, device),
        )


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


def _size(passage: Passage) -> int:
    return len(passage.prompt or "") + len(passage.text)


def _blocks(passages: Sequence[Passage]) -> Iterator[list[Passage]]:
    block: list[Passage] = []
    characters = 0
    for passage in passages:
        if characters >= BLOCK_CHARACTERS:
            yield block
            block, characters = [], 0
        block.append(passage)
        characters += _size(passage)
    yield block
