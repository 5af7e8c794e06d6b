"""What dprobe raises for a problem that the user can fix."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any


class DprobeError(Exception):
    """A short message that gives the cause and the fix. The command prints it without a traceback."""


class IncompleteFetch(DprobeError):
    """Some files of a corpus could not be had. ``kept`` lists the tasks that are complete all the same."""

    def __init__(self, message: str, kept: Sequence[dict[str, Any]] = ()) -> None:
        super().__init__(message)
        self.kept = list(kept)


class NoHead(DprobeError):
    """A model has no trained language-model head, so it can only be probed."""


def unknown(kind: str, name: object, choices: Iterable[str]) -> DprobeError:
    """The error for a name that is not among the choices."""
    options = list(choices)
    close = get_close_matches(str(name), options, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return DprobeError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(options)}.")


def first_line(error: BaseException) -> str:
    """The first line of another library's error, cut short enough to quote in a message."""
    lines = str(error).strip().splitlines()
    return lines[0][:300].rstrip(".") if lines else type(error).__name__


def debugging() -> bool:
    """Whether ``DPROBE_DEBUG`` asks for a traceback with every error."""
    return os.environ.get("DPROBE_DEBUG", "") not in ("", "0")


def unexpected(error: BaseException) -> str:
    """The message for an error that is no mistake of the user's."""
    return (
        f"An unexpected {type(error).__name__}: {first_line(error)}. That is a bug in dprobe or in the model's "
        f"code; DPROBE_DEBUG=1 shows the traceback."
    )


@contextmanager
def blaming(subject: str) -> Iterator[None]:
    """Turn an error in the user's own code into one message. Running out of memory is left to the caller."""
    try:
        yield
    except (DprobeError, MemoryError):
        raise
    except Exception as error:
        if "out of memory" in str(error):
            raise
        raise DprobeError(f"{subject} raised {type(error).__name__}: {first_line(error)}.") from error
