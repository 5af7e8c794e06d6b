"""Notices and progress. Both go to stderr, and the level of the ``discourse_probe`` logger silences them."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_LINES = 30


class _Stderr(logging.Handler):
    """Writes messages to ``sys.stderr``, looked up each time because a live progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


log = logging.getLogger("discourse_probe")
log.addHandler(_Stderr())
log.propagate = False
if log.level == logging.NOTSET:
    log.setLevel(logging.INFO)


@contextmanager
def muted() -> Iterator[None]:
    """Silence all notices and warnings for a while."""
    was_disabled = log.disabled
    log.disabled = True
    try:
        yield
    finally:
        log.disabled = was_disabled


@contextmanager
def without_repeats() -> Iterator[None]:
    """Give each notice and warning only once, for a while."""
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        was_said = record.getMessage() in said
        said.add(record.getMessage())
        return not was_said

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)


@contextmanager
def progress(label: str, total: int, unit: str) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar at a terminal, and writes an occasional line to a log file."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    if log.isEnabledFor(logging.INFO) and (console.is_terminal or console.is_jupyter):
        with bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TextColumn(unit),
            bars.TimeRemainingColumn(),
            bars.TextColumn("left"),
            console=console,
            transient=True,
            redirect_stdout=False,
            speed_estimate_period=300,
        ) as bar:
            task = bar.add_task(label, total=total)
            yield lambda amount: bar.advance(task, amount)
        return

    start = last_line = time.monotonic()
    done = 0

    def advance(amount: int) -> None:
        nonlocal done, last_line
        done += amount
        now = time.monotonic()
        if now - last_line >= _SECONDS_BETWEEN_LINES and 0 < done < total:
            last_line = now
            left = duration((now - start) * (total - done) / done)
            log.info(f"{label}: {done:,} of {total:,} {unit}, about {left} left")

    yield advance


def duration(seconds: float) -> str:
    """Format a time roughly, in seconds, minutes or hours."""
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def size(count: float) -> str:
    """Format a number of bytes, such as "12 MB"."""
    for unit in ("B", "kB", "MB", "GB"):
        if count < 1000:
            return f"{count:.1f} {unit}" if unit == "GB" else f"{count:.0f} {unit}"
        count /= 1000
    return f"{count:.1f} TB"


def counted(count: int, noun: str) -> str:
    """Format a count with its noun, such as "1 row" or "2,000 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
