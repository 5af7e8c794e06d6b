"""Implicit causality: a verb points to its subject or its object as the one that an explanation will be about."""

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

from discourse_probe.data.suites.templates import MinimalPair, Passage, Template, alternatives


class _Person(NamedTuple):
    name: str
    gender: str
    pronoun: str


def minimal_pairs(template: Template) -> Iterator[MinimalPair]:
    people = _Person(template["woman"], "female", "she"), _Person(template["man"], "male", "he")
    verbs = alternatives(template["verbs"])
    for subject, object_ in permutations(people):
        passages = []
        for bias, verb, cause in zip(("subject", "object"), verbs, (subject, object_), strict=True):
            context = {"subject": subject.name, "verb": verb, "object": object_.name, "connective": "because"}
            passages.append(Passage(bias, context, cause.pronoun))
        attributes = {"verb_type": template["verb_type"], "subject_gender": subject.gender}
        yield MinimalPair(passages, template["explanation"], attributes)
