"""From a model as the user names it to the exact weights that it stands for, without loading them."""

import json
import logging
import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path

from discourse_probe.errors import DprobeError, first_line
from discourse_probe.options import split_name
from discourse_probe.storage import digest, file_digest, write_json

# The paper's tables spell some ids without their owner.
_PAPER_SPELLINGS = {
    "electra-base-discriminator": "google/electra-base-discriminator",
    "bart-base": "facebook/bart-base",
    "bert-base-german-dbmdz-uncased": "dbmdz/bert-base-german-uncased",
    "bert-base-german-uncased": "dbmdz/bert-base-german-uncased",
    "bert-base-spanish-wwm-uncased": "dccuchile/bert-base-spanish-wwm-uncased",
}
_LANGUAGES = {
    "bert-base-chinese": "zh",
    "google-bert/bert-base-chinese": "zh",
    "dbmdz/bert-base-german-uncased": "de",
    "dccuchile/bert-base-spanish-wwm-uncased": "es",
}
_MODEL_SUFFIXES = {".safetensors", ".bin", ".json", ".txt", ".model", ".spm", ".codes", ".tiktoken"}
_TRAINING_FILES = ("optimizer", "scheduler", "trainer_state", "training_args", "rng_state")


@dataclass(frozen=True)
class ModelSpec:
    """``[NAME=]ID[@REVISION]`` or ``[NAME=]FOLDER``, perhaps with ``+randomSEED`` after it, taken apart."""

    name: str
    source: str
    """A Hub id, or the absolute path of a folder."""
    revision: str | None
    local: bool
    random_seed: int | None = None
    """For the model's architecture with untrained weights."""

    def untrained(self, seed: int) -> "ModelSpec":
        return self if self.random_seed else replace(self, name=f"{self.name}+random{seed}", random_seed=seed)

    @property
    def language(self) -> str:
        return _LANGUAGES.get(self.source, "en")

    @property
    def location(self) -> str:
        """What to type for this model from any working directory."""
        trained = f"{self.source}@{self.revision}" if self.revision else self.source
        return f"{trained}+random{self.random_seed}" if self.random_seed else trained


@dataclass(frozen=True)
class Checkpoint:
    spec: ModelSpec
    files: str
    """The Hub's commit, or a digest of the folder's weights, config and tokenizer."""
    trusted: bool = False
    """Whether code that comes with the model may run."""
    code: str | None = None
    """Identifies that code, if there is some and it may run."""

    @property
    def commit(self) -> str:
        """Identifies the weights. Those that a seed draws can change with the libraries that draw them."""
        if not self.spec.random_seed:
            return self.files
        libraries = [metadata.version(name).partition("+")[0] for name in ("torch", "transformers")]
        return digest([self.files, self.spec.random_seed, libraries])


def parse_model(text: str) -> ModelSpec:
    name, source = split_name(text)
    untrained = re.fullmatch(r"(.+)\+random([1-9]\d{0,8})", source)
    if untrained and not os.path.exists(os.path.expanduser(source)):
        spec = parse_model(untrained[1]).untrained(int(untrained[2]))
        return replace(spec, name=name or spec.name)
    if os.path.exists(os.path.expanduser(source)) or source.startswith((".", "~")) or os.path.isabs(source):
        path = Path(source).expanduser().resolve()
        here = Path.cwd().resolve()
        shown = path.relative_to(here) if here in path.parents else path
        return ModelSpec(name or shown.as_posix(), str(path), None, local=True)
    repository, _, revision = source.partition("@")
    return ModelSpec(name or source, _PAPER_SPELLINGS.get(repository, repository), revision or None, False)


def resolve_model(
    spec: ModelSpec, cache: Path | None, trusted: bool = False, marker: str = "config.json"
) -> Checkpoint:
    """Pin a model to a commit. ``marker`` is a small file that it must have."""
    if not spec.local:
        snapshot = _hub_snapshot(spec, marker)
        own_code = trusted and _names_code(snapshot / marker)
        return Checkpoint(spec, snapshot.name, trusted, snapshot.name if own_code else None)
    folder = Path(spec.source)
    if not folder.is_dir():
        problem = "is a file, not a model's folder" if folder.exists() else "does not exist"
        raise DprobeError(f"{folder} {problem}. Give the folder that save_pretrained wrote, or a Hub id.")
    if not (folder / marker).is_file():
        raise DprobeError(f"{folder} has no {marker}. Give the folder that save_pretrained wrote.")
    own_code = trusted and any(map(_names_code, folder.glob("*config.json")))
    code = _files_digest(sorted(folder.glob("*.py"))) if own_code else None
    return Checkpoint(spec, _folder_commit(folder, cache), trusted, code)


def newest_download(spec: ModelSpec) -> str | None:
    """The commit that a Hub model's branch had when this machine last asked. It needs no network."""
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(spec.source, "config.json", revision=spec.revision)
    return Path(found).parent.name if isinstance(found, str) else None


def _names_code(config: Path) -> bool:
    return b'"auto_map"' in config.read_bytes()


def resolve_tokenizer(text: str, cache: Path | None, trusted: bool = False) -> Checkpoint:
    spec = parse_model(text)
    try:
        return resolve_model(spec, cache, trusted)
    except DprobeError as error:
        with suppress(DprobeError):
            return resolve_model(spec, cache, trusted, "tokenizer_config.json")
        raise DprobeError(f"--tokenizer: {error}") from error


def _folder_commit(folder: Path, cache: Path | None) -> str:
    """A digest of a model's files. A cache remembers it for as long as their sizes and times stay the same."""
    files = sorted(
        path
        for path in folder.iterdir()
        if path.suffix in _MODEL_SUFFIXES and path.is_file() and not path.name.startswith(_TRAINING_FILES)
    )
    if cache is None:
        return _files_digest(files)
    # Copying with `cp -p` keeps the size and mtime, but cannot keep the ctime.
    stats = [[p.name, (s := p.stat()).st_size, s.st_mtime_ns, s.st_ctime_ns] for p in files]
    memo = cache / "checkpoints" / f"{digest(str(folder))}.json"
    with suppress(OSError, ValueError, KeyError, TypeError):
        known = json.loads(memo.read_bytes())
        if known["files"] == stats:
            return str(known["commit"])
    commit = _files_digest(files)
    with suppress(DprobeError):
        write_json(memo, {"files": stats, "commit": commit})
    return commit


def _files_digest(files: list[Path]) -> str:
    return digest({path.name: file_digest(path) for path in files})


def _hub_snapshot(spec: ModelSpec, marker: str) -> Path:
    from huggingface_hub import hf_hub_download

    logger = logging.getLogger("huggingface_hub")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        # Without a network this answers from the Hub's local cache. The path is snapshots/COMMIT/FILE.
        return Path(hf_hub_download(spec.source, marker, revision=spec.revision)).parent
    except Exception as error:  # the client lets its HTTP library's errors through, whichever that is
        raise _hub_failure(spec, marker, error) from error
    finally:
        logger.setLevel(level)


def _hub_failure(spec: ModelSpec, marker: str, error: BaseException) -> DprobeError:
    from huggingface_hub import errors

    cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
    status = getattr(getattr(cause, "response", None), "status_code", None)
    if isinstance(cause, errors.HFValidationError):
        return DprobeError(f"Unknown model {spec.location!r}: it is neither a folder nor a Hub id.")
    if isinstance(cause, errors.GatedRepoError):
        return DprobeError(
            f"{spec.source} is gated. Ask for access on its Hub page, and run `hf auth login`."
        )
    if isinstance(cause, errors.RevisionNotFoundError):
        return DprobeError(f"{spec.source} has no revision {spec.revision!r}. Give a branch, tag or commit.")
    if isinstance(cause, errors.RemoteEntryNotFoundError):
        return DprobeError(f"{spec.location} has no {marker}, so it is not a transformers model.")
    if status in (401, 403, 404):
        return DprobeError(
            f"Unknown model {spec.location!r}: there is no such folder, and the Hub does not serve it "
            f"(HTTP {status}). Check the spelling; for a private model, run `hf auth login`."
        )
    return DprobeError(
        f"Cannot reach the Hub for {spec.location!r}, and it has not been downloaded before "
        f"({first_line(cause or error)}). Check the connection, or give a local folder to --model."
    )
