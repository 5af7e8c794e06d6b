"""One result in the sentences that a careful author would write: what it shows, and what tells against that."""

from collections.abc import Iterator

from discourse_probe.config.metric_titles import metric_title
from discourse_probe.config.values import layers_in_words
from discourse_probe.evidence import EVIDENCE
from discourse_probe.exhibits.phrases import doubt, p_value, too_little
from discourse_probe.statistics.baselines import baseline_title
from discourse_probe.statistics.curves import Curve, Point, Verdict
from discourse_probe.statistics.differences import Difference

_MOST_GROUPS = 4


def in_words(curve: Curve) -> str:
    """The findings on a curve that is in its main metric."""
    point, verdict = curve.at_best, curve.verdict
    if not point:
        return "every probe failed."
    layer = f"layer {curve.best} is best on dev"
    if not curve.has_choice:
        layer = f"only layer {curve.best} was probed"
    elif len(set(curve.chosen_layers)) > 1:
        layer = f"the folds choose the layers {', '.join(map(str, curve.chosen_layers))}, each for itself"
    elif curve.experiment.is_nested:
        layer = f"every fold chooses layer {curve.best}"
    sentences = [f"{layer}, and test {metric_title(curve.metric)} is {point.test.mean:.3f}."]
    if verdict:
        sentences.append(_against_baseline(curve, verdict.gain))
        sentences += _against_layers(curve, verdict)
        sentences += _against_layer_0(curve, verdict)
        sentences += _weaker_baselines(curve)
        for evidence in EVIDENCE:
            sentences += evidence.findings(curve)
        sentences += _by_groups(curve, point)
    return " ".join(sentences)


def _against_baseline(curve: Curve, gain: Difference) -> str:
    rival = f"the {baseline_title(curve.baseline_name)} baseline of {curve.baseline:.3f}"
    rival += ", the strongest" if len(curve.baselines) > 1 else ""
    if gain.mean <= 0:
        return f"That is not above {rival}."
    if gain.documents_needed:
        return f"That is {gain.mean:+.3f} against {rival}, but {too_little(gain)}."
    if gain.is_gain:
        return f"That is {gain.mean:.3f} above {rival} ({doubt(gain)})."
    return f"That cannot be told from {rival} ({doubt(gain)})."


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
        yield f"Between the layers, {too_little(next(iter(verdict.others.values())))}."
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


def _by_groups(curve: Curve, point: Point) -> Iterator[str]:
    for attribute, groups in curve.groups.items():
        if len(groups) > _MOST_GROUPS:
            above = sum(group.difference.is_gain for group in groups.values())
            untested = sum(bool(group.difference.documents_needed) for group in groups.values())
            yield (
                f"By {attribute}, {above or 'none'} of the {len(groups)} groups {'is' if above < 2 else 'are'} shown "
                f"to be above their own strongest baseline"
                + (f", and for {untested} there is too little data to test." if untested else ".")
            )
            continue
        parts, at_best = [], point.by_value(attribute)
        for value, group in groups.items():
            outcome = p_value(group.difference) if group.difference.is_gain else "not shown to be above it"
            outcome = "too little data to test" if group.difference.documents_needed else outcome
            parts.append(f"{value} has {at_best[value].mean:.3f} against {group.baseline:.3f} ({outcome})")
        yield f"By {attribute}, each beside its own strongest baseline: {'; '.join(parts)}."
