"""The datasets that come with dprobe: the sample and the suites."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from discourse_probe.data.datasets import SAMPLE, Dataset
from discourse_probe.data.sample import DEMONSTRATION, SAMPLE_TASKS, load_sample
from discourse_probe.data.suites import MODEL_WRITTEN, SUITES
from discourse_probe.tasks import CONTRAST


class BuiltIn(NamedTuple):
    tasks: tuple[str, ...]
    load: Callable[[str], Dataset]
    """Makes the dataset of one of its tasks."""
    note: str
    """What must be said wherever it is listed, and beside every score on it."""

    @property
    def about(self) -> dict[str, str]:
        return {"lang": "en", "licence": "MIT", "note": self.note}


def _load_suite(name: str, task: str) -> Dataset:
    return Dataset(name, task, {"train": [], "dev": [], "test": list(SUITES[name].generate())})


BUILT_IN = {
    SAMPLE: BuiltIn(SAMPLE_TASKS, load_sample, DEMONSTRATION),
    **{name: BuiltIn((CONTRAST,), partial(_load_suite, name), MODEL_WRITTEN) for name in SUITES},
}
