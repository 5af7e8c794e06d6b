"""The pooling ``last``: the state at a row's last token, where a decoder has read it all; or at each span's last."""

from collections.abc import Sequence

from discourse_probe.extraction.poolings import Pooling, RowForm, Span


class Last(Pooling):
    name = "last"
    shares_pass = True

    def applies_to(self, form: RowForm) -> bool:
        return form.is_span or (form.is_item and form.causal)

    def vectors(self, count: int) -> int:
        return 1

    def token_runs(self, length: int, spans: Sequence[Span], cls_position: int | None) -> Sequence[Span]:
        return [(length - 1, length)]


POOLING = Last()
