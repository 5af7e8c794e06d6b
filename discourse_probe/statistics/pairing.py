"""Finding the stored results that ``compare`` is to test against each other."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

from discourse_probe.config.declaring import flag
from discourse_probe.config.methods import METHOD_OPTIONS
from discourse_probe.errors import DprobeError
from discourse_probe.grouping import grouped
from discourse_probe.log import log
from discourse_probe.results.filters import (
    Filters,
    check_not_edited,
    choices_among,
    command_meant,
    current_matching,
    having,
)
from discourse_probe.results.folders import ResultFolder, open_folder
from discourse_probe.results.grids import Grid, as_grids
from discourse_probe.results.records import Comparison
from discourse_probe.statistics.comparisons import OPTIONAL_SIDES, compare_grids, corrected

SIDES = ("model", "method", "pooling", "probe", *OPTIONAL_SIDES, *METHOD_OPTIONS, "precision", "commit", "id")
"""The options whose values are compared, where there are several."""


def compare_folders(
    paths: Sequence[Path], layers: Sequence[int] | None, all_layers: bool
) -> list[Comparison]:
    sides = []
    for path in paths:
        if not (folder := open_folder(path.expanduser())):
            raise DprobeError(f"{path} is not a folder of results: it has no sound experiment.json.")
        check_not_edited([folder])
        sides.append([folder])
    return corrected(compare_grids(sides, layers, all_layers))


def compare_matching(
    root: Path, filters: Filters, layers: Sequence[int] | None, all_layers: bool
) -> list[Comparison]:
    """Compare the results that pass the filters, each dataset, task and protocol within itself."""
    matches, superseded = current_matching(root, filters)
    matches, repeated = without_unasked_transfer(matches, filters), repeated_filters(filters)
    if len(filters.get("data", ())) > 1 and not (repeated or layers or all_layers):
        raise DprobeError(
            "Cannot compare results from different data: a paired test needs the same examples on both sides. "
            "Give one --data; or give --layers, or two of --model, --pooling or --probe, to test within each."
        )
    sides = sides_of(matches, repeated)
    if "id" in repeated:  # whatever their data or protocol
        grids = [one_grid(list(members)) for members in sides.values() if members]
        return corrected(compare_grids(grids, layers, all_layers))
    comparisons, gaps = [], []
    for place, here in grouped(sorted(matches, key=_in_contrast_order), _place).items():
        by_side = {flags: [folder for folder in here if folder in sides[flags]] for flags in sides}
        lacking = [flags for flags, folders in by_side.items() if not folders]
        if lacking:
            gaps.append(f"{place} has no {'current ' if superseded else ''}results for {lacking[0]}")
        else:
            comparisons += compare_grids(list(map(one_grid, by_side.values())), layers, all_layers)
    if not comparisons:
        raise DprobeError(
            f"Cannot compare results from different data: {'; '.join(gaps)}. Run {command_meant(filters)} for that."
        )
    for gap in gaps:
        log.info(f"Left out: {gap}.")
    return corrected(comparisons)


def _place(folder: ResultFolder) -> str:
    """What is compared within itself."""
    return f"{folder.experiment.title} ({folder.experiment.expectation or folder.experiment.protocol})"


def _in_contrast_order(folder: ResultFolder) -> tuple[str, str]:
    """Other tasks keep their order."""
    experiment = folder.experiment
    return (experiment.data, experiment.expectation) if experiment.expectation else ("", "")


def without_unasked_transfer(folders: list[ResultFolder], filters: Filters) -> list[ResultFolder]:
    """Results from ``--eval-data`` count only where it or an id is given, or where there are no others."""
    if "id" in filters:
        return folders
    return [folder for folder in folders if not folder.experiment.is_transfer] or folders


def repeated_filters(filters: Filters) -> Filters:
    return {name: filters[name] for name in SIDES if len(filters.get(name, ())) > 1}


def sides_of(folders: Sequence[ResultFolder], repeated: Filters) -> dict[str, set[ResultFolder]]:
    """The folders of each combination of the repeated options, by its flags."""
    choices = []
    for name, values in repeated.items():
        choices.append([(f"{flag(name)} {value}", having(folders, name, value)) for value in values])
    sides = {}
    for combination in product(*choices):
        flags = " ".join(words for words, _ in combination)
        sides[flags] = set(folders).intersection(*(meant for _, meant in combination))
    return sides


def one_grid(folders: Sequence[ResultFolder]) -> Grid:
    """Results with folds, a context and the like count only where asked for, or where there are no others."""
    grids = as_grids(folders)
    options = [grid[0].experiment.optional_settings for grid in grids]
    common = set.intersection(*options)
    plainest = [grid for grid in grids if grid[0].experiment.optional_settings == common]
    if len(plainest) == 1 < len(grids):
        extra = sorted(set.union(*options) - common)
        log.info(f"Left out: the results with {' or '.join(map(flag, extra))}.")
        return plainest[0]
    if len(grids) > 1:
        raise DprobeError(f"Several results fit. Choose with these options:{choices_among(grids)}")
    return grids[0]
