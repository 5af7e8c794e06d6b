"""What the methods say of a curve that is the model's own likelihood, where they would describe a probe."""

from discourse_probe.exhibits.citing import listed
from discourse_probe.likelihood.questions import is_connective
from discourse_probe.reporting import contrast_clauses
from discourse_probe.results.experiment import Experiment
from discourse_probe.results.records import SCORED
from discourse_probe.statistics.curves import Curve
from discourse_probe.tasks import order_choice

_NORMALISATIONS = {
    "sum": "the sum of its tokens' log-probabilities after the context",
    "mean": "the mean of its tokens' log-probabilities after the context",
    "pmi": "its pointwise mutual information with the context",
}


def reading(curve: Curve) -> str:
    experiment = curve.experiment
    window = f"{experiment.max_tokens[0]} tokens" if experiment.max_tokens else "its usual length"
    how = f"from left to right, {'with no' if experiment.settings.get('no_bos') else 'after a'} start token"
    if experiment.chat and experiment.features["head"] == "seq2seq":
        return f"the encoder reads the context, and the decoder scores the text, in {experiment.precision}"
    if experiment.chat:
        how = "from left to right, as the answer in its chat template, with the context as the user's turn"
    elif experiment.features["head"] == "seq2seq":
        how = "by filling in each word in turn"
    elif experiment.features["head"] == "masked":
        how = r"by pseudo-likelihood \citep{salazar2020}"
        if experiment.settings.get("pll") == "word":
            how += r", with the rest of a token's word masked too \citep{kauf2023}"
    return f"the model scores text {how}, in {experiment.precision}; long texts slide through a window of {window}"


def answering(curve: Curve) -> str:
    experiment = curve.experiment
    if experiment.expectation:
        return contrast_clauses.answering(curve)
    if names := experiment.settings.get("normalize"):
        ways = [_NORMALISATIONS[name] for name in names]
        by = f"one of these, chosen on development data: {listed(ways)}" if ways[1:] else ways[0]
        answer = f"the candidate that ranks highest by {by}"
    elif experiment.shape is order_choice.SHAPE:
        answer = (
            f"the likeliest of the true order and {order_choice.SHUFFLES} seeded shuffles (one, for two sentences), "
            f"which does not compare with a probe's rank correlation"
        )
    elif experiment.features["head"] == "causal":
        answer = (
            f"{_connective(experiment)} that, together with the second text, is likeliest after the first"
        )
    else:
        answer = f"{_connective(experiment)} that is likeliest between the two texts"
    if experiment.task == "connective":
        answer += " (a lower-case label joins them into one sentence)"
    return f"the model is not trained, and its answer is {answer}"


def _connective(experiment: Experiment) -> str:
    splits, holder = (
        (["train"], "the training split's") if experiment.splits["train"] else (SCORED, "the data's")
    )
    labels = {label for split in splits for label in experiment.label_counts(split) if is_connective(label)}
    return f"the one of {holder} {len(labels)} connectives"


def lens(curve: Curve) -> str:
    if not curve.experiment.profile.uses_lens or set(curve.points) == {curve.experiment.depth}:
        return ""
    return (
        r"a layer below the last is read through the model's own head, and its final norm if it has one: "
        r"the logit lens \citep{nostalgebraist2020}"
    )
