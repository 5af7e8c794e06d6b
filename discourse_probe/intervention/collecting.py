"""The tasks of a worker that collect states, untouched or under interventions."""

from collections.abc import Mapping, Sequence
from typing import Generic

import numpy as np
from torch import Tensor

from discourse_probe.intervention.batches import Batch, Side, Spots
from discourse_probe.intervention.edited_runs import EditedRuns
from discourse_probe.intervention.edits import Intervention
from discourse_probe.intervention.sites import EditSite
from discourse_probe.intervention.states import Key, States
from discourse_probe.intervention.worker import Block, batches_of, editing
from discourse_probe.models.stacks import take
from discourse_probe.parallel.executor import Place
from discourse_probe.tasks.items import Ints


def untouched_states(block: Block, sites: Mapping[int, EditSite], place: Place) -> dict[EditSite, States]:
    collection: _Collection[EditSite] = _Collection(block)
    with editing(block.model, place) as model:
        for batch in batches_of(model, block, list(sites.values())):
            states = batch.states_at({site.point for site in sites.values()})
            for site in sites.values():
                collection.add(site, batch, site, batch.at_site(site, states[site.point]))
    return collection.finished()


def edited_states(
    block: Block, interventions: Mapping[int, Intervention], place: Place
) -> dict[tuple[int, EditSite], States]:
    """By an intervention's number, and its site or one above."""
    collection: _Collection[tuple[int, EditSite]] = _Collection(block)
    with editing(block.model, place) as model:
        for batch in batches_of(model, block, [site for site, _ in interventions.values()]):
            by_intervention = _states_after(batch, list(interventions.values()))
            for number, states in zip(interventions, by_intervention, strict=True):
                for site, values in states.items():
                    collection.add((number, site), batch, site, values)
    return collection.finished()


def _states_after(batch: Batch, interventions: Sequence[Intervention]) -> list[dict[EditSite, Tensor]]:
    """Each intervention's states begin as the untouched ones. Those that its reruns reach are replaced."""
    seen_at = [site.and_above(batch.model.stack.layers[-1]) for site, _ in interventions]
    runs = EditedRuns(batch, interventions, {site.point for sites in seen_at for site in sites})
    states = [{site: batch.at_site(site, runs.untouched(site.point)) for site in sites} for sites in seen_at]

    def lookup(number: int, side: Side) -> Spots:
        return side.spots(interventions[number].site.positions)

    for group in runs.groups():
        for applied in group:
            site = interventions[applied.intervention].site
            is_edited, tokens = applied.copies.among(batch.spots(site))
            states[applied.intervention][site][is_edited] = applied.after[tokens]
        for reached in runs.rerun(group, lookup, keeps_layers=True):
            for number in reached.interventions.unique().tolist():
                is_its, positions = reached.interventions == number, interventions[number].site.positions
                for point, values in reached.rerun.layers.items():
                    new_states = take(values, reached.tokens[is_its]).float().cpu()
                    states[number][EditSite(point.layer, positions)][reached.spots[is_its]] = new_states
    return states


class _Collection(Generic[Key]):
    """The states of a block's batches, which take its passes in any order."""

    def __init__(self, block: Block) -> None:
        self._numbers = block.numbers
        self._parts: dict[Key, list[tuple[Ints, Ints, Tensor]]] = {}

    def add(self, key: Key, batch: Batch, site: EditSite, values: Tensor) -> None:
        passes = batch.spots(site).passes.numpy()
        first_places = np.array([text_pass.member.places.start for text_pass in batch.passes])
        self._parts.setdefault(key, []).append((batch.cases.numpy()[passes], first_places[passes], values))

    def finished(self) -> dict[Key, States]:
        states = {}
        for key in list(self._parts):
            cases, first_places, values = map(np.concatenate, zip(*self._parts.pop(key), strict=True))
            order = np.lexsort((first_places, cases))
            states[key] = States(self._numbers[cases[order]], values[order])
        return states
