"""Which columns of a table hold a contrast's items, conditions, regions, ratings and expectations."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, product
from typing import NamedTuple

from discourse_probe.config.reading import CONTRAST_FIELDS
from discourse_probe.data.formats.columns import Columns, Row, canonical, named_keys, plain_name
from discourse_probe.tasks.attributes import attribute_text
from discourse_probe.tasks.contrast_items import BAD, GOOD, USUAL_REGIONS
from discourse_probe.tasks.fields import Malformed
from discourse_probe.tasks.numbers import NumberStyle

FIELDS = (*CONTRAST_FIELDS, "context", "text", "doc", "regions")
SIDE_NAMES = (
    (GOOD, BAD),
    ("grammatical", "ungrammatical"),
    ("gram", "ungram"),
    ("acceptable", "unacceptable"),
    ("felicitous", "infelicitous"),
    ("coherent", "incoherent"),
    ("plausible", "implausible"),
    ("correct", "incorrect"),
    ("correct", "wrong"),
)
NO_RATING = re.compile(r"(?i)nan?|#?n/a|<na>|#nv|#div/0!|null|none|[?.-]")

_USUAL_NAMES = {
    "item": "item itemid itemnumber itemnum itemno itemnr pairid",
    "condition": "condition cond conditionname",
    "context": "context ctx prefix prompt preamble",
    "target": "target critical criticalregion criticalword targetword continuation",
    "text": "sentence sent text stimulus",
    "after": "after suffix spillover",
    "rating": "rating humanrating meanrating ratingmean avgrating averagerating acceptability meanacceptability "
    "acceptabilityrating naturalness plausibility judgment judgement humanjudgment humanjudgement humanscore human "
    "norm likert",
    "expect": "expect expectation expectations prediction predictions",
    "doc": "doc template templateid",
}
_BESIDE_A_SIDE = {
    "context": _USUAL_NAMES["context"].split(),
    "target": ["sentence", "sent", "text", "", "target", "continuation", "completion", "ending", "word"],
    "after": _USUAL_NAMES["after"].split(),
    "rating": _USUAL_NAMES["rating"].split(),
}
"""The word that stands before or after good and bad, in the names of a pair's two columns for a field."""
_SAMPLE = 200


class Side(NamedTuple):
    """The columns of one condition in a row. A row of a pair has two."""

    condition: str | None
    """None where the row's cells name it."""
    texts: Sequence[str]
    rating: str | None


@dataclass(frozen=True)
class ContrastColumns:
    item: Sequence[str]
    """A table of pairs needs none."""
    factors: Sequence[str]
    """Together they name a row's condition."""
    regions: tuple[str, ...]
    target: str | None
    sides: Sequence[Side]
    expect: str | None
    doc: str | None
    others: Sequence[str]
    """The columns that become attributes."""

    @property
    def text_keys(self) -> list[str]:
        return list(dict.fromkeys(key for side in self.sides for key in side.texts))

    @property
    def rating_keys(self) -> list[str]:
        return list(dict.fromkeys(side.rating for side in self.sides if side.rating))

    @property
    def rates_pairs(self) -> bool:
        """Whether a rating is of a pair as a whole."""
        return len(self.sides) == 2 and len(self.rating_keys) == 1


class Header:
    """The names of a table's columns, and the fields that the user named. It raises for a name that is not there."""

    def __init__(self, keys: Sequence[str], columns: Columns) -> None:
        self.keys, self.named = keys, named_keys(keys, columns)
        taken = {key for field, field_keys in self.named.items() if field != "doc" for key in field_keys}
        self._free = {canonical(key): key for key in reversed(keys) if key not in taken}

    def find(self, field: str, is_suitable: Callable[[str], bool] = bool) -> list[str]:
        """The columns that were named for a field, or else the first suitable one that has a usual name."""
        usual = (self._free[name] for name in _USUAL_NAMES[field].split() if name in self._free)
        return self.named.get(field) or list(filter(is_suitable, usual))[:1]

    def find_sides(self, field: str) -> list[str]:
        """A field's good and bad column, if it has two."""
        # Beside a target that is named, the two sides can only be its contexts.
        named_field = "context" if "target" in self.named else "target"
        if GOOD in self.named and BAD in self.named and field == named_field:
            return [*self.named[GOOD], *self.named[BAD]]
        if field in self.named:
            return []
        for word, sides in product(_BESIDE_A_SIDE[field], SIDE_NAMES):
            for names in ([word + side for side in sides], [side + word for side in sides]):
                if all(name in self._free for name in names):
                    return [self._free[name] for name in names]
        return []

    def find_pair_ids(self) -> list[str]:
        """BLiMP numbers the pairs of each paradigm from 0."""
        if "item" not in self.named and {"uid", "pairid"} <= self._free.keys():
            return [self._free["uid"], self._free["pairid"]]
        return self.find("item") or [self._free[name] for name in ["id"] if name in self._free]

    @property
    def has_conditions(self) -> bool:
        """Whether it suits a row for each item and condition."""
        has_text = "regions" in self.named or self.find("target") or self.find("text")
        return bool(self.find("item") and self.find("condition") and has_text)

    @property
    def has_pairs(self) -> bool:
        """Whether it suits a row for each good and bad text. A right and a wrong answer beside conditions are none."""
        if GOOD in self.named or BAD in self.named:
            return True
        if "condition" in self.named or "regions" in self.named:
            return False
        return bool(self.find_sides("context") or (self.find_sides("target") and not self.has_conditions))


def contrast_columns(header: Header, rows: Sequence[Row]) -> ContrastColumns:
    """The part of each column, or ``Malformed`` with the option that a table needs."""
    for field in header.named:
        if field not in FIELDS:
            raise Malformed(
                f"--column {field} has no effect on a contrast. It takes {', '.join(FIELDS[:-1])}"
            )
    factors: list[str] = []
    if header.has_pairs:
        item, (regions, target, sides) = header.find_pair_ids(), _pair_regions(header, rows)
    else:
        _check_has_conditions(header)
        item, factors = header.find("item"), header.find("condition")
        regions, target, sides = _row_regions(header, rows)
    expect = header.find("expect", lambda key: any(re.search("[<>=]", str(row.get(key))) for row in rows))
    used = {*expect, *chain.from_iterable([*side.texts, side.rating] for side in sides)}
    for keys in (item, factors):  # one of several says something of its own
        used.update(keys if len(keys) == 1 else ())
    doc = next(iter(header.find("doc")), None)
    others = [key for key in header.keys if (key not in used or key == doc) and key.strip()]
    return ContrastColumns(item, factors, regions, target, sides, next(iter(expect), None), doc, others)


_Regions = tuple[tuple[str, ...], str | None, list[Side]]
"""The names of the regions, that of the target, and their columns."""


def _check_has_conditions(header: Header) -> None:
    if header.has_conditions:
        return
    options = [f"--column {field}=NAME" for field in ("item", "condition") if not header.find(field)]
    if not ("regions" in header.named or header.find("target") or header.find("text")):
        options.append("--regions NAME,NAME --target NAME")
    raise Malformed(
        f"the columns ({', '.join(header.keys)[:200]}) are not those of a contrast. For a row for each item and "
        f"condition, add {' '.join(options)}. For a pair in each row, give --column good=NAME --column bad=NAME"
    )


def _row_regions(header: Header, rows: Sequence[Row]) -> _Regions:
    ratings = header.find("rating", lambda key: _holds_numbers(key, rows))
    if len(ratings) > 1:
        raise Malformed("--column gives rating twice, and a row with one condition has one rating")
    if "regions" in header.named:
        keys, target = header.named["regions"], _target_among_regions(header)
        regions = tuple(key.strip() for key in keys)
    else:
        by_region = _usual_regions(header, rows, {})
        keys, regions, target = [keys[0] for keys in by_region.values()], tuple(by_region), "target"
    return regions, target, [Side(None, keys, next(iter(ratings), None))]


def _target_among_regions(header: Header) -> str | None:
    keys = header.named["regions"]
    for field in ("context", "after", "text"):
        if field in header.named:
            raise Malformed(
                f"--column {field} has no effect beside --regions, which names every part of the text"
            )
    if len(set(keys)) < len(keys):
        raise Malformed("--regions names a column twice")
    usual = keys if len(keys) == 1 else [key for key in keys if plain_name(key) == "target"]
    target = next(iter(header.named.get("target") or usual), None)
    if target is not None and target not in keys:
        raise Malformed(f"the target {target!r} is not among the --regions ({', '.join(keys)})")
    return target and target.strip()


def _pair_regions(header: Header, rows: Sequence[Row]) -> _Regions:
    if (GOOD in header.named) != (BAD in header.named):
        raise Malformed("a pair needs both --column good=NAME and --column bad=NAME")
    if "condition" in header.named or "regions" in header.named:
        raise Malformed(
            "--column good and bad are for a pair in each row, and take no conditions or --regions"
        )
    by_region = _usual_regions(header, rows, {field: header.find_sides(field) for field in USUAL_REGIONS})
    ratings = header.find_sides("rating") or header.find("rating", lambda key: _holds_numbers(key, rows))
    if len(ratings) > 2:
        raise Malformed(
            "--column gives more than two ratings. Give the pair's, or the good and the bad side's"
        )
    sides = []
    for condition, index in ((GOOD, 0), (BAD, -1)):
        texts = [keys[index] for keys in by_region.values()]
        sides.append(Side(condition, texts, ratings[index] if ratings else None))
    return tuple(by_region), "target", sides


def _usual_regions(header: Header, rows: Sequence[Row], sided: dict[str, list[str]]) -> dict[str, list[str]]:
    """The column of the context, the target and what comes after, or for a pair's ``sided`` regions their two."""
    target = sided.get("target") or header.named.get("target") or header.named.get("text")
    target = target or header.find("target") or header.find("text")
    if not target:
        raise Malformed("there are two contexts, and no target. Name it with --target NAME")
    if "text" in header.named and header.named["text"] != target:
        raise Malformed("--column text has no effect beside a target. If it comes first, it is the context")
    context = sided.get("context") or header.find("context", lambda key: not _begins(key, target[0], rows))
    if len(header.named.get("context", ())) > 1:
        raise Malformed("--column gives context twice. For a text in more parts, use --regions and --target")
    sentence = next((key for key in header.find("text") if key not in target), None)
    is_chosen = "target" in header.named or GOOD in header.named
    if sentence and not context and not is_chosen:
        whole = "" if sided else f" To score it whole, add --target {sentence}."
        raise Malformed(
            f"it is not clear what {sentence!r} is to {target[0]!r}. If it comes first, add --column "
            f"context={sentence}.{whole} If it holds the target, divide it into context and after"
        )
    after = sided.get("after") or header.find("after")
    return {
        region: keys for region, keys in zip(USUAL_REGIONS, (context, target, after), strict=True) if keys
    }


def cells_of(key: str, rows: Sequence[Row]) -> list[str]:
    """The first cells of a column that are not empty."""
    return [cell for row in rows[:_SAMPLE] if (cell := attribute_text(row.get(key)))]


def _holds_numbers(key: str, rows: Sequence[Row]) -> bool:
    """Plausibility may be a rating, or a factor with the levels high and low."""
    cells = [cell for cell in cells_of(key, rows) if not NO_RATING.fullmatch(cell)]
    style = NumberStyle(cells)
    return 2 * sum(style.number_of(cell) is not None or "," in cell for cell in cells) >= len(cells)


def _begins(context: str, target: str, rows: Sequence[Row]) -> bool:
    """Whether the targets are whole sentences, which have their prefix in them already."""
    pairs = [(attribute_text(row.get(context)), attribute_text(row.get(target))) for row in rows[:_SAMPLE]]
    begun = [text.startswith(prefix) for prefix, text in pairs if prefix and text]
    return bool(begun) and all(begun)
