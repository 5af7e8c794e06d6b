"""``provenance.json``: what made the results of a folder, beyond that which their key covers."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from discourse_probe.config.reading import Reading
from discourse_probe.data.built_in import BUILT_IN
from discourse_probe.data.datasets import Dataset
from discourse_probe.data.fetching.corpora import CORPORA, SOURCE
from discourse_probe.files.decoding import without_gz
from discourse_probe.files.keys import from_stored
from discourse_probe.files.versions import joined_versions
from discourse_probe.results.experiment import Experiment
from discourse_probe.store.added_datasets import AddedDatasets
from discourse_probe.tasks.examples import Splits

PROVENANCE = "provenance.json"


@dataclass(frozen=True, kw_only=True)
class DataSource:
    """One dataset of an experiment, and how to get it again."""

    name: str
    version: str | None = None
    """``Dataset.version``, where it was recorded."""
    limit: int | None = None
    is_corpus: bool = False
    """Whether it is the public corpus of that name."""
    origin: str | None = None
    """The path that was given to ``--data``."""
    paths: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The paths that ``data add`` makes it from, by option."""
    reading: Mapping[str, Any] = field(default_factory=dict)
    """The options of reading that are not at their defaults."""
    citation: str | None = None
    user_named: bool = False
    split_by_row: bool = False
    drawn_dev: bool = False
    formats: Sequence[str] = ()
    """The suffixes of the files that it was read from, where they are known."""
    labels: str | Mapping[str, str] | None = None
    """The map that its examples are stored with."""
    is_mapped: bool | None = None
    """Whether its examples were used with that map or another, where that was recorded."""
    attributes: Mapping[str, str] | None = None
    """The digest of each attribute's values, where they were recorded."""
    places: str | None = None
    """The digest of where its examples stand in their documents."""
    splits: Splits = field(default_factory=dict, compare=False, repr=False)
    """The examples, while they are being probed. They are not stored."""

    @classmethod
    def of(cls, dataset: Dataset, limit: int | None, cache: Path) -> "DataSource":
        source = cls(
            name=dataset.name,
            version=dataset.version,
            limit=limit,
            origin=dataset.origin,
            reading=_without_defaults(dataset.reading.key()),
            user_named=dataset.user_named,
            split_by_row=dataset.split_by_row,
            drawn_dev=dataset.drawn_dev,
            formats=_suffixes(dataset.files.keys() - {os.curdir} or [dataset.origin or ""]),
            labels=dataset.labels,
            attributes=dataset.attribute_versions,
            places=dataset.places_version,
            splits=dataset.splits,
        )
        added = AddedDatasets(cache)
        if dataset.origin or dataset.task not in added.tasks(dataset.name):
            return source
        about = added.about(dataset.name, dataset.task)
        reading = _without_defaults(about.get("reading", {}))
        source = replace(source, reading=reading, citation=about.get("citation"))
        if dataset.name in CORPORA and isinstance(about.get("source"), str):
            return replace(source, is_corpus=True)
        if about.get("paths"):
            paths = [Path(path) for listed in about["paths"].values() for path in listed]
            files = [str(file) for path in paths for file in (path.rglob("*") if path.is_dir() else [path])]
            return replace(source, paths=about["paths"], formats=_suffixes(files))
        # Where its files are not known, the cache's copy of its examples will do.
        copy = str((added.root / dataset.name / dataset.task).resolve())
        reading = _without_defaults({"regression": reading.get("regression")})
        return replace(source, paths={"path": [copy]}, reading=reading)

    @property
    def naming_path(self) -> str | None:
        """The path that its name was made from."""
        return None if self.user_named else self.origin

    def formats_of(self, task: str) -> Sequence[str]:
        """A public corpus's are known even where they were not recorded."""
        if self.is_corpus and self.name in CORPORA:
            files = CORPORA[self.name].files_of(task)
            return _suffixes(file.address for file in files if file.role == SOURCE)
        return self.formats

    @property
    def can_be_had(self) -> bool:
        """Whether an empty cache can get it. Rows from Python cannot."""
        return self.name in BUILT_IN or bool(self.is_corpus or self.origin or self.paths)


def _suffixes(files: Iterable[str]) -> list[str]:
    return sorted({without_gz(Path(file)).suffix.lower() for file in files} - {""})


def _without_defaults(reading: Mapping[str, Any]) -> dict[str, Any]:
    defaults = vars(Reading())
    return {name: value for name, value in reading.items() if value not in (None, defaults.get(name))}


@dataclass(frozen=True, kw_only=True)
class Dependency:
    """What a name stood for when a result was made."""

    kind: str
    """What tells this dependency from the result's others."""
    name: str
    version: str
    """A digest, as the ``name`` is."""
    words: str
    """What a message calls it, in the plural."""
    paths: Sequence[str | None]
    """For each part of its name, the path that dprobe made that from."""


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """What was not recorded is None or empty."""

    model: str
    source: str | None
    commit: str
    task: str
    datasets: Sequence[DataSource]
    """The datasets that were trained on, and then any other that was tested on."""
    tokenizer_source: str | None = None
    versions: Mapping[str, str] = field(default_factory=dict)
    """The versions of dprobe, torch and transformers when the probes were trained."""
    extracted_with: Mapping[str, str] | None = None
    """The versions when the features were extracted."""
    cut: Mapping[str, int] | None = None
    """The examples of each split that lost tokens to the limits."""
    window: int | None = None
    """The tokens that the model read at once, of a whole document."""
    user_named: bool = False
    """Whether ``model`` was given as ``NAME=``."""
    positions: int | None = None
    """The most tokens that the model can read at once."""
    caveats: Sequence[str] = ()
    """The caveats of its features when it was last probed, which may be more than when it was trained."""
    rows: str | None = None
    """The digest of all that the model read."""
    labels_file: str | None = None
    labels_name: str | None = None
    """The file that ``--labels`` gave, and the name of the map that it held."""
    dependencies: Sequence[Dependency] | None = None

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Provenance":
        datasets = [from_stored(DataSource, dataset) for dataset in stored["datasets"]]
        recorded = stored.get("dependencies")
        dependencies = recorded and [from_stored(Dependency, dependency) for dependency in recorded]
        return from_stored(cls, {**stored, "datasets": datasets, "dependencies": dependencies})

    def trained_on(self, experiment: Experiment) -> Sequence[DataSource]:
        return self.datasets[:-1] if experiment.is_transfer else self.datasets

    def to_json(self) -> dict[str, Any]:
        stored = asdict(replace(self, datasets=[replace(dataset, splits={}) for dataset in self.datasets]))
        for dataset in stored["datasets"]:
            del dataset["splits"]
        return stored

    def after(self, earlier: "Provenance | None") -> "Provenance":
        """For a folder that gains probes. It keeps the versions that trained the others."""
        return replace(self, versions=joined_versions(earlier.versions, self.versions)) if earlier else self
