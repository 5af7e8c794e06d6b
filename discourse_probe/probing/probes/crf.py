"""The probe ``crf``: a linear map under the conditional random field of the task's shape."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from discourse_probe.probing.crf_sizes import ADJACENCY_RANK, KEPT_VALUES
from discourse_probe.probing.probes.base import StackedProbe
from discourse_probe.tasks.examples import Example
from discourse_probe.tasks.problem import Problem
from discourse_probe.tasks.shape import Shape

if TYPE_CHECKING:
    from discourse_probe.probing.crf import Crf

MAX_CRF_SENTENCES = 12
"""The exact normaliser of an order of n sentences has about ``n * n * 2 ** (n - 2)`` terms."""
_LATTICE_BYTES = 250_000_000
"""What autograd keeps of a part of the loss. A chain of two labels needs next to nothing."""


class CrfProbe(StackedProbe):
    name = "crf"
    takes_class_weights = False  # its loss is that of a whole example

    def obstacle_in_shape(self, shape: Shape) -> str | None:
        return None if shape.items.crf else "--probe crf applies only to ordering, segmentation and tags"

    def obstacle_in_examples(self, examples: Sequence[Example]) -> str | None:
        most = max(len(example.texts) for example in examples)
        if most <= MAX_CRF_SENTENCES:
            return None
        return (
            f"the CRF takes at most {MAX_CRF_SENTENCES} sentences, and an example has {most}. "
            f"--probe linear and mlp take any number"
        )

    def outputs(self, problem: Problem) -> int:
        return problem.outputs + (2 * ADJACENCY_RANK if problem.shape.items.crf == "permutations" else 0)

    def working_bytes(self, width: int, problem: Problem, folds: int) -> int:
        return 4 * KEPT_VALUES + (0 if problem.shape.items.crf == "chain" else _LATTICE_BYTES)

    def crf(self, shape: Shape) -> "Crf":
        from discourse_probe.probing.crf import Chain, Permutations
        from discourse_probe.probing.tag_chain import TagChain

        fields = {"chain": Chain(), "tag_chain": TagChain(), "permutations": Permutations()}
        return fields[str(shape.items.crf)]


PROBE = CrfProbe()
