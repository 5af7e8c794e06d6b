"""Examples that belong in one split or fold: copies, and choices that share a candidate.

Otherwise a probe is tested on what it was trained on. Or it learns in training that a text is a wrong candidate,
and rejects it where it is the answer.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from discourse_probe.tasks.choice import Choice
from discourse_probe.tasks.examples import Example, Splits, without_case_or_space
from discourse_probe.tasks.span_examples import Marked

_LARGEST_SHARE = 0.1
NOTABLE_SHARE = 0.05
"""The share of the examples from which shared candidates matter."""
_MOST_USES = 20
"""A candidate that more examples have, or that is right in several documents, is a stock answer like a label."""
_LARGEST_WHOLE_BLOCK = 0.75
_LARGEST_PART_OF_A_BLOCK = 0.1


def copy_key(example: Example) -> int:
    """What an example shares with its copies: its texts in any order, letter case and spacing.

    Spans that only have the same words, in other surroundings, are no copies. A choice's place lacks its
    candidates, so its texts decide. All that is marked in one text belongs together.
    """
    if isinstance(example, Marked):
        return hash(example.group_identity())
    if example.place and not isinstance(example, Choice):
        return hash((example.place.document.key, str(sorted(example.place.spans))))
    return hash(tuple(sorted(map(without_case_or_space, example.texts))))


def joined_groups(groups_and_keys: Iterable[tuple[str, int]], fewest: int) -> dict[str, str]:
    """The group that each group joins, of those that have a ``copy_key`` in common with another.

    Groups with just the same examples always join, and then those that share the most. A stock phrase could chain
    all documents into one, so no more than a tenth of them join up, and the ``fewest`` always remain.
    """
    keys_by_group: dict[str, set[int]] = {}
    for group, key in groups_and_keys:
        keys_by_group.setdefault(group, set()).add(key)
    leaders: dict[str, str] = {}
    first_with_keys: dict[frozenset[int], str] = {}
    holders: dict[int, list[str]] = {}
    for group in sorted(keys_by_group):
        leaders[group] = first_with_keys.setdefault(frozenset(keys_by_group[group]), group)
        for key in keys_by_group[group] if leaders[group] == group else ():
            holders.setdefault(key, []).append(group)

    if len(first_with_keys) < fewest:
        return {}
    shared = Counter(link for groups in holders.values() for link in pairwise(groups))
    sizes = dict.fromkeys(first_with_keys.values(), 1)
    blocks = united(shared, sizes, max(2, _LARGEST_SHARE * len(sizes)), fewest)
    return {group: blocks[leader] for group, leader in leaders.items() if blocks[leader] != group}


def united(
    links: Mapping[tuple[str, str], int], sizes: Mapping[str, int], largest: float, fewest: int
) -> dict[str, str]:
    """The first group of each group's block, after joining groups along their links, the strongest first.

    No block grows beyond the size ``largest``, and the ``fewest`` blocks always remain.
    """
    leaders = {group: group for group in sizes}
    block_sizes = dict(sizes)

    def find_leader(group: str) -> str:
        while leaders[group] != group:
            leaders[group] = leaders[leaders[group]]
            group = leaders[group]
        return group

    for link in sorted(links, key=lambda link: (-links[link], link)):
        first, second = sorted(map(find_leader, link))
        fits = block_sizes[first] + block_sizes[second] <= largest
        if first != second and fits and len(block_sizes) > fewest:
            leaders[second] = first
            block_sizes[first] += block_sizes.pop(second)
    return {group: find_leader(group) for group in sizes}


def without_stray_copies(splits: Splits, among: Sequence[str]) -> Splits:
    """An example that several of these splits have stays only in the one that has it most often."""
    keys = {split: list(map(copy_key, splits[split])) for split in among}
    counts = {split: Counter(keys[split]) for split in among}
    if len(set().union(*counts.values())) < len(among):  # too few to give each split one of its own
        return splits
    kept = dict(splits)
    for split in among:
        kept[split] = []
        for example, key in zip(splits[split], keys[split], strict=True):
            # A tie goes to the later split, which can least spare it.
            if split == max(reversed(among), key=lambda other: counts[other][key]):
                kept[split].append(example)
    return kept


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
