"""The mentions in CoNLL-U, as CorefUD and GUM mark them: ``Entity``, ``Bridge`` and ``SplitAnte`` in MISC."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from discourse_probe.data.formats.conllu import (
    FORM,
    HEAD,
    ID,
    MISC,
    UPOS,
    TokenLine,
    features,
    token_documents,
)
from discourse_probe.data.formats.contents import PARAGRAPH_MARK, ByTask
from discourse_probe.data.formats.mentions import (
    COREFERENCE,
    OTHER_KIND,
    Mention,
    OpenMentions,
    brackets,
    mention_examples,
    token_runs,
)
from discourse_probe.files.decoding import malformed
from discourse_probe.files.remarks import Remarks
from discourse_probe.tasks.link_examples import HEAD_WORD, KIND, NAME, NOUN, PRONOUN, SPEAKER

_FIELDS = re.compile(r"#\s*global\.Entity\s*=\s*(\S+)")
_SPEAKER = re.compile(r"#\s*speaker(?:_id)?\s*=\s*(\S.*)")
_PART = re.compile(r"(.+)\[(\d{1,9})/(\d{1,9})\]")
_OLDER_NAMES = {"GRP": "eid", "entity": "etype"}
# Many treebanks tag possessive and demonstrative pronouns as determiners.
_KINDS = {"PRON": PRONOUN, "DET": PRONOUN, "PROPN": NAME, "NOUN": NOUN}


def declares_mentions(text: str) -> bool:
    return _FIELDS.search(text) is not None


class _Node(NamedTuple):
    """A word, or an empty node, which has no form."""

    form: str
    upos: str
    sentence: int
    id: str
    parent: str
    speaker: str | None


@dataclass
class MentionDocument:
    """One document of a file, with its mentions."""

    path: Path
    name: str
    forms: list[str]
    mentions: list[Mention]

    def examples(self, doc: str, text: str, remarks: Remarks) -> ByTask:
        """The examples whose spans count in a text of the same words. Another text gives none."""
        tokens = token_runs(self.forms, text)
        if tokens is None:
            remarks.add("Left out the mentions of {} whose words differ", "document", self.path, warn=True)
            return {}
        split_count = sum("split_antecedent" in mention.attributes for mention in self.mentions)
        cause = "Did not link {} to the parts of a split antecedent"
        remarks.add(cause, "mention", self.path, split_count, task=COREFERENCE)
        return mention_examples(self.path, doc, text, tokens, self.mentions, remarks)


def mention_documents(path: Path, text: str) -> Iterator[MentionDocument]:
    """Each document of a file. One that declares no fields has those of the document before."""
    field_names: Sequence[str] = ()
    for name, lines in token_documents(path, text, Remarks()):
        reader = _DocumentReader(path, field_names)
        for line in lines:
            reader.read(line)
        field_names = reader.field_names
        yield MentionDocument(path, name, [node.form for node in reader.nodes], reader.finished_mentions())


@dataclass
class _DocumentReader:
    path: Path
    field_names: Sequence[str]
    """What the parts of an opening bracket are, such as ``eid-etype-head-other``."""
    nodes: list[_Node] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._open = OpenMentions(self.path)
        self._heads: dict[Mention, str] = {}
        """The mentions, each with its head's place among its nodes from 1, if that is stated."""
        self._latest: dict[str, Mention] = {}
        self._awaited: dict[str, list[Mention]] = {}
        """The mentions with gaps, by the id of the part that each needs next."""
        self._sentence = 0
        self._speaker: str | None = None
        self._next_speaker: str | None = None

    def read(self, line: TokenLine) -> None:
        for comment in line.comments:
            if declared := _FIELDS.match(comment):
                self.field_names = [_OLDER_NAMES.get(name, name) for name in declared[1].split("-")]
            elif speaker := _SPEAKER.match(comment):
                self._next_speaker = speaker[1]
        cells = line.cells
        if cells[ID] == "1":
            self._sentence += 1
            self._speaker, self._next_speaker = self._next_speaker, None
        first = last = len(self.nodes)
        if "-" in cells[ID]:
            first_word, last_word = map(int, cells[ID].split("-"))
            last += last_word - first_word
        else:
            is_word = cells[ID].isdigit() and not PARAGRAPH_MARK.fullmatch(cells[FORM])
            form = cells[FORM] if is_word else ""
            self.nodes.append(_Node(form, cells[UPOS], self._sentence, cells[ID], cells[HEAD], self._speaker))
        if "Entity=" in cells[MISC] or "<" in cells[MISC]:
            self._read_misc(features(cells[MISC]), first, last, line.number)

    def _read_misc(self, misc: dict[str, str], first: int, last: int, line: int) -> None:
        if "Entity" in misc and not self.field_names:
            cause = (
                "no line above names the fields of Entity. Add one, as # global.Entity = eid-etype-head-other"
            )
            raise malformed(self.path, line, cause)
        for inside, opens, closes in brackets(self.path, line, misc.get("Entity", "")):
            values = inside.split("-")
            fields = dict(zip(self.field_names, values, strict=False))
            bracket_id = (fields.get("eid") if len(values) > 1 else None) or values[0]
            if opens:
                self._open.open(bracket_id, self._opened_mention(bracket_id, fields, line), first)
            if closes:
                self._note_next_part(bracket_id, self._open.close(bracket_id, last, line))
        for anchor, anaphor in self._related(misc, "Bridge", line):
            anaphor.anchors.append(anchor)
        for _, plural in self._related(misc, "SplitAnte", line):
            plural.attributes["split_antecedent"] = "yes"

    def _opened_mention(self, bracket_id: str, fields: dict[str, str], line: int) -> Mention:
        part = _PART.fullmatch(bracket_id)
        if part and int(part[2]) > 1:
            if not self._awaited.get(bracket_id):
                raise malformed(self.path, line, f"{bracket_id!r} continues a mention that has not begun")
            return self._awaited[bracket_id].pop()
        for pair in filter(None, fields.pop("other", "").split(",")):
            key, _, value = pair.partition(":")
            fields.setdefault(key, value)
        entity = part[1] if part else bracket_id
        entity_type, infstat = (
            unquote(fields.get(name, "")).strip("_") or None for name in ("etype", "infstat")
        )
        mention = Mention(line, entity if "eid" in fields else None, [], entity_type, infstat)
        self._heads[mention] = fields.get("head", "")
        self._latest[entity] = mention
        return mention

    def _note_next_part(self, bracket_id: str, mention: Mention) -> None:
        part = _PART.fullmatch(bracket_id)
        if part and int(part[2]) < int(part[3]):
            self._awaited.setdefault(f"{part[1]}[{int(part[2]) + 1}/{part[3]}]", []).append(mention)

    def _related(self, misc: dict[str, str], key: str, line: int) -> Iterator[tuple[str, Mention]]:
        """From ``e1<e2,e3<e2:part``, each entity on the left with the last mention of the one on the right."""
        for relation in misc[key].split(",") if key in misc else ():
            target, _, source = relation.partition("<")
            mention = self._latest.get(source.partition(":")[0])
            if not mention or mention.entity == target:
                cause = f"{key}={relation} must be A<B, where B has a mention by now and A is another entity"
                raise malformed(self.path, line, cause)
            yield target, mention

    def finished_mentions(self) -> list[Mention]:
        self._open.check_all_closed()
        for bracket_id, mentions in self._awaited.items():
            for mention in mentions:
                raise malformed(self.path, mention.line, f"a mention lacks its part {bracket_id!r}")
        for mention, stated_head in self._heads.items():
            nodes = list(chain(*(self.nodes[numbers.start : numbers.stop] for numbers in mention.ranges)))
            if head := _head(nodes, stated_head):
                mention.attributes[HEAD_WORD] = head.form
                if head.upos.strip("_"):
                    mention.attributes[KIND] = _KINDS.get(head.upos, OTHER_KIND)
            if speaker := next((node.speaker for node in nodes if node.form), None):
                mention.attributes[SPEAKER] = speaker
        return list(self._heads)


def _head(nodes: Sequence[_Node], stated: str) -> _Node | None:
    """The word that the file names, or else the first whose parent is outside the mention."""
    if stated.isdecimal() and 1 <= int(stated) <= len(nodes) and nodes[int(stated) - 1].form:
        return nodes[int(stated) - 1]
    words = [node for node in nodes if node.form]
    if len(words) == 1:
        return words[0]
    inside = {(word.sentence, word.id) for word in words}
    tops = [word for word in words if word.parent.isdigit() and (word.sentence, word.parent) not in inside]
    return min(tops, key=lambda word: word.upos == "PUNCT", default=None)
