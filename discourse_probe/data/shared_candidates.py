"""Choices that share a candidate belong in one split or fold.

Otherwise a probe learns in training that a text is a wrong candidate, and rejects it where it is the answer.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

from discourse_probe.data.copies import copy_key, joined_groups, united
from discourse_probe.tasks.choice import Choice
from discourse_probe.tasks.examples import Example, without_case_or_space

NOTABLE_SHARE = 0.05
"""The share of the examples from which shared candidates matter."""
_MOST_USES = 20
"""A candidate that more examples have, or that is right in several documents, is a stock answer like a label."""
_LARGEST_WHOLE_BLOCK = 0.75
_LARGEST_PART_OF_A_BLOCK = 0.1


def inseparable_groups(examples: Sequence[Example], groups: Sequence[str], fewest: int) -> dict[str, str]:
    """The group that each group joins, of those that share copies or candidates. ``groups`` has each example's."""
    by_copies = joined_groups(zip(groups, map(copy_key, examples), strict=True), fewest)
    blocks = candidate_blocks(examples, [by_copies.get(group, group) for group in groups], fewest)
    return {group: blocks.get(leader, leader) for group, leader in by_copies.items()} | blocks


def candidate_blocks(examples: Sequence[Example], groups: Sequence[str], fewest: int) -> dict[str, str]:
    """The group that each group joins, of those that share candidates.

    If that would leave one huge block, or under the ``fewest``, only those that share the most join up.
    """
    links, linked_examples = Counter[tuple[str, str]](), set()
    for users in _users_of_rare_candidates(examples, groups):
        holders = sorted({groups[place] for place in users})
        if len(holders) > 1:
            links.update(pairwise(holders))
            linked_examples.update(users)
    if len(linked_examples) <= NOTABLE_SHARE * len(examples):
        return {}
    sizes = Counter(groups)
    leaders = united(links, sizes, largest=len(examples), fewest=1)
    block_sizes = Counter(leaders[group] for group in groups)
    if len(block_sizes) < fewest or max(block_sizes.values()) > _LARGEST_WHOLE_BLOCK * len(examples):
        leaders = united(links, sizes, _LARGEST_PART_OF_A_BLOCK * len(examples), fewest)
    return {group: leader for group, leader in leaders.items() if leader != group}


def answers_seen_as_wrong(train: Iterable[Example], held_out: Iterable[Example]) -> int:
    """The number of held-out choices whose answer is a candidate in train, but never the right one there."""
    candidates, answers = set[str](), set[str]()
    for example in train:
        if isinstance(example, Choice):
            candidates.update(map(without_case_or_space, example.candidates))
            answers.add(_answer(example))
    only_wrong = candidates - answers
    return sum(isinstance(example, Choice) and _answer(example) in only_wrong for example in held_out)


def _answer(example: Choice) -> str:
    return without_case_or_space(example.candidates[example.answer])


def _users_of_rare_candidates(examples: Sequence[Example], groups: Sequence[str]) -> list[list[int]]:
    """For each candidate that is no stock answer, the places of the examples that have it."""
    users: dict[str, list[int]] = {}
    right_in: dict[str, set[str]] = {}
    for place, example in enumerate(examples):
        if isinstance(example, Choice):
            right_in.setdefault(_answer(example), set()).add(groups[place])
            for candidate in example.candidates:
                users.setdefault(without_case_or_space(candidate), []).append(place)
    return [
        places
        for candidate, places in users.items()
        if len(places) <= _MOST_USES and len(right_in.get(candidate, ())) <= 1
    ]
