"""The saved probe that a file or a folder of results stands for."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from discourse_probe.errors import DprobeError
from discourse_probe.log import log
from discourse_probe.results.folders import ResultFolder, open_folder, replaced_in
from discourse_probe.results.grids import as_grids, telling_parts
from discourse_probe.statistics.notes import uneven_grid_notes
from discourse_probe.statistics.selection import best_layer, best_on_dev, winning_layers
from discourse_probe.store.saved_probes import SavedProbe, load_probe
from discourse_probe.tasks.shape import Shape


def chosen_file(path: Path) -> Path:
    """A probe's file. A folder of results stands for its current saved probe that is best on dev.

    Beside tree probes, a folder's segmentation probes are there to serve those.
    """
    if not path.is_dir():
        return path
    folders = _folders_with_probes(path)
    others = [folder for folder in folders if not is_segmenter(folder.experiment.shape)]
    are_trees = others and all(is_tree_probe(folder.experiment.shape) for folder in others)
    return _best_of(others if are_trees else folders, path, "Choose one")


def segmenter_file(paths: Sequence[Path]) -> Path | None:
    """The best saved segmentation probe in the first of these folders that has any."""
    for path in paths:
        folders = [folder for folder in _folders_with_probes(path) if is_segmenter(folder.experiment.shape)]
        if folders:
            return _best_of(folders, path, "Choose one with --segmenter")
    return None


def segmentation_beside(file: Path) -> Path:
    """Where the results have segmentation for the model and dataset of a probe's file."""
    return file.resolve().parent.parent.parent / "segmentation"


def chosen_probe(path: Path) -> SavedProbe:
    file = chosen_file(path)
    saved, replaced = load_probe(file), replaced_in(file.parent)
    if replaced:
        log.warning(f"This probe is superseded: {' and '.join(replaced.values())} have been replaced since.")
    return saved


def is_segmenter(shape: Shape | None) -> bool:
    """Whether a shape's answer is how a text is cut up."""
    return shape is not None and shape.reading.fields == ("units",)


def is_tree_probe(shape: Shape | None) -> bool:
    return shape is not None and shape.items.has_constituents


def _folders_with_probes(path: Path) -> list[ResultFolder]:
    parents = {file.parent for file in path.rglob("layer-*-seed-*.safetensors")}
    return [folder for folder in map(open_folder, parents) if folder]


def _best_of(folders: Sequence[ResultFolder], path: Path, advice: str) -> Path:
    """The file of the saved probe whose setting, layer and seed are best on dev, of the folders under ``path``."""
    current = [folder for folder in folders if not folder.superseded]
    if len(current) < len(folders) and all(folder.path != path for folder in folders):
        old = sorted((folder for folder in folders if folder.superseded), key=lambda folder: folder.path)
        replaced = " and ".join(dict.fromkeys(words for folder in old for words in folder.superseded))
        if not current:
            raise DprobeError(
                f"The saved probes in {path} are superseded: {replaced} have been replaced. Run dprobe probe with "
                f"--save-probe again, or for the old probe give its own folder, {old[0].path}"
            )
        log.info(f"Using the current probes, and not those from before {replaced} were replaced.")
        folders = current
    # One probe is saved with each dataset that it was tested on.
    grids = as_grids([folder for folder in folders if not folder.experiment.is_transfer] or folders)
    if len(grids) > 1:
        lines = sorted(
            f"\n  {grid[0].path}  {parts}" for grid, parts in zip(grids, telling_parts(grids), strict=True)
        )
        raise DprobeError(f"{path} has several sets of saved probes. {advice}:{''.join(lines)}")
    saved = {}
    for layer, runs in winning_layers(grids[0] if grids else []).items():
        seeds = [seed for seed in runs.seeds if runs.folder.weights_file(runs.site, seed).is_file()]
        if seeds:
            saved[layer] = replace(runs, seeds=seeds)
    best = best_layer(saved)
    if best is None:
        raise DprobeError(f"{path} has no saved probe. Run dprobe probe with --save-probe.")
    for note in uneven_grid_notes(grids[0], saved):
        log.warning(note)
    seed = best_on_dev({seed: replace(saved[best], seeds=[seed]) for seed in saved[best].seeds})
    return saved[best].folder.weights_file(saved[best].site, seed or 1)
