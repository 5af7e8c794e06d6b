"""The .rs3 and .rs4 files of RSTTool and rstWeb."""

from collections import Counter
from pathlib import Path

from discourse_probe.data.formats.contents import Contents, without_paragraph_marks
from discourse_probe.data.formats.tree_examples import tree_contents
from discourse_probe.data.formats.trees import Node, Spacing, Tree
from discourse_probe.data.formats.xml_files import Element, attribute, direct_text
from discourse_probe.errors import DprobeError
from discourse_probe.files.decoding import malformed
from discourse_probe.files.remarks import Remarks


def read_rs3(path: Path, root: Element, spacing: Spacing, remarks: Remarks) -> Contents:
    kinds: dict[str, set[str]] = {}
    for declared in root.iter("rel"):
        kinds.setdefault(attribute(declared, "name"), set()).add(attribute(declared, "type"))
    elements: dict[str, Element] = {}
    nodes: dict[str, Node] = {}
    units: list[str] = []
    breaks: list[int] = []
    for element in root.iter("segment", "group"):  # secondary edges are no part of the tree
        node_id = attribute(element, "id")
        if not node_id:
            raise malformed(path, element.sourceline, "there is no id")
        if node_id in elements:
            raise malformed(path, element.sourceline, f"the id {node_id!r} is used twice")
        elements[node_id] = element
        nodes[node_id] = Node(element.sourceline, attribute(element, "relname"))
        # Ids are often out of order, so the file's order is the text's.
        text = without_paragraph_marks(direct_text(element), len(units), breaks)
        if element.tag == "segment" and text:
            nodes[node_id].unit = len(units)
            units.append(text)
        elif element.tag == "segment":
            remarks.add("Skipped {} without text", "segment", path)

    if root.find(".//signal") is not None:
        markers = _markers_by_node(root)
        for node_id, node in nodes.items():
            node.markers = markers.get(node_id, ())

    roots = []
    children: dict[str, list[Node]] = {}
    for node_id, element in elements.items():
        parent = attribute(element, "parent")
        if not parent:
            roots.append(nodes[node_id])
        elif parent in elements:
            children.setdefault(parent, []).append(nodes[node_id])
        else:
            cause = f"the parent {parent!r} of node {node_id!r} does not exist"
            raise malformed(path, element.sourceline, cause)
    for parent, siblings in children.items():
        nuclear = _nuclear_relations(elements[parent], siblings, kinds)
        if nuclear - {"span"} and attribute(elements[parent], "type") != "multinuc":
            remarks.add("Took {} of multinuclear children for multinuclear, against the type", "group", path)
        for child in siblings:
            (nodes[parent].nuclei if child.relation in nuclear else nodes[parent].satellites).append(child)

    tree = Tree(path, units, roots, spacing)
    reached = set(tree.nodes)
    for node_id, node in nodes.items():
        if node not in reached:
            raise _cycle_above(path, node_id, elements)
    return tree_contents(tree, remarks, breaks)


def _markers_by_node(root: Element) -> dict[str, list[str]]:
    """The words of each node's discourse markers. A marker whose tokens are not all in the text is empty.

    A signal counts the document's tokens from 1, and rstWeb parts those at white space.
    """
    tokens = [token for segment in root.iter("segment") for token in direct_text(segment).split()]
    known = set(map(str, range(1, len(tokens) + 1)))
    markers: dict[str, list[str]] = {}
    for signal in root.iter("signal"):
        if attribute(signal, "type") == "dm":
            numbers = set(attribute(signal, "tokens").replace(",", " ").split())
            words = [tokens[place - 1] for place in sorted(map(int, numbers))] if numbers <= known else []
            markers.setdefault(attribute(signal, "source"), []).append(" ".join(words))
    return markers


def _cycle_above(path: Path, node_id: str, elements: dict[str, Element]) -> DprobeError:
    """The error for a node that no root reaches. It names a node of the cycle that its ancestors form."""
    seen = set()
    while node_id not in seen:
        seen.add(node_id)
        node_id = attribute(elements[node_id], "parent")
    cause = f"node {node_id!r} is its own ancestor: the parents form a cycle"
    return malformed(path, elements[node_id].sourceline, cause)


def _nuclear_relations(parent: Element, children: list[Node], kinds: dict[str, set[str]]) -> set[str]:
    """The relation names that make a child a part of this parent, and not its satellite."""
    if parent.tag == "segment":
        return set()
    counts = Counter(child.relation for child in children)
    certain = {name for name in counts if kinds.get(name) == {"multinuc"}}
    if attribute(parent, "type") != "multinuc":
        # Some editors type every group as a span. One with no span child has its nuclei among the others.
        repeated = [name for name, count in counts.most_common(1) if count > 1 and kinds.get(name) != {"rst"}]
        return {"span"} if "span" in counts else {"span", *(certain or repeated)}
    # A name that the header declares both ways, or not at all, is the group's own if it is the most frequent.
    possible = [name for name, _ in counts.most_common() if kinds.get(name) != {"rst"}]
    return {"span", *(certain or possible[:1])}
