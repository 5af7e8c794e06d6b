"""``--by``: the test scores of the examples that share a value of an attribute, from stored predictions."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from discourse_probe.errors import DprobeError
from discourse_probe.grouping import grouped
from discourse_probe.results.folders import ResultFolder
from discourse_probe.statistics.baselines import Baselines, Gain
from discourse_probe.statistics.differences import as_family
from discourse_probe.statistics.jackknife import FEWEST_GROUPS, Jackknife
from discourse_probe.statistics.runs import Runs
from discourse_probe.statistics.samples import Sample
from discourse_probe.tasks.attributes import MOST_GROUPS, Grouping
from discourse_probe.tasks.fields import some_labels


def groups_of(folder: ResultFolder, attribute: str) -> dict[str, Baselines]:
    """The baselines of each group, on its own sample. There are none if the results have no such attribute."""
    experiment, values = folder.experiment, folder.attribute_columns.get(attribute)
    if not values or not experiment.shape:
        return {}
    tested = [values[place] for place in experiment.places("test")]
    grouping, groups = Grouping(tested), {}
    members = grouped(range(len(tested)), lambda place: grouping.group_of(tested[place]))
    answers: dict[str, list[object]] = {}
    for place, outline in zip(experiment.places("train"), experiment.outlines("train"), strict=True):
        answers.setdefault(grouping.group_of(values[place]), []).append(outline["gold"])
    for name in grouping.names:
        groups[name] = Baselines(Sample(folder, members=members.get(name, [])), answers.get(name, []))
    return groups


def gains_of(groups: Mapping[str, Baselines], runs: Runs) -> dict[str, Gain]:
    gains = {value: group.gain(runs) for value, group in groups.items()}
    corrected = as_family({value: gain.difference for value, gain in gains.items()})
    return {value: replace(gain, difference=corrected[value]) for value, gain in gains.items()}


def group_notes(attribute: str, groups: dict[str, Baselines], whole: Jackknife) -> Iterator[str]:
    """The note on the groups that have too few documents for an interval, unless the ``whole`` test split has too."""
    few = [name for name, group in groups.items() if group.sample.jackknife.groups < FEWEST_GROUPS]
    if few and whole.groups >= FEWEST_GROUPS:
        need = f"an interval takes {FEWEST_GROUPS} test documents"
        yield f"By {attribute}, {need}, so there is none for {some_labels(few)}."


def check_stored_attributes(folders: Iterable[ResultFolder], attributes: Sequence[str]) -> None:
    """Fail for an attribute that none of some results can be grouped by."""
    usable: dict[str, bool] = {}
    for folder in folders if attributes else ():
        for name, values in folder.unread().attribute_columns.items():
            usable[name] = usable.get(name, False) or values is not None
    for attribute in attributes:
        if attribute not in usable:
            held = f", only {', '.join(usable)}" if usable else ""
            raise DprobeError(
                f"These results have no attribute {attribute!r}{held}. If their data has it now, run the command "
                f"that made them again with --by, which trains nothing."
            )
        if not usable[attribute]:
            raise too_many_values(attribute)


def too_many_values(attribute: str) -> DprobeError:
    return DprobeError(
        f"The attribute {attribute!r} cannot group examples: it has more than {MOST_GROUPS} values, or long texts."
    )
