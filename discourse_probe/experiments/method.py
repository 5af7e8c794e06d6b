"""``Method``: how an experiment's predictions are made. Storing, reuse, statistics and reports work for any."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

from discourse_probe.config.methods import MethodProfile
from discourse_probe.config.spec import Settings
from discourse_probe.experiments.subject import Subject
from discourse_probe.results.folders import ResultFolder
from discourse_probe.results.outcomes import Outcome
from discourse_probe.results.sites import Site


class Trial(NamedTuple):
    """One set of predictions to make."""

    point: Any
    """The point of the ``grid``, as its method wrote it: for one that trains, a ``Training``."""
    site: Site
    seed: int


@dataclass(frozen=True, kw_only=True)
class Batch:
    """The missing trials of one kind on one subject."""

    subject: Subject
    trials: Mapping[Trial, ResultFolder]
    """Each trial, with a folder that waits for it."""
    transforms: Sequence[Any] = ()
    test_sizes: tuple[int, ...] = ()
    """Where its test split is those of several datasets: the examples of each."""
    adapt: Callable[[Any, "Batch", Sequence[Trial]], Any] | None = None
    """For the runs of some evidence: from the method's own job for some of the trials to that evidence's job."""


Store = Callable[[int, Trial, Outcome], None]
"""A function of a batch's index, and the outcome of one of its trials."""


class Method(ABC):
    profile: MethodProfile
    seeds: Sequence[int]

    @abstractmethod
    def grid(self, subject: Subject) -> Sequence[tuple[Settings, Hashable]]:
        """Each point among which dev chooses: all of it that goes into a result's key, and what ``run`` needs of it."""

    @abstractmethod
    def run(self, label: str, batches: Sequence[Batch], store: Store) -> None:
        """Carry out every trial, and ``store`` each outcome as soon as it is there."""

    def spec_fields(self, subject: Subject) -> dict[str, Any]:
        """The settings of a subject's spec that it works out, besides those of its ``grid``."""
        return {}

    def keeping_model(self) -> AbstractContextManager[object]:
        """Within this, a method that loads the model does so once for all its ``run`` calls."""
        return nullcontext()

    def obstacle(self, subject: Subject) -> str | None:
        """Why the method cannot take a subject, if it cannot."""
        return None

    def texts_to_read(self, subject: Subject) -> int:
        """For a dry run: the most texts that the model reads, where the method runs it."""
        return 0

    def sites(self, subject: Subject) -> list[Site]:
        """The sites that were asked for."""
        return list(map(Site.of_layer, subject.layers))

    def baseline_sites(self, subject: Subject) -> list[Site]:
        """The sites that stand beside the ``sites``, whether they were asked for or not."""
        return []

    def is_stored(self, folder: ResultFolder, site: Site, seed: int) -> bool:
        return folder.load(site, seed) is not None

    def keep(self, subject: Subject, folder: ResultFolder, site: Site, outcome: Outcome) -> dict[str, Any]:
        """Store what else came of a trial, and return the keys that its file has besides predictions and scores."""
        return {}

    def finish(self, subject: Subject, folders: Sequence[ResultFolder], transforms: Sequence[Any]) -> None:  # noqa: B027
        """Store what belongs to no one trial."""
