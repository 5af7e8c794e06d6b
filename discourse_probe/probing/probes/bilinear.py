"""The probe ``bilinear``: a low-rank bilinear form on two spans, with a term for their distance."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from discourse_probe.config.training import USUAL_RANK, SharedTraining
from discourse_probe.probing.crf_sizes import KEPT_VALUES
from discourse_probe.probing.probes.base import StackedProbe
from discourse_probe.tasks.heads import Head
from discourse_probe.tasks.link_candidates import LinkScheme
from discourse_probe.tasks.problem import Problem
from discourse_probe.tasks.shape import Shape

if TYPE_CHECKING:
    from discourse_probe.probing.fields import Field

_COPIES_OF_THE_TARGETS = 6
"""The problem's own, a training split's, and an epoch's for each of a few seeds."""


class Bilinear(StackedProbe):
    name = "bilinear"
    options = (*StackedProbe.options, "hidden")
    defaults: Mapping[str, Any] = MappingProxyType({"hidden": USUAL_RANK})

    def obstacle_in_shape(self, shape: Shape) -> str | None:
        if shape.items.has_links:
            return None
        return "--probe bilinear applies only to links, such as coreference, bridging and attachment"

    def map_sizes(self, problem: Problem, settings: SharedTraining) -> list[int]:
        return [2 * (settings.hidden or USUAL_RANK) + 1 + 2 * len(LinkScheme.of(problem.head).labels)]

    def working_bytes(self, width: int, problem: Problem, folds: int) -> int:
        targets = sum(items.targets.nbytes for items in problem.splits.values())
        return 4 * KEPT_VALUES + (_COPIES_OF_THE_TARGETS + folds) * targets

    def field(self, shape: Shape, head: Head) -> "Field":
        from discourse_probe.probing.link_field import LinkField

        return LinkField(LinkScheme.of(head))


PROBE = Bilinear()
