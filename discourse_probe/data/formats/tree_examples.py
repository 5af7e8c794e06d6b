"""The examples that a discourse tree gives."""

from collections.abc import Iterable
from pathlib import Path

from discourse_probe.data.formats.contents import Contents, Document, document_name, is_blanked
from discourse_probe.data.formats.trees import Link, Tree
from discourse_probe.files.remarks import Remarks
from discourse_probe.tasks.constituents import binarised
from discourse_probe.tasks.pair import Pair
from discourse_probe.tasks.tree import DiscourseTree
from discourse_probe.tasks.units import Units


def add_units(contents: Contents, tree: Tree, doc: str, path: Path, remarks: Remarks) -> None:
    """Add a text's segmentation, and its tree if it has any structure."""
    contents.add("segmentation", Units(tuple(tree.units), doc))
    constituents = list(tree.constituents())
    whole = [constituent for constituent in constituents if constituent]
    remarks.add(
        "Left out {} with a gap from the task tree", "constituent", path, len(constituents) - len(whole)
    )
    if whole:
        contents.add("tree", DiscourseTree(tuple(tree.units), doc, binarised(len(tree.units), whole)))


def add_relations(contents: Contents, tree: Tree, doc: str, path: Path, remarks: Remarks) -> list[Link]:
    links = []
    for link in tree.links():
        if link is None:
            remarks.add("Skipped {} with no text on one side", "relation", path)
        elif not link.node.has_name:
            remarks.add("Skipped {} without a name", "relation", path)
        else:
            for task, label in (("nuclearity", link.nuclearity), ("relation", link.node.relation)):
                pair = Pair(link.left, link.right, label, doc, place=link.place, attributes=link.attributes)
                contents.add(task, pair)
            links.append(link)
    return links


def tree_contents(path: Path, tree: Tree, remarks: Remarks, breaks: Iterable[int] = ()) -> Contents:
    """The contents of a file of one document. ``breaks`` are the units after which it marks a new paragraph."""
    if not tree.units:
        remarks.add("Skipped {} without text", "document", path)
        return Contents()
    if is_blanked("".join(tree.units)):
        remarks.add("Skipped {} blanked with underscores", "document", path)
        return Contents()
    name = document_name(path).removesuffix(".out")
    ends = tree.paragraph_ends().union(breaks)
    text = "".join(unit + "\n\n" if place in ends else unit for place, unit in enumerate(tree.units))
    contents = Contents(documents=lambda: [Document(name, text)], treebank=True)
    add_relations(contents, tree, name, path, remarks)
    add_units(contents, tree, name, path, remarks)
    return contents
