"""From a model as the user names it to the exact weights that it stands for, without loading them."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

from discourse_probe.config.objects import Loaded
from discourse_probe.config.values import split_name
from discourse_probe.errors import DprobeError, first_line
from discourse_probe.files.atomic import write_json
from discourse_probe.files.digests import digest, file_digest
from discourse_probe.files.names import readable
from discourse_probe.models import hub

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
CONFIG, ADAPTER_CONFIG, TOKENIZER_CONFIG = "config.json", "adapter_config.json", "tokenizer_config.json"
_LOADED = "loaded:"
_WEIGHTS = (
    *("model.safetensors", "model.safetensors.index.json"),
    *("pytorch_model.bin", "pytorch_model.bin.index.json"),
)
_MODEL_SUFFIXES = {".safetensors", ".bin", ".json", ".txt", ".model", ".spm", ".codes", ".tiktoken"}
_OTHER_VOCABULARIES = ("*.tokenizer", "tokenizer.model.*")
_CHAT_TEMPLATES = ("chat_template.jinja", "additional_chat_templates/*.jinja")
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
    named: bool = field(default=False, compare=False)
    """Whether the user gave the name."""
    loaded: Any = field(default=None, compare=False, repr=False)
    """The caller's own object, where the ``source`` is ``loaded:DIGEST``."""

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
    """Identifies that code, if there is some and it may run. A ``+`` adds the code of other repositories."""
    base: "Checkpoint | None" = None
    """For an adapter, the model that it adapts."""

    @cached_property
    def commit(self) -> str:
        """Identifies the weights. Weights that a seed draws can change with the libraries that draw them."""
        trained = digest(["adapter", self.files, self.base.commit]) if self.base else self.files
        if not self.spec.random_seed:
            return trained
        libraries = [metadata.version(name).partition("+")[0] for name in ("torch", "transformers")]
        return digest([trained, self.spec.random_seed, libraries])

    @property
    def revision(self) -> str | None:
        return None if self.spec.local else self.files

    @property
    def with_tokenizer(self) -> "Checkpoint":
        """This checkpoint, or for an adapter without a tokenizer its base."""
        return self.base if self.base and not self.has(TOKENIZER_CONFIG) else self

    def tokenizer_paths(self, chat: bool) -> list[Path]:
        """The files of a folder that shape a model's input, and that its commit leaves out."""
        spec = self.with_tokenizer.spec
        paths: list[Path] = []
        for pattern in (*_OTHER_VOCABULARIES, *(_CHAT_TEMPLATES if chat else ())) if spec.local else ():
            paths += sorted(Path(spec.source).glob(pattern))
        return paths

    def tokenizer_files(self, chat: bool) -> str:
        """A digest of the ``tokenizer_paths``."""
        return _files_digest(self.tokenizer_paths(chat))

    def has(self, name: str) -> bool:
        if self.spec.local:
            return Path(self.spec.source, name).is_file()
        return hub.has_file(name, self.spec.source, self.files)


def model_text(model: str | Loaded) -> str:
    """A ``--model`` that finds this model's stored features and results."""
    if isinstance(model, str):
        return model
    from discourse_probe.models.in_memory import digest_of, name_of  # the caller has imported torch already

    return f"{name_of(model)}={_LOADED}{digest_of(model)}"


def parse_model(model: str | Loaded) -> ModelSpec:
    if isinstance(model, Loaded):
        return replace(parse_model(model_text(model)), loaded=model.value)
    name, source = split_name(model)
    untrained = re.fullmatch(r"(.+)\+random([1-9]\d{0,8})", source)
    if untrained and not os.path.exists(os.path.expanduser(source)):
        spec = parse_model(untrained[1]).untrained(int(untrained[2]))
        return replace(spec, name=name or spec.name, named=bool(name))
    is_pattern = "*" in source and "@" not in source and os.path.isdir(os.path.dirname(source) or ".")
    if is_pattern or os.path.exists(source) or source.startswith((".", "~")) or os.path.isabs(source):
        path = Path(source).expanduser().resolve()
        here = Path.cwd().resolve()
        shown = path.relative_to(here) if here in path.parents else path
        return ModelSpec(readable(name or shown.as_posix()), str(path), None, local=True, named=bool(name))
    repository, _, revision = source.partition("@")
    repository = _PAPER_SPELLINGS.get(repository, repository)
    return ModelSpec(name or source, repository, revision or None, local=False, named=bool(name))


def resolve_model(spec: ModelSpec, cache: Path | None, trusted: bool = False) -> Checkpoint:
    """Pin a model to a commit, and an adapter's base model too."""
    if spec.source.startswith(_LOADED):
        if spec.loaded is None:
            raise DprobeError(
                "That model or tokenizer was a loaded object. Give the object again, in Python."
            )
        return Checkpoint(spec, spec.source.removeprefix(_LOADED))
    try:
        checkpoint = _pinned(spec, cache, trusted, CONFIG)
    except DprobeError as error:
        adapter = None
        was_answered = spec.local or isinstance(error, hub.NoSuchFile)  # or else the Hub is not asked again
        if was_answered or hub.downloaded(ADAPTER_CONFIG, spec.source, spec.revision):
            with suppress(DprobeError):
                adapter = _pinned(spec, cache, trusted, ADAPTER_CONFIG)
        if adapter is None:
            raise
        return _on_named_base(adapter, cache)
    if not checkpoint.has(ADAPTER_CONFIG):
        return checkpoint
    # As in transformers: a folder's own weights come first, and on the Hub the model that the adapter names.
    if not (spec.local and any(map(checkpoint.has, _WEIGHTS))):
        try:
            return _on_named_base(checkpoint, cache)
        except DprobeError:
            if spec.local:
                raise
    return replace(checkpoint, base=replace(checkpoint, spec=replace(spec, random_seed=None)))


def is_model_folder(folder: Path) -> bool:
    return any(os.path.isfile(folder / name) for name in (CONFIG, ADAPTER_CONFIG))


def newest_download(spec: ModelSpec) -> str | None:
    """The commit that a Hub model's branch had when this machine last asked. It needs no network."""
    return hub.last_seen_commit(spec.source, spec.revision)


def _on_named_base(adapter: Checkpoint, cache: Path | None) -> Checkpoint:
    spec = adapter.spec
    folder = Path(spec.source)
    if not spec.local:
        folder = hub.snapshot_with(ADAPTER_CONFIG, spec.source, adapter.files)
    config = read_config(folder / ADAPTER_CONFIG)
    named = parse_model(str(config.get("base_model_name_or_path") or spec.source))
    if not named.local:
        named = replace(named, revision=named.revision or config.get("revision"))
    try:
        if named.source == spec.source:
            raise DprobeError("It names no other model.")
        base = _pinned(named, cache, adapter.trusted, CONFIG)
    except DprobeError as error:
        raise DprobeError(
            f"{spec.name} is an adapter, and its base model cannot be found. {error} Set base_model_name_or_path "
            f"in its {ADAPTER_CONFIG}."
        ) from error
    return replace(adapter, base=base, code=base.code)


def _pinned(spec: ModelSpec, cache: Path | None, trusted: bool, marker: str) -> Checkpoint:
    """``marker`` is a small file that it must have."""
    if spec.local:
        folder = Path(spec.source)
        if not folder.is_dir():
            problem = "is a file, not a model's folder" if folder.exists() else "does not exist"
            raise DprobeError(f"{folder} {problem}. Give the folder that save_pretrained wrote, or a Hub id.")
        if not (folder / marker).is_file():
            raise DprobeError(f"{folder} has no {marker}. Give the folder that save_pretrained wrote.")
        files, configs = _folder_commit(folder, cache), sorted(folder.glob("*config.json"))
    else:
        folder = hub.snapshot_with(marker, spec.source, spec.revision)
        files, configs = folder.name, [folder / marker]
    if not (trusted and any(b'"auto_map"' in config.read_bytes() for config in configs)):
        return Checkpoint(spec, files, trusted)
    code = _files_digest(sorted(folder.glob("*.py"))) if spec.local else files
    return Checkpoint(spec, files, trusted, "+".join([code, *_other_code_commits(folder / marker, spec)]))


def _other_code_commits(config: Path, spec: ModelSpec) -> list[str]:
    """A class that is named as ``OWNER/REPO--MODULE.CLASS`` comes from another repository's main branch."""
    modules = {}
    for reference in (read_config(config).get("auto_map") or {}).values():
        repository, dashes, name = str(reference).partition("--")
        if dashes and isinstance(reference, str) and repository != spec.source:
            modules[repository] = name.partition(".")[0] + ".py"
    return [
        hub.snapshot_with(module, repository, None).name for repository, module in sorted(modules.items())
    ]


def read_config(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise DprobeError(f"Cannot read {path}: {first_line(error)}.") from error


def resolve_tokenizer(spec: ModelSpec, cache: Path | None, trusted: bool = False) -> Checkpoint:
    try:
        return resolve_model(spec, cache, trusted)
    except DprobeError as error:
        with suppress(DprobeError):
            return _pinned(spec, cache, trusted, TOKENIZER_CONFIG)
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
    stats = []
    for path in files:
        stat = path.stat()
        stats.append([path.name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns])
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
