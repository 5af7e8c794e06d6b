"""The dialogues of STAC and Molweni: ``edus`` with a speaker and a text, and ``relations`` from ``x`` to ``y``."""

from collections.abc import Mapping, Sequence
from typing import Any

from discourse_probe.data.formats.cells import parsed_cell
from discourse_probe.data.formats.columns import Row
from discourse_probe.files.digests import digest
from discourse_probe.tasks.attributes import attribute_text
from discourse_probe.tasks.examples import Example
from discourse_probe.tasks.fields import Malformed, checked_text, shown, whole_number
from discourse_probe.tasks.link_candidates import GRAPH
from discourse_probe.tasks.link_examples import SPEAKER, LinkReader


def dialogue_example(row: Row) -> Example | None:
    """A dialogue's text has a line for each unit, as ``speaker: text``. A unit's span leaves out the speaker.

    A dialogue with a unit that has no text gives none.
    """
    units = _objects(row, "edus", "speaker and text")
    if not units:
        raise Malformed('"edus" is empty')
    lines, spans, speakers = [], [], []
    line_start = 0
    for unit in units:
        words = " ".join(checked_text(unit.get("text"), "text").split())
        if not words:
            return None
        speakers.append(attribute_text(unit.get("speaker")))
        lines.append(f"{speakers[-1]}: {words}" if speakers[-1] else words)
        line_end = line_start + len(lines[-1])
        spans.append([line_end - len(words), line_end])
        line_start = line_end + 1
    links = []
    for relation in _objects(row, "relations", "x, y and type"):
        head, item = (whole_number(relation.get(key), key) for key in "xy")
        if not (0 <= head < len(units) and 0 <= item < len(units)):
            raise Malformed(
                f"x and y must be two of the units 0 to {len(units) - 1}, but are {head} and {item}"
            )
        if head != item:
            links.append([item, head, relation.get("type")])
    text = "\n".join(lines)
    # STAC's splits each count from 1, so that an id alone names different dialogues.
    name = ":".join(filter(None, [attribute_text(row.get("id")), digest(text)[:8]]))
    fields = {"text": text, "spans": spans, "links": links, "span_attributes": {SPEAKER: speakers}}
    return LinkReader().parse({**fields, "structure": GRAPH, "doc": attribute_text(row.get("doc")) or name})


def _objects(row: Row, name: str, keys: str) -> Sequence[Mapping[str, Any]]:
    value = parsed_cell(row.get(name))
    if not isinstance(value, list | tuple) or not all(isinstance(item, Mapping) for item in value):
        raise Malformed(f'"{name}" must be a list of objects with {keys}, but is {shown(value)}')
    return value
