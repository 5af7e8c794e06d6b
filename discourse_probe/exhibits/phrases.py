"""How a paired test is put in words."""

from collections.abc import Sequence

from discourse_probe.statistics.differences import Difference
from discourse_probe.statistics.table import Estimate


def p_value(difference: Difference) -> str:
    return "p < 0.001" if difference.p_corrected < 0.001 else f"p = {difference.p_corrected:.3f}"


def too_little(difference: Difference) -> str:
    family = f"as one of {difference.comparisons} tests " if difference.comparisons > 1 else ""
    return (
        f"there is too little data to test: {family}it takes {difference.documents_needed} test documents, and there "
        f"{'is' if difference.sample.groups == 1 else 'are'} {difference.sample.groups}"
    )


def doubt(difference: Difference) -> str:
    if not difference.interval:
        return p_value(difference)
    low, high = difference.interval
    return f"95% interval of the difference {low:.3f} to {high:.3f}; {p_value(difference)}"


def untested(gains: Sequence[Difference]) -> list[str]:
    needs = list(filter(None, (gain.documents_needed for gain in gains)))
    if not needs:
        return []
    return [
        f"For {len(needs)} there is too little data to test, which here takes {max(needs)} test documents."
    ]


def as_cell(difference: Difference | None) -> Estimate | None:
    return Estimate(difference.mean, interval=difference.interval) if difference else None
