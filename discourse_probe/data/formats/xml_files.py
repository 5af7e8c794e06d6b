"""XML with line numbers. No entity is ever resolved, and nothing is fetched."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

from discourse_probe.data.decoding import malformed
from discourse_probe.data.formats.trees import MAX_DEPTH, too_deep

# RSTTool writes an ampersand as it is.
_BARE_AMPERSAND = re.compile(r"(<!\[CDATA\[.*?(?:\]\]>|\Z))|&(?!#?[\w.:-]+;)", re.DOTALL)


@dataclass(eq=False, repr=False)
class Element:
    tag: str
    """In lower case, as are the names of the attributes."""
    attributes: dict[str, str]
    line: int
    children: list["Element"] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    def get(self, name: str) -> str:
        return self.attributes.get(name, "").strip()

    def walk(self) -> Iterator["Element"]:
        """This element and all within it, in the order of the file."""
        stack = [self]
        while stack:
            yield (element := stack.pop())
            stack += reversed(element.children)


def parse_xml(path: Path, text: str) -> Element:
    parser = expat.ParserCreate()
    stack = [Element("", {}, 0)]
    skipped = text[: len(text) - len(text.lstrip())].count("\n")

    def line() -> int:
        return parser.CurrentLineNumber + skipped

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(stack) > MAX_DEPTH:
            raise too_deep(path, line())
        stack.append(
            Element(tag.lower(), {name.lower(): value for name, value in attributes.items()}, line())
        )
        stack[-2].children.append(stack[-1])

    def refuse(name: str, *_: object) -> None:
        raise malformed(path, line(), f"the entity {name!r} is not resolved, for safety. Write out its text")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: stack.pop()
    parser.CharacterDataHandler = lambda piece: stack[-1].pieces.append(piece)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse
    try:
        parser.Parse(_BARE_AMPERSAND.sub(lambda found: found[1] or "&amp;", text.lstrip()), True)
    except expat.ExpatError as error:
        cause = f"this is not valid XML ({expat.ErrorString(error.code)})"
        raise malformed(path, error.lineno + skipped, cause) from None
    return stack[0].children[0]
