"""From a text to the passes that score it, and from a site's positions to tokens of those passes."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from discourse_probe.errors import DprobeError
from discourse_probe.grouping import grouped
from discourse_probe.intervention.sites import ANSWER, Positions
from discourse_probe.intervention.texts import Case, Text
from discourse_probe.likelihood.objectives import NextToken, Objective, Plan, overlap, token_ends
from discourse_probe.likelihood.passes import Pass
from discourse_probe.likelihood.requests import Passage, running_text

_PLACEHOLDER = "\ue000"
"""Stands for the user's turn, to show where a chat template puts that."""

_Regions = Mapping[str, range]
"""The places of each region's tokens. A token belongs to the region in which it ends, or else to the target."""


@dataclass(frozen=True, eq=False)
class TextPass:
    """A pass of one case's text, which reads only the tokens of its scored regions."""

    case: int
    member: Pass
    first_region: str
    """The region of the pass's first read."""
    regions: _Regions
    encoder_regions: _Regions
    like: "TextPass | None" = None
    """The pass of the case's source from which a swap takes its states."""

    def ids(self, in_encoder: bool) -> tuple[int, ...]:
        return self.member.source if in_encoder else self.member.ids

    def indices(self, positions: Positions, in_encoder: bool) -> list[int]:
        """The indices of some positions in its ``ids``, in the order in which a swap pairs them with the source's.

        That is from the last token back, and of several masks from the one that is read on.
        """
        layout = self.member.source_layout if in_encoder else self.member.layout
        length = len(self.ids(in_encoder))
        if positions == ANSWER:
            return [index for index in layout.answer if index < length]
        if positions.region is None:
            return list(reversed(range(length)))
        places = (self.encoder_regions if in_encoder else self.regions).get(positions.region, range(0))
        indices = []
        for start, excerpt in layout.excerpts:
            for place in overlap(excerpt, places[-1:] if positions.tokens == "last" else places):
                indices.append(start + place - excerpt.start)
        return [index for index in reversed(indices) if index < length]


def passes_of(objective: Objective, cases: Sequence[Case], is_chat: bool) -> list[TextPass]:
    """The passes of the cases' base texts."""
    passes = []
    for number, (base, source) in enumerate(cases):
        base_passes = _text_passes(objective, base, number, is_chat)
        source_passes = _text_passes(objective, source, number, is_chat) if source else []
        passes += _paired(base_passes, source_passes) if source_passes else base_passes
    return passes


def _paired(base: Sequence[TextPass], source: Sequence[TextPass]) -> list[TextPass]:
    """Pass n of a region is like the source's pass n of that region, or its last one if it has fewer."""
    source_by_region = grouped(source, lambda text_pass: text_pass.first_region)
    paired = []
    for region, passes in grouped(base, lambda text_pass: text_pass.first_region).items():
        likes = source_by_region.get(region, source)
        for number, text_pass in enumerate(passes):
            paired.append(replace(text_pass, like=likes[min(number, len(likes) - 1)]))
    return paired


def _text_passes(objective: Objective, text: Text, case: int, is_chat: bool) -> list[TextPass]:
    plan, regions, encoder_regions = _planned(objective, text, is_chat)
    scored = {place: name for name in text.scored for place in regions.get(name, ())}
    passes = []
    for member in plan.passes:
        reads = {
            place: read for place, read in zip(member.places, member.reads, strict=True) if place in scored
        }
        if not reads:
            continue
        last_read, _ = reads[max(reads)]
        ids = member.ids[: last_read + 1] if isinstance(objective, NextToken) else member.ids
        member = replace(member, ids=ids, reads=list(reads.values()))
        passes.append(TextPass(case, member, scored[min(reads)], regions, encoder_regions))
    return passes


def _planned(objective: Objective, text: Text, is_chat: bool) -> tuple[Plan, _Regions, _Regions]:
    """A text's plan, and its regions in the plan's tokens and in those that an encoder reads."""
    target, turn = text.target, text.target.start if is_chat else 0
    prompt, prompt_ends = running_text(text.regions[:turn])
    joined, ends = running_text(text.regions[turn:])
    borders, first, stop = [0, *ends], target.start - turn, target.stop - turn
    plan = objective.plan(Passage(prompt if is_chat else None, joined, borders[first], borders[stop]))

    has_template = is_chat and isinstance(objective, NextToken)
    prefix = objective.tokens.as_chat(prompt) if has_template else ""
    places = _places(objective, prefix + joined, [len(prefix) + border for border in borders])
    places[stop:] = [max(place, plan.target.stop) for place in places[stop:]]
    regions = _ranges(text.names[turn:], places)
    if has_template:
        prompt_places = _places(
            objective, prefix + joined, _in_template(objective, prefix, prompt, prompt_ends)
        )
        return plan, regions | _ranges(text.names[:turn], prompt_places), {}
    if is_chat:
        return plan, regions, _ranges(text.names[:turn], _places(objective, prompt, [0, *prompt_ends]))
    return plan, regions, regions


def _in_template(objective: Objective, rendered: str, prompt: str, ends: Sequence[int]) -> list[int]:
    """The borders of a prompt's regions in the chat that is ``rendered`` of it. A template may trim the prompt."""
    _, _, closing = objective.tokens.as_chat(_PLACEHOLDER).rpartition(_PLACEHOLDER)
    end, trimmed = len(rendered) - len(closing), prompt.lstrip()
    if not rendered[:end].endswith(trimmed):
        raise DprobeError(
            f"The chat template of {objective.tokens.name} rewrites the user's turn, so its regions cannot be "
            f"found. Leave out --chat."
        )
    return [end - min(len(prompt) - border, len(trimmed)) for border in (0, *ends)]


def _places(objective: Objective, text: str, borders: Sequence[int]) -> list[int]:
    """For each of some borders between characters, how many tokens end before it."""
    [(_, offsets)] = objective.tokens.ids_with_offsets([text])
    ends = token_ends(text, offsets)
    return [bisect_right(ends, border) if border else 0 for border in borders]


def _ranges(names: Sequence[str], places: Sequence[int]) -> dict[str, range]:
    return {name: range(*bounds) for name, bounds in zip(names, pairwise(places), strict=True)}
