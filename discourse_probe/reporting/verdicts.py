"""One result in the sentences that a careful author would write: what it shows, and what tells against that."""

from collections.abc import Iterator

from discourse_probe.config.values import layers_in_words
from discourse_probe.reporting.cells import metric_title
from discourse_probe.results.baselines import baseline_title
from discourse_probe.results.curves import Curve, Verdict
from discourse_probe.results.differences import Difference
from discourse_probe.results.points import Point

_MOST_GROUPS = 4


def in_words(curve: Curve) -> str:
    """The curve must be in its main metric."""
    point, verdict = curve.at_best, curve.verdict
    if not point:
        return "every probe failed."
    layer = f"layer {curve.best} is best on dev"
    if not curve.has_choice:
        layer = f"only layer {curve.best} was probed"
    elif len(set(curve.chosen_layers)) > 1:
        layer = f"the folds choose the layers {', '.join(map(str, curve.chosen_layers))}, each for itself"
    elif curve.experiment.test_folds:
        layer = f"every fold chooses layer {curve.best}"
    sentences = [f"{layer}, and test {metric_title(curve.metric)} is {point.test.mean:.3f}."]
    if verdict:
        sentences.append(_against_baseline(curve, verdict.gain))
        sentences += _against_layers(curve, verdict)
        sentences += _against_layer_0(curve, verdict)
        sentences += _weaker_baselines(curve)
        sentences += _of_controls(curve, point, verdict)
        sentences += _of_groups(curve)
    return " ".join(sentences)


def p_value(difference: Difference) -> str:
    return "p < 0.001" if difference.p_corrected < 0.001 else f"p = {difference.p_corrected:.3f}"


def _against_baseline(curve: Curve, gain: Difference) -> str:
    rival = f"the {baseline_title(curve.baseline_name)} baseline of {curve.baseline:.3f}"
    rival += ", the strongest" if len(curve.baselines) > 1 else ""
    if gain.mean <= 0:
        return f"That is not above {rival}."
    if gain.documents_needed:
        return f"That is {gain.mean:+.3f} against {rival}, but {_too_little(gain)}."
    if gain.is_gain:
        return f"That is {gain.mean:.3f} above {rival} ({_doubt(gain)})."
    return f"That cannot be told from {rival} ({_doubt(gain)})."


def _weaker_baselines(curve: Curve) -> Iterator[str]:
    weaker = []
    for name, score in curve.baselines.items():
        if name != curve.baseline_name:
            weaker.append(f"{baseline_title(name)} {score:.3f}")
    if weaker:
        yield f"The other {'baselines are' if weaker[1:] else 'baseline is'} {', '.join(weaker)}."


def _against_layers(curve: Curve, verdict: Verdict) -> Iterator[str]:
    """Layers are set against each other only where one of them is shown to carry something."""
    if not verdict.gain.is_gain or not verdict.others:
        return
    like_best, better = (
        [layer for layer in layers if layer] for layers in (verdict.like_best, verdict.better)
    )
    if len(set(curve.chosen_layers)) > 1:  # the score is then no one layer's
        return
    if verdict.documents_needed:
        yield f"Between the layers, {_too_little(next(iter(verdict.others.values())))}."
    elif not (verdict.like_best or verdict.better):
        yield "Every other layer that was probed is worse on test."
    if like_best:
        yield f"{layers_in_words(like_best).capitalize()} cannot be told from it on test."
    if better:
        yield f"{layers_in_words(better).capitalize()} did better on test."


def _against_layer_0(curve: Curve, verdict: Verdict) -> Iterator[str]:
    difference = verdict.over_layer_0
    if not any(curve.chosen_layers):
        yield "Layer 0 is the embeddings, which have no context."
    if not difference:
        return
    subject, embeddings = (
        f"Layer {curve.best}" if len(set(curve.chosen_layers)) == 1 else "Their score",
        f"the embeddings of layer 0, at {curve.points[0].test.mean:.3f}",
    )
    if difference.is_gain:
        yield f"{subject} is {difference.mean:.3f} above {embeddings} ({p_value(difference)})."
    elif difference.mean <= 0:
        yield f"{subject} is not above {embeddings}, so context is not shown to help."
    elif difference.is_tie:
        yield f"{subject} cannot be told from {embeddings}, so context is not shown to help."
    else:
        yield f"{subject} is {difference.mean:+.3f} against {embeddings}, with too little data to test that."


def _of_controls(curve: Curve, point: Point, verdict: Verdict) -> Iterator[str]:
    selectivity, cost = point.selectivity, verdict.erasure_cost
    if selectivity and selectivity.mean <= 0 and verdict.gain.mean <= 0:
        yield f"Selectivity is {selectivity.mean:.3f}."
    elif selectivity and selectivity.mean <= 0:
        yield (
            f"Selectivity is {selectivity.mean:.3f}: the probe does at least as well on made-up labels, so it "
            f"could have reached its score by memorising words."
        )
    elif selectivity:
        is_shown = selectivity.interval and selectivity.interval[0] > 0
        yield f"Selectivity is {selectivity.mean:.3f}{'' if is_shown else ', which is not shown to be above 0'}."
    if not cost:
        return
    erasing = f"Erasing {curve.experiment.erase}"
    if cost.is_gain:
        yield f"{erasing} costs {cost.mean:.3f} more than a random erasure ({_doubt(cost)})."
    elif cost.is_significant:
        yield f"{erasing} costs {-cost.mean:.3f} less than a random erasure ({p_value(cost)})."
    elif cost.documents_needed:
        yield f"{erasing} changes the score by {-cost.mean:+.3f} against a random erasure, but {_too_little(cost)}."
    else:
        doubt = "neither is above the trivial baseline" if cost.is_between_guesses else _doubt(cost)
        yield f"{erasing} is not shown to cost more than a random erasure ({doubt})."


def _of_groups(curve: Curve) -> Iterator[str]:
    for attribute, groups in curve.groups.items():
        if len(groups) > _MOST_GROUPS:
            above = sum(group.gain.is_gain for group in groups.values())
            untested = sum(bool(group.gain.documents_needed) for group in groups.values())
            yield (
                f"By {attribute}, {above or 'none'} of the {len(groups)} groups {'is' if above < 2 else 'are'} shown "
                f"to be above their own strongest baseline"
                + (f", and for {untested} there is too little data to test." if untested else ".")
            )
            continue
        parts = []
        for value, group in groups.items():
            outcome = p_value(group.gain) if group.gain.is_gain else "not shown to be above it"
            outcome = "too little data to test" if group.gain.documents_needed else outcome
            parts.append(f"{value} has {group.at_best.mean:.3f} against {group.baseline:.3f} ({outcome})")
        yield f"By {attribute}, each beside its own strongest baseline: {'; '.join(parts)}."


def _too_little(difference: Difference) -> str:
    family = f"as one of {difference.comparisons} tests " if difference.comparisons > 1 else ""
    return (
        f"there is too little data to test: {family}it takes {difference.documents_needed} test documents, and there "
        f"{'is' if difference.sample.groups == 1 else 'are'} {difference.sample.groups}"
    )


def _doubt(difference: Difference) -> str:
    if not difference.interval:
        return p_value(difference)
    low, high = difference.interval
    return f"95% interval of the difference {low:.3f} to {high:.3f}; {p_value(difference)}"
