"""The shape ``link``: each span of a document picks another as its head, or none."""

from discourse_probe.tasks.link_decoding import LinkDecoder
from discourse_probe.tasks.link_examples import LinkReader
from discourse_probe.tasks.link_items import LinkItems
from discourse_probe.tasks.link_metrics import LinkMetrics
from discourse_probe.tasks.link_views import LinkView
from discourse_probe.tasks.shape import Shape

_CUES = (
    "a span's words, edges, length and kind, and for a pair its distance, the sentence ends within it, the head's kind "
    "or last character, and whether the two overlap or share their string, head word or speaker"
)
SHAPE = Shape(
    "link", "link", LinkReader(), LinkItems(), LinkDecoder(), LinkMetrics(_CUES), by_item=LinkView()
)
