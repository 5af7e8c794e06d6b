"""Spelling and grouping the labels of pairs, trees and links.

Labels that differ only in letter case, spacing, Unicode form or a final period are one class.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from discourse_probe.config.reading import Reading
from discourse_probe.data.formats.relation_attributes import FINE_LABEL
from discourse_probe.data.formats.relations import is_rst_dt_document, rst_dt_class
from discourse_probe.errors import DprobeError
from discourse_probe.files.remarks import Remarks
from discourse_probe.grouping import grouped
from discourse_probe.tasks.attributes import with_attributes
from discourse_probe.tasks.constituents import UNATTACHED
from discourse_probe.tasks.examples import Example, Splits
from discourse_probe.tasks.link_examples import Linked
from discourse_probe.tasks.pair import Pair
from discourse_probe.tasks.tags import Tagged
from discourse_probe.tasks.tree import DiscourseTree

_SPAN_TAG = re.compile(r"([BIESLUM][-_])(.+)")
_COMMON_SHARE = 0.25


def tidy_labels(task: str, splits: Splits, treebank: bool, reading: Reading, remarks: Remarks) -> Splits:
    """Spell each label one way, and group a treebank's relations and rare connectives."""
    if not treebank:  # RST-DT tells its multinuclear relations by their capitals
        splits = _with_usual_spellings(splits, remarks)
    examples = list(chain(*splits.values()))
    if task == "connective" and treebank:
        counts = Counter(label for example in splits["train"] for label in example.classes)
        return {split: list(with_rare_as_other(splits[split], counts, reading.rare)) for split in splits}
    renamed = {}
    if task == "nuclearity":
        renamed = {label: _nuclearity(label) for example in examples for label in _labels(example)}
    if task in ("relation", "tree", "attachment") and treebank and not reading.fine_relations:
        renamed = _rst_dt_classes(examples, remarks)
    if not renamed:
        return splits
    return {split: [_renamed(_with_fine_label(item), renamed) for item in splits[split]] for split in splits}


def _with_usual_spellings(splits: Splits, remarks: Remarks) -> Splits:
    examples = list(chain(*splits.values()))
    counts = Counter(label for example in examples for label in _labels(example))
    are_tags = any(isinstance(example, Tagged) for example in examples[:1])
    spellings = usual_tag_spellings(counts) if are_tags else usual_spellings(counts)
    if not spellings:
        return splits
    changes = [f"{label} as {spelling}" for label, spelling in spellings.items()]
    remarks.add("Read labels that differ only in case or spacing as one", names=changes, warn=True)
    return {split: [_renamed(example, spellings) for example in splits[split]] for split in splits}


def _rst_dt_classes(examples: Sequence[Example], remarks: Remarks) -> dict[str, str]:
    """Each relation's class, or none. GUM and PCC share some of RST-DT's names, so it takes all of them to tell."""
    documents: dict[str, str | None] = {}
    for example in examples:
        for label in _labels(example):
            documents.setdefault(label, example.doc)
    strangers = [label for label in documents if not rst_dt_class(label)]
    if not strangers:
        remarks.add("Grouped the relations into RST-DT's 18 classes; --fine-relations keeps them apart")
        return {label: rst_dt_class(label) or label for label in documents}
    if all(is_rst_dt_document(example.doc) for example in examples):
        raise DprobeError(
            f"{documents[strangers[0]]} has the relation {strangers[0]!r}, which is in none of RST-DT's 18 "
            f"classes. Correct it, or keep the relations as they are with --fine-relations."
        )
    return {}


def _labels(example: Example) -> Sequence[str]:
    """A pair's label, or the relations of a tree or of links."""
    if isinstance(example, Linked):
        return [link[2] for link in example.links if link[2:] and link[2] != UNATTACHED[1]]
    if isinstance(example, DiscourseTree):
        return [node[3] for node in example.constituents if node[3:] and node[3] != UNATTACHED[1]]
    return example.classes


def _renamed(example: Any, names: Mapping[str, str]) -> Any:
    """The example with new names for its label, its tags or its relations."""
    if isinstance(example, DiscourseTree):
        nodes = tuple((*node[:3], names.get(node[3], node[3])) for node in example.constituents)
        return replace(example, constituents=nodes)
    if isinstance(example, Linked):
        links = tuple((*link[:2], *(names.get(label, label) for label in link[2:])) for link in example.links)
        return replace(example, links=links)
    if isinstance(example, Tagged):
        return replace(example, tags=tuple(names.get(tag, tag) for tag in example.tags))
    return replace(example, label=names.get(example.label, example.label))


def _with_fine_label(example: Example) -> Example:
    if isinstance(example, Pair) and rst_dt_class(example.classes[0]):
        return with_attributes(example, {FINE_LABEL: example.classes[0]})
    return example


def with_rare_as_other(pairs: Iterable[Example], counts: Counter[str], rare: int) -> Iterator[Example]:
    """Give the label ``other`` to the pairs whose label is rare. ``counts`` are those of the training split."""
    for pair in pairs:
        yield pair if counts[pair.classes[0]] > rare else _renamed(pair, {pair.classes[0]: "other"})


def _nuclearity(label: str) -> str:
    """NS, SN or NN, also where it is spelled out as in ``NUCLEAR SATELLITE``."""
    short = re.sub(r"[\W_]+", "", re.sub("NUCLE(AR|US)", "N", label.upper()).replace("SATELLITE", "S"))
    return short if short in ("NS", "SN", "NN") else label


def usual_spellings(counts: Counter[str]) -> dict[str, str]:
    """For each label that has a commoner spelling, that spelling."""
    variants = grouped(sorted(counts, key=lambda label: (-counts[label], label)), _loose)
    if len(variants) == 1:  # case is all that there is to learn
        return {}
    usual = {}
    for commonest, *rarer in variants.values():
        for label in rarer:
            if not _case_matters(commonest, label, counts):
                usual[label] = commonest
    return usual


def usual_tag_spellings(counts: Counter[str]) -> dict[str, str]:
    """The usual spellings of tags. ``B-per`` and ``I-PER`` get one type, or a span would end between them."""
    whole = usual_spellings(counts)
    spans = {tag: _SPAN_TAG.fullmatch(whole.get(tag, tag)) for tag in counts}
    type_counts = Counter({"": 1})  # so that a single type is still spelled one way
    for tag, span in spans.items():
        if span:
            type_counts[span[2]] += counts[tag]
    types = usual_spellings(type_counts)
    for tag, span in spans.items():
        if span and span[2] in types:
            whole[tag] = span[1] + types[span[2]]
    return {tag: spelling for tag, spelling in whole.items() if spelling != tag}


def _loose(label: str) -> str:
    visible = "".join(character for character in label if unicodedata.category(character) != "Cf")
    words = unicodedata.normalize("NFKC", visible).lower().split()
    return re.sub(r"(?<=\w)\.$", "", " ".join(words))


def _case_matters(commonest: str, other: str, counts: Counter[str]) -> bool:
    """Whether two spellings are codes, as M and m for major and minor, or Xx and xx for the shapes of words."""
    is_one_letter = commonest.isalpha() and len(set(commonest.lower())) == 1
    is_common = counts[other] >= _COMMON_SHARE * (counts[commonest] + counts[other])
    return is_one_letter and is_common and commonest.lower() == other.lower()
