"""The drivers of the methods that a study can name. Each says in its own file which options and data it takes."""

from collections.abc import Iterable

from discourse_probe.studies.drivers.interface import Driver
from discourse_probe.studies.drivers.intervention import InterventionDriver
from discourse_probe.studies.drivers.likelihood import LikelihoodDriver
from discourse_probe.studies.drivers.probing import ProbingDriver

DRIVERS: dict[str, type[Driver]] = {
    driver.profile.name: driver for driver in (ProbingDriver, LikelihoodDriver, InterventionDriver)
}
"""By the name of the method."""


def methods_taking(option: str) -> list[str]:
    """An option that no driver lists is for every method."""
    return [name for name, driver in DRIVERS.items() if option in driver.special_options] or list(DRIVERS)


def ignored_by(methods: Iterable[str]) -> set[str]:
    """The options that have no effect on any of some methods."""
    special = {option for driver in DRIVERS.values() for option in driver.special_options}
    return special.difference(*(DRIVERS[name].special_options for name in methods))
