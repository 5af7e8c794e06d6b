"""The cached log-probabilities of tokens: a folder for each model and way of scoring, of files that never change."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from discourse_probe.files.atomic import clear_leftovers
from discourse_probe.files.checksummed import DamagedFile, read_checksummed, read_header, write_checksummed
from discourse_probe.files.digests import digest
from discourse_probe.files.keys import from_stored
from discourse_probe.log import log

LOGPROBS = "logprobs"
SCORING_VERSION = 2
"""Raise this with any change to the values that a text gets."""
_DIGEST = "[0-9a-f]" * 32


@dataclass(frozen=True)
class TokenScores:
    """What a model makes of the tokens of one target. Logarithms are natural."""

    ends: list[int]
    """Where each token ends, in characters of the running text."""
    logprobs: list[float | None]
    """None for a token that nothing precedes."""
    boundaries: list[float]
    """Before each token and after the last, the log-probability of the word boundary there, or 0."""
    context_tokens: list[int]
    """For each token, how many before it the model saw, without special tokens."""
    unknown: list[int] = field(default_factory=list)
    """Which of the tokens are the unknown token, whose probability is not that of the text."""


class LogprobSet:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def for_settings(cls, cache: Path, settings: Mapping[str, Any]) -> "LogprobSet":
        return cls(cache / LOGPROBS / digest(settings))

    def files(self) -> list[Path]:
        return sorted(self.folder.glob(f"{_DIGEST}.jsonl"))

    def description(self) -> dict[str, Any]:
        """The ``model``, ``source``, ``head`` and ``settings``. Empty if no file is readable."""
        for path in self.files():
            with suppress(DamagedFile):
                return read_header(path)
        return {}

    def stored_keys(self) -> set[str]:
        """The keys that the files' headers list. Only ``read`` finds a damaged body."""
        keys: set[str] = set()
        for path in self.files():
            with suppress(DamagedFile):
                keys.update(read_header(path)["texts"])
        return keys

    def read(self, keys: Collection[str]) -> dict[str, TokenScores]:
        """The scores that are stored under any of these keys. A damaged file is removed."""
        scores, missing = {}, set(keys)
        for path in self.files():
            try:
                wanted = missing.intersection(read_header(path)["texts"])
                body = read_checksummed(path)[1] if wanted else {}
            except DamagedFile as error:
                log.warning(f"{path} cannot be read, so its texts are scored again.")
                if not isinstance(error.__cause__, OSError):
                    with suppress(OSError):
                        path.unlink()
                continue
            for key in wanted:
                scores[key] = from_stored(TokenScores, body[key])
            missing -= wanted
        return scores

    def write(self, scores: Mapping[str, TokenScores], description: Mapping[str, Any]) -> None:
        clear_leftovers(self.folder)
        keys = sorted(scores)
        body = {key: vars(scores[key]) for key in keys}
        write_checksummed(self.folder / f"{digest(keys)}.jsonl", {**description, "texts": keys}, body)


def logprob_sets(cache: Path) -> list[LogprobSet]:
    sets = map(LogprobSet, sorted(cache.glob(f"{LOGPROBS}/{_DIGEST}/")))
    return [logprobs for logprobs in sets if logprobs.files()]
