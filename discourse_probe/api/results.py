"""The functions that read or remove stored results, and ``published_scores``."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from discourse_probe.api.filters import parsed_filters, takes_filters
from discourse_probe.config.declaring import flag, refuse_empty_choices
from discourse_probe.config.options import Options
from discourse_probe.config.spec import FILTERS
from discourse_probe.config.values import Names, Numbers, PathLike, names
from discourse_probe.errors import DprobeError
from discourse_probe.reporting.notebook import Errors, Results
from discourse_probe.reporting.records import Report
from discourse_probe.results.records import Comparison

_SIDES = ("model", "method", "pooling", "probe", "context")
_COMPARED = {name: f"Give several to compare {name}s." for name in (*_SIDES, "template")} | {
    name: f"Give several to compare them. none stands for the results with {declared.unset_label}."
    for name, declared in FILTERS.items()
    if declared.unset_label
}
_ONLY_SUPERSEDED = "Only the results of replaced weights or data."


@takes_filters(
    layers="The layers to compare, or to compare at. [the best on dev]",
    all_layers="Compare at every layer.",
    **_COMPARED,
)
def compare(
    folders: Names | None = None,
    *,
    layers: Numbers | None = None,
    all_layers: bool = False,
    results: PathLike | None = None,
    **filters: Any,
) -> list[Comparison]:
    """Run paired tests between layers, models, poolings, probes, contexts or templates, from stored results alone.

    >>> compare(task="ordering", probe=["linear", "crf"])

    Args:
        folders: Folders of results to compare, in place of the options that choose among them.
    """
    chosen, options = parsed_filters(filters), Options.parse(locals())
    from discourse_probe.statistics.pairing import compare_folders, compare_matching

    paths = list(map(Path, names(folders)))
    if not paths:
        return compare_matching(options.results, chosen, options.features.layers, all_layers)
    if chosen:
        raise DprobeError(f"Give folders of results or {flag(next(iter(chosen)))}, not both.")
    return compare_folders(paths, options.features.layers, all_layers)


@takes_filters(
    layers="One layer, or two to set against each other. [the best on dev]",
    where="Only the examples that meet these conditions, or the results that were trained on those.",
    **{name: f"Give two to set {name}s against each other." for name in _SIDES},
)
def list_errors(
    *,
    layers: Numbers | None = None,
    all_examples: bool = False,
    results: PathLike | None = None,
    cache: PathLike | None = None,
    **filters: Any,
) -> Errors:
    """List the test examples that a probe gets wrong, the worst first. Their texts come from the cache.

    With two layers, models or the like, list those that one gets right and the other wrong. Of a contrast, a row
    is an item under one expectation, with its texts, their log-probabilities and its ``difference``.

    >>> list_errors(task="relation", layers=[0, 6]).to_pandas()

    Args:
        all_examples: List every test example, in the order of the data.
    """
    chosen, options = parsed_filters(filters), Options.parse(locals())
    from discourse_probe.reporting.contrast_mistakes import contrast_mistakes
    from discourse_probe.statistics.mistakes import matching_sides, mistakes

    experiments, where = matching_sides(options.results, chosen, options.features.layers or ())
    if any(runs.experiment.expectation for runs in experiments[0].values()):
        listed = contrast_mistakes(experiments, options.cache, where, all_examples)
    else:
        listed = mistakes(experiments[0], options.cache, where, all_examples)
    return Errors(listed.rows, listed.heading, listed.attributes)


@takes_filters(cache="Where --examples finds its texts. [$DPROBE_CACHE, else ./cache]")
def report(
    *,
    results: PathLike | None = None,
    out: PathLike | None = None,
    by: Names | None = None,
    metric: str | None = None,
    rename: Mapping[str, str] | Names | None = None,
    order: Names | None = None,
    examples: int | None = None,
    cache: PathLike | None = None,
    **filters: Any,
) -> Report:
    """Write ``report.html``, the figures and tables, and the methods, references and study behind them.

    >>> report(task="ordering", out="paper/ordering", rename={"roberta-base": "RoBERTa"}).page
    """
    chosen, options = parsed_filters(filters), Options.parse(locals())
    from discourse_probe.reporting.pipeline import write_report

    return write_report(options, chosen)


@takes_filters()
def load_results(folder: PathLike | None = None, *, by: Names | None = None, **filters: Any) -> Results:
    """Read stored results, with their intervals, baselines, controls and codes. It needs no cache.

    Every stored setting is returned, and not only the winners of a grid.

    >>> load_results("results", task="relation").to_pandas()

    Args:
        folder: A results folder, or one of the folders within it. [$DPROBE_RESULTS, else ./results]
    """
    chosen, root = parsed_filters(filters), Options.parse({"results": folder}).results
    from discourse_probe.reporting.result_records import stored_results
    from discourse_probe.results.filters import matching
    from discourse_probe.statistics.groups import check_stored_attributes

    folders = matching(root.absolute(), chosen, with_edits=True)
    check_stored_attributes(folders, names(by))
    return Results(stored_results(folders, names(by)))


@takes_filters(superseded=_ONLY_SUPERSEDED)
def list_results(*, results: PathLike | None = None, **filters: Any) -> list[dict[str, Any]]:
    """List each stored experiment with its ``id``, ``settings``, ``layers``, ``seeds``, ``superseded`` and ``path``."""
    chosen, root = parsed_filters(filters), Options.parse(locals()).results
    from discourse_probe.management.results import listing

    return listing(root, chosen)


@takes_filters(superseded=_ONLY_SUPERSEDED)
def remove_results(
    *,
    results: PathLike | None = None,
    confirm: Callable[[list[dict[str, Any]]], bool] | None = None,
    **filters: Any,
) -> list[dict[str, Any]]:
    """Delete stored results with their saved probes, and return what ``list_results`` gave for them.

    Args:
        confirm: Called first with those records. Nothing is removed unless it returns true.
    """
    refuse_empty_choices(filters)
    chosen, root = parsed_filters(filters), Options.parse(locals()).results
    from discourse_probe.management.results import remove

    return remove(root, chosen, confirm)


def published_scores() -> list[dict[str, Any]]:
    """Return the 960 test scores of Koto, Lau and Baldwin (2021), each with its model, language, task and layer."""
    from discourse_probe.reporting import published

    return published.published_scores()
