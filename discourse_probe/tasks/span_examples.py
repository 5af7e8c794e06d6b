"""An example of the shape ``span``: one or two marked spans of a text, and their label.

A reader of a format makes the text's ``DocumentText`` once, and then an example for each span::

    document = document_text("Ann met the mayor. She smiled.")
    mayor, she = ((8, 17),), ((19, 22),)
    contents.add("infstat", marked_spans(document, [she], "given", "story-1", {"kind": "pronoun"}))
    contents.add("span", marked_spans(document, [mayor, she], "coreferent", "story-1"))

The examples share that one object, so the text is held, stored, hashed and tokenised once. Tasks share a model's
pass over a text only if theirs is the same letter for letter: a treebank's mentions should count in the very text that
its units concatenate to.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain

from discourse_probe.files.digests import digest
from discourse_probe.tasks.attributes import OURS
from discourse_probe.tasks.examples import Attributes, Example, text_key, without_case_or_space
from discourse_probe.tasks.fields import Malformed
from discourse_probe.tasks.places import DocumentText, Place, Runs, is_within
from discourse_probe.tasks.span_words import repeated_part, words_between

REPEATS, DISTANCE = f"{OURS}repeats", f"{OURS}distance"
_STRETCH = 400
"""In characters: a few sentences."""


@dataclass(frozen=True, slots=True)
class Marked(Example):
    """Make one with ``marked_spans``. Its JSON names its text by a digest."""

    place: Place = field()
    label: str | float
    doc: str | None = None

    @property
    def texts(self) -> tuple[str, ...]:
        """The words of each span. A model reads the whole text around them."""
        return tuple(self.place.texts())

    @property
    def whole_texts(self) -> tuple[str, ...]:
        return (self.place.document.text,)

    @property
    def classes(self) -> tuple[str, ...]:
        return (self.label,) if isinstance(self.label, str) else ()

    def identity(self) -> object:
        return [self.place.document.key, self.place.spans]

    def group_identity(self) -> object:
        return loose_key(self.place.document)

    def limit_rank(self) -> str:
        """The spans that begin in one stretch of a text rank together, so that a few need few windows encoded."""
        start = min(self.place.spans)[0][0]
        return digest([self.place.document.key, start // _STRETCH]) + text_key(self)

    def loose_identity(self) -> tuple[str, ...]:
        return loose_key(self.place.document), *map(without_case_or_space, self.texts)


def marked_spans(
    document: DocumentText,
    spans: Sequence[Runs],
    label: str | float,
    doc: str | None = None,
    attributes: Attributes | None = None,
) -> Marked:
    """An example with the attributes that follow from its text, or else ``Malformed``.

    A span is one run of characters, ``((start, end),)``, or several in their order where it has gaps. Characters
    count from 0, and ``end`` is the one after the last. Spans may overlap, and two may come in either order. All
    examples of a task have the same number of spans.

    ``doc`` names the document, which no split or fold cuts through. Without it, the text is its own document.
    ``attributes`` are for ``--by`` and ``--where``, such as the ``kind`` of a mention: pronoun, name or noun.
    """
    if len(spans) not in (1, 2):
        raise Malformed(f"an example has one span or two, and this has {len(spans)}")
    for runs in spans:
        if not is_within(runs, document.text):
            raise Malformed(
                f"a span must ascend from 0 to at most {len(document.text)}, the length of the text, but is "
                f"{list(chain(*runs))}"
            )
    place = Place(document, tuple(spans))
    derived = {REPEATS: repeated_part(place)}
    if len(spans) == 2:
        derived[DISTANCE] = str(words_between(place))
    return Marked(place, label, doc or document.key[:16], attributes={**(attributes or {}), **derived})


@lru_cache(maxsize=4096)
def loose_key(document: DocumentText) -> str:
    """What a text shares with its copies in another letter case or spacing."""
    return digest(without_case_or_space(document.text))
