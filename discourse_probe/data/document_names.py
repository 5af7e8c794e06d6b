"""The documents of examples that have no ``doc``: from a column that plainly names them, or from their files."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from discourse_probe.data.formats.columns import document_column
from discourse_probe.data.formats.contents import SourceFile, document_name
from discourse_probe.errors import DprobeError
from discourse_probe.files.digests import digest
from discourse_probe.files.remarks import Remarks
from discourse_probe.grouping import grouped
from discourse_probe.tasks import SPLITS, shape_of
from discourse_probe.tasks.examples import Example

_SHARD = re.compile(r"(?i).*\d-of-\d.*|(part|shard|chunk|batch|fold)[\W_]*\d.*")
_MANY = 10
"""From this many groups on, they are documents and not kinds of something, such as genres."""
_LONGEST_NAME = 200


def name_documents(files: Sequence[SourceFile], remarks: Remarks) -> None:
    """Give the examples of the files their ``doc``, so that no split cuts through a document."""
    for task in dict.fromkeys(task for file in files for task in file.contents.examples):
        task_files = [file for file in files if task in file.contents.examples]
        examples = [example for file in task_files for example in file.contents.examples[task]]
        if all(map(_has_document, examples)):
            continue
        column = _document_column(examples, task_files[0].path)
        if column:
            remarks.add("Took the documents from the column", names=[column])
        elif shape_of(task).reading.is_trained_on and _files_are_documents(task_files, task):
            remarks.add("Took each file for a document")
        else:
            continue
        stems = Counter(map(document_name, {file.path for file in task_files}))
        for file in task_files:
            stem = document_name(file.path)
            file_name = stem if stems[stem] == 1 else f"{file.path.parent.name}/{stem}"
            file.contents.examples[task] = [
                _in_document(example, example.attributes.get(column) if column else file_name)
                for example in file.contents.examples[task]
            ]


def _has_document(example: Example) -> bool:
    """Whether a file names an example's document. One with only spans is named for its text, maybe a paragraph."""
    return bool(example.doc) and not (example.place and example.doc == example.place.document.key[:16])


def _in_document(example: Any, name: str | None) -> Any:
    if not name or _has_document(example):
        return example
    return replace(example, doc=name if len(name) <= _LONGEST_NAME else digest(name)[:16])


def _document_column(examples: Sequence[Example], path: Path) -> str | None:
    """The attribute that names documents. Of several it is the one that holds the others, as books hold chapters."""
    doubts = {}
    for column in dict.fromkeys(name for example in examples for name in example.attributes):
        if doubt := document_column(column):
            groups = _groups(examples, column)
            numbers_rows = doubt.may_name_parts and all(len(group) == 1 for group in groups)
            if not numbers_rows and _can_be_documents(groups, _MANY if doubt.is_bare else len(SPLITS)):
                doubts[column] = doubt
    least_doubt = min(doubts.values(), default=None)
    likeliest = [column for column in doubts if doubts[column] == least_doubt]
    for rivals in (list(doubts), likeliest):
        for column in rivals:
            if all(_holds(column, other, examples) for other in rivals):
                return column
    if likeliest:
        raise DprobeError(
            f"{path}: several columns name documents ({', '.join(likeliest)}), and they cut across each other. "
            f"Choose one with --column doc=NAME."
        )
    return None


def _groups(examples: Sequence[Example], column: str) -> list[list[Example]]:
    with_column = (example for example in examples if column in example.attributes)
    return list(grouped(with_column, lambda example: example.attributes[column]).values())


def _holds(outer: str, inner: str, examples: Sequence[Example]) -> bool:
    """Whether each group of one column lies within a group of another."""
    groups = _groups(examples, inner)
    return all(len({example.attributes.get(outer) for example in group}) == 1 for group in groups)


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
