"""Links span by span: what is known of each, and whether it found its head."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

from discourse_probe.grouping import grouped
from discourse_probe.tasks.attributes import OURS, Values
from discourse_probe.tasks.item_views import ItemColumns, ItemView, Verdict
from discourse_probe.tasks.items import Address
from discourse_probe.tasks.link_candidates import GoldLinks, Link, PredictedLinks, entities_of, points_back
from discourse_probe.tasks.link_examples import SPEAKER, Linked, gold_of, nearest_links
from discourse_probe.tasks.link_metrics import ANTECEDENT_ACCURACY, link_keys, ranked_links
from discourse_probe.tasks.span_windows import ONE_WINDOW, are_in_one_window

_ONE_WINDOW = ONE_WINDOW.removeprefix(OURS)
_AROUND = 60
"""The characters that are shown on each side of a span."""


class LinkView(ItemView):
    def attributes(self, example: Linked, address: Address | None) -> dict[str, Values]:
        """The attributes of a span's link to its nearest right head, and the span's own, which win a clash."""
        gold, speakers = gold_of(example), example.span_values(SPEAKER)
        links = nearest_links(gold)
        by_link: dict[str, list[str | None]] = {
            "distance": [str(abs(link[0] - link[1])) for link in links],
            "label": [link[2] if len(link) > 2 else None for link in links],
            "speaker_change": [_differ(speakers[link[0]], speakers[link[1]]) for link in links],
        }
        if not points_back(gold["structure"]):
            by_link["direction"] = ["back" if link[1] < link[0] else "forward" for link in links]
        if address and links:
            together = are_in_one_window(address, [link[0] for link in links], [link[1] for link in links])
            by_link[_ONE_WINDOW] = ["yes" if fits else "no" for fits in together]
        attributes: dict[str, Values] = {}
        for name, values in by_link.items():
            by_span = {link[0]: value for link, value in zip(links, values, strict=True)}
            attributes[name] = [by_span.get(span) for span in range(gold["spans"])]
        return {**attributes, **(example.span_attributes or {})}

    def narrowed(self, gold: GoldLinks, items: Sequence[int]) -> GoldLinks:
        kept = set(items)
        return {**gold, "items": list(items), "links": [link for link in gold["links"] if link[0] in kept]}

    def verdicts(
        self, metric: str, example: Linked | None, gold: GoldLinks, prediction: PredictedLinks
    ) -> dict[int, Verdict]:
        is_ranking, entities = metric == ANTECEDENT_ACCURACY, entities_of(gold)
        predicted = ranked_links(gold, prediction) if is_ranking else prediction["links"]
        right_links, guesses = (grouped(links, lambda link: link[0]) for links in (gold["links"], predicted))
        right_keys, texts = (
            link_keys(gold, gold["links"]),
            example.place_of_spans().texts() if example else [],
        )
        verdicts = {}
        for span in right_links if is_ranking else range(gold["spans"]):
            right, guess = right_links.get(span, []), guesses.get(span, [])
            is_right = (span, entities[guess[0][1]]) in right_keys if guess else not right
            verdicts[span] = Verdict(_heads_in_words(right, texts), _heads_in_words(guess, texts), is_right)
        return verdicts

    def describe(self, example: Linked, item: int) -> str:
        start, *_, end = example.spans[item]
        before, after = example.text[max(0, start - _AROUND) : start], example.text[end : end + _AROUND]
        return " ".join(f"{before}[{example.text[start:end]}]{after}".split())

    def notes(self, columns: ItemColumns, tested: Sequence[int]) -> list[str]:
        column = columns.get(_ONE_WINDOW)
        counts = Counter(chain.from_iterable(column[place] for place in tested) if column else ())
        if not counts["no"]:
            return []
        apart = "1 was" if counts["no"] == 1 else f"{counts['no']:,} were"
        return [
            f"Of the {counts['no'] + counts['yes']:,} test spans that have a head, {apart} not read in one window "
            f"with it. --by {_ONE_WINDOW} scores those apart."
        ]


def _differ(first: str | None, second: str | None) -> str | None:
    if first is None or second is None:
        return None
    return "no" if first == second else "yes"


def _heads_in_words(links: Sequence[Link], texts: Sequence[str]) -> str:
    heads = []
    for _, head, *label in links:
        heads.append(" ".join([f"#{head}", *texts[head : head + 1], *(f"({name})" for name in label)]))
    return "; ".join(heads) or "none"
