"""What the terminal and the report both say of a contrast's expectations."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from discourse_probe.config.spec import ExperimentSpec
from discourse_probe.exhibits.cells import estimate
from discourse_probe.log import counted
from discourse_probe.results.experiment import Experiment
from discourse_probe.statistics.contrasts import (
    ABOVE,
    BELOW_CHANCE,
    NOT_SHOWN,
    ONLY_ABOVE_CHANCE,
    TOO_LITTLE_DATA,
    Count,
    item_jackknife,
    outlines_in,
    pooled,
    whole_items,
)
from discourse_probe.statistics.runs import Runs

VERDICTS = {
    ABOVE: "above every baseline",
    ONLY_ABOVE_CHANCE: "above chance, but not shown to be above the no-context baseline",
    BELOW_CHANCE: "holds less often than it would by chance",
    NOT_SHOWN: "not shown to be either above the baselines or below chance",
    TOO_LITTLE_DATA: "no outcome could be significant with so few independent items",
}
_LONGEST_TITLE = 48
_MOST_NAMED = 3


def expectation_titles(experiments: Sequence[Runs]) -> dict[str, str]:
    """A short name for each expectation. A formula of SyntaxGym's goes by the suites that have it."""
    titles = {}
    for runs in experiments:
        text = runs.experiment.expectation or ""
        suites = sorted({outline["suite"] for outline in outlines_in(runs) if outline["suite"]})
        title = ", ".join(suites) if runs.experiment.is_own_expectation and suites else text
        titles[text] = title if len(title) <= _LONGEST_TITLE else f"{title[: _LONGEST_TITLE - 1]}…"
    uses, numbers = Counter(titles.values()), Counter[str]()
    for text in sorted(titles):
        if uses[title := titles[text]] > 1:
            numbers[title] += 1
            titles[text] = f"{title} ({numbers[title]})"
    return titles


def size_of(experiments: Sequence[Experiment]) -> str:
    jackknife = item_jackknife(experiments)
    items = len(jackknife.group_of)
    return counted(items, "item") + (
        f" in {counted(jackknife.groups, 'group')}" if jackknife.groups < items else ""
    )


def unit_of(spec: ExperimentSpec) -> str:
    """What its differences are in."""
    return "nats a token" if spec.settings.get("normalize") == ["mean"] else "nats"


def difference_sentence(experiments: Sequence[Runs]) -> str:
    sentence = (
        f"The difference is the mean margin by which it holds, in {unit_of(experiments[0].experiment)}."
    )
    texts = [runs.experiment.expectation or "" for runs in experiments]
    if any("&" in text or "|" in text or text.count(">") + text.count("<") > 1 for text in texts):
        sentence += (
            " Under & an item's margin is that of its weakest comparison, and under | of its strongest."
        )
    return sentence


RATINGS = (
    "r is Pearson's, over items, of the model's difference with the same difference of people's ratings."
)


def pooled_sentences(family: Sequence[Runs]) -> Iterator[str]:
    if len(family) > 1:
        yield f"In all, {_in_words(pooled(family), 'comparisons hold')}."
    items = whole_items(family).get("")
    if items and items.total < sum(len(outlines_in(runs)) for runs in family):
        yield f"All their predictions hold on {_in_words(items, 'items')}."


def _in_words(count: Count, noun: str) -> str:
    return f"{count.holding:,} of {count.total:,} {noun}: {estimate([count.share.mean], count.interval)}"


def suite_counts(family: Sequence[Runs]) -> dict[str, Count]:
    """SyntaxGym's score of each suite, unless the suites are the very rows of the expectations."""
    counts = {suite: count for suite, count in whole_items(family).items() if suite}
    are_rows = len(counts) == len(family) and all(
        len({outline["suite"] for outline in outlines_in(runs)}) == 1 for runs in family
    )
    return counts if len(counts) > 1 and not are_rows else {}


def notes_by_title(notes: Mapping[str, Sequence[str]], noun: str = "expectations") -> Iterator[str]:
    """Each note once. One that is under only some of the titles says under which."""
    titles_by_note: dict[str, list[str]] = {}
    for title, said in notes.items():
        for note in dict.fromkeys(said):
            titles_by_note.setdefault(note, []).append(title)
    for note, titles in titles_by_note.items():
        named = "; ".join(titles) if len(titles) <= _MOST_NAMED else f"{len(titles)} of the {noun}"
        yield note if len(titles) == len(notes) else f"{named}: {note}"
