"""The pooling ``edges``: each text's mean, first token and last token."""

from collections.abc import Sequence

from discourse_probe.extraction.poolings import Pooling, RowForm, Span


class Edges(Pooling):
    name = "edges"
    reads_first_token = True

    def applies_to(self, form: RowForm) -> bool:
        return not form.per_token

    def vectors(self, count: int) -> int:
        return 3 * count

    def token_runs(self, length: int, spans: Sequence[Span], cls_position: int | None) -> Sequence[Span]:
        runs = []
        for start, end in spans:
            runs += [(start, end), (start, min(start + 1, end)), (max(start, end - 1), end)]
        return runs


POOLING = Edges()
