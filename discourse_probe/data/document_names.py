"""The documents of examples that have no ``doc``: from a column that plainly names them, or from their files."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from discourse_probe.data.formats.contents import SourceFile, document_name
from discourse_probe.files.digests import digest
from discourse_probe.files.remarks import Remarks
from discourse_probe.tasks import SPLITS
from discourse_probe.tasks.examples import Example

_DOCUMENT = (
    "doc|document|file|article|story|essay|paper|book|novel|abstract|report|transcript|interview|meeting|"
    "conversation|conv|convo|dialog|dialogue|dial|dlg|chat|thread|discussion|debate"
)
_DOCUMENT_WITH_ID = f"{_DOCUMENT}|text|passage|chapter|page|post|review|speech|talk|episode|session|recording"
_ID = "id|uid|uuid|idx|index|no|nr|num|number|key|name|title|path|url"
_ID_COLUMN = re.compile(rf"(.* )?({_DOCUMENT_WITH_ID}) ?({_ID})|((source|src|input) ?)?(doc|file)|fname|pmid")
_BARE_COLUMN = re.compile(rf"((source|src|input) ?)?({_DOCUMENT})|url")
_SHARD = re.compile(r"(?i).*\d-of-\d.*|(part|shard|chunk|batch|fold)[\W_]*\d.*")
_MANY = 10
"""So many values cannot be the kinds of something, as "article" may have the, a and an, or files the genres."""
_LONGEST_NAME = 200


def name_documents(files: Sequence[SourceFile], remarks: Remarks) -> None:
    """Give the examples of the files their ``doc``, so that no split cuts through a document."""
    for task in dict.fromkeys(task for file in files for task in file.contents.examples):
        task_files = [file for file in files if task in file.contents.examples]
        examples = [example for file in task_files for example in file.contents.examples[task]]
        if all(map(_has_document, examples)):
            continue
        column = _document_column(examples)
        if column:
            remarks.add("Took the documents from the column", names=[column])
            for file in task_files:
                file.contents.examples[task] = [
                    _in_document(example, example.attributes.get(column))
                    for example in file.contents.examples[task]
                ]
        elif _files_are_documents(task_files, task):
            remarks.add("Took each file for a document")
            stems = Counter(map(document_name, {file.path for file in task_files}))
            for file in task_files:
                name = document_name(file.path)
                name = name if stems[name] == 1 else f"{file.path.parent.name}/{name}"
                file.contents.examples[task] = [
                    _in_document(example, name) for example in file.contents.examples[task]
                ]


def _has_document(example: Example) -> bool:
    """Whether a file names an example's document. One with only spans is named for its text, maybe a paragraph."""
    return bool(example.doc) and not (example.place and example.doc == example.place.document.key[:16])


def _in_document(example: Any, name: str | None) -> Any:
    if not name or _has_document(example):
        return example
    return replace(example, doc=name if len(name) <= _LONGEST_NAME else digest(name)[:16])


def _document_column(examples: Sequence[Example]) -> str | None:
    """The attribute that names documents. Of several it is that of the largest, as books before chapters."""
    document_counts = {}
    for column in dict.fromkeys(name for example in examples for name in example.attributes):
        words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", column)).lower()
        is_id = _ID_COLUMN.fullmatch(words)
        if is_id or _BARE_COLUMN.fullmatch(words):
            members: dict[str | None, list[Example]] = {}
            for example in examples:
                members.setdefault(example.attributes.get(column), []).append(example)
            members.pop(None, None)
            if _can_be_documents(list(members.values()), len(SPLITS) if is_id else _MANY):
                document_counts[column] = len(members)
    return min(document_counts, key=document_counts.__getitem__, default=None)


def _files_are_documents(files: Sequence[SourceFile], task: str) -> bool:
    """Whether the files that are to be divided have a document each, and are not the numbered parts of a table."""
    divided = [file for file in files if file.split in (None, "train")]
    if any(_SHARD.fullmatch(file.path.stem) for file in divided):
        return False
    minimum = len(SPLITS) if all(file.contents.sentence_blocks for file in divided) else _MANY
    return _can_be_documents([file.contents.examples[task] for file in divided], minimum)


def _can_be_documents(groups: Sequence[Sequence[Example]], minimum: int) -> bool:
    """Whether groups can fill the splits. Those that are the classes, as pos.txt and neg.txt, cannot."""
    labels = [{label for example in group for label in example.classes} for group in groups]
    are_classes = all(len(group) == 1 for group in labels) and len(set().union(*labels)) == len(groups)
    return len(groups) >= minimum and not are_classes
