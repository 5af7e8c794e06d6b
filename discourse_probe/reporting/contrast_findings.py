"""What the page says of each contrast: which expectations a model bears out, and which it goes against."""

from collections.abc import Iterator, Sequence

from discourse_probe.evidence.expectations import DIFFERENCE, RATING_R
from discourse_probe.exhibits.citing import listed
from discourse_probe.exhibits.phrases import doubt, p_value, too_little
from discourse_probe.grouping import grouped
from discourse_probe.reporting import contrast_words as words
from discourse_probe.reporting.contrast_curves import Family, Row, notes_on_families
from discourse_probe.reporting.findings import Finding
from discourse_probe.statistics.baselines import baseline_title
from discourse_probe.statistics.contrasts import (
    ABOVE,
    BELOW_CHANCE,
    NOT_SHOWN,
    ONLY_ABOVE_CHANCE,
    TOO_LITTLE_DATA,
    answers_in,
)
from discourse_probe.statistics.table import Estimate

_MOST_NAMED = 5
_COUNTED = {
    ABOVE: "shown to be above every baseline",
    ONLY_ABOVE_CHANCE: "above chance, but not shown to be above the no-context baseline",
    NOT_SHOWN: "not shown to be either above the baselines or below chance",
    TOO_LITTLE_DATA: "on too few independent items to test",
}


def contrast_findings(families: Sequence[Family]) -> Iterator[Finding]:
    for data, on_data in grouped(families, lambda family: family.data).items():
        sentences = []
        for family in on_data:
            said = _on_several(family) if len(family.rows) > 1 else _on_one(family.rows[0])
            sentences.append(f"{family.label}: {' '.join(said)}")
        yield Finding(f"Contrast: {data}", sentences, None, notes_on_families(on_data))


def _on_one(row: Row) -> Iterator[str]:
    answers, gain = answers_in(row.tested.runs), row.tested.gain
    holding = sum(answer["holds"] for answer in answers)
    yield f"{row.title} holds on {holding:,} of {len(answers):,} items, or {_with_interval(row.point.test)}."
    rival = f"the {baseline_title(row.curve.baseline_name)} baseline of {row.curve.baseline:.3f}"
    rival += ", the strongest" if len(row.curve.baselines) > 1 else ""
    over_chance = f"chance, which is {row.chance:.3f} ({p_value(row.tested.over_chance)})"
    yield {
        ABOVE: f"That is {gain.mean:.3f} above {rival} ({doubt(gain)}).",
        ONLY_ABOVE_CHANCE: f"That is above {over_chance}, but not shown to be above {rival}.",
        BELOW_CHANCE: f"That is below {over_chance}: the model goes against the expectation.",
        NOT_SHOWN: f"That is not shown to be above {rival} ({doubt(gain)}).",
        TOO_LITTLE_DATA: f"That is {gain.mean:+.3f} against {rival}, but {too_little(gain)}.",
    }[row.tested.verdict]
    if difference := row.point.measured(DIFFERENCE):
        yield f"The mean difference, in {words.unit_of(row.curve.experiment)}, is {_with_interval(difference)}."
    yield from _on_ratings(row, "The model's difference")


def _on_several(family: Family) -> Iterator[str]:
    by_verdict = grouped(family.rows, lambda row: row.tested.verdict)
    counts = []
    for verdict, wording in _COUNTED.items():
        if rows := by_verdict.get(verdict):
            named = f" ({', '.join(row.title for row in rows)})" if len(rows) <= _MOST_NAMED else ""
            counts.append(f"{len(rows)} {'are' if len(rows) > 1 else 'is'} {wording}{named}")
    if below := by_verdict.get(BELOW_CHANCE, []):
        counts.append(f"{len(below)} {'are' if len(below) > 1 else 'is'} below chance")
    yield f"of {len(family.rows)} expectations, {'; '.join(counts)}."
    if below:
        shares = listed(
            f"{row.title} ({row.point.test.mean:.3f} against {row.chance:.3f}, {p_value(row.tested.over_chance)})"
            for row in below
        )
        yield f"The model goes against {shares}."
    yield from words.pooled_sentences(family.runs)
    for row in family.rows[:_MOST_NAMED]:
        yield from _on_ratings(row, f"Under {row.title}, the model's difference")


def _on_ratings(row: Row, subject: str) -> Iterator[str]:
    if correlation := row.point.measured(RATING_R):
        yield (
            f"{subject} correlates with that of people's ratings at r = {_with_interval(correlation)}, over "
            f"{correlation.examples:,} items."
        )


def _with_interval(score: Estimate) -> str:
    return f"{score.mean:.3f}" + (
        " (95% interval {:.3f} to {:.3f})".format(*score.interval) if score.interval else ""
    )
