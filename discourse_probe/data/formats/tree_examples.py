"""The examples that a discourse tree gives."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from discourse_probe.data.formats.contents import (
    ByTask,
    Contents,
    Document,
    FurtherTasks,
    document_name,
    is_blanked,
)
from discourse_probe.data.formats.dependencies import ATTACHMENT, attachment_example
from discourse_probe.data.formats.trees import Tree
from discourse_probe.files.remarks import Remarks
from discourse_probe.tasks.constituents import binarised
from discourse_probe.tasks.tree import DiscourseTree
from discourse_probe.tasks.units import Units


def add_tree(contents: Contents, tree: Tree, doc: str, remarks: Remarks, connectives: bool = False) -> None:
    """Add a text's pairs, its segmentation, and its tree and dependencies if it has any structure."""
    for pair, node in tree.pairs(doc):
        if pair is None:
            remarks.add("Skipped {} with no text on one side", "relation", tree.path)
        elif not node.has_name:
            remarks.add("Skipped {} without a name", "relation", tree.path)
        else:
            contents.add("nuclearity", pair)
            contents.add("relation", replace(pair, label=node.relation))
            if connectives and (marker := "-".join(node.markers or ())):
                contents.add("connective", replace(pair, label=marker, attributes={}))
    contents.add("segmentation", Units(tuple(tree.units), doc))
    constituents = list(tree.constituents())
    whole = [constituent for constituent in constituents if constituent]
    remarks.add(
        "Left out {} with a gap from the task tree", "constituent", tree.path, constituents.count(None)
    )
    if whole:
        contents.add("tree", DiscourseTree(tuple(tree.units), doc, binarised(len(tree.units), whole)))
    contents.further.append(FurtherTasks((ATTACHMENT,), partial(_attachment, tree, doc)))


def _attachment(tree: Tree, doc: str) -> ByTask:
    dependencies = list(tree.dependencies())
    return {ATTACHMENT: [attachment_example(tree.units, dependencies, doc)]} if dependencies else {}


def tree_contents(tree: Tree, remarks: Remarks, breaks: Iterable[int] = ()) -> Contents:
    """The contents of a file of one document. ``breaks`` are the units after which it marks a new paragraph."""
    if not tree.units or is_blanked("".join(tree.units)):
        cause = "blanked with underscores" if tree.units else "without text"
        remarks.add("Skipped {} " + cause, "document", tree.path)
        return Contents()
    name = document_name(tree.path).removesuffix(".out")
    ends = tree.paragraph_ends().union(breaks)
    text = "".join(unit + "\n\n" if place in ends else unit for place, unit in enumerate(tree.units))
    contents = Contents(documents=lambda: [Document(name, text)], treebank=True)
    add_tree(contents, tree, name, remarks)
    return contents
