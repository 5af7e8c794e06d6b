"""Paired tests between stored results."""

from collections.abc import Mapping, Sequence
from itertools import chain, combinations
from typing import Any, NamedTuple

from discourse_probe.config.declaring import flag
from discourse_probe.config.framing import FRAMING_OPTIONS
from discourse_probe.config.metric_titles import metric_title
from discourse_probe.config.spec import SETTINGS, DatasetNames
from discourse_probe.config.values import format_layers
from discourse_probe.errors import DprobeError
from discourse_probe.files.keys import from_stored
from discourse_probe.results.experiment import Experiment
from discourse_probe.results.facets import NARROWING, TESTED_ON, facets_of
from discourse_probe.results.folders import ResultFolder
from discourse_probe.results.grids import Grid, tuned_axes
from discourse_probe.results.records import Comparison
from discourse_probe.statistics.baselines import Baselines
from discourse_probe.statistics.differences import Difference, as_family
from discourse_probe.statistics.jackknife import LEVEL
from discourse_probe.statistics.notes import (
    choice_notes,
    chosen_option_notes,
    lens_notes,
    notes_of,
    output_layer_notes,
    unchosen_layer_notes,
    uneven_grid_notes,
)
from discourse_probe.statistics.runs import Runs
from discourse_probe.statistics.samples import Sample, estimate
from discourse_probe.statistics.selection import at_best_layer, best_layer, winning_layers

_NAMED_BY = ("model", "data", "protocol", "precision", "pooling", "probe")
OPTIONAL_SIDES = (*FRAMING_OPTIONS, *(name for name in SETTINGS if SETTINGS[name].unset_label))
"""The settings in which a result that has one is compared with a result that lacks it."""

_BETWEEN_GUESSES = (
    "A difference has no mark where neither side is above the trivial baseline, "
    "since it may only show which guesses better."
)
_Place = tuple[int, int | None]
"""A side's index, and a layer or None for its best."""


class PairedTest(NamedTuple):
    """A ``Comparison`` before it is corrected for the others."""

    experiment: Experiment
    first: dict[str, Any]
    second: dict[str, Any]
    difference: Difference
    notes: list[str]


def compare_grids(sides: Sequence[Grid], layers: Sequence[int] | None, all_layers: bool) -> list[PairedTest]:
    """Test sides against each other: at their best dev layers, or layer by layer. No p-value is corrected yet.

    With one side, the layers asked for are compared, or else the best with every other.
    """
    for side in sides:
        check_same_data(sides[0][0], side[0])
    names, winners = names_of(sides), [winning_layers(side) for side in sides]
    notes = _experiment_notes(sides, names)
    if all_layers and len(sides) > 1:
        layers = sorted(set.intersection(*map(set, winners)))
        if not layers:
            notes.append("The results share no layer, so each is taken at its best layer on dev.")
    for side, by_layer in zip(sides, winners, strict=True):
        check_layers(side[0], by_layer, layers or ())
    pairs = _pairs(winners, layers)
    if not pairs:
        raise DprobeError(
            f"There is only one thing to compare in {sides[0][0].path}. Give two --layers, or two of "
            f"--model, --pooling, --probe or --context."
        )
    compared: dict[_Place, Runs] = {}
    for index, layer in dict.fromkeys(chain(*pairs)):
        runs = at_best_layer(winners[index]) if layer is None else winners[index][layer]
        compared[index, layer] = runs or winners[index][0]
    for index, side in enumerate(sides):
        side_runs = [runs for (at, _), runs in compared.items() if at == index]
        notes += _grid_notes(names[index], side, sorted(side_runs, key=lambda runs: runs.site.layers))
        by_layer = {runs.site.layers[0]: runs for runs in side_runs}
        doubts = [*chosen_option_notes(by_layer), *lens_notes(side[0].experiment, by_layer)]
        if reported := compared.get((index, None)):
            for notes_on_layers in (choice_notes, unchosen_layer_notes, output_layer_notes):
                doubts += notes_on_layers(reported, winners[index])
        notes += [f"{names[index]}: {note}" for note in doubts]
    counts = {len(runs.seeds) for runs in compared.values() if runs.experiment.has_seeds}
    if len(counts) > 1:
        notes.append(f"These are means of different numbers of seeds, from {min(counts)} to {max(counts)}.")
    baselines, notes = Baselines(Sample(compared[pairs[0][0]].folder)), list(dict.fromkeys(notes))
    shown = {place: _side(names[place[0]], runs) for place, runs in compared.items()}
    differences = baselines.between([(compared[first], compared[second]) for first, second in pairs])
    return [
        PairedTest(baselines.sample.folder.experiment, shown[first], shown[second], difference, notes)
        for (first, second), difference in zip(pairs, differences, strict=True)
    ]


def _experiment_notes(sides: Sequence[Grid], names: Sequence[str]) -> list[str]:
    """Between sides of one model, a note that holds of only some says of which."""
    by_side, notes = [notes_of(side[0]) for side in sides], []
    is_one_model = len({side[0].experiment.model for side in sides}) == 1
    for name, side_notes in zip(names, by_side, strict=True):
        for note in side_notes:
            is_shared = all(note in others for others in by_side)
            notes.append(f"{name}: {note}" if is_one_model and not is_shared else note)
    return notes


def corrected(tests: Sequence[PairedTest]) -> list[Comparison]:
    """The records of some tests, with Holm's correction over them all."""
    family = as_family({index: test.difference for index, test in enumerate(tests)})
    comparisons = []
    for test, difference in zip(tests, family.values(), strict=True):
        needed, notes = difference.documents_needed, list(test.notes)
        examples, groups = len(difference.sample.group_of), difference.sample.groups
        if needed:
            how_many = "a test" if len(tests) == 1 else f"{len(tests)} tests"
            noun = "document" if groups < examples else "independent example"
            need = f"{how_many} can be significant only with {needed} {noun}s"
            notes.append(f"There is too little data to test: {need}, and there are {groups}.")
        elif difference.is_between_guesses and difference.p_corrected < LEVEL:
            notes.append(_BETWEEN_GUESSES)
        comparison = Comparison(
            **vars(from_stored(DatasetNames, test.experiment.values())),
            task=test.experiment.task,
            expectation=test.experiment.expectation,
            metric=test.experiment.metric,
            first=test.first,
            second=test.second,
            difference=difference.mean,
            interval=difference.interval,
            p=difference.p,
            p_corrected=difference.p_corrected,
            significant=difference.is_significant,
            examples=examples,
            groups=groups,
            documents_needed=needed,
            notes=notes,
        )
        comparisons.append(comparison)
    return comparisons


def _pairs(
    winners: Sequence[Mapping[int, Runs]], layers: Sequence[int] | None
) -> list[tuple[_Place, _Place]]:
    if len(winners) == 1 and layers:
        return [((0, first), (0, second)) for first, second in combinations(layers, 2)]
    if len(winners) == 1:
        best = best_layer(winners[0]) or 0
        return [((0, best), (0, layer)) for layer in winners[0] if layer != best]
    pairs: list[tuple[_Place, _Place]] = []
    for first, second in combinations(range(len(winners)), 2):
        if layers:
            pairs += [((first, layer), (second, layer)) for layer in layers]
        else:
            pairs.append(((first, None), (second, None)))
    return pairs


def _grid_notes(name: str, side: Grid, compared: Sequence[Runs]) -> list[str]:
    axes, choices = tuned_axes(side), []
    if not axes:
        return []
    for runs in compared:
        by_fold = []
        for chosen in runs.by_fold():
            values = [f"{axis} {chosen.experiment.grid_point[axis]:g}" for axis in axes]
            by_fold.append(f"layer {chosen.site.layer} has {' and '.join(values)}")
        if len(set(by_fold)) == 1:
            choices.append(by_fold[0])
        else:
            choices += [f"{choice} in test fold {fold}" for fold, choice in enumerate(by_fold, 1)]
    uneven = [f"{name}: {note}" for note in uneven_grid_notes(side, winning_layers(side))]
    return [f"For {name}, dev chose among the stored settings: {', '.join(choices)}.", *uneven]


def check_layers(folder: ResultFolder, stored: Mapping[int, Runs], layers: Sequence[int]) -> None:
    lacking = set(layers) - set(stored)
    if lacking or not stored:
        which = f" for layer {format_layers(lacking)}" if lacking else ""
        profile, cause = (
            folder.experiment.profile,
            "the probes failed, or dprobe probe has not trained them yet",
        )
        if not profile.is_trained:
            cause = f"dprobe {profile.command} has not been run with those --layers"
        raise DprobeError(f"{folder.path} has no sound result{which}: {cause}.")


def check_same_data(first: ResultFolder, second: ResultFolder) -> None:
    ours, theirs = first.experiment, second.experiment
    if not theirs.shape:
        raise DprobeError(
            f"This dprobe does not know the kind of task in {second.path}, so it cannot test it."
        )
    if ours.is_nested != theirs.is_nested:
        raise DprobeError(
            f"Cannot compare results with and without --test-folds: they were tested on different examples.\n"
            f"  {first.path}\n  {second.path}"
        )
    # Training on other data is the point of --eval-data, so there only the test examples must agree.
    same_test = (ours.is_transfer or theirs.is_transfer) and ours.splits["test"] == theirs.splits["test"]
    same_task = (ours.task, ours.metric) == (theirs.task, theirs.metric)
    if same_task and (ours.data_digest == theirs.data_digest or same_test):
        return
    if ours.task == theirs.task and ours.metric != theirs.metric and ours.method != theirs.method:
        raise DprobeError(
            f"Cannot compare {metric_title(ours.metric)} with {metric_title(theirs.metric)}: on {ours.task}, these "
            f"methods answer different questions. Choose another --task."
        )
    cause = "its texts or labels were changed"
    for name in (*reversed(NARROWING), TESTED_ON, "data", "task"):
        if getattr(ours, name) != getattr(theirs, name):
            cause = f"{flag(name)} {getattr(ours, name) or 'none'} and {getattr(theirs, name) or 'none'}"
    raise DprobeError(
        f"Cannot compare results from different data: {cause}. "
        f"Both sides need the same examples, labels and splits.\n  {first.path}\n  {second.path}"
    )


def names_of(sides: Sequence[Grid]) -> list[str]:
    """What tells the sides apart."""
    words = [_words(side) for side in sides]
    differing = [name for name in words[0] if len({side.get(name) for side in words}) > 1]
    differing = [name for name in differing if all(side.get(name) for side in words)]
    names = [" ".join(side[name] for name in differing or ["model"]) for side in words]
    return names if len(set(names)) == len(names) else [side[0].path.name for side in sides]


def _words(side: Grid) -> dict[str, str]:
    experiment, facets = side[0].experiment, facets_of(side)
    words = {name: getattr(experiment, name) for name in _NAMED_BY}
    for name in OPTIONAL_SIDES:
        words[name] = facets[name] or SETTINGS[name].unset_label or f"no {name}"
    for name in experiment.profile.options:
        if name in experiment.settings:
            words[name] = experiment.profile.options[name].label(experiment.settings[name])
    return words


def _side(name: str, runs: Runs) -> dict[str, Any]:
    test = estimate(runs)
    return {
        "name": name,
        **{field: getattr(runs.experiment, field) for field in (*_NAMED_BY, *FRAMING_OPTIONS, "signature")},
        "layer": runs.site.layer,
        "seeds": len(runs.seeds) if runs.experiment.profile.is_trained else None,
        "test": test.mean,
        "interval": test.interval,
        "path": str(runs.folder.path),
    }
