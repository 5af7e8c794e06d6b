"""The functions for looking after a cache."""

from collections.abc import Callable
from typing import Any

from discourse_probe.api.keywords import takes_options
from discourse_probe.config.declaring import refuse_empty_choices
from discourse_probe.config.options import Options
from discourse_probe.config.values import Data, Models, Names, PathLike

_choosing = takes_options(
    model="Only this model's features.", data="Only this dataset's.", task="Only this task's."
)


@_choosing
def list_cache(
    *,
    model: Models | None = None,
    data: Data | None = None,
    task: Names | None = None,
    cache: PathLike | None = None,
) -> list[dict[str, Any]]:
    """List each cached model, dataset, task and protocol, and each feature set that nothing uses.

    Each dict has ``model``, ``commit``, ``data``, ``task``, ``protocol``, ``precision``, ``layers``, ``limit``,
    ``bytes``, ``status`` and ``folder``.
    """
    options = Options.parse(locals())
    from discourse_probe.management.cache import choose, listing

    return listing(choose(options), options.cache)


@_choosing
def verify_cache(
    *,
    model: Models | None = None,
    data: Data | None = None,
    task: Names | None = None,
    cache: PathLike | None = None,
) -> list[dict[str, Any]]:
    """Read everything, and check every digest. Returns the ``path`` and ``problem`` of each damaged file."""
    options = Options.parse(locals())
    from discourse_probe.management.cache import verify

    return verify(options)


@_choosing
def remove_cached(
    *,
    model: Models | None = None,
    data: Data | None = None,
    task: Names | None = None,
    unused: bool = False,
    cache: PathLike | None = None,
    confirm: Callable[[list[dict[str, Any]], int], bool] | None = None,
) -> list[dict[str, Any]]:
    """Delete features from the cache, and return what ``list_cache`` gave for them. Added datasets stay.

    Args:
        confirm: Called first with those records and the bytes to be freed. Nothing is removed unless it returns true.
    """
    refuse_empty_choices(locals())
    options = Options.parse(locals())
    from discourse_probe.management.cache import remove_features

    return remove_features(options, confirm)
