"""Tracking an entity: an event keeps or changes its state, which is asked for after some distractor sentences."""

from collections.abc import Iterator
from itertools import permutations, product

from discourse_probe.data.suites.templates import MinimalPair, Passage, Template, alternatives

_DISTRACTOR_COUNTS = (1, 4)


def minimal_pairs(template: Template) -> Iterator[MinimalPair]:
    events, distractors = alternatives(template["events"]), alternatives(template["distractors"])
    for count, (kept, changed) in product(
        _DISTRACTOR_COUNTS, permutations(alternatives(template["targets"]))
    ):
        passages = []
        for state, event, target in zip(("kept", "changed"), events, (kept, changed), strict=True):
            context = {
                "setup": template["setup"].format(kept=kept, changed=changed),
                "event": event,
                "distractors": " ".join(distractors[:count]),
                "lead": template["lead"],
            }
            passages.append(Passage(state, context, target))
        yield MinimalPair(passages, ".", {"kind": template["kind"], "distractors": str(count)})
