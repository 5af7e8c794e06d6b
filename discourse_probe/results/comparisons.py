"""Paired tests between stored results."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from discourse_probe.errors import DprobeError
from discourse_probe.options import format_layers
from discourse_probe.results.folders import ResultFolder
from discourse_probe.results.grids import Runs, best_on_dev, winner
from discourse_probe.results.records import Comparison
from discourse_probe.results.statistics import LEVEL, Sample, holm
from discourse_probe.results.summaries import notes_of, sample_of

Grid = Sequence[ResultFolder]
"""Results that differ only in settings among which dev may choose."""

_NAMED_BY = ("model", "protocol", "precision", "pooling", "probe")


def compare_grids(sides: Sequence[Grid], layers: Sequence[int] | None, all_layers: bool) -> list[Comparison]:
    """Sides against each other: at their best dev layers, or layer by layer. The p-values are not yet corrected.

    With one side, the layers asked for are compared, or else the best with every other.
    """
    _check_same_data(sides)
    names = _names(sides)
    by_layer = [_by_layer(side) for side in sides]
    if all_layers and len(sides) > 1:
        layers = sorted(set.intersection(*map(set, by_layer)))
    for side, own in zip(sides, by_layer, strict=True):
        if not own or not set(layers or ()) <= set(own):
            lacking = format_layers(set(layers or ()) - set(own))
            raise DprobeError(
                f"{side[0].path} has no sound result{f' for layer {lacking}' if lacking else ''}. "
                f"Run dprobe probe{f' --layers {lacking}' if lacking else ''} first."
            )
    best = [best_on_dev(own) or 0 for own in by_layer]
    pairs: list[tuple[tuple[int, int], tuple[int, int]]]
    if len(sides) == 1 and layers:
        pairs = [((0, a), (0, b)) for a, b in combinations(layers, 2)]
    elif len(sides) == 1:
        pairs = [((0, best[0]), (0, layer)) for layer in by_layer[0] if layer != best[0]]
    else:
        two_sides = list(combinations(range(len(sides)), 2))
        chosen = [[layer] * len(sides) for layer in layers] if layers else [best]
        pairs = [((a, own[a]), (b, own[b])) for a, b in two_sides for own in chosen]
    if not pairs:
        raise DprobeError(
            f"There is only one thing to compare in {sides[0][0].path}. Give two --layers, or two of "
            f"--model, --pooling or --probe."
        )

    about, sample = sides[0][0].about, sample_of(sides[0][0], "test")
    runs = {(side, layer): by_layer[side][layer] for pair in pairs for side, layer in pair}
    scores = {key: own.example_scores("test") for key, own in runs.items()}
    shown = {key: _side(names[key[0]], own, sample) for key, own in runs.items()}
    differences = [scores[a] - scores[b] for a, b in pairs]
    notes = [note for side in sides for note in notes_of(side[0], sample)]
    for name, side in zip(names, sides, strict=True):
        notes += [f"For {name}, dev chose each layer's settings among {len(side)}."] * (len(side) > 1)
    return [
        Comparison(
            **{name: about[name] for name in ("data", "eval_data", "task", "metric")},
            first=shown[a],
            second=shown[b],
            difference=float(difference.mean()),
            interval=sample.interval(sample.means(difference)),
            p=p,
            p_corrected=p,
            significant=p < LEVEL,
            examples=len(difference),
            groups=sample.groups,
            notes=list(dict.fromkeys(notes)),
        )
        for (a, b), difference, p in zip(pairs, differences, sample.p_values(differences), strict=True)
    ]


def corrected(comparisons: Sequence[Comparison]) -> list[Comparison]:
    return [
        replace(own, p_corrected=p, significant=p < LEVEL)
        for own, p in zip(comparisons, holm([own.p for own in comparisons]), strict=True)
    ]


def _check_same_data(sides: Sequence[Grid]) -> None:
    first = sides[0][0]
    for other in (side[0] for side in sides):
        if (other.about["task"], other.about["data_digest"]) == (
            first.about["task"],
            first.about["data_digest"],
        ):
            continue
        causes = [
            f"{flag} {first.about[name] or 'none'} and {other.about[name] or 'none'}"
            for name in ("task", "data", "eval_data", "limit")
            if first.about[name] != other.about[name] and (flag := f"--{name.replace('_', '-')}")
        ]
        raise DprobeError(
            f"Cannot compare results from different data: {(causes or ['its texts or labels were changed'])[0]}. "
            f"A paired test needs the same examples on both sides.\n  {first.path}\n  {other.path}"
        )


def _by_layer(grid: Grid) -> dict[int, Runs]:
    """Each layer's winner, among the settings that have all the seeds that any has."""
    stored = [folder.seeds_by_layer() for folder in grid]
    found = {}
    for layer in sorted({layer for own in stored for layer in own}):
        seeds = max((own.get(layer, set()) for own in stored), key=len)
        found[layer] = winner(grid, layer, sorted(seeds))
    return {layer: runs for layer, runs in found.items() if not runs.failed}


def _names(sides: Sequence[Grid]) -> list[str]:
    """What tells the sides apart."""
    differing = [name for name in _NAMED_BY if len({side[0].about[name] for side in sides}) > 1]
    names = [" ".join(side[0].about[name] for name in differing or ["model"]) for side in sides]
    return names if len(set(names)) == len(names) else [side[0].path.name for side in sides]


def _side(name: str, runs: Runs, sample: Sample) -> dict[str, Any]:
    about: Mapping[str, Any] = runs.folder.about
    return {
        "name": name,
        **{field: about[field] for field in (*_NAMED_BY, "signature")},
        "layer": runs.reads,
        "seeds": len(runs.seeds),
        "test": runs.score("test"),
        "interval": sample.interval(sample.means(runs.example_scores("test"))),
        "path": str(runs.folder.path),
    }
