"""Training a probe once for all the datasets that it is tested on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

from discourse_probe.probing.jobs import Job
from discourse_probe.probing.plans import Plan
from discourse_probe.probing.sweep import Assignment
from discourse_probe.results.outcomes import Outcome


@dataclass(frozen=True)
class SharedWork:
    """A job for some assignments that differ only in their test split. It has those one after another."""

    job: Job
    assignments: Sequence[Assignment]

    def store(self, outcome: Outcome) -> None:
        start = 0
        for assignment, size in zip(self.assignments, self.job.test_sizes or [None], strict=True):
            predictions = outcome.predictions
            if size and predictions:
                predictions = {**predictions, "test": predictions["test"][start : start + size]}
                start += size
            if outcome.fit in assignment.places:
                assignment.store(replace(outcome, predictions=predictions))


def shared(assignments: Sequence[Assignment]) -> list[SharedWork]:
    alike: dict[object, list[Assignment]] = {}
    for assignment in assignments:
        selection, job = assignment.sweep.selection, assignment.job
        # The selections of one source have the very same list of training examples.
        training = id(selection.examples["train"]), selection.validation
        alike.setdefault((training, assignment.kind, job.settings, job.mix, job.joined), []).append(
            assignment
        )
    return [SharedWork(_joined(group) if len(group) > 1 else group[0].job, group) for group in alike.values()]


def _joined(assignments: Sequence[Assignment]) -> Job:
    selections, jobs = [each.sweep.selection for each in assignments], [each.job for each in assignments]
    first = selections[0]
    examples = {**first.examples, "test": list(chain(*(each.examples["test"] for each in selections)))}
    addresses = {**first.addresses, "test": list(chain(*(each.addresses["test"] for each in selections)))}
    joined = replace(first, examples=examples, addresses=addresses)
    # A control's job has answers of its own.
    answers = {split: items.gold for split, items in jobs[0].problem.splits.items()}
    answers["test"] = list(chain(*(job.problem.splits["test"].gold for job in jobs)))
    return replace(
        jobs[0],
        plan=Plan(
            joined.problem.with_answers(examples, addresses, answers),
            examples,
            addresses,
            joined.cross_validation,
        ),
        fits=list(dict.fromkeys(chain(*(job.fits for job in jobs)))),
        widths={layer: width for job in jobs for layer, width in job.widths.items()},
        penalties={fit: penalties for job in jobs for fit, penalties in job.penalties.items()},
        transforms=list(filter(None, [joined.erasure(is_random=assignments[0].kind == "random")])),
        test_sizes=tuple(len(each.examples["test"]) for each in selections),
    )
