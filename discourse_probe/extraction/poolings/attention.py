"""The pooling ``attention``: three maxima of each head's attention to a pair (Eichin et al., ACL 2025)."""

from collections.abc import Sequence

from discourse_probe.extraction.poolings import Pooling, RowForm, Span

VALUES_PER_HEAD = 3
"""The later text on the earlier, the left on itself, and the right on itself."""


class Attention(Pooling):
    name = "attention"
    reads_attention = True

    def applies_to(self, form: RowForm) -> bool:
        return form.has_two_texts

    def vectors(self, count: int) -> int:
        return 1

    def token_runs(self, length: int, spans: Sequence[Span], cls_position: int | None) -> Sequence[Span]:
        """Attention is no mean over tokens."""
        return []


POOLING = Attention()
