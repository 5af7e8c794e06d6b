"""The .rs3 and .rs4 files of RSTTool and rstWeb."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from discourse_probe.data.formats.contents import Contents, without_paragraph_marks
from discourse_probe.data.formats.tree_examples import tree_contents
from discourse_probe.data.formats.trees import Node, Spacing, Tree
from discourse_probe.data.formats.xml_files import Element
from discourse_probe.errors import DprobeError
from discourse_probe.files.decoding import malformed
from discourse_probe.files.remarks import Remarks


def read_rs3(path: Path, root: Element, spacing: Spacing, remarks: Remarks) -> Contents:
    kinds: dict[str, set[str]] = {}
    elements: dict[str, Element] = {}
    nodes: dict[str, Node] = {}
    units: list[str] = []
    breaks: list[int] = []
    signals: list[Element] = []
    for element in root.walk():  # secondary edges are no part of the tree
        if element.tag == "signal":
            signals.append(element)
        elif element.tag == "rel":
            kinds.setdefault(element.get("name"), set()).add(element.get("type"))
        elif element.tag in ("segment", "group"):
            node_id = element.get("id")
            if not node_id:
                raise malformed(path, element.line, "there is no id")
            if node_id in elements:
                raise malformed(path, element.line, f"the id {node_id!r} is used twice")
            elements[node_id] = element
            nodes[node_id] = Node(element.line, element.get("relname"))
            # Ids are often out of order, so the file's order is the text's.
            text = without_paragraph_marks(element.text, len(units), breaks)
            if element.tag == "segment" and text:
                nodes[node_id].unit = len(units)
                units.append(text)
            elif element.tag == "segment":
                remarks.add("Skipped {} without text", "segment", path)

    if signals:
        markers = _markers_by_node(signals, elements.values())
        for node_id, node in nodes.items():
            node.markers = markers.get(node_id, ())

    roots = []
    children: dict[str, list[Node]] = {}
    for node_id, element in elements.items():
        parent = element.get("parent")
        if not parent:
            roots.append(nodes[node_id])
        elif parent in elements:
            children.setdefault(parent, []).append(nodes[node_id])
        else:
            raise malformed(path, element.line, f"the parent {parent!r} of node {node_id!r} does not exist")
    for parent, siblings in children.items():
        nuclear = _nuclear_relations(elements[parent], siblings, kinds)
        if nuclear - {"span"} and elements[parent].get("type") != "multinuc":
            remarks.add("Took {} of multinuclear children for multinuclear, against the type", "group", path)
        for child in siblings:
            (nodes[parent].nuclei if child.relation in nuclear else nodes[parent].satellites).append(child)

    tree = Tree(path, units, roots, spacing)
    reached = set(tree.nodes)
    for node_id, node in nodes.items():
        if node not in reached:
            raise _cycle_above(path, node_id, elements)
    return tree_contents(path, tree, remarks, breaks)


def _markers_by_node(signals: Iterable[Element], elements: Iterable[Element]) -> dict[str, list[str]]:
    """The words of each node's discourse markers. A marker whose tokens are not all in the text is empty.

    A signal counts the document's tokens from 1, and rstWeb parts those at white space.
    """
    tokens = [token for element in elements if element.tag == "segment" for token in element.text.split()]
    place_of = {str(place + 1): place for place in range(len(tokens))}
    markers: dict[str, list[str]] = {}
    for signal in signals:
        if signal.get("type") == "dm":
            numbers = set(signal.get("tokens").replace(",", " ").split())
            places = sorted(map(place_of.__getitem__, numbers)) if numbers <= place_of.keys() else []
            markers.setdefault(signal.get("source"), []).append(" ".join(tokens[place] for place in places))
    return markers


def _cycle_above(path: Path, node_id: str, elements: dict[str, Element]) -> DprobeError:
    """The error for a node that no root reaches. It names a node of the cycle that its ancestors form."""
    seen = set()
    while node_id not in seen:
        seen.add(node_id)
        node_id = elements[node_id].get("parent")
    cause = f"node {node_id!r} is its own ancestor: the parents form a cycle"
    return malformed(path, elements[node_id].line, cause)


def _nuclear_relations(parent: Element, children: list[Node], kinds: dict[str, set[str]]) -> set[str]:
    """The relation names that make a child a part of this parent, and not its satellite."""
    if parent.tag == "segment":
        return set()
    counts = Counter(child.relation for child in children)
    certain = {name for name in counts if kinds.get(name) == {"multinuc"}}
    if parent.get("type") != "multinuc":
        # Some editors type every group as a span. One with no span child has its nuclei among the others.
        repeated = [name for name, count in counts.most_common(1) if count > 1 and kinds.get(name) != {"rst"}]
        return {"span"} if "span" in counts else {"span", *(certain or repeated)}
    # A name that the header declares both ways, or not at all, is the group's own if it is the most frequent.
    possible = [name for name, _ in counts.most_common() if kinds.get(name) != {"rst"}]
    return {"span", *(certain or possible[:1])}
