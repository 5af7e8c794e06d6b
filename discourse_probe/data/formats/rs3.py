"""The .rs3 and .rs4 files of RSTTool and rstWeb."""

from collections import Counter
from pathlib import Path

from discourse_probe.data.decoding import malformed
from discourse_probe.data.formats.contents import Contents
from discourse_probe.data.formats.trees import Node, Tree, tree_contents
from discourse_probe.data.formats.xml_files import Element
from discourse_probe.data.remarks import Remarks


def read_rs3(path: Path, root: Element, remarks: Remarks) -> Contents:
    kinds: dict[str, set[str]] = {}
    elements: dict[str, Element] = {}
    nodes: dict[str, Node] = {}
    units: list[str] = []
    for element in root.walk():  # secondary edges and signals are no part of the tree
        if element.tag == "rel":
            kinds.setdefault(element.get("name"), set()).add(element.get("type"))
        elif element.tag in ("segment", "group"):
            own = element.get("id")
            if not own or own in elements:
                raise malformed(
                    path, element.line, f"the id {own!r} is used twice" if own else "there is no id"
                )
            elements[own], nodes[own] = element, Node(element.line, element.get("relname"))
            # Ids are often out of order, so the file's order is the text's.
            if element.tag == "segment" and element.text.strip():
                nodes[own].unit = len(units)
                units.append(element.text)
            elif element.tag == "segment":
                remarks.add("Skipped {} without text", "segment", path)

    roots = []
    children: dict[str, list[Node]] = {}
    for own, element in elements.items():
        if not (parent := element.get("parent")):
            roots.append(nodes[own])
        elif parent in elements:
            children.setdefault(parent, []).append(nodes[own])
        else:
            raise malformed(path, element.line, f"the parent {parent!r} of node {own!r} does not exist")
    for parent, own_children in children.items():
        nuclear = _nuclear_relations(elements[parent], own_children, kinds)
        for child in own_children:
            (nodes[parent].nuclei if child.relation in nuclear else nodes[parent].satellites).append(child)

    tree = Tree(path, units, roots)
    reached = set(tree.nodes)
    if stranded := [own for own, node in nodes.items() if node not in reached]:
        own, seen = stranded[0], set()
        while own not in seen:
            seen.add(own)
            own = elements[own].get("parent")
        raise malformed(
            path, elements[own].line, f"node {own!r} is its own ancestor: the parents form a cycle"
        )
    return tree_contents(path, tree, remarks)


def _nuclear_relations(parent: Element, children: list[Node], kinds: dict[str, set[str]]) -> set[str]:
    """The relation names that make a child a part of this parent, and not its satellite."""
    if parent.tag == "segment":
        return set()
    if parent.get("type") != "multinuc":
        return {"span"}
    counts = Counter(child.relation for child in children)
    certain = {name for name in counts if kinds.get(name) == {"multinuc"}}
    # A name that the header declares both ways, or not at all, is the group's own if it is the most frequent.
    possible = [name for name, _ in counts.most_common() if kinds.get(name) != {"rst"}]
    return {"span", *(certain or possible[:1])}
