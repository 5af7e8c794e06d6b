"""The examples of the shape ``link``: a document, some spans of it, and which span points at which.

A reader of a file makes one row for each document, and hands it to ``LinkReader().parse``::

    {
        "text": "Ann saw Bo . She waved .",
        "spans": [[0, 3], [8, 10], [13, 16]],
        "links": [[2, 0]],
        "structure": "chains",
        "span_attributes": {"kind": ["name", "name", "pronoun"], "head_word": ["Ann", "Bo", "She"]},
        "doc": "story 1",
    }

``spans``
    The characters of each mention, unit or turn: its first, and the one after its last. Spans may overlap and nest,
    and one with gaps is ``[start, end, start, end]``. Each needs some text. They may come in any order: parsing sorts
    them by their start, the longer first, and renumbers the rest of the row.
``links``
    ``[item, head]`` or ``[item, head, label]``, which count spans from 0. The item is the anaphor or the dependent,
    and the head is its antecedent, anchor or parent. Either all links have a label or none has. A span without a
    link has no head: there is no artificial root, and a tree's root has no link.
``structure``
    What the links form, which decides how they are predicted and scored. A dataset has one.

    - ``chains``: coreference. Spans that links connect are one entity, and any earlier mention of it is a right
      antecedent. Parsing relinks each mention to the nearest of those. ``chain_links`` makes the links from ids.
    - ``anchors``: bridging. Few spans have a head, and the question is which head each of those has.
    - ``tree``: every span has one head, but for the root. A document may have several roots.
    - ``graph``: a span has any number of heads, as the turns of a dialogue have.

    Where rows do not say, ``LinkReader.for_task`` settles it.
``span_attributes``
    For each name, a value or null for each span. ``--by NAME`` groups the items by any of them. These do more:

    - ``kind``: of a mention, ``pronoun``, ``name`` or ``noun``.
    - ``head_word``: of a mention, for the baselines. Without it they compare whole spans.
    - ``speaker``: gives ``--by speaker_change``, and is a cue of the surface baseline.
    - ``entity``: outside of chains, a link to one mention of an entity is as right as a link to any other.

A model reads ``text`` in the same windows as for ``segmentation`` and ``tree``. Tasks whose text is spelled alike,
to the character, share that one pass.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

from discourse_probe.grouping import grouped
from discourse_probe.log import counted
from discourse_probe.tasks.attributes import attribute_text
from discourse_probe.tasks.examples import Example, Splits
from discourse_probe.tasks.fields import (
    Malformed,
    Row,
    checked_label,
    checked_text,
    shown,
    some_labels,
    whole_number,
)
from discourse_probe.tasks.items import Address
from discourse_probe.tasks.link_candidates import (
    ANCHORS,
    CANDIDATES,
    CHAINS,
    GRAPH,
    TREE,
    GoldLinks,
    Link,
    candidates_before,
    candidates_in_words,
    entities_of,
    first_alike,
    points_back,
)
from discourse_probe.tasks.places import Place, checked_span, document_text
from discourse_probe.tasks.reading import Reader

KIND, HEAD_WORD, SPEAKER, ENTITY = "kind", "head_word", "speaker", "entity"
PRONOUN, NAME, NOUN = "pronoun", "name", "noun"

SpanAttributes = Mapping[str, Sequence[str | None]]

_STRUCTURES = (CHAINS, ANCHORS, TREE, GRAPH)
_TASK_STRUCTURES = {"coreference": CHAINS, "bridging": ANCHORS}


@dataclass(frozen=True, slots=True)
class Linked(Example):
    text: str
    spans: tuple[tuple[int, ...], ...]
    """In the order of the text. Each is a start and an end, or several such."""
    links: tuple[tuple[Any, ...], ...]
    """In the order of their items, and then of their heads. No two join the same item to the same head."""
    doc: str | None = None
    structure: str | None = None
    span_attributes: SpanAttributes | None = field(default=None, hash=False)

    @property
    def texts(self) -> tuple[str, ...]:
        return (self.text,)

    def identity(self) -> object:
        return [self.text, self.spans]

    def place_of_spans(self) -> Place:
        runs = tuple(tuple(zip(span[::2], span[1::2], strict=True)) for span in self.spans)
        return Place(document_text(self.text), runs)

    def span_values(self, name: str) -> Sequence[str | None]:
        """One attribute of each span. All are None if the example lacks it."""
        return (self.span_attributes or {}).get(name) or [None] * len(self.spans)


class LinkReader(Reader):
    """Each span is pooled from the pass over its document."""

    fields = ("text", "spans", "links")
    optional_fields = ("structure", "span_attributes")
    list_fields = ("spans", "links")
    is_document = True

    def _example(self, row: Row, doc: str | None) -> Linked:
        text = checked_text(row["text"], "text")
        spans = [_checked_span(span, text) for span in _checked_list(row["spans"], "spans")]
        if not spans:
            raise Malformed('"spans" is empty')
        links = [_checked_link(link, len(spans)) for link in _checked_list(row["links"], "links")]
        if len(set(map(len, links))) > 1:
            raise Malformed("only some of the links have a label")
        order = sorted(range(len(spans)), key=lambda number: (spans[number][0], -spans[number][-1]))
        new_numbers = {old: new for new, old in enumerate(order)}
        by_ends: dict[tuple[int, int], tuple[Any, ...]] = {}
        for item, head, *label in links:
            ends = new_numbers[item], new_numbers[head]
            by_ends.setdefault(ends, (*ends, *label))
        attributes = {}
        for name, values in _checked_attributes(row.get("span_attributes"), len(spans)).items():
            attributes[name] = [values[old] for old in order]
        in_order = tuple(spans[old] for old in order)
        example = Linked(text, in_order, tuple(sorted(by_ends.values())), doc, None, attributes or None)
        structure = str(row.get("structure") or "").strip().lower()
        return with_structure(example, structure) if structure else example

    def for_task(self, task: str, splits: Splits) -> Splits:
        """A dataset's examples, all with a structure.

        Those that name none take that of the others, or else of the task. Failing that, they are trees if every
        document is one tree, and otherwise graphs.
        """
        examples = _as_linked(chain(*splits.values()))
        named = _structures(examples)
        if len(named) > 1:
            raise Malformed(f'a dataset has one "structure", but its rows have {" and ".join(named)}')
        structure = named[0] if named else _TASK_STRUCTURES.get(task)
        structure = structure or (TREE if all(map(_is_one_tree, examples)) else GRAPH)

        def settled(example: Any) -> Example:
            return example if example.structure else with_structure(example, structure)

        return {split: list(map(settled, splits[split])) for split in splits}

    def answer(self, example: Linked, address: Address) -> GoldLinks:
        return gold_of(example)

    def stand_in_answer(self, row: Row) -> object:
        return []

    def obstacle(self, train: Sequence[Linked]) -> str | None:
        if not any(example.links for example in train):
            return "no training document has a link"
        if len({len(example.links[0]) for example in train if example.links}) > 1:
            return "only some of the training documents have labels on their links"
        if len(structures := _structures(train)) > 1:
            return f"one probe cannot learn links of the structures {' and '.join(structures)} together"
        return None

    def doubts(self, splits: Splits) -> list[str]:
        train, test = (list(map(gold_of, _as_linked(splits[split]))) for split in ("train", "test"))
        if not train:
            return []
        notes, structure = [], train[0]["structure"]
        if others := sorted({gold["structure"] for gold in test} - {structure}):
            notes.append(
                f"The probe predicts the structure {structure}, and test has {' and '.join(others)}."
            )
        before = candidates_before(structure)
        offsets = [link[1] - link[0] for gold in test for link in nearest_links(gold)]
        if beyond := sum(not -before <= offset <= CANDIDATES - before for offset in offsets):
            notes.append(
                f"A span's candidates are {candidates_in_words(structure)}. Of the {len(offsets):,} test spans that "
                f"have a head, {beyond:,} ({beyond / len(offsets):.2%}) have it elsewhere, and count as wrong."
            )
        known = label_counts(train)
        unseen = Counter({label: count for label, count in label_counts(test).items() if label not in known})
        if known and unseen:
            count = counted(unseen.total(), "test link")
            notes.append(
                f"Train lacks the label of {count} ({some_labels(unseen)}), which lowers the labelled score."
            )
        return notes

    def categories(self, example: Linked) -> list[str]:
        """Each link's label, or else whether each span has a head."""
        unlinked = ["no link"] * (len(example.spans) - len({link[0] for link in example.links}))
        return [link[2] if len(link) > 2 else "link" for link in example.links] + unlinked

    def reads_spans(self, in_context: bool) -> bool:
        return True

    def place_of(self, example: Linked) -> Place:
        return example.place_of_spans()


def gold_of(example: Linked) -> GoldLinks:
    structure, count = example.structure or GRAPH, len(example.spans)
    gold = GoldLinks(structure=structure, spans=count, links=list(map(list, example.links)))
    if structure == CHAINS:
        gold["entities"] = connected(count, example.links)
    elif any(example.span_values(ENTITY)):
        gold["entities"] = first_alike(example.span_values(ENTITY))
    return gold


def label_counts(answers: Iterable[GoldLinks]) -> Counter[str]:
    return Counter(link[2] for gold in answers for link in gold["links"] if len(link) > 2)


def nearest_links(gold: GoldLinks) -> list[Link]:
    """For each span that has a head, its link to the nearest right one. An antecedent is an earlier one if any is."""
    entities, looks_back = entities_of(gold), points_back(gold["structure"])
    mentions = grouped(range(gold["spans"]), entities.__getitem__)
    nearest: dict[int, tuple[tuple[bool, int], Link]] = {}
    for item, head, *label in gold["links"]:
        alike = mentions[entities[head]]
        place = bisect_left(alike, item)
        for other in alike[max(0, place - 1) : place + 2]:
            farness = looks_back and other > item, abs(other - item)
            if other != item and (item not in nearest or farness < nearest[item][0]):
                nearest[item] = farness, (item, other, *label)
    return [link for _, link in nearest.values()]


def with_structure(example: Linked, structure: str) -> Linked:
    """The example as one of this structure. Raises ``Malformed`` if its links do not form one."""
    if structure not in _STRUCTURES:
        raise Malformed(f'"structure" must be one of {", ".join(_STRUCTURES)}, but is {shown(structure)}')
    links = example.links
    if structure == CHAINS:
        if len({link[2:] for link in links}) > 1:
            raise Malformed(
                'the links of chains all mean "the same entity", but these have several labels. Leave the labels '
                'out, or give the "structure" graph'
            )
        links = tuple(chain_links(connected(len(example.spans), links)))
    if structure == TREE and (obstacle := _tree_obstacle(example)):
        raise Malformed(f'{obstacle}, so the links are no tree. Give the "structure" graph')
    return replace(example, links=links, structure=structure)


def chain_links(entities: Iterable[Hashable]) -> list[tuple[int, int]]:
    """From each mention's entity, the links of each mention to the one of its entity before it."""
    latest: dict[Hashable, int] = {}
    links = []
    for mention, entity in enumerate(entities):
        if entity in latest:
            links.append((mention, latest[entity]))
        latest[entity] = mention
    return links


def connected(span_count: int, links: Iterable[Link]) -> list[int]:
    """For each span, the first of the spans that links connect it with, in either direction."""
    parents = list(range(span_count))

    def first_of(span: int) -> int:
        while parents[span] != span:
            parents[span] = parents[parents[span]]
            span = parents[span]
        return span

    for link in links:
        first, later = sorted((first_of(link[0]), first_of(link[1])))
        parents[later] = first
    return list(map(first_of, range(span_count)))


def _as_linked(examples: Iterable[Example]) -> list[Linked]:
    return [example for example in examples if isinstance(example, Linked)]


def _structures(examples: Iterable[Linked]) -> list[str]:
    return sorted({example.structure for example in examples if example.structure})


def _tree_obstacle(example: Linked) -> str | None:
    for item, count in Counter(link[0] for link in example.links).most_common(1):
        if count > 1:
            return f"the span {list(example.spans[item])} has {count} heads"
    roots = len(example.spans) - len(example.links)
    return (
        "the links form a cycle" if len(set(connected(len(example.spans), example.links))) > roots else None
    )


def _is_one_tree(example: Linked) -> bool:
    return len(example.links) == len(example.spans) - 1 and not _tree_obstacle(example)


def _checked_list(value: object, name: str) -> Sequence[Any]:
    if not isinstance(value, list | tuple):
        raise Malformed(f'"{name}" must be a list, but is {shown(value)}')
    return value


def _checked_span(span: object, text: str) -> tuple[int, ...]:
    runs = checked_span(span, "spans", text)
    if not any(text[start:end].strip() for start, end in runs):
        raise Malformed(f"the span {shown(span)} holds no text")
    return tuple(chain(*runs))


def _checked_link(link: object, span_count: int) -> tuple[Any, ...]:
    if not isinstance(link, list | tuple) or len(link) not in (2, 3):
        raise Malformed(f"a link must be [item, head] or [item, head, label], but is {shown(link)}")
    item, head = (whole_number(number, "links") for number in link[:2])
    if not (0 <= item < span_count and 0 <= head < span_count):
        raise Malformed(
            f"the link {[item, head]} must join two of the spans 0 to {span_count - 1}. A span without a head has "
            f"no link"
        )
    if item == head:
        raise Malformed(f"the link {[item, head]} joins a span to itself. A span without a head has no link")
    return (item, head) if len(link) == 2 or link[2] is None else (item, head, checked_label(link[2]))


def _checked_attributes(attributes: object, span_count: int) -> dict[str, list[str | None]]:
    """The attributes that any span has."""
    if attributes in (None, ""):
        return {}
    if not isinstance(attributes, Mapping):
        raise Malformed(f'"span_attributes" must be an object of lists, but is {shown(attributes)}')
    checked = {}
    for name, values in attributes.items():
        if values is not None and len(_checked_list(values, name)) != span_count:
            raise Malformed(
                f'"{name}" must hold one for each of the {span_count} spans, but holds {len(values)}'
            )
        texts = list(map(attribute_text, values or ()))
        if any(texts):
            checked[checked_label(name, "span_attributes")] = texts
    return checked
