"""The shape ``tree``: a document's discourse units, and the RST tree over them."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from discourse_probe.tasks.constituents import (
    NUCLEARITIES,
    Constituent,
    binarised,
    is_labelled,
    split_at_highest,
)
from discourse_probe.tasks.controls import KeyWords, two_text_bag, words
from discourse_probe.tasks.decoding import Decoder
from discourse_probe.tasks.examples import Answers, Examples
from discourse_probe.tasks.fields import Malformed, Row, checked_label, checked_texts, shown, whole_number
from discourse_probe.tasks.heads import Head
from discourse_probe.tasks.items import Address, Addresses, Doubles, ItemBuilder, Items, Logits
from discourse_probe.tasks.metrics import (
    Metrics,
    Outline,
    Outlines,
    Rules,
    Scores,
    Sums,
    answers_of,
    ratio,
    ratios,
    whole_sample,
)
from discourse_probe.tasks.places import Place, place_of_pieces
from discourse_probe.tasks.reading import Reader
from discourse_probe.tasks.shape import Shape
from discourse_probe.tasks.spacing import ends_sentence
from discourse_probe.tasks.surface import scale_of, two_text_cues
from discourse_probe.tasks.units import Units

Tree = Sequence[Constituent]

BY_SCOPE = "by_scope"
_SCOPES = ("within sentences", "across sentences")
PARSEVAL_PARTS = {
    "span_f1": (0, 1),
    "nuclearity_f1": (0, 1, 2),
    "relation_f1": (0, 1, 3),
    "full_f1": (0, 1, 2, 3),
}
"""For each of Parseval's metrics, the parts of a constituent that must match."""


@dataclass(frozen=True, slots=True)
class DiscourseTree(Units):
    constituents: tuple[tuple[Any, ...], ...] = ()
    """A constituent for each gap between units, in their order."""


class TreeReader(Reader):
    """Each unit is a span of its document."""

    fields = list_fields = ("units", "constituents")
    pooling = "edges"
    takes_other_poolings = False
    is_document = True

    def _example(self, row: Row, doc: str | None) -> DiscourseTree:
        units, listed = checked_texts(row["units"], "units", 1), row["constituents"]
        if not all(map(str.strip, units)):
            raise Malformed('"units" holds one without text')
        if isinstance(listed, str) or not isinstance(listed, Sequence):
            raise Malformed(f'"constituents" must be a list, but is {shown(listed)}')
        nodes = [_checked_constituent(node, len(units)) for node in listed]
        if len({len(node) for node in nodes if node[1] - node[0] > 1}) > 1:
            raise Malformed("only some of the constituents have a nuclearity and a relation")
        return DiscourseTree(units, doc, binarised(len(units), nodes))

    def stand_in_answer(self, row: Row) -> object:
        return []

    def obstacle(self, train: Sequence[DiscourseTree]) -> str | None:
        if all(len(example.units) < 3 for example in train):
            return "no training document has 3 units, the fewest that can form different trees"
        if len({is_labelled(example.constituents) for example in train if example.constituents}) > 1:
            return "only some of the training trees have nuclearities and relations"
        return None

    def categories(self, example: DiscourseTree) -> list[str]:
        return [node[3] for node in example.constituents if len(node) > 2]

    def reads_spans(self, in_context: bool) -> bool:
        return True

    def place_of(self, example: DiscourseTree) -> Place:
        return place_of_pieces(example.units)


class TreeItems(ItemBuilder):
    """An item is a gap between two units, and a probe learns its height."""

    loss = "squared_error"
    batch_size = 2
    has_code_length = False
    has_constituents = True

    def labels(self, train: Sequence[Tree]) -> Sequence[Any]:
        """The classes of the probe that labels the constituents."""
        return sorted({label_of(node) for tree in train if is_labelled(tree) for node in tree}) or (True,)

    def outputs(self, head: Head) -> int:
        return 1

    def reach(self, head: Head) -> int:
        return 2

    def build(
        self, head: Head, examples: Sequence[DiscourseTree], addresses: Sequence[Address], gold: list[Tree]
    ) -> Items:
        """A gap's height is the log of the log of the size of the constituent that it divides."""
        heights = [[math.log(math.log(node[1] - node[0])) for node in tree] for tree in gold]
        unit_counts = [len(example.units) for example in examples]
        items = Items.from_targets(addresses, heights, gold, np.float32)
        items = items.on_lines(unit_counts, items.positions, items.positions + 1)
        lengths = [length for address in addresses for length in address["lengths"]]
        return replace(items, tokens_by_line=np.array(lengths, dtype=np.int64))

    def control_answers(self, examples: Examples, addresses: Addresses, train: Items) -> Answers:
        """A gap's height follows from the key word of the unit after it."""
        key_words = KeyWords(unit for example in examples["train"] for unit in example.units)

        def control_tree(example: Units) -> Tree:
            return split_at_highest([int(key_words.rank_key(unit), 16) for unit in example.units[1:]])

        return {split: list(map(control_tree, examples[split])) for split in examples}

    def word_bags(self, head: Head, example: DiscourseTree, address: Address) -> list[list[str]]:
        bags = []
        for before, after in pairwise(example.units):
            at_the_gap = [f"ends {before.rstrip()[-1]}", *(f"opens {word}" for word in words(after)[:1])]
            bags.append(two_text_bag(before, after) + at_the_gap)
        return bags

    def surface_cues(self, head: Head, example: DiscourseTree, address: Address) -> list[list[str]]:
        cues = []
        for gap, (before, after) in enumerate(pairwise(example.units)):
            remaining = len(example.units) - 2 - gap
            place = [f"from the start {scale_of(gap)}", f"from the end {scale_of(remaining)}"]
            cues.append([*two_text_cues(before, after), f"ends a sentence {ends_sentence(before)}", *place])
        return cues


class TreeDecoder(Decoder):
    answer_key = "constituents"

    def decode(self, head: Head, items: Items, logits: Logits) -> list[list[list[int]]]:
        heights = logits[:, 0].tolist()
        return [split_at_highest(heights[start:end]) for start, end in pairwise(items.bounds.tolist())]


class TreeMetrics(Metrics):
    """Original Parseval: over the constituents of two or more units, roots included, of all documents."""

    metric = "span_f1"
    final_metrics = ("nuclearity_f1", "relation_f1", "full_f1")
    breakdown = BY_SCOPE
    baselines = ("right_branching", "sentence_first")
    rules_in_words = "right-branching trees, over the units or first over the sentences"

    def outline(self, example: DiscourseTree, gold: Tree) -> Outline:
        ends = [gap for gap, unit in enumerate(example.units[:-1]) if ends_sentence(unit)]
        return {**super().outline(example, gold), "sentence_ends": ends}

    def example_scores(self, metric: str, gold: Sequence[Tree], predictions: Sequence[Tree]) -> Doubles:
        """A document's matches, scaled so that the mean over documents is the share of all constituents."""
        return _matches(metric, gold, predictions) * len(gold) / max(1, sum(map(len, gold)))

    def main_score(
        self, metric: str, gold: Sequence[Tree], predictions: Sequence[Tree], sums: Sums
    ) -> Doubles:
        """Two binary trees have as many constituents, so precision, recall and F1 are the same."""
        return ratio(_matches(metric, gold, predictions), np.array(list(map(len, gold)), dtype=float), sums)

    def scores(self, metric: str, outlines: Outlines, predictions: Sequence[Tree], sums: Sums) -> Scores:
        gold = answers_of(outlines)
        have_labels = all(is_labelled(tree) for tree in (*gold, *predictions) if tree)
        names = list(PARSEVAL_PARTS) if have_labels else [metric]
        matches, totals = np.zeros((2, len(_SCOPES), len(gold)))
        for number, (outline, predicted) in enumerate(zip(outlines, predictions, strict=True)):
            by_scope = zip(_by_scope(outline, outline["gold"]), _by_scope(outline, predicted), strict=True)
            for scope, (right, guess) in enumerate(by_scope):
                matches[scope, number], totals[scope, number] = len(right & guess), len(right) + len(guess)
        terms = {name: (2 * matches[scope], totals[scope]) for scope, name in enumerate(_SCOPES)}
        return Scores(
            {name: self.main_score(name, gold, predictions, sums) for name in names},
            ratios({scope: term for scope, term in terms.items() if term[1].any()}, sums),
        )

    def part_sizes(self, outlines: Outlines) -> Counter[str]:
        sizes: Counter[str] = Counter()
        for outline in outlines:
            sizes.update(dict(zip(_SCOPES, map(len, _by_scope(outline, outline["gold"])), strict=True)))
        return sizes

    def weight(self, gold: Tree) -> int:
        return len(gold)

    def trivial_rules(self, outlines: Outlines, train: Counter[str]) -> Rules:
        """Sentence-first branches right over the sentences, and then within each."""
        right_branching, sentence_first = [], []
        for outline in outlines:
            gaps, ends = range(len(outline["gold"])), set(outline["sentence_ends"])
            right_branching.append(split_at_highest([0] * len(gaps)))
            sentence_first.append(split_at_highest([gap in ends for gap in gaps]))
        yield "right_branching", right_branching
        yield "sentence_first", sentence_first

    def trivial_score(
        self, train: Sequence[DiscourseTree], examples: Sequence[DiscourseTree]
    ) -> tuple[str, float]:
        gold = [example.constituents for example in examples]
        right_branching = [split_at_highest([0] * len(tree)) for tree in gold]
        return "right-branching", float(self.main_score("span_f1", gold, right_branching, whole_sample)[0])


def label_of(node: Constituent) -> str:
    """A constituent's nuclearity and relation as one class."""
    return f"{node[2]} {node[3]}"


def _checked_constituent(node: object, unit_count: int) -> tuple[Any, ...]:
    if isinstance(node, str) or not isinstance(node, Sequence) or len(node) not in (2, 4):
        raise Malformed(
            f"a constituent must be [start, end] or [start, end, nuclearity, relation], but is {shown(node)}"
        )
    start, end = (whole_number(number, "constituents") for number in node[:2])
    if not 0 <= start < end <= unit_count:
        raise Malformed(
            f"the constituent {[start, end]} must lie within [0, {unit_count}]: units count from 0, and the end is "
            f"the one after the last"
        )
    if len(node) == 2:
        return start, end
    nuclearity = str(node[2]).strip().upper()
    if nuclearity not in NUCLEARITIES:
        raise Malformed(f"a nuclearity must be NS, SN or NN, but is {shown(node[2])}")
    return start, end, nuclearity, checked_label(node[3], "relation")


def _matches(metric: str, gold: Sequence[Tree], predictions: Sequence[Tree]) -> Doubles:
    """For each document, how many of its constituents the prediction has."""
    parts, matches = PARSEVAL_PARTS[metric], []
    for trees in zip(gold, predictions, strict=True):
        right, guess = ({tuple(node[part] for part in parts) for node in tree} for tree in trees)
        matches.append(len(right & guess))
    return np.array(matches, dtype=float)


def _by_scope(outline: Outline, tree: Tree) -> tuple[set[tuple[int, int]], set[tuple[int, int]]]:
    """The constituents that lie within one sentence, and the others."""
    ends, within, across = outline["sentence_ends"], set(), set()
    for start, end, *_ in tree:
        if bisect_left(ends, start) == bisect_left(ends, end - 1):
            within.add((start, end))
        else:
            across.add((start, end))
    return within, across


_CUES = "the edges, lengths and overlap of the units beside each gap, and its place in the document"
SHAPE = Shape("tree", "tree", TreeReader(), TreeItems(), TreeDecoder(), TreeMetrics(_CUES))
