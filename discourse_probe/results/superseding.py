"""Which results are current. A name means what it was last probed as, and a result is superseded while any name
that it depends on means something else.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from discourse_probe.errors import DprobeError
from discourse_probe.files.digests import digest
from discourse_probe.log import counted, log
from discourse_probe.results.dependencies import WEIGHTS, are_namesakes, dependencies_of, with_dependencies
from discourse_probe.results.folders import (
    ResultFolder,
    folder_paths,
    open_folder,
    replaced_in,
    set_replaced,
    stored_provenance,
)
from discourse_probe.results.provenance import PROVENANCE, Dependency, Provenance
from discourse_probe.results.regrouping import regroup

_Meanings = dict[tuple[str, str], list[tuple[Dependency, Provenance]]]
"""By a dependency's kind and name: what it means now, and in which of the results that are being probed."""


def supersede(results: Path, probed: Sequence[ResultFolder]) -> None:
    """Mark the stored results that these replace, and unmark those whose names mean again what they did."""
    makings = {folder.path: folder.making for folder in probed if folder.making}
    meanings: _Meanings = {}
    for folder in probed:
        making = makings[folder.path]
        for dependency, _ in dependencies_of(folder.experiment, making):
            meanings.setdefault((dependency.kind, dependency.name), []).append((dependency, making))
    latest = {(dataset.name, made.task): dataset for made in makings.values() for dataset in made.datasets}
    datasets, models = {name for name, _ in latest}, {made.model for made in makings.values()}
    stored = dict(_stored(results.absolute(), datasets, models))
    known_weights = {(made.model, made.commit) for made in stored.values()}
    count = 0
    for path, made in stored.items():
        before = replaced_in(path)
        replaced = {} if path in makings else _replaced(made, before, meanings, known_weights)
        with suppress(DprobeError, OSError):  # results that are read-only stay as they are
            if replaced != before:
                set_replaced(path, replaced)
                count += not before
            if not replaced:
                regroup(path, made, latest)
    for folder in probed:
        with suppress(DprobeError):
            _record_dependencies(folder, makings[folder.path])
    if count:
        log.info(
            f"Superseded {counted(count, 'earlier result')}, of other weights or data under the same name."
        )


def _stored(results: Path, datasets: set[str], models: set[str]) -> Iterator[tuple[Path, Provenance]]:
    """Each result with its dependencies. An experiment is large, and is read only where those were not recorded."""
    for path in folder_paths(results):
        with suppress(DprobeError):  # of a later format
            made = stored_provenance(path)
            if made and made.dependencies is not None:
                yield path, made
            elif not made or made.model in models or datasets & {dataset.name for dataset in made.datasets}:
                folder = open_folder(path)
                if folder:
                    yield path, with_dependencies(folder.provenance, folder.experiment)


def _replaced(
    made: Provenance, before: dict[str, str], meanings: _Meanings, known_weights: set[tuple[str, str]]
) -> dict[str, str]:
    """The words for each of a result's dependencies that has been replaced, by its kind."""
    replaced = dict(before)
    for dependency in made.dependencies or ():
        versions = set()
        for meaning, making in meanings.get((dependency.kind, dependency.name), ()):
            # A cache can have one task from new weights and another from old. Only new ones speak for other tasks.
            is_elsewhere = (made.task, made.datasets[0].name) != (making.task, making.datasets[0].name)
            are_old_weights = meaning.kind == WEIGHTS and (making.model, making.commit) in known_weights
            if not ((are_old_weights and is_elsewhere) or are_namesakes(dependency, meaning)):
                versions.add(meaning.version)
        if dependency.version in versions:
            replaced.pop(dependency.kind, None)
        elif versions:
            replaced[dependency.kind] = dependency.words
    return replaced


def _record_dependencies(folder: ResultFolder, making: Provenance) -> None:
    """A result that is reused depends on what its names mean now. It keeps the versions that trained it."""
    if stored := stored_provenance(folder.path):
        renewed = replace(making, versions=stored.versions, extracted_with=stored.extracted_with).to_json()
        if digest(renewed) != digest(stored.to_json()):
            folder.write(PROVENANCE, renewed)
