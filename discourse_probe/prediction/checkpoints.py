"""Finding the very model and tokenizer that a saved probe was trained on."""

from dataclasses import replace

from discourse_probe.config.objects import Loaded
from discourse_probe.config.options import ModelOptions
from discourse_probe.errors import DprobeError
from discourse_probe.extraction.outdated import is_same_code
from discourse_probe.models.checkpoints import Checkpoint, parse_model, resolve_model, resolve_tokenizer
from discourse_probe.models.hub import COMMIT_LENGTH
from discourse_probe.store.catalog import Entry


def checkpoints_of(entry: Entry, options: ModelOptions) -> tuple[Checkpoint, Checkpoint | None]:
    """The model, and the tokenizer if that was given apart. The options may say where they are now."""
    trusted = options.trust_remote_code
    model = _pinned("model", next(iter(options.model), None), entry.source, entry.commit, trusted)
    if not is_same_code(model, entry):
        fix = "Give the code that it had then" if model.code else "Add --trust-remote-code"
        fix = fix if entry.features.get("code") else "Leave out --trust-remote-code"
        raise DprobeError(f"This probe was trained on features that other code of {entry.model} made. {fix}.")
    if entry.tokenizer and entry.tokenizer_source:
        return model, _pinned(
            "tokenizer", options.tokenizer, entry.tokenizer_source, entry.tokenizer, trusted
        )
    if options.tokenizer:
        raise DprobeError("This probe was trained with the model's own tokenizer. Leave out --tokenizer.")
    return model, None


def _pinned(
    option: str, location: str | Loaded | None, source: str, commit: str, trusted: bool
) -> Checkpoint:
    """The files at ``commit``, even where a Hub branch has moved on."""
    trained = parse_model(source)
    spec = parse_model(location) if location else trained
    if trained.random_seed:
        spec = spec.untrained(trained.random_seed)
    elif not location and len(commit) == COMMIT_LENGTH:
        if not trusted:
            return Checkpoint(spec, commit)
        spec = replace(spec, revision=commit)
    try:
        checkpoint = (resolve_model if option == "model" else resolve_tokenizer)(spec, None, trusted)
    except DprobeError as error:
        raise DprobeError(f"{error} If the probe's {option} has moved, say where with --{option}.") from error
    if checkpoint.commit != commit:
        raise DprobeError(
            f"{spec.location} is not the {option} that this probe was trained on: it is {checkpoint.commit[:8]}, "
            f"not {commit[:8]}. Give that one with --{option}."
        )
    return checkpoint
