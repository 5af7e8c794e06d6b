"""What the suites share: their files of templates, and the mirrored items that a template gives."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from configparser import ConfigParser
from importlib import resources
from typing import NamedTuple

from discourse_probe.tasks.contrast_items import BAD, GOOD, Contrast, ItemCondition

Template = Mapping[str, str]


class Passage(NamedTuple):
    """A context, and the target that it calls for."""

    cue: str
    """The value of the variable that the suite manipulates."""
    context: Mapping[str, str]
    """The text of each region before the target."""
    target: str


class MinimalPair(NamedTuple):
    """Two passages whose contexts differ in one region, and so call for different targets."""

    passages: Sequence[Passage]
    after: str
    attributes: Mapping[str, str]


class Suite(NamedTuple):
    file: str
    """The file of its templates."""
    minimal_pairs: Callable[[Template], Iterable[MinimalPair]]
    cue_attribute: str
    """The attribute that has the cue of an item's tested context."""
    paradigm: str
    """The key in ``references.bib`` of the work that its design draws on."""

    def generate(self) -> list[Contrast]:
        templates = ConfigParser(interpolation=None)
        templates.read_string(resources.files(__package__).joinpath(self.file).read_text("utf-8"))
        items = []
        for name in templates.sections():
            items += _mirrored_items(name, self.cue_attribute, self.minimal_pairs(templates[name]))
        return items


def alternatives(line: str) -> list[str]:
    return line.split(" | ")


def _mirrored_items(template_name: str, cue_attribute: str, pairs: Iterable[MinimalPair]) -> list[Contrast]:
    """An item for each passage of each pair, with the pair's other passage as its flipped conditions.

    One item's good target is the other's bad one, so a scorer that ignores the cue gets exactly half of them right.
    """
    items: list[Contrast] = []
    for (first, second), after, attributes in pairs:
        for tested, flipped in ((first, second), (second, first)):
            conditions = (
                _condition(GOOD, tested, tested.target, after),
                _condition(BAD, tested, flipped.target, after),
                _condition(f"flipped_{GOOD}", flipped, flipped.target, after),
                _condition(f"flipped_{BAD}", flipped, tested.target, after),
            )
            item = Contrast(
                f"{template_name}/{len(items) + 1}",
                (*tested.context, "target", "after"),
                "target",
                conditions,
                (f"{GOOD}>{BAD}",),
                template_name,
                attributes={cue_attribute: tested.cue, **attributes},
            )
            items.append(item)
    return items


def _condition(name: str, passage: Passage, target: str, after: str) -> ItemCondition:
    return ItemCondition(name, (*passage.context.values(), target, after), columns=(("cue", passage.cue),))
