"""Cutting a sweep into rounds of sites, and its cases into blocks. The sizes are estimates from characters."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from discourse_probe.grouping import grouped
from discourse_probe.intervention.edits import Intervention
from discourse_probe.intervention.sites import ANSWER, EditSite
from discourse_probe.intervention.texts import Case
from discourse_probe.likelihood.scorer import BLOCK_CHARACTERS, BLOCKS_PER_WORKER
from discourse_probe.tasks.items import Doubles, Ints

if TYPE_CHECKING:
    from discourse_probe.models.families import Family

RUNS_PER_ROUND = 8
"""Each round runs the untouched model again. Its edits take at least about this many times as long."""
SMALLEST_ROUND = 20 * BLOCK_CHARACTERS
"""In characters that go through the whole model. Less work is not worth keeping apart."""
SMALLEST_BLOCK = 2000
BYTES_PER_BLOCK = 2**27
"""Of collected states, in a worker's memory."""
BYTES_PER_ROUND = 2**31
"""Of collected states, on the disk."""
_CHARACTERS_PER_TOKEN = 4


def rounds_of(
    cases: Sequence[Case],
    interventions: Sequence[Intervention],
    family: "Family",
    disk_bytes: Callable[[Sequence[Intervention]], float],
) -> list[list[Intervention]]:
    """The interventions of one site stay together. ``disk_bytes`` tells what some would collect."""
    most_runs = max(RUNS_PER_ROUND, SMALLEST_ROUND / sum(case.base.size for case in cases))
    rounds: list[list[Intervention]] = []
    runs = disk = 0.0
    for site, members in grouped(interventions, lambda intervention: intervention.site).items():
        if not rounds or runs >= most_runs or disk >= BYTES_PER_ROUND:
            rounds.append([])
            runs = disk = 0.0
        rounds[-1] += members
        runs += len(members) * _share_of_run(site, family)
        disk += disk_bytes(members)
    return rounds


def blocks_of(cases: Sequence[Case], answer_bytes: Doubles | None, processes: int) -> list[Ints]:
    """The numbers of each block's cases, in an order that brings those of one context together."""
    characters = np.array([case.size for case in cases])
    size = BLOCK_CHARACTERS
    if processes > 1:
        size = min(size, max(SMALLEST_BLOCK, characters.sum() // (BLOCKS_PER_WORKER * processes)))
    shares = (
        characters / size
        if answer_bytes is None
        else np.maximum(characters / size, answer_bytes / BYTES_PER_BLOCK)
    )
    blocks: list[list[int]] = []
    filled, last_context = 0.0, None
    for number in sorted(range(len(cases)), key=lambda number: cases[number].base.regions):
        base = cases[number].base
        context = base.regions[: base.target.start]
        # A block may grow to twice its size rather than part the targets of one context.
        if not blocks or filled >= (2 if context == last_context else 1):
            blocks.append([])
            filled = 0.0
        blocks[-1].append(number)
        filled, last_context = filled + shares[number], context
    return [np.array(block) for block in blocks]


def state_bytes(cases: Sequence[Case], sites: Sequence[EditSite], family: "Family") -> Doubles:
    """What each case's states at these sites take. A model that fills gaps has a pass for each token or word."""
    tokens = np.array([case.base.size for case in cases]) / _CHARACTERS_PER_TOKEN
    passes = np.ones(len(cases))
    if family.decoder_depth or not family.causal:
        targets = [sum(len(base.regions[index]) for index in base.target) for base, _ in cases]
        passes += np.array(targets) // _CHARACTERS_PER_TOKEN
    widths: Counter[bool] = Counter()
    for site in sites:
        widths[site.positions.tokens == "all"] += family.width // (
            1 if site.head is None else family.heads or 1
        )
    return np.asarray(4 * passes * (widths[False] + widths[True] * tokens))


def _share_of_run(site: EditSite, family: "Family") -> float:
    """About how much of a whole run an edit repeats."""
    blocks = (family.depth - site.layer + 1) / (family.depth + 1)
    if family.branching and site.positions.tokens != "all":
        return blocks * (0.1 if site.positions == ANSWER else 0.5)
    return blocks
