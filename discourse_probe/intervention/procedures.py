"""How each kind of edit is fitted, and what stands beside it. A site's findings come as soon as it is done."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from discourse_probe.grouping import grouped
from discourse_probe.intervention.concepts import Concept
from discourse_probe.intervention.edits import Edit, Intervention, RandomControl, Steer, Swap
from discourse_probe.intervention.folds import Fold
from discourse_probe.intervention.measuring import Arrivals, Measured, Measurer, Variants
from discourse_probe.intervention.sites import EditSite
from discourse_probe.intervention.states import States
from discourse_probe.intervention.texts import Case
from discourse_probe.results.edits import MOST_ADDED_LOSS, Probed

_REAL, _WHOLE = "real", "whole"

Findings = Iterator[tuple[EditSite, dict[str, Any]]]
"""Sites, each with the keys of its ``StoredEdit`` that do not say where it is."""


@dataclass(frozen=True)
class Procedures:
    measurer: Measurer
    folds: Sequence[Fold]
    random_edits: int

    def swap_whole(self, sites: Sequence[EditSite]) -> Findings:
        variants = [self._with_controls(Swap())]
        for site, measured in self.measurer.measure(self.folds, dict.fromkeys(sites, variants)):
            yield site, self._stored(measured)

    def swap_along(self, sites: Sequence[EditSite], concept: Concept) -> Findings:
        states, whole = self.measurer.editor.states(concept.texts, sites), Swap()
        edits: dict[EditSite, list[Variants]] = {}
        before = {}
        for site in sites:
            probes, right = zip(
                *(concept.probed(states[site], fold) for fold in self._fold_numbers), strict=True
            )
            edits[site] = [self._with_controls(Swap(probe.weights.T)) | {_WHOLE: whole} for probe in probes]
            before[site] = _in_order(right)
        for site, measured in self.measurer.measure(self.folds, edits):
            probed = Probed(before=before[site], majority=_in_order([concept.majority()]))
            yield site, self._stored(measured) | {"whole": measured.outcomes[_WHOLE], "probed": probed}

    def erase(self, sites: Sequence[EditSite], concept: Concept) -> Findings:
        editor = self.measurer.editor
        states, edits = editor.states(concept.texts, sites), dict[EditSite, list[Variants]]()
        for site in sites:
            edits[site] = [self._with_controls(concept.eraser(states[site], n)) for n in self._fold_numbers]
        with ExitStack() as stack:
            reprobings = []
            for fold in self._fold_numbers:
                erasures = [Intervention(site, edits[site][fold][_REAL]) for site in sites]
                reprobings.append(Arrivals(self._reprobed(concept, fold, erasures), stack))
            for site, measured in self.measurer.measure(self.folds, edits):
                by_fold = [
                    reprobing.take(Intervention(site, variants[_REAL]))
                    for reprobing, variants in zip(reprobings, edits[site], strict=True)
                ]
                probed = self._probed(concept, states[site])
                probed["unerased"] = _in_order(
                    [concept.freshly_probed(states[site], n) for n in self._fold_numbers]
                )
                probed["after"] = {
                    str(layer): _in_order([fold[layer] for fold in by_fold]) for layer in by_fold[0]
                }
                yield site, self._stored(measured) | {"probed": probed}

    def steer(
        self, sites: Sequence[EditSite], concept: Concept, toward: str, strengths: Sequence[float]
    ) -> Findings:
        states = self.measurer.editor.states(concept.texts, sites)
        for in_layer in grouped(sites, lambda site: site.layer).values():
            steers: dict[EditSite, list[dict[float, Edit]]] = {}
            for site in in_layer:
                directions = [concept.direction(states[site], fold, toward) for fold in self._fold_numbers]
                steers[site] = [
                    {size: Steer(size * direction) for size in strengths} for direction in directions
                ]
            chosen, edits = self._chosen_strengths(steers), dict[EditSite, list[Variants]]()
            for site in in_layer:
                edits[site] = []
                for rivals, strength in zip(steers[site], chosen[site], strict=True):
                    named = {f"{size:g}": steer for size, steer in rivals.items()}
                    edits[site].append(self._with_controls(rivals[strength]) | named)
            for site, measured in self.measurer.measure(self.folds, edits):
                stored = self._stored(measured) | {"probed": self._probed(concept, states[site])}
                stored["strengths"] = {f"{size:g}": measured.outcomes[f"{size:g}"] for size in strengths}
                yield site, stored | {"chosen": chosen[site]}

    def _chosen_strengths(
        self, steers: Mapping[EditSite, Sequence[Mapping[float, Edit]]]
    ) -> dict[EditSite, list[float]]:
        """For each fold, the largest shift among the strengths that do little damage; without any, the weakest."""
        chosen: dict[EditSite, list[float]] = {site: [] for site in steers}
        for number, fold in enumerate(self.folds):
            tried = [Intervention(site, steer) for site in steers for steer in steers[site][number].values()]
            shifts = {}
            for intervention, harm in zip(tried, self.measurer.damages(tried), strict=True):
                if harm.added_loss <= MOST_ADDED_LOSS * harm.untouched_loss:
                    shifts[intervention] = 0.0
            for intervention, answers in self.measurer.answers(fold.dev, list(shifts)):
                shifts[intervention] = fmean(shift for _, shift in answers.by_example.values())
            for site in steers:
                rivals = steers[site][number]
                by_strength = {
                    size: shifts.get(Intervention(site, rivals[size]), -np.inf) for size in sorted(rivals)
                }
                chosen[site].append(max(by_strength, key=by_strength.__getitem__))
        return chosen

    def _reprobed(
        self, concept: Concept, fold: int, erasures: Sequence[Intervention]
    ) -> Iterator[tuple[Intervention, dict[int, dict[int, float]]]]:
        """What a fresh probe gets right at each erasure's own site, and for the residual stream at later layers."""
        unseen = np.array(concept.unseen(fold))
        cases = [Case(concept.texts[number]) for number in unseen]
        for erasure, by_site in self.measurer.editor.states_after(cases, erasures):
            watched = list(by_site) if erasure.site.component == "residual" else [erasure.site]
            by_layer = {}
            for site in watched:
                states = by_site[site]._replace(cases=unseen[by_site[site].cases])
                by_layer[site.layer] = concept.freshly_probed(states, fold)
            yield erasure, by_layer

    @property
    def _fold_numbers(self) -> range:
        return range(len(self.folds))

    def _probed(self, concept: Concept, states: States) -> Probed:
        before = _in_order([concept.probed(states, fold)[1] for fold in self._fold_numbers])
        return Probed(before=before, majority=_in_order([concept.majority()]))

    def _with_controls(self, edit: Edit) -> dict[str, Edit]:
        controls = {f"random {seed}": RandomControl(edit, seed) for seed in range(1, self.random_edits + 1)}
        return {_REAL: edit, **controls}

    def _stored(self, measured: Measured) -> dict[str, Any]:
        harm = measured.damage
        return {
            "predictions": {"test": measured.predictions[_REAL]},
            "edit": measured.outcomes[_REAL],
            "controls": [measured.outcomes[f"random {seed}"] for seed in range(1, self.random_edits + 1)],
            "folds": len(self.folds),
            "ordinary_tokens": np.bincount(harm.texts, harm.effect.tokens).astype(int).tolist(),
            "ordinary_loss": harm.untouched_loss,
        }


def _in_order(by_fold: Sequence[Mapping[int, float]]) -> list[float]:
    """The values of all folds' examples, in the order of the test split."""
    by_example = {number: value for fold in by_fold for number, value in fold.items()}
    return [by_example[number] for number in sorted(by_example)]
