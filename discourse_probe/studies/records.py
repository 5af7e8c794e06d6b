"""The record that ``run`` returns, and going on past whatever fails in it."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

from discourse_probe.errors import DprobeError, NoHead, debugging, unexpected
from discourse_probe.extraction.records import Extraction
from discourse_probe.log import log
from discourse_probe.reporting.notebook import Results
from discourse_probe.reporting.records import Report


@dataclass(frozen=True, kw_only=True)
class Workload:
    """What a method that runs the model itself would do for one model, dataset and task."""

    model: str
    data: str
    task: str
    method: str
    examples: int
    """The examples of dev and test."""
    layers: int
    stored: int
    """How many of the layers have their results already."""
    texts: int
    """The most that the model would read. It reads none whose log-probabilities are cached."""


@dataclass
class Run:
    """What ``run`` did, or with ``dry_run`` would do."""

    extractions: list[Extraction] = field(default_factory=list)
    probes: list[int] = field(default_factory=list)
    """The number of probes that each extraction is for, stored or not."""
    results: Results = field(default_factory=Results)
    left_out: list[dict[str, str]] = field(default_factory=list)
    """``what`` did not run, and ``why``."""
    to_fetch: list[str] = field(default_factory=list)
    """In a dry run, the public corpora that would be downloaded first. Their work is not counted."""
    report: Report | None = None
    workloads: list[Workload] = field(default_factory=list)
    """In a dry run, the work of the methods that extract no features."""
    absent: list[dict[str, str]] = field(default_factory=list)
    """Like ``left_out``, but no failure: in a study that also probes, what a model without a head cannot be asked."""

    def to_json(self) -> list[dict[str, Any]]:
        planned = zip(self.extractions, self.probes, strict=True)
        return [
            *({"kind": "extraction", **record.to_json(), "probes": count} for record, count in planned),
            *({"kind": "workload", **asdict(workload)} for workload in self.workloads),
            *({"kind": "result", **result.to_json()} for result in self.results),
            *({"kind": "left_out", **omission} for omission in self.left_out),
            *({"kind": "absent", **omission} for omission in self.absent),
            *({"kind": "fetch", "data": name} for name in self.to_fetch),
            *(self.report.to_json()[:1] if self.report else ()),
        ]


@contextmanager
def going_on(done: Run, what: str) -> Iterator[None]:
    """Record a failure as something left out, and go on."""
    try:
        yield
    except Exception as error:  # a model's own code can raise anything, and must not end a week's study
        leave_out(done, what, error)


def leave_out(done: Run, what: str, error: Exception) -> None:
    why = str(error) if isinstance(error, DprobeError) else unexpected(error)
    if debugging():
        traceback.print_exception(error)
    omissions = done.absent if isinstance(error, NoHead) else done.left_out
    if {"what": what, "why": why} not in omissions:
        cause = ", which has no language-model head" if isinstance(error, NoHead) else ""
        log.warning(f"Leaving out {what}{cause}, and going on.")
        omissions.append({"what": what, "why": why})
