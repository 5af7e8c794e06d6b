"""LIEDER's base stimuli (Zhu and Frank 2024) as a contrast, under the authors' names for its conditions."""

import json
from pathlib import Path

from discourse_probe.tasks.contrast_items import Contrast, ItemCondition

_KINDS = (("affirmative", "negation"), ("know", "doubt"), ("managed", "failed"))
"""For each kind of context, the clause that introduces an entity, and the one that does not."""
_CONTINUATIONS = {"sref": "s", "pref": "p", "nonref": "nonref"}
_COMPARISONS = (
    *("pos_neg_s>pos_pos_s", "pos_neg_s>neg_neg_s", "neg_pos_s>pos_pos_s", "neg_pos_s>neg_neg_s"),
    *("neg_pos_s>pos_neg_s", "pos_pos_p>pos_neg_p", "pos_pos_p>neg_pos_p", "pos_pos_p>neg_neg_p"),
    *("neg_pos_p>pos_neg_p", "pos_neg_s>neg_pos_p", "pos_neg_s>pos_neg_p", "pos_neg_s>neg_neg_p"),
    *("neg_pos_s>pos_neg_p", "neg_pos_s>neg_pos_p", "neg_pos_s>neg_neg_p", "pos_pos_p>pos_pos_s"),
    "pos_pos_p>neg_neg_s",
)


def read_lieder(path: Path) -> list[Contrast]:
    """An item for each noun and kind of context. A line's id is such as ``1_dog_know_doubt_sref``."""
    conditions: dict[tuple[str, str, str], list[ItemCondition]] = {}
    for row in map(json.loads, path.read_bytes().splitlines()):
        number, noun, *clauses, continuation = row["id"].split("_")
        kind = next(kind for kind in _KINDS if clauses[0] in kind)
        polarity = "_".join("pos" if clause == kind[0] else "neg" for clause in clauses)
        context, target = row["sent"].split(". ")
        name = f"{polarity}_{_CONTINUATIONS[continuation]}"
        columns = (("clauses", polarity), ("continuation", continuation), ("expected", str(row["expected"])))
        condition = ItemCondition(name, (f"{context}.", target), columns=columns)
        conditions.setdefault((f"{number}_{noun}", noun, "_".join(kind)), []).append(condition)
    items = []
    for (doc, noun, sent_type), item_conditions in conditions.items():
        item = Contrast(
            f"{doc}_{sent_type}",
            ("context", "target"),
            "target",
            tuple(item_conditions),
            _COMPARISONS,
            doc,
            attributes={"noun": noun, "sent_type": sent_type},
        )
        items.append(item)
    return items
