"""Single files from the Hugging Face Hub, and plain messages for those that cannot be had."""

import logging
from contextlib import suppress
from pathlib import Path

from discourse_probe.errors import DprobeError, first_line

COMMIT_LENGTH = 40


class NoSuchFile(DprobeError):
    """The repository is there, but the file is not."""


def downloaded(name: str, repository: str, revision: str | None) -> Path | None:
    """A file as this machine last saw it. It needs no network."""
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # it is no Hub id
        path = try_to_load_from_cache(repository, name, revision=revision)
        return Path(path) if isinstance(path, str) else None
    return None


def last_seen_commit(repository: str, revision: str | None) -> str | None:
    """The commit that a branch or tag had when this machine last asked, from the ``refs`` of the Hub's cache.

    The client's own functions for this import its HTTP library, which takes longer than reading a layer.
    """
    from huggingface_hub import constants

    folder = Path(constants.HF_HUB_CACHE, "--".join(["models", *repository.split("/")]))
    reference = folder / "refs" / (revision or "main")
    commit = reference.read_text() if reference.is_file() else revision
    return commit if commit and (folder / "snapshots" / commit).is_dir() else None


def has_file(name: str, repository: str, commit: str) -> bool:
    """The Hub is asked once for each commit. If it cannot be reached, the file counts as absent."""
    from huggingface_hub import try_to_load_from_cache

    known = try_to_load_from_cache(repository, name, revision=commit)
    if known is not None:
        return isinstance(known, str)
    try:
        snapshot_with(name, repository, commit)
    except DprobeError:
        return False
    return True


def snapshot_with(name: str, repository: str, revision: str | None) -> Path:
    """The local folder of a repository's commit, once one file of it is there. The folder's name is the commit."""
    from huggingface_hub import hf_hub_download

    logger = logging.getLogger("huggingface_hub")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        # Without a network this answers from the Hub's local cache. The path is snapshots/COMMIT/FILE.
        return Path(hf_hub_download(repository, name, revision=revision)).parent
    except Exception as error:  # the client lets its HTTP library's errors through, whichever that is
        raise _failure(name, repository, revision, error) from error
    finally:
        logger.setLevel(level)


def _failure(name: str, repository: str, revision: str | None, error: BaseException) -> DprobeError:
    from huggingface_hub import errors

    location = f"{repository}@{revision}" if revision else repository
    cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
    status = getattr(getattr(cause, "response", None), "status_code", None)
    if isinstance(cause, errors.HFValidationError):
        return DprobeError(f"Unknown model {location!r}: it is neither a folder nor a Hub id.")
    if isinstance(cause, errors.GatedRepoError):
        return DprobeError(f"{repository} is gated. Ask for access on its Hub page, and run `hf auth login`.")
    if isinstance(cause, errors.RevisionNotFoundError):
        return DprobeError(f"{repository} has no revision {revision!r}. Give a branch, tag or commit.")
    if isinstance(cause, errors.RemoteEntryNotFoundError):
        return NoSuchFile(f"{location} has no {name}, so it is not a transformers model.")
    if status in (401, 403, 404):
        return DprobeError(
            f"Unknown model {location!r}: there is no such folder, and the Hub does not serve it "
            f"(HTTP {status}). Check the spelling; for a private model, run `hf auth login`."
        )
    return DprobeError(
        f"Cannot reach the Hub for {location!r}, and it has not been downloaded before "
        f"({first_line(cause or error)}). Check the connection, or give a local folder to --model."
    )
