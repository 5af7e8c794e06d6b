"""The items of links: each span, with a target for each of its candidates."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from discourse_probe.tasks.controls import KeyWords, deal_labels
from discourse_probe.tasks.examples import Answers, Examples
from discourse_probe.tasks.heads import Head
from discourse_probe.tasks.items import Address, Addresses, Ints, ItemBuilder, Items
from discourse_probe.tasks.link_candidates import CHAINS, COLUMNS, TREE, GoldLinks, LinkScheme, target_band
from discourse_probe.tasks.link_cues import head_words, span_cues, span_words
from discourse_probe.tasks.link_examples import Linked, chain_links, gold_of, label_counts

_CONTROL_CLASSES = 8
_LEAST_SINGLE_ROOTED = 0.9
"""Where this share of train's trees has one root, so has every prediction. Treebanks have a few stray units."""


class LinkItems(ItemBuilder):
    """Each span is an item and a line. Its target is a band, of which several cells may be right."""

    has_links = True

    def labels(self, train: Sequence[GoldLinks]) -> list[Any]:
        single_rooted = sum(len(gold["links"]) == gold["spans"] - 1 for gold in train)
        has_one_root = single_rooted >= _LEAST_SINGLE_ROOTED * len(train)
        structure = train[0]["structure"] if train else TREE
        return [structure, structure == TREE and has_one_root, *sorted(label_counts(train))]

    def outputs(self, head: Head) -> int:
        return COLUMNS + 2 * len(LinkScheme.of(head).labels)

    def output_places(self, head: Head, among: Head) -> list[int]:
        labels = LinkScheme.of(among).labels
        as_item = [COLUMNS + labels.index(label) for label in LinkScheme.of(head).labels]
        return [*range(COLUMNS), *as_item, *(place + len(labels) for place in as_item)]

    def build(
        self, head: Head, examples: Sequence[Linked], addresses: Sequence[Address], gold: list[GoldLinks]
    ) -> Items:
        items = Items.from_targets(addresses, [range(answer["spans"]) for answer in gold], gold)
        bands = [target_band(answer, LinkScheme.of(head)) for answer in gold]
        return replace(items, targets=np.concatenate([np.empty((0, COLUMNS), np.int16), *bands]))

    def classes_of(self, head: Head, items: Items) -> Ints:
        """Whether each span has a head."""
        return items.targets[:, LinkScheme.of(head).before].astype(np.int64)

    def control_answers(self, examples: Examples, addresses: Addresses, train: Items) -> Answers:
        """Each word type is of a random class, and a span's head is the nearest earlier span of its class.

        Some types have no head, and each has a random label, in about train's proportions. In a tree, the first span
        of a class attaches to the one before it. Outside of trees, a word that does not recur in train has no head:
        such words may be most of test, and would then mostly link to the span before.
        """
        key_words = KeyWords(chain.from_iterable(map(head_words, examples["train"])))

        def types_of(example: Linked) -> list[str]:
            return list(map(key_words.key_word, head_words(example)))

        counts = {"": 0} | Counter(chain.from_iterable(map(types_of, examples["train"])))
        linked = sum(len({link[0] for link in gold["links"]}) for gold in train.gold)
        recurring = {word: count for word, count in counts.items() if word}
        has_head = {"": False} | deal_labels(recurring, {True: linked, False: len(train) - linked})
        classes = {word: int(key_words.rank_key(word), 16) % _CONTROL_CLASSES for word in counts}
        real_labels = label_counts(train.gold)
        labels = deal_labels(counts, real_labels) if real_labels else {}

        def control(example: Linked) -> GoldLinks:
            types = types_of(example)
            span_classes: list[Hashable] = [classes[word] for word in types]
            if example.structure == CHAINS:  # a type without a head is no antecedent either
                span_classes = [
                    classes[word] if has_head[word] else -1 - span for span, word in enumerate(types)
                ]
            heads = dict(chain_links(span_classes))
            if example.structure == TREE:
                heads = {span: heads.get(span, span - 1) for span in range(1, len(types))}
            else:
                heads = {span: head for span, head in heads.items() if has_head[types[span]]}
            links = [
                (span, head, labels[types[span]]) if labels else (span, head) for span, head in heads.items()
            ]
            return gold_of(replace(example, links=tuple(links), span_attributes=None))

        return {split: list(map(control, examples[split])) for split in examples}

    def word_bags(self, head: Head, example: Linked, address: Address) -> list[list[str]]:
        return span_words(example)

    def surface_cues(self, head: Head, example: Linked, address: Address) -> list[list[str]]:
        return span_cues(example)
