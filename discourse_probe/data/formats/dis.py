"""The bracketed .dis files of the RST Discourse Treebank, which GUM has too."""

import re
from pathlib import Path

from discourse_probe.data.formats.contents import Contents, without_paragraph_marks
from discourse_probe.data.formats.tree_examples import tree_contents
from discourse_probe.data.formats.trees import MAX_DEPTH, Node, Spacing, Tree, too_deep
from discourse_probe.files.decoding import malformed
from discourse_probe.files.remarks import Remarks

# A leaf's text may hold parentheses and underscores, so it ends only at _! with a closing parenthesis.
_TOKEN = re.compile(
    r"""(?P<skip> \s+ | //TT_ERR | \(\s*(?:span|leaf)[\s\d]+\) )
      | \(\s*rel2par\s+ (?P<relation>[^()]*) \)
      | \(\s*text\s+_! (?P<text> (?:(?!\(\s*text\s+_!).)*? ) _!\s*(?://TT_ERR\s*)?\)
      | \(\s* (?P<role>root|nucleus|satellite) \b
      | (?P<close>\))""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)


def is_dis(text: str) -> bool:
    return re.match(r"\s*\(\s*root\b", text, re.IGNORECASE) is not None


def read_dis(path: Path, text: str, spacing: Spacing, remarks: Remarks) -> Contents:
    top = Node(0)
    stack = [top]
    units: list[str] = []
    breaks: list[int] = []
    position, line = 0, 1
    while position < len(text):
        token = _TOKEN.match(text, position)
        if not token or (len(stack) == 1 and token.lastgroup not in ("skip", "role")):
            excerpt = text[position : position + 30].splitlines()[0]
            raise malformed(path, line, f"cannot read {excerpt!r} here")
        node = stack[-1]
        if token["role"]:
            if len(stack) > MAX_DEPTH:
                raise too_deep(path, line)
            stack.append(Node(line))
            satellite = token["role"].lower() == "satellite" and node is not top
            (node.satellites if satellite else node.nuclei).append(stack[-1])
        elif token.lastgroup == "relation":
            node.relation = token["relation"].strip()
        elif token.lastgroup == "text":
            if node.unit is not None:
                raise malformed(path, line, "a leaf has two texts")
            unit = without_paragraph_marks(token["text"], len(units), breaks)
            if unit:
                node.unit = len(units)
                units.append(unit)
            else:
                remarks.add("Skipped {} without text", "segment", path)
        elif token["close"]:
            if node.unit is not None and (node.nuclei or node.satellites):
                raise malformed(path, node.line, "a leaf has children; a parenthesis may be missing")
            if node.satellites and not node.nuclei:
                raise malformed(path, node.line, "a span has a satellite but no nucleus")
            stack.pop()
        position = token.end()
        line += token[0].count("\n")
    if len(stack) > 1:
        raise malformed(path, stack[-1].line, "a parenthesis is never closed; the file may be cut short")
    return tree_contents(Tree(path, units, top.nuclei, spacing), remarks, breaks)
