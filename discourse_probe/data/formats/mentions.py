"""The mentions of a document, whatever its file format, and the examples that they give."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from discourse_probe.data.formats.contents import ByTask
from discourse_probe.data.formats.relation_attributes import FINE_LABEL
from discourse_probe.files.decoding import malformed
from discourse_probe.files.remarks import Remarks
from discourse_probe.grouping import grouped
from discourse_probe.tasks.link_candidates import ANCHORS, CHAINS
from discourse_probe.tasks.link_examples import ENTITY, Linked, chain_links
from discourse_probe.tasks.places import Run, Runs, document_text
from discourse_probe.tasks.spacing import from_words
from discourse_probe.tasks.span_examples import marked_spans

COREFERENCE, BRIDGING, INFSTAT, ENTITY_TYPE = MENTION_TASKS = (
    "coreference",
    "bridging",
    "infstat",
    "entity-type",
)
OTHER_KIND = "other"
"""The kind of a mention whose head is a verb, a number or the like."""
_BRACKET = re.compile(r"\(([^()|]+)(\)?)|([^()|]+)\)|\|")
_STATUSES = {"giv": "given", "old": "given", "new": "new", "acc": "accessible", "med": "accessible"}


@dataclass(eq=False)
class Mention:
    line: int
    entity: str | None
    """None where the file marks only a span and its type."""
    ranges: list[range] = field(default_factory=list)
    """The numbers of its tokens in the document. It has several ranges if it has gaps."""
    entity_type: str | None = None
    infstat: str | None = None
    anchors: list[str] = field(default_factory=list)
    """The entities that it bridges to."""
    attributes: dict[str, str] = field(default_factory=dict)


def brackets(path: Path, line: int, cell: str) -> Iterator[tuple[str, bool, bool]]:
    """What stands within each bracket of a cell such as ``(1(2)3)``, whether it opens, and whether it closes."""
    if _BRACKET.sub("", cell):
        raise malformed(
            path, line, f"expected the brackets of mentions, as in (1, (2) or 1), but found {cell[:40]!r}"
        )
    for opened, closing, closed in _BRACKET.findall(cell):
        if opened or closed:
            yield opened or closed, bool(opened), bool(closing or closed)


class OpenMentions:
    """Matches each closing bracket with the last opening one of the same id."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stacks: dict[str, list[tuple[Mention, int]]] = {}

    def open(self, bracket_id: str, mention: Mention, first_token: int) -> None:
        self._stacks.setdefault(bracket_id, []).append((mention, first_token))

    def close(self, bracket_id: str, last_token: int, line: int) -> Mention:
        if not self._stacks.get(bracket_id):
            raise malformed(self._path, line, f"a mention of {bracket_id!r} closes here, but none is open")
        mention, first_token = self._stacks[bracket_id].pop()
        mention.ranges.append(range(first_token, last_token + 1))
        return mention

    def check_all_closed(self) -> None:
        for bracket_id, stack in self._stacks.items():
            for mention, _ in stack:
                raise malformed(self._path, mention.line, f"a mention of {bracket_id!r} is never closed")


def token_runs(forms: Sequence[str], text: str) -> list[Run | None] | None:
    """The characters of each token in a text that spaces them in any way. A token without a form has none.

    It is None for another text. GUM's files spell a few words differently, so one letter in a hundred may differ.
    """
    spellings = ["".join(form.split()) for form in from_words(forms)]
    places = [place for place, character in enumerate(text) if not character.isspace()]
    letters, text_letters = "".join(spellings), "".join(text.split())
    if len(letters) != len(places):
        return None
    if letters != text_letters and 100 * sum(map(str.__ne__, letters, text_letters)) > len(letters):
        return None
    runs: list[Run | None] = []
    first = 0
    for spelling in spellings:
        runs.append((places[first], places[first + len(spelling) - 1] + 1) if spelling else None)
        first += len(spelling)
    return runs


def mention_examples(
    path: Path,
    doc: str,
    text: str,
    tokens: Sequence[Run | None],
    mentions: Sequence[Mention],
    remarks: Remarks,
) -> ByTask:
    """A document's examples, of each task that its mentions are annotated for."""
    spans = {mention: span for mention in mentions if (span := _span(mention, tokens))}
    remarks.add(
        "Left out {} without words, such as dropped pronouns", "mention", path, len(mentions) - len(spans)
    )
    spans = dict(sorted(spans.items(), key=lambda item: (item[1][0][0], -item[1][-1][1])))
    examples = _labelled_spans(path, doc, text, spans, remarks)
    referring = [mention for mention in spans if mention.entity]
    if not referring:
        return examples
    flat_spans = tuple(sum(spans[mention], ()) for mention in referring)
    entities = [mention.entity for mention in referring]
    attributes = {}
    for name in dict.fromkeys(name for mention in referring for name in mention.attributes):
        attributes[name] = [mention.attributes.get(name) for mention in referring]
    chains = Linked(text, flat_spans, tuple(chain_links(entities)), doc, CHAINS, attributes or None)
    examples[COREFERENCE] = [chains]
    if bridges := _bridges(referring):
        with_entities = {**attributes, ENTITY: entities}
        examples[BRIDGING] = [
            replace(chains, links=bridges, structure=ANCHORS, span_attributes=with_entities)
        ]
    lost = sum(len(set(mention.anchors)) for mention in mentions) - len(bridges)
    remarks.add("Left out {} with no words at one end", "bridge", path, lost, task=BRIDGING)
    return examples


def _span(mention: Mention, tokens: Sequence[Run | None]) -> Runs:
    runs = []
    for numbers in mention.ranges:
        filled = list(filter(None, tokens[numbers.start : numbers.stop]))
        if filled:
            runs.append((filled[0][0], filled[-1][1]))
    return tuple(runs)


def _labelled_spans(path: Path, doc: str, text: str, spans: dict[Mention, Runs], remarks: Remarks) -> ByTask:
    document = document_text(text)
    examples: ByTask = {}
    for mention, span in spans.items():
        status = _STATUSES.get((mention.infstat or "")[:3].lower())
        if mention.infstat and not status:
            cause = "Left out of infstat {} with a status that is not given, new or accessible"
            remarks.add(cause, "mention", path, names=[mention.infstat], task=INFSTAT)
        if not status and not mention.entity_type:
            continue
        marked = marked_spans(document, [span], mention.entity_type or "", doc, mention.attributes)
        if mention.entity_type:
            examples.setdefault(ENTITY_TYPE, []).append(marked)
        if status:
            attributes = {**marked.attributes, FINE_LABEL: str(mention.infstat)}
            examples.setdefault(INFSTAT, []).append(replace(marked, label=status, attributes=attributes))
    return examples


def _bridges(mentions: Sequence[Mention]) -> tuple[tuple[int, int], ...]:
    """Each anaphor's link to the last mention of its anchor before it, or else to the first."""
    by_entity = grouped(range(len(mentions)), lambda number: mentions[number].entity)
    links = set()
    for number, mention in enumerate(mentions):
        for anchor in mention.anchors:
            if candidates := by_entity.get(anchor):
                links.add((number, candidates[max(0, bisect_left(candidates, number) - 1)]))
    return tuple(sorted(links))
