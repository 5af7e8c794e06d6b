"""The XML of the Chinese Discourse Treebank, which has a tree for each paragraph."""

from pathlib import Path

from discourse_probe.data.formats.contents import Contents, Document, document_name
from discourse_probe.data.formats.tree_examples import add_relations, add_units
from discourse_probe.data.formats.trees import Node, Tree
from discourse_probe.data.formats.xml_files import Element
from discourse_probe.files.decoding import malformed
from discourse_probe.files.remarks import Remarks
from discourse_probe.tasks.pair import Pair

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
    docs = [element for element in root.walk() if element.tag == "doc"]
    for number, doc in enumerate(docs, 1):
        name = document_name(path) if len(docs) == 1 else f"{document_name(path)}-{number}"
        paragraphs = [element for element in doc.walk() if element.tag == "paragraph"]
        for paragraph in paragraphs:
            _add_paragraph(contents, path, name, paragraph, fine, remarks)
        documents.append(Document(name, "\n\n".join(map(_running_text, paragraphs))))
    return contents


def _running_text(paragraph: Element) -> str:
    edus = [element for element in paragraph.walk() if element.tag == "edu"]
    return "".join(_text(edu, "text", "connective") for edu in edus)


def _text(edu: Element, *tags: str) -> str:
    return "".join(part.text.strip() for part in edu.children if part.tag in tags)


def _add_paragraph(
    contents: Contents, path: Path, doc: str, paragraph: Element, fine: bool, remarks: Remarks
) -> None:
    units: list[str] = []
    connectives: dict[str, str] = {}
    nodes: dict[Element, Node] = {}
    for element in paragraph.walk():
        if element.tag in ("relation", "edu"):
            nodes[element] = Node(element.line)
        if element.tag == "connective":
            marker_id = element.get("id")
            connectives[marker_id] = "-".join(
                filter(None, [connectives.get(marker_id), element.text.strip()])
            )
        elif element.tag == "edu":
            text = _text(element, "text")  # without its connectives, as the paper's authors have it
            if text:
                nodes[element].unit = len(units)
                units.append(text)
            else:
                remarks.add("Skipped {} without text", "segment", path)
    if not units:
        remarks.add("Skipped {} without text", "paragraph", path)
        return

    markers: dict[Node, str] = {}
    for element, node in nodes.items():
        if element.tag != "relation":
            continue
        children = [nodes[child] for child in _parts(element)]
        nuclear = element.get("nuclear").upper()
        if nuclear not in ("LEFT", "RIGHT", "ALL"):
            raise malformed(path, element.line, f"NUCLEAR must be LEFT, RIGHT or ALL, but is {nuclear!r}")
        if len(children) < 2:
            remarks.add("Skipped {} with no text on one side", "relation", path)
        node.nuclei = {"LEFT": children[:1], "RIGHT": children[-1:], "ALL": children}[nuclear]
        node.satellites = {"LEFT": children[1:], "RIGHT": children[:-1], "ALL": []}[nuclear]
        ids = [marker_id.strip() for marker_id in element.get("connectives").split("-") if marker_id.strip()]
        absent = [marker_id for marker_id in ids if marker_id not in connectives]
        if absent:
            raise malformed(path, element.line, f"its paragraph has no connective with the ID {absent[0]!r}")
        for child in children:
            child.relation = _relation(path, element, fine)
            child.markers = [connectives[marker_id] for marker_id in ids]
            markers[child] = "-".join(connectives[marker_id] for marker_id in ids)

    tree = Tree(path, units, [nodes[child] for child in _parts(paragraph)])
    for link in add_relations(contents, tree, doc, path, remarks):
        if markers[link.node]:
            contents.add("connective", Pair(link.left, link.right, markers[link.node], doc, place=link.place))
    add_units(contents, tree, doc, path, remarks)


def _parts(element: Element) -> list[Element]:
    """The relations and units directly under an element, looking through sentences."""
    parts = []
    stack = element.children[::-1]
    while stack:
        child = stack.pop()
        if child.tag in ("relation", "edu"):
            parts.append(child)
        else:
            stack += reversed(child.children)
    return parts


def _relation(path: Path, element: Element, fine: bool) -> str:
    name = element.get("type")
    label = name if fine else element.get("ctype") or _CLASSES.get(name) or _CLASSES.get(name + "关系")
    if not label:
        raise malformed(path, element.line, f"the relation TYPE {name!r} is not one of the treebank's")
    return label
