"""From the scores of each span's candidates to a document's links.

An item's logits are its band, then a score for each label from the span as an item, and one from it as a head.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from discourse_probe.tasks.arborescence import best_tree
from discourse_probe.tasks.decoding import Decoder
from discourse_probe.tasks.examples import to_json
from discourse_probe.tasks.heads import Head
from discourse_probe.tasks.items import Address, Doubles, Items, Logits
from discourse_probe.tasks.link_candidates import (
    COLUMNS,
    OUTSIDE,
    RIGHT,
    TREE,
    Link,
    LinkScheme,
    PredictedLinks,
    band_of,
    points_back,
)
from discourse_probe.tasks.link_examples import Linked

_NEARNESS = 1e-9
"""What a step of distance costs, so that a tie goes to the nearer candidate."""


class LinkDecoder(Decoder):
    """Each span picks its best candidate or none. Where train has trees, they pick the best tree together."""

    answer_key = "links"

    def decode(self, head: Head, items: Items, logits: Logits) -> list[PredictedLinks]:
        scheme = LinkScheme.of(head)
        return [_decoded(scheme, logits[start:end]) for start, end in pairwise(items.bounds.tolist())]

    def nats(self, items: Items, logits: Doubles) -> float:
        """The cost of a right head for each span that has one among its candidates. Labels are not sent."""
        is_right = items.targets >= RIGHT
        sent = is_right.any(axis=1)
        scores = logits[sent, :COLUMNS]
        return _log_totals(scores, items.targets[sent] != OUTSIDE) - _log_totals(scores, is_right[sent])

    def prediction_record(
        self, head: Head, example: Linked, address: Address, prediction: PredictedLinks, logits: Doubles
    ) -> dict[str, Any]:
        scheme, record = LinkScheme.of(head), to_json(example)
        del record[self.answer_key]
        scores = _candidate_scores(scheme, logits)
        probabilities = np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))
        links = prediction["links"]
        record |= {"structure": scheme.structure, "prediction": links}
        record["probabilities"] = [
            float(probabilities[link[0], scheme.before + link[1] - link[0]]) for link in links
        ]
        return {**record, "likeliest": prediction["likeliest"]} if "likeliest" in prediction else record


def _candidate_scores(scheme: LinkScheme, logits: Logits | Doubles) -> Doubles:
    is_candidate = band_of(np.ones(len(logits), dtype=bool), scheme.before, outside=False)
    return np.where(is_candidate, logits[:, :COLUMNS] - _NEARNESS * np.abs(scheme.offsets), -np.inf)


def _decoded(scheme: LinkScheme, logits: Logits) -> PredictedLinks:
    scores, spans = _candidate_scores(scheme, logits), np.arange(len(logits))
    if scheme.structure == TREE:
        tree = best_tree(scores, spans[:, None] + scheme.offsets, scheme.has_one_root)
        heads = np.array([span if head is None else head for span, head in enumerate(tree)])
    else:
        heads = spans + scheme.offsets[scores.argmax(axis=1)]
    items = np.flatnonzero(heads != spans)
    links: list[Link] = np.column_stack([items, heads[items]]).tolist()
    if scheme.labels:
        as_item, as_head = np.hsplit(logits[:, COLUMNS:], 2)
        numbers = (as_item[items] + as_head[heads[items]]).argmax(axis=1).tolist()
        links = [[*link, scheme.labels[number]] for link, number in zip(links, numbers, strict=True)]
    if not points_back(scheme.structure):
        return {"links": links}
    likeliest = spans + scheme.offsets[scores[:, : scheme.before].argmax(axis=1)]
    return {"links": links, "likeliest": [None, *likeliest[1:].tolist()]}


def _log_totals(scores: Doubles, counts: np.ndarray) -> float:
    """The sum over the rows of the log of the summed exponentials of the cells that count."""
    highest = scores.max(axis=1, keepdims=True, where=counts, initial=-np.inf)
    totals = np.exp(scores - highest, where=counts, out=np.zeros_like(scores)).sum(axis=1)
    return float(highest.sum() + np.log(totals).sum())
