"""The tasks of a worker: some interventions on a block of cases, with the model that it keeps loaded."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple
from weakref import WeakKeyDictionary, proxy

import numpy as np
from torch import Tensor

from discourse_probe.intervention.batches import Batch, Side, Spots
from discourse_probe.intervention.editable import EditableModel
from discourse_probe.intervention.edited_runs import Applied, EditedRuns
from discourse_probe.intervention.edits import Intervention
from discourse_probe.intervention.effects import Effect
from discourse_probe.intervention.locating import passes_of
from discourse_probe.intervention.sites import EditSite
from discourse_probe.intervention.texts import Case
from discourse_probe.likelihood.runner import Runner
from discourse_probe.likelihood.worker import LanguageModel
from discourse_probe.parallel.executor import Place
from discourse_probe.parallel.torch_state import running_model
from discourse_probe.tasks.items import Doubles, Ints

_examined: WeakKeyDictionary[Runner, EditableModel] = WeakKeyDictionary()
"""What trials have shown of a worker's model. It goes when that is unloaded."""


class Block(NamedTuple):
    """Some cases, and what a worker needs to run them."""

    model: LanguageModel
    numbers: Ints
    """The numbers that the caller knows the cases by."""
    cases: Sequence[Case]
    advance: Callable[[int], None] | None
    """Counts the cases as the work goes on, if that is in the caller's process."""


def sites_by_head(model: LanguageModel, sites: Sequence[EditSite], place: Place) -> list[EditSite]:
    with editing(model, place) as editable:
        return [single for site in sites for single in editable.by_head(site)]


def effects(
    block: Block, interventions: Mapping[int, Intervention], place: Place
) -> tuple[Ints, Effect, dict[int, Effect]]:
    """The numbers of the cases, their untouched scores, and the effect of each of the numbered interventions."""
    count = len(block.cases)
    untouched, by_intervention = Effect.zeros(count), [Effect.zeros(count) for _ in interventions]
    with editing(block.model, place) as model:
        for batch in batches_of(model, block, [site for site, _ in interventions.values()]):
            _add_effects(batch, list(interventions.values()), untouched, by_intervention)
    for effect in by_intervention:
        effect.untouched[:], effect.tokens[:] = untouched.untouched, untouched.tokens
    return block.numbers, untouched, dict(zip(interventions, by_intervention, strict=True))


@contextmanager
def editing(model: LanguageModel, place: Place) -> Iterator[EditableModel]:
    with running_model(place.all_threads):
        runner = model.runner(place.devices)
        with runner.running("edit"):
            if runner not in _examined:
                _examined[runner] = EditableModel(proxy(runner), model.family)
            yield _examined[runner]


def batches_of(model: EditableModel, block: Block, sites: Sequence[EditSite]) -> Iterator[Batch]:
    for site in sites:
        model.check(site)
    passes, done = passes_of(model.runner.objective, block.cases, block.model.scoring.chat), 0
    for batch in Batch.packed(model, passes):
        yield batch
        before, done = done, done + len(batch.passes)
        if block.advance:
            block.advance(len(block.cases) * done // len(passes) - len(block.cases) * before // len(passes))


def _add_effects(
    batch: Batch, interventions: Sequence[Intervention], untouched: Effect, by_intervention: Sequence[Effect]
) -> None:
    runs, (reads, tokens) = EditedRuns(batch, interventions), batch.reads
    read_cases = batch.cases[reads.passes].numpy()

    def logprobs(states: Tensor, rows: Tensor, read_tokens: Tensor) -> Doubles:
        return batch.model.runner.read(states, rows, read_tokens)[:, 0].cpu().double().numpy()

    def lookup(_: int, __: Side) -> Spots:
        return reads

    usual = logprobs(runs.recordings[batch.main].output.flatten(0, 1), batch.main.tokens(reads), tokens)
    np.add.at(untouched.untouched, read_cases, usual)
    np.add.at(untouched.tokens, read_cases, 1)
    # Each state counts as unpaired until it has been edited.
    for (site, _), effect in zip(interventions, by_intervention, strict=True):
        np.add.at(effect.unpaired, batch.cases[batch.spots(site).passes].numpy(), 1)
    for group in runs.groups():
        for applied in group:
            site, _ = interventions[applied.intervention]
            _add_sizes(by_intervention[applied.intervention], batch, site, applied)
        for reached in runs.rerun(group, lookup, keeps_layers=False):
            spots, numbers = reached.spots.numpy(), reached.interventions.numpy()
            shifts = logprobs(reached.rerun.output, reached.tokens, tokens[reached.spots]) - usual[spots]
            for number in np.unique(numbers):
                is_its = numbers == number
                np.add.at(by_intervention[number].shift, read_cases[spots[is_its]], shifts[is_its])


def _add_sizes(effect: Effect, batch: Batch, site: EditSite, applied: Applied) -> None:
    spots = batch.spots(site)
    is_edited, tokens = applied.copies.among(spots)
    cases = batch.cases[spots.passes[is_edited]].numpy()
    np.add.at(effect.edited, cases, 1)
    np.subtract.at(effect.unpaired, cases, 1)
    np.add.at(effect.change_norms, cases, (applied.after - applied.before).norm(dim=1)[tokens].numpy())
    np.add.at(effect.state_norms, cases, applied.before.norm(dim=1)[tokens].numpy())
