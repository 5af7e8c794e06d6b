"""A shape for tests, whose items pair distant lines. An example is some spans, and a class for some pairs of them."""

from dataclasses import dataclass, replace

from discourse_probe.tasks import tags
from discourse_probe.tasks.items import Items


@dataclass(frozen=True)
class Linked:
    span_count: int
    pairs: list[list[int]]
    tags: tuple[str, ...]


def example(rng):
    """The pairs point both ways, share spans, and leave some spans unread."""
    span_count = rng.randint(5, 9)
    pairs = [[span, rng.randrange(span_count)] for span in rng.sample(range(span_count), rng.randint(2, 5))]
    return Linked(span_count, pairs, tuple(rng.choices("xyz", k=len(pairs))))


class LinkItems(tags.TagsItems):
    def reach(self, head):
        return 2

    def build(self, head, examples, addresses, gold):
        items = Items.from_targets(addresses, [list(map(head.labels.index, tags)) for tags in gold], gold)
        pairs = [pair for example in examples for pair in example.pairs]
        return items.on_lines([example.span_count for example in examples], *zip(*pairs, strict=True))


SHAPE = replace(tags.SHAPE, name="links", items=LinkItems())
