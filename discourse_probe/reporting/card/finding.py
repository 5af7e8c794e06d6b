"""The cards that some results hold."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from discourse_probe.grouping import grouped
from discourse_probe.reporting.card.abilities import ABILITIES, PREFERS, READ, Ability, basis_of, recipe_of
from discourse_probe.reporting.card.patching import has_every_layer, patched
from discourse_probe.reporting.card.records import ABOVE, BELOW, NO_CLAIM, NOT_SHOWN, Card, Score
from discourse_probe.statistics.baselines import baseline_title
from discourse_probe.statistics.curves import Curve
from discourse_probe.statistics.jackknife import LEVEL
from discourse_probe.statistics.permutation import holm

_BY_RECIPE = {ability.recipe: ability for ability in ABILITIES}


class _Tested(NamedTuple):
    score: Score
    p: float
    """Of its test against the baseline, uncorrected."""


def cards_of(curves: Sequence[Curve]) -> list[Card]:
    """A card for each model with a probe of the card's. The suites alone make none, since others run them too."""
    cards = []
    weights = grouped(
        curves, lambda curve: (curve.experiment.model, curve.experiment.commit, curve.experiment.tokenizer)
    )
    for model_curves in weights.values():
        by_ability: dict[Ability, Curve] = {}
        for curve in sorted(model_curves, key=lambda curve: curve.experiment.precision != "fp32"):
            if ability := _ability_of(curve):
                by_ability.setdefault(ability, curve)
        if any(ability.question == READ for ability in by_ability):
            cards.append(_card(by_ability))
    return cards


def probes_for(card: Card, curves: Sequence[Curve]) -> list[Curve]:
    """The card's probes of its model, in every precision. The card itself has just one for each ability."""
    probes = []
    for curve in curves:
        experiment = curve.experiment
        is_own = (experiment.model, experiment.commit) == (card.model, card.commit)
        if is_own and experiment.profile.is_trained and _ability_of(curve):
            probes.append(curve)
    return probes


def _ability_of(curve: Curve) -> Ability | None:
    ability = _BY_RECIPE.get(recipe_of(curve.experiment))
    return ability if ability and not curve.tuned and _is_whole(ability, curve) else None


def _is_whole(ability: Ability, curve: Curve) -> bool:
    """A run that was interrupted, or was given ``--layers``, may lack the layer at which an ability peaks."""
    if ability.question == READ:
        return bool(curve.verdict) and len(curve.points) == curve.experiment.depth + 1
    return bool(curve.verdict) if ability.question == PREFERS else has_every_layer(curve.grid[0])


def _card(curves: dict[Ability, Curve]) -> Card:
    tested = {ability.name: _tested(ability, curves[ability]) for ability in ABILITIES if ability in curves}
    # An absent ability counts as a test too, so that no verdict changes while a card is being completed.
    absent = [1.0] * (len(ABILITIES) - len(tested))
    p_values, scores = holm([*(p for _, p in tested.values()), *absent]), {}
    for (name, (score, _)), p in zip(tested.items(), p_values, strict=False):
        if p < LEVEL and score.test is not None and score.baseline is not None:
            score = replace(score, verdict=ABOVE if score.test > score.baseline else BELOW)
        scores[name] = score
    experiments = [curve.experiment for curve in curves.values()]
    first, precisions = experiments[0], sorted({experiment.precision for experiment in experiments})
    return Card(
        model=first.model,
        source=first.source,
        commit=first.commit,
        depth=first.depth,
        precisions=precisions,
        scores=scores,
    )


def _tested(ability: Ability, curve: Curve) -> _Tested:
    score = Score(
        test=curve.best_test.mean,
        interval=curve.best_test.interval,
        baseline=curve.baseline,
        baseline_name=baseline_title(curve.baseline_name),
        verdict=NOT_SHOWN,
        layer=curve.best if ability.question == READ else None,
        basis=basis_of(curve.experiment),
        signature=curve.signature,
    )
    if ability.question in (READ, PREFERS):
        assert curve.verdict
        return _Tested(score, curve.verdict.gain.p)
    score = replace(score, baseline_name="random edits")
    if not (swap := patched(curve.grid[0])):
        return _Tested(replace(score, test=None, interval=None, baseline=None, verdict=NO_CLAIM), 1.0)
    effect = swap.effect
    score = replace(
        score, test=effect.mean, interval=effect.interval, baseline=swap.random_effect, layer=swap.layer
    )
    return _Tested(score, swap.p)
