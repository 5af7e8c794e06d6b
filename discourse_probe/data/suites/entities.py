"""Whether an entity was introduced: of two nouns, one stands under negation, a modal or an embedded question."""

from collections.abc import Iterator
from itertools import permutations, product

from discourse_probe.data.suites.templates import MinimalPair, Passage, Template, alternatives

_OPERATORS = ("negation", "modal", "question")


def minimal_pairs(template: Template) -> Iterator[MinimalPair]:
    for operator, (first, second) in product(_OPERATORS, permutations(alternatives(template["nouns"]))):
        introducing, blocking = alternatives(template[operator])
        # "He has a cat, but he might get a dog" would suggest that the dog replaces the cat.
        conjunction = "and" if operator == "modal" else "but"
        passages = []
        for antecedent, clauses, target in (
            ("first", f"{introducing} a {first}, {conjunction} {blocking}", first),
            ("second", f"{blocking} a {first}, but {introducing}", second),
        ):
            context = {
                "opening": template["opening"],
                "operators": clauses[0].upper() + clauses[1:],
                "noun": f"a {second}.",
                "lead": template["lead"],
            }
            passages.append(Passage(antecedent, context, target))
        yield MinimalPair(passages, ".", {"operator": operator})
