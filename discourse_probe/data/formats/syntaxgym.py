"""SyntaxGym's test suites: items whose conditions have numbered regions, and formulas over their surprisals."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from discourse_probe.data.formats.columns import Row, plain_name
from discourse_probe.tasks.attributes import attribute_text
from discourse_probe.tasks.fields import Malformed, checked_label, checked_text, shown, whole_number


def is_suite(row: Row) -> bool:
    return isinstance(row.get("region_meta"), Mapping) and "items" in row


def suite_rows(suite: Row, file_name: str, target: str | None) -> list[Row]:
    """A suite's items, in the form in which the cache stores them. ``target`` is a region's name or number."""
    meta = suite.get("meta") or {}
    if not isinstance(meta, Mapping):
        raise Malformed(f'"meta" must be an object, but is {shown(meta)}')
    if plain_name(str(meta.get("metric", "sum"))) != "sum":
        raise Malformed(
            f"the suite's metric is {shown(meta['metric'])}, and dprobe only sums the surprisals in a region. "
            f'If that will do, set "metric" to "sum"'
        )
    name, regions = attribute_text(meta.get("name")) or file_name, _region_names(suite["region_meta"])
    shared = {
        "regions": regions,
        "target": _region_called(target, regions) if target else None,
        "expectations": list(
            dict.fromkeys(map(_formula, _listed(suite.get("predictions") or [], "predictions")))
        ),
        "attributes": {"suite": name},
    }
    rows: list[Row] = []
    for place, item in enumerate(_objects(suite, "items"), 1):
        number = checked_label(item.get("item_number", place), "item_number")
        try:
            conditions = [_condition(condition, len(regions)) for condition in _objects(item, "conditions")]
        except Malformed as error:
            raise Malformed(f"in item {number}, {error}") from None
        rows.append({"item": f"{name}/{number}", "conditions": conditions, **shared})
    return rows


def _region_names(region_meta: Mapping[str, Any]) -> list[str]:
    """The names in order. One that several regions have gets each one's number."""
    by_number = {whole_number(key, "region_meta"): attribute_text(name) for key, name in region_meta.items()}
    numbers = range(1, len(region_meta) + 1)
    if sorted(by_number) != list(numbers):
        raise Malformed(f'"region_meta" must number the regions from 1, but has {shown(list(region_meta))}')
    counts = Counter(by_number.values())
    names = []
    for number in numbers:
        name = by_number[number]
        names.append(name if name and counts[name] == 1 else f"{name or 'region'} {number}")
    return names


def _region_called(target: str, regions: list[str]) -> str:
    by_name = {str(number): name for number, name in enumerate(regions, 1)}
    by_name |= {plain_name(name): name for name in regions}
    name = target if target in regions else by_name.get(plain_name(target))
    if name is None:
        raise Malformed(f"there is no region {target!r} for --target, only {', '.join(regions)}")
    return name


def _formula(prediction: object) -> str:
    formula = prediction.get("formula") if isinstance(prediction, Mapping) else prediction
    if not isinstance(formula, str):
        raise Malformed(
            f'the prediction {shown(prediction)} has no formula. Write it as {{"type": "formula", "formula": '
            f'"(2;%match%) < (2;%mismatch%)"}}'
        )
    return formula.strip()


def _condition(condition: Row, region_count: int) -> Row:
    texts: dict[int, str] = {}
    for region in _objects(condition, "regions"):
        number = whole_number(region.get("region_number"), "region_number")
        if number in texts or not 1 <= number <= region_count:
            raise Malformed(
                f"region {number} {'comes twice' if number in texts else 'is not in region_meta'}"
            )
        texts[number] = checked_text(region.get("content") or "", "content").strip()
    name = checked_label(condition.get("condition_name"), "condition_name")
    return {"name": name, "texts": [texts.get(number, "") for number in range(1, region_count + 1)]}


def _listed(value: object, name: str) -> list[Any]:
    if not isinstance(value, list):
        raise Malformed(f'"{name}" must be a list, but is {shown(value)}')
    return value


def _objects(holder: Row, name: str) -> list[Row]:
    entries = _listed(holder.get(name), name)
    if not all(isinstance(entry, Mapping) for entry in entries):
        raise Malformed(f'"{name}" must be a list of objects, but is {shown(entries)}')
    return entries
