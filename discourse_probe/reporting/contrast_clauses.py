"""What the methods say of contrasts, in LaTeX."""

from collections.abc import Iterator, Sequence

from discourse_probe.exhibits.citing import cited, listed
from discourse_probe.exhibits.labels import by_facets
from discourse_probe.exhibits.latex import escaped
from discourse_probe.log import counted
from discourse_probe.reporting.contrast_curves import CONTRAST_DATA
from discourse_probe.reporting.contrast_words import size_of
from discourse_probe.statistics.curves import Curve

_SCORES = {
    "sum": "the sum of its tokens' log-probabilities",
    "mean": "the mean of its tokens' log-probabilities",
    "pmi": "its log-probability less that which it has with no context",
}


def datasets(curves: Sequence[Curve]) -> Iterator[str]:
    phrases = []
    for on_data in by_facets(curves, *CONTRAST_DATA):
        experiment, details = on_data[0].experiment, [size_of([curve.experiment for curve in on_data])]
        details += [f"from a sample of {experiment.limit:,} items"] if experiment.limit else []
        details += [f"those with {escaped(' and '.join(experiment.where))}"] if experiment.where else []
        details.append(counted(len({curve.experiment.expectation for curve in on_data}), "expectation"))
        names = " together with ".join(map(cited, on_data[0].provenance.datasets))
        phrases.append(f"{names} ({', '.join(details)})")
    if phrases:
        yield f"The minimal pairs are those of {listed(phrases)}."


def answering(curve: Curve) -> str:
    [normalisation] = curve.experiment.settings["normalize"]
    return (
        f"a region of an item is scored by {_SCORES[normalisation]}, and accuracy is the share of items on which an "
        f"expectation holds, which it does not in a tie"
    )


def statistics(curves: Sequence[Curve]) -> Iterator[str]:
    if not curves:
        return
    yield (
        "Chance is how often an expectation holds if its terms are independent draws from one normal distribution. "
        "An item's difference is the margin by which the expectation holds: that of the weakest comparison where all "
        "must hold, and of the strongest where one must."
    )
    if any("no_context" in curve.baselines for curve in curves):
        yield (
            "The no-context baseline is the same model on each condition's scored regions with all others removed, "
            "and counts ties at chance."
        )
    yield (
        r"For minimal pairs, the 95\% intervals are Student's $t$ intervals from a jackknife that leaves out one "
        r"item or group of items at a time, and that of a share is widened to Wilson's where that reaches further. "
        r"A share is tested against its strongest baseline with a two-sided paired permutation test over those "
        r"groups. It differs from chance if both a $t$ test and a binomial test on the effective number of items "
        r"say so, with ties counted at chance. Each kind of test has Holm's correction \citep{holm1979} over the "
        r"expectations of one model on one dataset."
    )
