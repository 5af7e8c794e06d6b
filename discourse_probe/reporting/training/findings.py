"""What the page says of a training run. A step is named only for what corrected tests show from there to the end."""

from collections.abc import Callable, Iterator, Sequence

from discourse_probe.exhibits.citing import listed
from discourse_probe.grouping import grouped
from discourse_probe.log import counted
from discourse_probe.reporting import edit_words
from discourse_probe.reporting.training.abilities import Ability
from discourse_probe.reporting.training.edits import EDIT_CORRECTION, EditSeries
from discourse_probe.reporting.training.series import lasting_from
from discourse_probe.statistics.jackknife import LEVEL
from discourse_probe.statistics.permutation import PERMUTATIONS

_MOST_NAMED = 6


def ability_sentences(abilities: Sequence[Ability]) -> Iterator[str]:
    """The abilities must be of one run."""
    unit, starts = abilities[0].series.unit, {ability.series.steps[0] for ability in abilities}
    first = f"{unit} {min(starts):,}" if len(starts) == 1 else "the first checkpoint"
    learned = _onsets(abilities, lambda ability: ability.learned)
    others = [ability for ability in abilities if ability not in learned]
    above = _onsets(others, lambda ability: ability.above_baseline)
    fallen = _onsets(abilities, lambda ability: ability.below_start)
    if learned:
        yield f"Shown to be above both the strongest baseline and {first}: {_by_onset(learned)}."
    if above:
        yield f"Shown to be above the strongest baseline, but not shown to end above {first}: {_by_onset(above)}."
    if fallen:
        yield f"Shown to be below {first}: {_by_onset(fallen)}."
    if unshown := [ability for ability in others if ability not in above]:
        yield f"Not shown, once corrected for the checkpoints, to end above the strongest baseline: {_named(unshown)}."
    untestable = []
    for ability in others:
        tests = [ability.gains[ability.series.steps[-1]], ability.changes[ability.series.steps[-1]]]
        if any(test.documents_needed or test.comparisons >= LEVEL * (PERMUTATIONS + 1) for test in tests):
            untestable.append(ability)
    if untestable:
        yield (
            f"There is too little data, for so many checkpoints, to test {_named(untestable)}. A report on fewer "
            f"checkpoints has fewer tests to correct for."
        )


def edit_sentence(edited: EditSeries) -> str:
    shown, unit = edited.shown, edited.series.unit
    claim = f"move {edit_words.measure_in_words(edited.last)} as expected, beyond its random edits"
    subject, steps = (
        f"For {edited.name}: the {edit_words.noun_of(edited.last)} is",
        [step for step in shown if shown[step]],
    )
    if (start := lasting_from(shown)) is not None:
        return f"{subject} shown to {claim}, at some site, from {unit} {start:,} ({EDIT_CORRECTION})."
    if steps:
        where = f"{len(steps)} of {len(shown)} checkpoints, first at {unit} {steps[0]:,}, but not at the last"
        return f"{subject} shown to {claim}, at {where} ({EDIT_CORRECTION})."
    if not any(map(edited.has_behaviour, shown)):
        return f"For {edited.name}: no checkpoint is shown to have the behaviour, so nothing is claimed about its use."
    return f"{subject} at no checkpoint shown to {claim} ({EDIT_CORRECTION})."


def _onsets(abilities: Sequence[Ability], holds: Callable[[Ability], dict[int, bool]]) -> dict[Ability, int]:
    onsets = {}
    for ability in abilities:
        if (step := lasting_from(holds(ability))) is not None:
            onsets[ability] = step
    return onsets


def _by_onset(onsets: dict[Ability, int]) -> str:
    unit, phrases = next(iter(onsets)).series.unit, []
    by_step = grouped(sorted(onsets, key=onsets.__getitem__), onsets.__getitem__)
    if len(onsets) > _MOST_NAMED and len(by_step) > 1:
        earliest, latest = min(by_step), max(by_step)
        return (
            f"{_named(list(onsets))}. The earliest, from {unit} {earliest:,}: {_named(by_step[earliest])}. "
            f"The latest, from {unit} {latest:,}: {_named(by_step[latest])}"
        )
    for step, abilities in by_step.items():
        phrases.append(f"from {unit} {step:,}, {_named(abilities)}")
    return "; ".join(phrases)


def _named(abilities: Sequence[Ability]) -> str:
    """Their names, or where they are many, how many tasks and expectations they are."""
    if len(abilities) <= _MOST_NAMED:
        return listed(ability.name for ability in abilities)
    kinds = grouped(abilities, lambda ability: "expectation" if ability.is_contrast else "task")
    return listed(counted(len(members), kind) for kind, members in kinds.items())
