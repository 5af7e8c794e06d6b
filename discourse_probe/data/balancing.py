"""Evening out splits and folds by their examples, where a draw by hash met documents of very unequal size.

A draw that is near enough is kept as it is, so that examples keep their place and stored results are reused.
"""

import heapq
from collections.abc import Mapping, Sequence

from discourse_probe.files.digests import digest
from discourse_probe.tasks.examples import Example

TOLERATED_RATIO = 2
"""A split or fold may have from half to twice its share of the examples."""
ENOUGH_DOCUMENTS = 3
"""The fewest documents in a held-out split that can choose a layer, or give an interval."""
_WORTHWHILE_GAIN = 1.25
_MOST_OVERSHOOT = 1.25


def size_of(example: Example) -> int:
    """What an example counts for. One that is a whole document counts for each of its units."""
    return len(example.pieces) if example.pieces else 1


def imbalance(size: float, target: float) -> float:
    """The factor by which a size misses its target, from 1 up."""
    return max(size / target, target / size) if size else float("inf")


def balanced_splits(drawn: Mapping[str, str], sizes: Mapping[str, int]) -> dict[str, str]:
    """Each group's split, after a dev or test split that is far from a tenth has traded groups with train."""
    split_by_group = dict(drawn)
    ranked = sorted(drawn, key=lambda group: digest(["balance", group]))

    def members(split: str) -> list[str]:
        return [group for group in ranked if split_by_group[group] == split]

    def size(groups: Sequence[str]) -> int:
        return sum(sizes[group] for group in groups)

    tenth = size(ranked) / 10
    held_out = [split for split in ("test", "dev") if members(split)]
    # Beside a few very long documents, the others may be too little for a tenth each.
    spare = size([group for group in ranked if sizes[group] <= TOLERATED_RATIO * tenth])
    fewest = max(1, min(ENOUGH_DOCUMENTS, len(ranked) // 5))
    for split in sorted(held_out, key=lambda split: -size(members(split))):
        if imbalance(size(members(split)), tenth) <= TOLERATED_RATIO or not members("train"):
            continue
        candidates = members(split) + members("train")
        chosen = _filled(candidates, sizes, min(tenth, spare / len(held_out)), fewest)
        before, after = (
            imbalance(taken, tenth) * imbalance(size(candidates) - taken, (10 - len(held_out)) * tenth)
            for taken in (size(members(split)), size(chosen))
        )
        if after * _WORTHWHILE_GAIN < before:
            split_by_group |= dict.fromkeys(candidates, "train") | dict.fromkeys(chosen, split)
    # Folds can stand in for a small dev split, but nothing can for a small test split.
    test, dev = members("test"), members("dev")
    if test and size(test) * TOLERATED_RATIO < min(tenth, size(dev)):
        split_by_group |= dict.fromkeys(test, "dev") | dict.fromkeys(dev, "test")
    return split_by_group


def _filled(candidates: Sequence[str], sizes: Mapping[str, int], target: float, fewest: int) -> list[str]:
    """The first groups that fit into a target, and the smallest others if those are too few. One is always left."""
    chosen, passed_over, total = [], [], 0
    for group in candidates:
        if total < target and total + sizes[group] <= _MOST_OVERSHOOT * target:
            chosen.append(group)
            total += sizes[group]
        else:
            passed_over.append(group)
    for group in sorted(passed_over, key=sizes.__getitem__):
        is_nearer = target and imbalance(total + sizes[group], target) < imbalance(total, target)
        if len(chosen) >= fewest and not is_nearer:
            break
        chosen.append(group)
        total += sizes[group]
    return chosen[: len(candidates) - 1]


def balanced_folds(dealt: Mapping[str, int], sizes: Mapping[str, int]) -> Mapping[str, int]:
    """Each group's fold. If the folds are very uneven, each group from the largest down joins the smallest."""
    before = _worst_imbalance(dealt, sizes)
    if before <= TOLERATED_RATIO:
        return dealt
    folds = [(0, fold) for fold in sorted(set(dealt.values()))]
    fold_by_group = {}
    for group in sorted(dealt, key=lambda group: -sizes[group]):
        total, fold_by_group[group] = folds[0]
        heapq.heapreplace(folds, (total + sizes[group], fold_by_group[group]))
    after = _worst_imbalance(fold_by_group, sizes)
    return fold_by_group if after * _WORTHWHILE_GAIN < before else dealt


def _worst_imbalance(fold_by_group: Mapping[str, int], sizes: Mapping[str, int]) -> float:
    totals = dict.fromkeys(fold_by_group.values(), 0)
    for group, fold in fold_by_group.items():
        totals[fold] += sizes[group]
    mean = sum(totals.values()) / len(totals)
    return max(imbalance(total, mean) for total in totals.values())
