"""Records as a pandas DataFrame."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from discourse_probe.config.spec import FILTERS, ExperimentSpec
from discourse_probe.config.training import TRAINING_OPTIONS
from discourse_probe.errors import DprobeError
from discourse_probe.results.edit_records import EditResult
from discourse_probe.results.records import Result

if TYPE_CHECKING:
    import pandas

_LEADING = ("model", "data", "task", "protocol", "probe", "pooling", "layer", "seed", "metric", "dev", "test")
_FIELDS = (*_LEADING, "failed", "best", "epoch", "signature", "path", "id", "source", "superseded")


def to_pandas(results: Iterable[Result], by: str | None = None) -> "pandas.DataFrame":
    """Make a DataFrame with a row for each result, and a plain value in every cell.

    Args:
        results: What ``probe``, ``finetune`` or ``load_results`` returned, or some of it.
        by: An attribute that the results were asked ``by``. There is then a row for each of its values.
    """
    rows = [row for result in results for row in (_group_rows(result, by) if by else [_row(result)])]
    if by and not rows:
        raise DprobeError(f"These results have no groups by {by}. Give by={by!r} to probe or load_results.")
    settings = [*FILTERS, *TRAINING_OPTIONS, "like_best", "p_best", "notes"]
    columns = dict.fromkeys([*_FIELDS, *settings, *(name for row in rows for name in row)])
    whole_numbers = [field.name for field in fields(ExperimentSpec) if field.type == int | None]
    if any(row["seed"] is None for row in rows):
        whole_numbers += ["seed", "epoch"]
    types = {name: "Int64" for name in ("layer", "head", "hidden", *whole_numbers) if name in columns}
    return data_frame(rows, list(columns)).astype({**types, "dev": float, "p_best": float, "penalty": float})


def data_frame(rows: Sequence[dict[str, Any]], columns: list[str] | None = None) -> "pandas.DataFrame":
    try:
        import pandas
    except ImportError as error:
        raise DprobeError("A DataFrame needs pandas. Run: pip install pandas") from error
    return pandas.DataFrame(list(rows), columns=columns)


def _row(result: Result) -> dict[str, Any]:
    baselines = {f"baseline_{name}": scores["test"] for name, scores in result.baselines.items()}
    tests: dict[str, Any] = {
        "like_best": result.like_best,
        "p_best": result.p_best,
        **_split_cells(result, "test"),
    }
    if result.contrast:
        tests |= {name: result.contrast.get(name) for name in ("holds", "ties", "verdict", "p_chance")}
        tests |= {"examples": result.examples["test"], "p_gain": result.gain and result.gain["p"]}
    if isinstance(result, EditResult):
        tests |= result.score_cells()
    return {**_shared_cells(result), **tests, **baselines, **_measured(result, is_test_score=True)}


def _group_rows(result: Result, attribute: str) -> list[dict[str, Any]]:
    """Each row has its group's own test score and baseline, and none of the whole split's."""
    shared, rows = _shared_cells(result), []
    for value, group in result.by.get(attribute, {}).items():
        low, high = group["interval"] or (math.nan, math.nan)
        scores = {"test": group["test"], "test_low": low, "test_high": high, "baseline": group["baseline"]}
        if isinstance(result, EditResult):
            scores |= result.group_cells(group)
        rows.append({**shared, "by": attribute, "group": value, "examples": group["examples"], **scores})
    return rows


def _shared_cells(result: Result) -> dict[str, Any]:
    """The cells that hold for any part of the test split."""
    cells = {name: getattr(result, name) for name in _FIELDS} | result.cells()
    cells |= {name: result.settings.get(name) for name in TRAINING_OPTIONS}
    cells |= {"penalty": result.penalty, **result.choices, "notes": " ".join(result.notes)}
    if not result.profile.is_trained:
        cells |= {"seed": None, "epoch": None}
    if isinstance(result, EditResult):
        cells |= result.site_cells()
    return cells | _split_cells(result, "dev") | _measured(result, is_test_score=False)


def _split_cells(result: Result, split: str) -> dict[str, float]:
    low, high = result.intervals.get(split, {}).get(result.metric) or (math.nan, math.nan)
    others = {name: score for name, score in result.scores.get(split, {}).items() if name != result.metric}
    return {f"{split}_{name}": score for name, score in {"low": low, "high": high, **others}.items()}


def _measured(result: Result, is_test_score: bool) -> dict[str, float]:
    from discourse_probe.evidence import MEASURES  # which --help can do without

    cells = {}
    for measure in () if isinstance(result, EditResult) else MEASURES:
        record, column = result.evidence.get(measure.source, {}), measure.frame_column or measure.column
        if measure.key in record and measure.is_test_score == is_test_score:
            cells[column] = record[measure.key]
            if measure.has_frame_interval:
                ends = record["intervals"][measure.key] or (math.nan, math.nan)
                cells[f"{column}_low"], cells[f"{column}_high"] = ends
    return cells
