"""Cause against concession: a connective either bears out what a situation leads one to expect, or reverses it."""

from collections.abc import Iterator

from discourse_probe.data.suites.templates import MinimalPair, Passage, Template, alternatives

_RELATIONS = ("cause", "concession")


def minimal_pairs(template: Template) -> Iterator[MinimalPair]:
    connectives, targets = alternatives(template["connectives"]), alternatives(template["targets"])
    markers = "/".join(connective.lower().rstrip(",") for connective in connectives)
    attributes = {"direction": template["direction"], "connectives": markers}
    fillers = alternatives(template["fillers"])
    for filler, ordered_targets in zip(fillers, (targets, targets[::-1]), strict=True):
        situation, passages = template["situation"].format(filler), []
        for relation, connective, target in zip(_RELATIONS, connectives, ordered_targets, strict=True):
            context = {"situation": situation, "connective": connective, "lead": template["lead"]}
            passages.append(Passage(relation, context, target))
        yield MinimalPair(passages, template["after"], attributes)
