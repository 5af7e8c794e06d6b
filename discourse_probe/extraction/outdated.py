"""Stored features that must not be used: their model's files have changed, or an earlier dprobe made them wrongly.

Both are told from the catalog and from the model's files, without transformers.
"""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from discourse_probe.errors import DprobeError
from discourse_probe.extraction.poolings import get_pooling
from discourse_probe.log import muted
from discourse_probe.models import hub
from discourse_probe.models.checkpoints import (
    CONFIG,
    TOKENIZER_CONFIG,
    Checkpoint,
    parse_model,
    read_config,
    resolve_model,
    resolve_tokenizer,
)
from discourse_probe.models.corrections import (
    CHECKS_VERSION,
    FAULTS,
    FIRST_TOKEN,
    ONE_BOS,
    corrections_for,
    precision_corrections,
    rotary_limit,
    rotation_corrections,
)
from discourse_probe.store.catalog import Catalog, Entry, Index
from discourse_probe.store.migrations import BEFORE_CORRECTIONS
from discourse_probe.tasks.protocols import PROTOCOLS

_PROJECTION_BIAS = re.compile(r"(?:model\.)?layers\.\d+\.(self_attn|mlp)\.\w+_proj\.bias")
_BIAS_SWITCHES = {"self_attn": "attention_bias", "mlp": "mlp_bias"}
_NEVER_BIASED = ("mistral", "mixtral")


def changed_source(entry: Entry, cache: Path) -> str | None:
    """The folder, of the model or of its tokenizer, whose files have changed since an entry was made.

    None if neither has, or if that cannot be told: a cache is often probed where its model is not.
    """
    trusted = bool(entry.features.get("code"))
    model = tokenizer = None
    with suppress(OSError, ValueError, DprobeError):
        model = resolve_model(parse_model(entry.source), cache, trusted) if entry.local else None
    if model and (model.commit != entry.commit or not is_same_code(model, entry)):
        return entry.source
    if not entry.tokenizer_source:
        return entry.source if model and _has_other_tokenizer_files(model, entry, cache) else None
    with suppress(OSError, ValueError, DprobeError):
        spec = parse_model(entry.tokenizer_source)
        tokenizer = resolve_tokenizer(spec, cache, trusted) if spec.local else None
    if tokenizer and (
        tokenizer.commit != entry.tokenizer or _has_other_tokenizer_files(tokenizer, entry, cache)
    ):
        return entry.tokenizer_source
    return None


def storage_fault(entry: Entry, cache: Path) -> str | None:
    """A clause that says what is wrong with an entry from an earlier dprobe. ``extract`` corrects or clears it."""
    if entry.checks >= CHECKS_VERSION:
        return None
    config = _stored_json(CONFIG, entry.source, entry.commit) or {}
    lacking = list(rotation_corrections(rotary_limit(config), sum(entry.max_tokens)))
    if entry.checks == BEFORE_CORRECTIONS:
        lacking += corrections_for(config)
        if _is_decoder_on_two_texts(entry, config) and _adds_bos(entry):
            lacking.append(ONE_BOS)
    if _reads_bare_spaces(entry, cache):
        lacking.append(FIRST_TOKEN)
    faults = [FAULTS[correction] for correction in lacking]
    if _may_drop_weights(entry, config):
        faults.append("the model may have been loaded without some of its scales or biases")
    return f"an earlier dprobe made these features, and {faults[0]}" if faults else None


def outdated_notes(entry: Entry) -> list[str]:
    """What must be said beside the scores of an entry that may lack a correction, and is not refused for that."""
    rounding = "An earlier dprobe made these bf16 features, with more rounding. Run dprobe extract again."
    return [*([rounding] if _is_coarser(entry) else []), *_second_bos_notes(entry)]


def _second_bos_notes(entry: Entry) -> list[str]:
    if entry.checks != BEFORE_CORRECTIONS:
        return []
    config = _stored_json(CONFIG, entry.source, entry.commit) or {}
    if not _is_decoder_on_two_texts(entry, config) or _adds_bos(entry) is not None:
        return []
    return [
        f"An earlier dprobe made these features, and {FAULTS[ONE_BOS]}, if the model's tokenizer adds one. "
        f"Run dprobe extract again."
    ]


def needs_examining(entry: Entry, cache: Path) -> bool:
    """Whether to tokenise again, which shows if an entry lacks a correction. The entry then records that."""
    if entry.checks >= CHECKS_VERSION:
        return False
    return bool(
        os.access(cache / "catalog", os.W_OK) or storage_fault(entry, cache) or _second_bos_notes(entry)
    )


def is_to_be_refined(entry: Entry, cache: Path) -> bool:
    """Whether ``extract`` replaces an entry's bf16 features, because an earlier dprobe rounded them more."""
    return _is_coarser(entry) and os.access(cache / "catalog", os.W_OK)


def _is_coarser(entry: Entry) -> bool:
    return not set(precision_corrections(entry.precision)) <= set(entry.corrections)


def has_checked_weights(model: Checkpoint, cache: Path) -> bool:
    """An earlier dprobe may have stored the features of a checkpoint that does not load whole."""
    with muted():
        entries = Catalog(cache).entries()
    return any(entry.commit == model.commit and entry.checks >= CHECKS_VERSION for entry in entries)


def is_same_code(model: Checkpoint, entry: Entry) -> bool:
    """An old entry did not record the code that its model takes from other repositories."""
    if model.code and entry.checks == BEFORE_CORRECTIONS:
        return model.code.partition("+")[0] == entry.features.get("code")
    return model.code == entry.features.get("code")


def _has_other_tokenizer_files(checkpoint: Checkpoint, entry: Entry, cache: Path) -> bool:
    """An old entry did not record the digest of a tokenizer's files, so their times have to tell."""
    if entry.tokenizer_files:
        return checkpoint.tokenizer_files(entry.chat) != entry.tokenizer_files
    entered = Catalog(cache).path(entry).stat().st_mtime_ns
    return any(path.stat().st_mtime_ns > entered for path in checkpoint.tokenizer_paths(entry.chat))


def _is_decoder_on_two_texts(entry: Entry, config: Mapping[str, Any]) -> bool:
    decoder = ("last" in entry.poolings or "text_config" in config) and entry.depth == entry.encoder_depth
    two_texts = entry.shape.reading.texts_per_row == 2
    return decoder and two_texts and PROTOCOLS[entry.protocol].inputs.running_text


def _adds_bos(entry: Entry) -> bool | None:
    """None where the tokenizer's files are not on this machine."""
    settings = _tokenizer_json(TOKENIZER_CONFIG, entry) or {}
    if settings.get("add_bos_token"):
        return True
    tokenizer = _tokenizer_json("tokenizer.json", entry)
    if tokenizer is None:
        return False if "add_bos_token" in settings else None
    processor = tokenizer.get("post_processor") or {}
    for step in processor.get("processors", [processor]):
        tokens = [piece.get("SpecialToken", {}).get("id") for piece in step.get("pair", ())]
        if tokens and tokens[0] and tokens[0] in tokens[1:-1]:
            return True
    return False


def _reads_bare_spaces(entry: Entry, cache: Path) -> bool:
    """Whether the first token of a word or a text may have been a bare space."""
    reading = entry.shape.reading
    if reading.reads_words:
        return _has_space_on_letter(Catalog(cache).index(entry), _tokenizer_json("tokenizer.json", entry))
    if not any(get_pooling(name).reads_first_token for name in entry.poolings):
        return False
    tokenizer = _tokenizer_json("tokenizer.json", entry)
    marks = _space_marks(tokenizer) if tokenizer else {}
    if not (tokenizer and marks):
        return False
    if "▁" in marks or '"add_prefix_space": true' in json.dumps(tokenizer["pre_tokenizer"]):
        return True
    # Any other tokenizer begins a text with a space only where it runs on from another.
    if reading.reads_spans(entry.framing.in_context) or entry.prompt:
        return False
    return not reading.texts_per_row or (reading.texts_per_row == 2 and "last" in entry.poolings)


def _has_space_on_letter(index: Index, tokenizer: Mapping[str, Any] | None) -> bool:
    """Without the tokenizer's vocabulary, any token that shares its letter with the next may be a space."""
    spaces = None if tokenizer is None else set(_space_marks(tokenizer).values())
    for address in index.values():
        for token, (span, following) in zip(address["tokens"], pairwise(address["offsets"]), strict=False):
            if following[0] <= span[0] < span[1] and (spaces is None or token in spaces):
                return True
    return False


def _space_marks(tokenizer: Mapping[str, Any]) -> dict[str, int]:
    """The tokens of a ``tokenizer.json`` that are only a space, each with its id."""
    if tokenizer["model"].get("type") == "WordPiece":
        return {}
    vocabulary = tokenizer["model"]["vocab"]
    if isinstance(vocabulary, list):  # a unigram model's pieces, each with its score
        vocabulary = {piece: number for number, (piece, _) in enumerate(vocabulary)}
    return {mark: vocabulary[mark] for mark in ("▁", "Ġ") if mark in vocabulary}


def _may_drop_weights(entry: Entry, config: Mapping[str, Any]) -> bool:
    """Whether the checkpoint has the scales of quantised weights, or biases that its config does not ask for."""
    from safetensors import SafetensorError, safe_open

    config_path = _stored_path(CONFIG, entry.source, entry.commit)
    if not config_path or parse_model(entry.source).random_seed:
        return False
    keys: list[str] = []
    for path in config_path.parent.glob("*.safetensors"):
        with suppress(OSError, SafetensorError), safe_open(path, "numpy") as weights:
            keys += weights.keys()
    is_biased_by_default = config.get("model_type") not in _NEVER_BIASED
    for key in keys:
        bias = _PROJECTION_BIAS.fullmatch(key)
        if "weight_scale" in key or (bias and not config.get(_BIAS_SWITCHES[bias[1]], is_biased_by_default)):
            return True
    return False


def _tokenizer_json(name: str, entry: Entry) -> dict[str, Any] | None:
    return _stored_json(name, entry.tokenizer_source or entry.source, entry.tokenizer or entry.commit)


def _stored_json(name: str, source: str, commit: str) -> dict[str, Any] | None:
    path = _stored_path(name, source, commit)
    with suppress(DprobeError):
        return read_config(path) if path else None
    return None


def _stored_path(name: str, source: str, commit: str) -> Path | None:
    spec = parse_model(source)
    revision = commit if len(commit) == hub.COMMIT_LENGTH else spec.revision
    return Path(spec.source, name) if spec.local else hub.downloaded(name, spec.source, revision)
