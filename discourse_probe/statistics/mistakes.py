"""Which test examples a probe gets wrong, and on which two probes differ."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from discourse_probe.config.conditions import parse_conditions
from discourse_probe.data.narrowing import meeting
from discourse_probe.errors import DprobeError
from discourse_probe.grouping import grouped
from discourse_probe.log import counted, log, muted
from discourse_probe.results.examples import Tested, tested_examples, tested_items
from discourse_probe.results.filters import Filters, command_meant, matching
from discourse_probe.results.folders import ResultFolder
from discourse_probe.results.grids import Grid, tuned_axes
from discourse_probe.statistics.comparisons import check_layers, check_same_data, names_of
from discourse_probe.statistics.pairing import one_grid, repeated_filters, sides_of, without_unasked_transfer
from discourse_probe.statistics.runs import Runs
from discourse_probe.statistics.selection import at_best_layer, winning_layers
from discourse_probe.tasks.attributes import free_keys
from discourse_probe.tasks.item_views import Verdict
from discourse_probe.tasks.metrics import Outline
from discourse_probe.tasks.shape import Shape

_SIDES = ("first", "second")
Sides = dict[str, Runs]
"""One side or two, by name."""


@dataclass(frozen=True)
class Mistakes:
    heading: str
    rows: list[dict[str, Any]]
    attributes: list[str]
    """The keys of the rows that are attributes."""


@dataclass(frozen=True)
class _Answer:
    """What a layer's seeds say of one example."""

    prediction: Any
    agreeing: int
    closeness: float
    is_right: bool


def matching_sides(root: Path, filters: Filters, layers: Sequence[int]) -> tuple[list[Sides], Sequence[str]]:
    """The sides of one experiment, or of each expectation of contrasts; and the conditions on their examples.

    ``--where`` means the results that were trained on those examples, or failing that the examples.
    """
    where: Sequence[str] = ()
    others = {name: values for name, values in filters.items() if name != "where"}
    if filters.get("where", [None]) != [None]:
        with muted():
            is_trained = any(folder.experiment.where in filters["where"] for folder in matching(root, others))
        if not is_trained:
            [where], filters = filters["where"], others
    matches = without_unasked_transfer(matching(root, filters), filters)
    members = sides_of(matches, repeated_filters(filters))
    parts = {("", ""): matches}
    if all(folder.experiment.expectation for folder in matches):
        parts = grouped(matches, lambda folder: (folder.experiment.data, folder.experiment.expectation or ""))
    experiments, gaps = [], []
    for _, folders in sorted(parts.items()):
        by_side = {flags: [folder for folder in folders if folder in members[flags]] for flags in members}
        gaps += [flags for flags in by_side if not by_side[flags]]
        if all(by_side.values()):
            experiments.append(_sides(list(map(one_grid, by_side.values())), layers))
    if not experiments:
        raise DprobeError(f"{root} has no such results with {gaps[0]}. Run {command_meant(filters)} first.")
    if gaps:
        log.info(
            f"Left out {counted(len(parts) - len(experiments), 'expectation')}, which only one side has."
        )
    return experiments, where


def _sides(grids: Sequence[Grid], layers: Sequence[int]) -> Sides:
    if len(grids) * len(layers or [None]) > 2:
        raise DprobeError(
            "Examples are listed for one probe or two. Give two --layers, --model, --probe or the like."
        )
    sides = {}
    for name, grid in zip(names_of(grids), grids, strict=True):
        check_same_data(grids[0][0], grid[0])
        winners = winning_layers(grid)
        check_layers(grid[0], winners, layers)
        for runs in [winners[layer] for layer in layers] or [at_best_layer(winners) or winners[0]]:
            is_nested = runs.experiment.is_nested and not layers
            layer = "each fold's best layer" if is_nested else f"layer {runs.site.layer}"
            chosen = [f"{axis} {runs.experiment.settings[axis]:g}" for axis in tuned_axes(grid)]
            layer += f" (dev's {', '.join(chosen)})" if chosen and not runs.experiment.is_nested else ""
            sides[layer if len(layers) == 2 else f"{name}, {layer}"] = runs
    return sides


def mistakes(sides: Sides, cache: Path, where: Sequence[str] = (), all_examples: bool = False) -> Mistakes:
    """One side's wrong examples, from the worst. Of two sides, those that the second fixes, and then the others."""
    folder = next(iter(sides.values())).folder
    tested, outlines = tested_examples(folder, cache), folder.outlines("test")
    experiment, shape, answers = folder.experiment, folder.experiment.shape, []
    assert shape
    for runs in sides.values():
        has_other_tokens = shape.reading.per_token and runs.experiment.features != experiment.features
        answers.append(_answers(runs, tested_examples(runs.folder, cache) if has_other_tokens else tested))
    items = tested_items(folder, tested)
    if items:
        tested, outlines = [item.tested for item in items], [outlines[item.cells["index"]] for item in items]
    kept = kept_examples(folder, tested, outlines, where)
    noun = "test item" if items else "test example"
    place = f"{counted(len(kept), noun)} of {experiment.task} on {experiment.tested_on}"
    if experiment.where:
        use = "trained and tested" if experiment.profile.is_trained else experiment.profile.verb
        place += f", {use} where {' and '.join(experiment.where)}"
    place += f" with {' and '.join(where)}" if where else ""
    if len(sides) == 1:
        [name], [side] = sides, answers
        listed = [index for index in kept if not side[index].is_right]
        listed.sort(key=lambda index: (side[index].closeness, -side[index].agreeing))
        heading = f"Of {place}, {len(listed):,} are wrong with {name}."
    else:
        before, after = answers
        fixed, broken = _gains(before, after, kept), _gains(after, before, kept)
        listed = fixed + broken
        first, second = sides
        heading = f"Of {place}, {len(fixed):,} are better with {second}, and {len(broken):,} with {first}."
    rows, attributes = [], list(dict.fromkeys(name for test in tested for name in test.attributes))
    keys: dict[str, str] = {}
    for index in kept if all_examples else listed:
        example_cells = (
            items[index].cells if items else _example_cells(shape, index, outlines[index], tested[index])
        )
        probe_cells = _probe_cells(sides, [side[index] for side in answers])
        keys = keys or free_keys(attributes, {*example_cells, *probe_cells})
        attribute_cells = {key: tested[index].attributes.get(name) for name, key in keys.items()}
        rows.append({**example_cells, **probe_cells, **attribute_cells})
    return Mistakes(heading, rows, list(keys.values()))


def _answers(runs: Runs, tested: Sequence[Tested]) -> list[_Answer]:
    """The prediction is that of most seeds. Of several such it is the middle one, and of two the worse."""
    shape, metric = runs.experiment.shape, runs.experiment.metric
    assert shape
    answers: list[_Answer] = []
    by_seed = [stored["predictions"]["test"] for stored in runs.stored]
    for test, outline, *predictions in zip(tested, runs.folder.outlines("test"), *by_seed, strict=True):
        if shape.by_item:
            verdicts = [
                shape.by_item.verdicts(metric, test.example, outline["gold"], guess) for guess in predictions
            ]
            answers += map(_commonest, zip(*(by_item.values() for by_item in verdicts), strict=True))
            continue
        gold, votes = outline["gold"], Counter(map(json.dumps, predictions))
        most = max(votes.values())
        tied = []
        for text, count in votes.items():
            if count == most:
                prediction = json.loads(text)
                closeness = shape.metrics.closeness(metric, gold, prediction)
                tied.append(_Answer(_readable(shape, test, prediction), most, closeness, prediction == gold))
        tied.sort(key=lambda answer: (answer.is_right, answer.closeness))
        answers.append(tied[(len(tied) - 1) // 2])
    return answers


def _commonest(verdicts: Sequence[Verdict]) -> _Answer:
    """What most seeds say of one item. Several predictions can be right, so first they vote on whether it is."""
    is_right = 2 * sum(verdict.is_right for verdict in verdicts) > len(verdicts)
    votes = Counter(verdict.prediction for verdict in verdicts if verdict.is_right == is_right)
    [(prediction, agreeing)] = votes.most_common(1)
    return _Answer(prediction, agreeing, float(is_right), is_right)


def _gains(before: Sequence[_Answer], after: Sequence[_Answer], among: Sequence[int]) -> list[int]:
    """The examples that are better after, from the clearest."""
    gains = {}
    for index in among:
        old, new = before[index], after[index]
        if (new.is_right, new.closeness) > (old.is_right, old.closeness):
            gains[index] = new.closeness - old.closeness, new.agreeing + old.agreeing
    return sorted(gains, key=gains.__getitem__, reverse=True)


def kept_examples(
    folder: ResultFolder, tested: Sequence[Tested], outlines: Sequence[Outline], where: Sequence[str]
) -> list[int]:
    """The indices of the examples that meet some conditions."""
    kept = list(range(len(tested)))
    place = f"the test split of {folder.experiment.tested_on}"
    for condition in parse_conditions(where):
        values = [test.attributes.get(condition.name) for test in tested]
        if not any(values):
            pairs = zip(tested, outlines, strict=True)
            values = [_built_in(test, outline).get(condition.name) for test, outline in pairs]
        if not any(values):
            held = ", ".join(dict.fromkeys(chain(*(test.attributes for test in tested), ["length"])))
            raise DprobeError(
                f"No example of {place} has the attribute {condition.name!r}. They have: {held}."
            )
        meets = meeting(condition, values, place)
        kept = [index for index in kept if meets[index]]
    return kept


def _built_in(tested: Tested, outline: Outline) -> dict[str, str | None]:
    """The label is the one that was probed, and an example that the cache has lost has no length."""
    return {
        "doc": outline["doc"],
        "label": outline["gold"] if isinstance(outline["gold"], str) else None,
        "length": str(sum(map(len, tested.example.texts))) if tested.example else None,
    }


def _example_cells(shape: Shape, index: int, outline: Outline, tested: Tested) -> dict[str, Any]:
    fields = shape.reading.brief_row_of(tested.example) if tested.example else {}
    texts = {name: fields.get(name) for name in shape.reading.shown_fields}
    if shape.reading.per_token and tested.example and not texts:
        texts = {"text": tested.example.texts[0]}
    return {"index": index, "doc": outline["doc"], **texts, "gold": _readable(shape, tested, outline["gold"])}


def _probe_cells(sides: Sides, answers: Sequence[_Answer]) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for side, name, answer in zip(_SIDES, sides, answers, strict=False):
        prefix = f"{side}_" if len(sides) == 2 else ""
        if prefix:
            row[side] = name
        row[f"{prefix}prediction"] = answer.prediction
        row[f"{prefix}correct"] = answer.is_right
        if sides[name].experiment.profile.is_trained:
            row[f"{prefix}seeds_agreeing"] = answer.agreeing
            row[f"{prefix}seeds"] = len(sides[name].seeds)
    if len(sides) == 2:
        first, second = ((answer.is_right, answer.closeness) for answer in answers)
        row["better"] = None if first == second else list(sides)[second > first]
    return row


def _readable(shape: Shape, tested: Tested, answer: Any) -> Any:
    return shape.decoding.readable(tested.example, tested.address, answer) if tested.example else answer
