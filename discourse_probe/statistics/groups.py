"""``--by``: the test scores of the examples that share a value of an attribute, from stored predictions."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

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
from discourse_probe.tasks.metrics import Outline
from discourse_probe.tasks.shape import Shape


def groups_of(folder: ResultFolder, attribute: str) -> dict[str, Baselines]:
    """The baselines of each group, on its own sample. There are none if the results have no such attribute."""
    experiment, values = folder.experiment, folder.attribute_columns.get(attribute)
    if not experiment.shape:
        return {}
    if not values:
        return _item_groups(folder, attribute, experiment.shape) if experiment.shape.by_item else {}
    tested = [values[place] for place in experiment.places("test")]
    grouping, groups = Grouping(tested), {}
    members = grouped(range(len(tested)), lambda place: grouping.group_of(tested[place]))
    train: dict[str, list[Outline]] = {}
    for place, outline in zip(experiment.places("train"), experiment.outlines("train"), strict=True):
        train.setdefault(grouping.group_of(values[place]), []).append(outline)
    for name in grouping.names:
        groups[name] = Baselines(Sample(folder, members=members.get(name, [])), train.get(name, []))
    return groups


def _item_groups(folder: ResultFolder, attribute: str, shape: Shape) -> dict[str, Baselines]:
    """A group has some items of each example. One whose items do not count in the score is left out."""
    column, view = folder.item_columns.get(attribute), shape.by_item
    if not (column and view):
        return {}
    tested = [column[place] for place in folder.experiment.places("test")]
    grouping = Grouping(list(chain(*tested)))
    group_of = {value: grouping.group_of(value) for value in set(chain(*tested))}
    narrowed: dict[str, dict[int, object]] = {name: {} for name in grouping.names}
    for member, (values, outline) in enumerate(zip(tested, folder.outlines("test"), strict=True)):
        item_groups = [group_of[value] for value in values]
        for name, items in grouped(range(len(values)), item_groups.__getitem__).items():
            narrowed[name][member] = view.narrowed(outline["gold"], items)
    groups = {}
    for name, answers in narrowed.items():
        if any(map(shape.metrics.weight, answers.values())):
            groups[name] = Baselines(Sample(folder, members=list(answers), narrowed=list(answers.values())))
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
        unread = folder.unread()
        for name, values in [*unread.attribute_columns.items(), *unread.item_columns.items()]:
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
