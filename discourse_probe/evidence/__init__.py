"""The kinds of evidence. Each says in its own file which work it adds to a plan, and what it shows."""

from typing import Any

from discourse_probe.evidence.code_length import CodeLength
from discourse_probe.evidence.control_task import ControlTask
from discourse_probe.evidence.erasure import RandomErasure
from discourse_probe.evidence.expectations import Expectations
from discourse_probe.evidence.interface import Companion, Evidence
from discourse_probe.evidence.learning_curve import LearningCurve
from discourse_probe.evidence.transfer import Transfer
from discourse_probe.experiments.subject import Subject
from discourse_probe.results.folders import MAIN

EVIDENCE: tuple[Evidence, ...] = (
    Transfer(),
    LearningCurve(),
    ControlTask(),
    RandomErasure(),
    CodeLength(),
    Expectations(),
)
"""The kinds, in the order in which they are planned and shown."""
COMPANIONS = [evidence for evidence in EVIDENCE if isinstance(evidence, Companion)]
MEASURES = [measure for evidence in EVIDENCE for measure in evidence.measures]


def transforms_of(subject: Subject, kind: str = MAIN) -> list[Any]:
    """What is done to a subject's features before the runs of one kind, in order."""
    return [transform for evidence in EVIDENCE for transform in evidence.transforms(subject, kind)]
