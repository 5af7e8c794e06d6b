"""The XML of the Chinese Discourse Treebank, which has a tree for each paragraph."""

from pathlib import Path

from discourse_probe.data.formats.contents import Contents, Document, document_name
from discourse_probe.data.formats.tree_examples import add_tree
from discourse_probe.data.formats.trees import Node, Tree
from discourse_probe.data.formats.xml_files import Element, attribute, direct_text
from discourse_probe.files.decoding import malformed
from discourse_probe.files.remarks import Remarks

_RELATIONS_BY_CLASS = {
    "因果类": "因果 推断 假设 目的 条件 背景",
    "并列类": "并列 顺承 递进 选择 对比",
    "转折类": "转折 让步",
    "解说类": "解说 总分 例证 评价",
}
_CLASSES = {fine + "关系": coarse for coarse, names in _RELATIONS_BY_CLASS.items() for fine in names.split()}


def read_cdtb(path: Path, root: Element, fine: bool, remarks: Remarks) -> Contents:
    documents: list[Document] = []
    contents = Contents(documents=lambda: documents, treebank=True)
    docs = list(root.iter("doc"))
    for number, doc in enumerate(docs, 1):
        name = document_name(path) if len(docs) == 1 else f"{document_name(path)}-{number}"
        texts = []
        for paragraph in doc.iter("paragraph"):
            _add_paragraph(contents, path, name, paragraph, fine, remarks)
            texts.append("".join(_text(edu, "text", "connective") for edu in paragraph.iter("edu")))
        documents.append(Document(name, "\n\n".join(texts)))
    return contents


def _text(edu: Element, *tags: str) -> str:
    return "".join(direct_text(part).strip() for part in edu.iterchildren(*tags))


def _add_paragraph(
    contents: Contents, path: Path, doc: str, paragraph: Element, fine: bool, remarks: Remarks
) -> None:
    units: list[str] = []
    connectives: dict[str, str] = {}
    nodes: dict[Element, Node] = {}
    for element in paragraph.iter("relation", "edu", "connective"):
        if element.tag == "connective":
            marker_id = attribute(element, "id")
            words = [connectives.get(marker_id), direct_text(element).strip()]
            connectives[marker_id] = "-".join(filter(None, words))
            continue
        nodes[element] = Node(element.sourceline)
        if element.tag == "edu":
            text = _text(element, "text")  # without its connectives, as the paper's authors have it
            if text:
                nodes[element].unit = len(units)
                units.append(text)
            else:
                remarks.add("Skipped {} without text", "segment", path)
    if not units:
        remarks.add("Skipped {} without text", "paragraph", path)
        return

    for element, node in nodes.items():
        if element.tag != "relation":
            continue
        children = [nodes[child] for child in _child_nodes(element)]
        nuclear = attribute(element, "nuclear").upper()
        if nuclear not in ("LEFT", "RIGHT", "ALL"):
            raise malformed(path, node.line, f"NUCLEAR must be LEFT, RIGHT or ALL, but is {nuclear!r}")
        if len(children) < 2:
            remarks.add("Skipped {} with no text on one side", "relation", path)
        node.nuclei = {"LEFT": children[:1], "RIGHT": children[-1:], "ALL": children}[nuclear]
        node.satellites = {"LEFT": children[1:], "RIGHT": children[:-1], "ALL": []}[nuclear]
        ids = list(filter(None, map(str.strip, attribute(element, "connectives").split("-"))))
        absent = [marker_id for marker_id in ids if marker_id not in connectives]
        if absent:
            raise malformed(path, node.line, f"its paragraph has no connective with the ID {absent[0]!r}")
        for child in children:
            child.relation = _relation(path, element, fine)
            child.markers = [connectives[marker_id] for marker_id in ids]

    tree = Tree(path, units, [nodes[child] for child in _child_nodes(paragraph)])
    add_tree(contents, tree, doc, remarks, connectives=True)


def _child_nodes(element: Element) -> list[Element]:
    """The relations and units directly under an element, looking through sentences."""
    parts = []
    stack = list(reversed(element))
    while stack:
        child = stack.pop()
        if child.tag in ("relation", "edu"):
            parts.append(child)
        else:
            stack += reversed(child)
    return parts


def _relation(path: Path, element: Element, fine: bool) -> str:
    name = attribute(element, "type")
    label = name if fine else attribute(element, "ctype") or _CLASSES.get(name) or _CLASSES.get(name + "关系")
    if not label:
        raise malformed(path, element.sourceline, f"the relation TYPE {name!r} is not one of the treebank's")
    return label
