"""The records of a contrast's expectations, whose tests are corrected together."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from discourse_probe.errors import DprobeError
from discourse_probe.evidence.expectations import NAME
from discourse_probe.grouping import grouped
from discourse_probe.results.folders import open_folder
from discourse_probe.results.records import Result
from discourse_probe.results.sites import Site
from discourse_probe.statistics.contrasts import ABOVE, tested_together
from discourse_probe.statistics.differences import Difference
from discourse_probe.statistics.runs import Runs
from discourse_probe.statistics.samples import Sample


def contrast_families(results: Sequence[Result]) -> list[list[Result]]:
    """The records of each contrast under one model and its settings."""
    contrasts = [result for result in results if result.contrast]
    return list(grouped(contrasts, lambda result: result.family_signature).values())


def runs_of(result: Result) -> Runs:
    """The stored answers behind a record."""
    folder = open_folder(Path(result.path).parent)
    if not folder:
        raise DprobeError(f"The results in {Path(result.path).parent} are missing or damaged. Score again.")
    return Runs(folder, Site.of_layer(result.layer or 0), [result.seed])


def with_verdicts(results: Sequence[Result]) -> list[Result]:
    """The records, with each expectation's tests corrected for those of its family that are among them."""
    corrected = {}
    for family in contrast_families(results):
        gains = {result.path: (result, result.gain) for result in family if result.gain}
        alone = []
        for result, gain in gains.values():
            runs, p = runs_of(result), gain["p"]
            alone.append(
                (runs, Difference(gain["difference"], gain["interval"], p, p, Sample(runs.folder).jackknife))
            )
        for (result, gain), tested in zip(gains.values(), tested_together(alone), strict=True):
            tests = {
                "verdict": tested.verdict,
                "p_chance": tested.over_chance.p_corrected,
                "family": len(gains),
            }
            corrected[result.path] = replace(
                result,
                gain={
                    **gain,
                    "p": tested.gain.p_corrected,
                    "significant": tested.verdict == ABOVE,
                    "documents_needed": tested.gain.documents_needed,
                },
                evidence={**result.evidence, NAME: {**result.evidence[NAME], **tests}},
            )
    return [corrected.get(result.path, result) for result in results]
