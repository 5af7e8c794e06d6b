"""XML, parsed by lxml. No entity is ever resolved, and nothing is fetched."""

import re
from pathlib import Path
from typing import Any

from lxml import etree

from discourse_probe.files.decoding import malformed

# RSTTool writes an ampersand as it is.
_BARE_AMPERSAND = re.compile(r"(<!\[CDATA\[.*?(?:\]\]>|\Z))|&(?!#?[\w.:-]+;)", re.DOTALL)
_DECLARATION = re.compile(r"(<\?xml[^>]*>)?")

Element = Any
"""An element of lxml, which has no type annotations."""


def attribute(element: Element, name: str) -> str:
    return next((value.strip() for key, value in element.items() if key.lower() == name), "")


def direct_text(element: Element) -> str:
    """The text within an element, but not within its children."""
    return "".join([element.text or "", *(child.tail or "" for child in element)])


def parse_xml(path: Path, text: str) -> Element:
    """The root element. Every tag is in lower case, without its namespace."""
    # Empty lines may not precede the declaration. They move behind it, so that the other lines keep their numbers.
    empty_lines = "\n" * text[: len(text) - len(text.lstrip())].count("\n")
    text = _DECLARATION.sub(lambda match: match[0] + empty_lines, text.lstrip(), count=1)
    escaped = _BARE_AMPERSAND.sub(lambda match: match[1] or "&amp;", text)
    parser = etree.XMLParser(encoding="utf-8", resolve_entities=False, no_network=True, huge_tree=True)
    try:
        root = etree.fromstring(escaped.encode(), parser)
    except etree.XMLSyntaxError as error:
        cause = re.sub(r", (use XML_PARSE_HUGE|line \d+, column).*", "", error.msg, flags=re.DOTALL).strip()
        raise malformed(path, error.lineno or 1, f"this is not valid XML ({cause})") from None
    doctype = root.getroottree().docinfo.internalDTD
    entities = [(1, entity.name) for entity in doctype.iterentities()] if doctype is not None else []
    entities += [(entity.sourceline, entity.name) for entity in root.iter(etree.Entity)]
    if entities:
        line, name = entities[0]
        cause = f"the entity {name!r} is not resolved, for safety. Write out its text"
        raise malformed(path, line, cause)
    for element in root.iter(etree.Element):
        element.tag = element.tag.rpartition("}")[2].lower()
    return root
