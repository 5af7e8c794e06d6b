"""``--by``: the test scores of the examples that share a value of an attribute, from stored predictions."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from discourse_probe.errors import DprobeError
from discourse_probe.results.baselines import Baselines
from discourse_probe.results.differences import Difference, Scored
from discourse_probe.results.folders import ResultFolder
from discourse_probe.results.jackknife import FEWEST_GROUPS, Jackknife
from discourse_probe.results.runs import Estimate, Runs
from discourse_probe.tasks.attributes import MOST_GROUPS, Grouping
from discourse_probe.tasks.fields import some_labels


class Group:
    """Some of an experiment's test examples. Its intervals and baselines are those of its own examples."""

    def __init__(self, folder: ResultFolder, members: Sequence[int], train: Sequence[Any]) -> None:
        """``members`` are their places in the test split, and ``train`` has the answers of the group in train."""
        assert folder.experiment.shape
        self._shape, self.examples = folder.experiment.shape, len(members)
        self.baselines = Baselines(folder, "test", members, train)

    @property
    def documents(self) -> int:
        return self.baselines.sample.groups

    @cached_property
    def trivial_baseline(self) -> Estimate:
        """The group's majority, chance, or the like."""
        name = self._shape.metrics.baselines[-1]
        return Estimate(self.baselines.scores[name], interval=self.baselines.interval(name))

    def scores(self, runs: Runs) -> tuple[list[float], Estimate]:
        """The main metric of each seed, and their mean. The probes must not have failed."""
        by_seed = self._scored(runs)
        replicates = np.mean([scored.replicates for scored in by_seed], axis=0)
        scores = [scored.score for scored in by_seed]
        return scores, Estimate.of(
            scores, self.baselines.sample.interval(replicates, self._shape.metrics.lowest_score)
        )

    def gain(self, runs: Runs) -> Difference:
        """The group's mean score less the score of its strongest baseline."""
        replicates, by_example = zip(*self._scored(runs), strict=True)
        return self.baselines.gain(Scored(np.mean(replicates, axis=0), np.mean(by_example, axis=0)))

    def _scored(self, runs: Runs) -> list[Scored]:
        chosen = (self.baselines.chosen(stored["predictions"]["test"]) for stored in runs.stored)
        return [self.baselines.scored(list(answers)) for answers in chosen]


def groups_of(folder: ResultFolder, attribute: str) -> dict[str, Group]:
    """The groups by name. There are none if the results have no such attribute."""
    experiment, values = folder.experiment, folder.attribute_columns.get(attribute)
    if not values or not experiment.shape:
        return {}
    tested = [values[place] for place in experiment.places("test")]
    grouping = Grouping(tested)
    members: dict[str, list[int]] = {name: [] for name in grouping.names}
    for place, value in enumerate(tested):
        members[grouping.group_of(value)].append(place)
    answers: dict[str, list[object]] = {}
    for place, outline in zip(experiment.places("train"), experiment.outlines("train"), strict=True):
        answers.setdefault(grouping.group_of(values[place]), []).append(outline["gold"])
    return {name: Group(folder, places, answers.get(name, [])) for name, places in members.items()}


def group_notes(attribute: str, groups: dict[str, Group], whole: Jackknife) -> list[str]:
    """Of the groups that have too few documents for an interval, unless the ``whole`` test split has too."""
    few = [name for name, group in groups.items() if group.documents < FEWEST_GROUPS <= whole.groups]
    if not few:
        return []
    return [
        f"By {attribute}, an interval takes {FEWEST_GROUPS} test documents, so there is none for {some_labels(few)}."
    ]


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
                f"These results have no attribute {attribute!r}{held}. If their data has it now, run their dprobe "
                f"probe again with --by, which trains nothing."
            )
        if not usable[attribute]:
            raise too_many_values(attribute)


def too_many_values(attribute: str) -> DprobeError:
    return DprobeError(
        f"The attribute {attribute!r} cannot group examples: it has more than {MOST_GROUPS} values, or long texts."
    )
