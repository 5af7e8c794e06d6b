"""Scoring texts while the model is edited, and collecting its states."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Self, TypeVar

from discourse_probe.errors import DprobeError
from discourse_probe.extraction.requests import check_layers
from discourse_probe.files.atomic import check_writable
from discourse_probe.grouping import grouped
from discourse_probe.intervention.edits import Intervention
from discourse_probe.intervention.effects import Effect
from discourse_probe.intervention.scheduling import blocks_of, rounds_of, state_bytes
from discourse_probe.intervention.sites import ANSWER, EditSite, Positions
from discourse_probe.intervention.states import States, joined_on_disk
from discourse_probe.intervention.texts import Case, Text
from discourse_probe.likelihood.scorer import Scorer
from discourse_probe.log import progress
from discourse_probe.models.points import Component
from discourse_probe.parallel.executor import Place
from discourse_probe.tasks.items import Doubles

if TYPE_CHECKING:
    from discourse_probe.intervention.worker import Block

Answer = TypeVar("Answer")
Member = TypeVar("Member")


class Editor:
    """Edits the model of a ``Scorer``, on its workers. Within ``with editor:``, they keep it from call to call."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer

    def __enter__(self) -> Self:
        self._scorer.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._scorer.__exit__()

    def sites(
        self,
        positions: Sequence[Positions] = (ANSWER,),
        component: Component = "residual",
        layers: Sequence[int] | None = None,
    ) -> list[EditSite]:
        """The sites at these layers or at all, and for ``heads`` one for each. A lacking component is refused."""
        from discourse_probe.intervention.worker import sites_by_head

        if layers is None:
            layers = range(component != "residual", self._scorer.model.family.depth + 1)
        sites = [EditSite(layer, where, component) for layer in layers for where in positions]
        self._check_layers(sites)
        if component == "residual":
            return sites
        with self:
            model, workers = self._scorer.workers()
            [sites] = workers.run([partial(sites_by_head, model, sites)])
        return sites

    def score(self, texts: Sequence[Text]) -> Doubles:
        """The log-probabilities of texts under the untouched model."""
        cases = [Case(text) for text in texts]
        self._check_sites(cases, [])
        return self._effects(cases, [], "Scoring with")[0].untouched

    def sweep(
        self, cases: Sequence[Case], interventions: Sequence[Intervention]
    ) -> Iterator[tuple[Intervention, Effect]]:
        """Each intervention on its own, on all the cases. They finish in rounds, with those of one site together."""
        self._check(cases, interventions)
        with self:
            for label, members in self._rounds(cases, interventions, lambda _: 0):
                yield from zip(members, self._effects(cases, members, label)[1], strict=True)

    def states(self, texts: Sequence[Text], sites: Sequence[EditSite]) -> dict[EditSite, States]:
        """The untouched states that an edit at each site would be applied to."""
        from discourse_probe.intervention.collecting import untouched_states

        cases, sites = [Case(text) for text in texts], list(dict.fromkeys(sites))
        self._check_sites(cases, sites)
        check_writable(self._scorer.cache)
        with self:
            parts = self._run(
                untouched_states, cases, sites, "Reading the states of", self._bytes(cases, sites)
            )
            return joined_on_disk(parts, self._scorer.cache)

    def states_after(
        self, cases: Sequence[Case], interventions: Sequence[Intervention]
    ) -> Iterator[tuple[Intervention, dict[EditSite, States]]]:
        """Under each intervention, the states at its site ``and_above``."""
        from discourse_probe.intervention.collecting import edited_states

        def watched(members: Sequence[Intervention]) -> list[EditSite]:
            top = self._scorer.model.family.depth
            return [above for site, _ in members for above in site.and_above(top)]

        def disk_bytes(members: Sequence[Intervention]) -> float:
            return float(self._bytes(cases, watched(members)).sum())

        self._check(cases, interventions)
        check_writable(self._scorer.cache)
        with self:
            for label, members in self._rounds(cases, interventions, disk_bytes):
                parts = self._run(edited_states, cases, members, label, self._bytes(cases, watched(members)))
                states = joined_on_disk(parts, self._scorer.cache)
                for number, keys in sorted(grouped(states, lambda key: key[0]).items()):
                    yield members[number], {site: states[number, site] for _, site in keys}

    def _effects(
        self, cases: Sequence[Case], interventions: Sequence[Intervention], label: str
    ) -> tuple[Effect, list[Effect]]:
        """The effect of no edit, and that of each intervention."""
        from discourse_probe.intervention.worker import effects

        untouched = Effect.zeros(len(cases))
        by_intervention = [Effect.zeros(len(cases)) for _ in interventions]
        for numbers, untouched_part, parts in self._run(effects, cases, interventions, label):
            untouched.put(numbers, untouched_part)
            for number, part in parts.items():
                by_intervention[number].put(numbers, part)
        return untouched, by_intervention

    def _run(
        self,
        task: Callable[["Block", Mapping[int, Member], Place], Answer],
        cases: Sequence[Case],
        members: Sequence[Member],
        label: str,
        answer_bytes: Doubles | None = None,
    ) -> Iterator[Answer]:
        """Run a task on blocks of cases. Its sites or interventions are shared out only if the blocks are too few."""
        from discourse_probe.intervention.worker import Block

        with self:
            model, workers = self._scorer.workers()
            blocks = blocks_of(cases, answer_bytes, workers.processes)
            shares = max(1, min(len(members), workers.processes // len(blocks)))
            with progress(f"{label} {model.checkpoint.spec.name}", len(cases) * shares, "texts") as advance:
                tasks, is_here = [], workers.in_this_process
                for numbers in blocks:
                    block = Block(model, numbers, [cases[n] for n in numbers], advance if is_here else None)
                    for share in range(shares):
                        shared = {number: members[number] for number in range(share, len(members), shares)}
                        tasks.append(partial(_counted, partial(task, block, shared), len(numbers)))
                for answer, count in workers.run(tasks):
                    advance(0 if is_here else count)
                    yield answer

    def _rounds(
        self,
        cases: Sequence[Case],
        interventions: Sequence[Intervention],
        disk_bytes: Callable[[Sequence[Intervention]], float],
    ) -> Iterator[tuple[str, list[Intervention]]]:
        """Each round's interventions, with a label for its progress."""
        rounds = rounds_of(cases, interventions, self._scorer.model.family, disk_bytes)
        for number, members in enumerate(rounds, 1):
            yield "Editing" if len(rounds) == 1 else f"Round {number} of {len(rounds)}: editing", members

    def _bytes(self, cases: Sequence[Case], sites: Sequence[EditSite]) -> Doubles:
        return state_bytes(cases, sites, self._scorer.model.family)

    def _check(self, cases: Sequence[Case], interventions: Sequence[Intervention]) -> None:
        self._check_sites(cases, [site for site, _ in interventions])
        if any(edit.needs_source for _, edit in interventions) and not all(case.source for case in cases):
            raise ValueError("a swap needs a source for every case")

    def _check_sites(self, cases: Sequence[Case], sites: Sequence[EditSite]) -> None:
        if not cases:
            raise DprobeError("There are no texts to run the model on.")
        self._check_layers(sites)
        names = dict.fromkeys(name for case in cases for name in case.base.names)
        for site in sites:
            if site.positions.region not in (None, *names):
                raise DprobeError(
                    f"The texts have no region {site.positions.region}, only {', '.join(names)}."
                )

    def _check_layers(self, sites: Sequence[EditSite]) -> None:
        model = self._scorer.model
        check_layers(model.checkpoint.spec.name, sorted({site.layer for site in sites}), model.family.depth)


def _counted(task: Callable[[Place], Answer], count: int, place: Place) -> tuple[Answer, int]:
    return task(place), count
