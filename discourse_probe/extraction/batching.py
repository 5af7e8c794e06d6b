"""Batches of rows of about one length, so that almost no arithmetic goes to padding."""

from collections.abc import Iterable

from discourse_probe.extraction.rows import Row


def batches(rows: Iterable[Row], budget: int, padding: int) -> list[list[Row]]:
    """Batches of at most ``budget`` tokens, of which at most ``padding`` are padding.

    The longest rows come first, so that a lack of memory shows at once. A row over the budget goes alone.
    """
    made: list[list[Row]] = []
    wasted = 0
    for row in sorted(rows, key=len, reverse=True):
        if made:
            width = len(made[-1][0])
            wasted += width - len(row)
            if wasted <= padding and (len(made[-1]) + 1) * width <= budget:
                made[-1].append(row)
                continue
        made.append([row])
        wasted = 0
    return made
