"""Rows for examples in a template. The filled template is tokenised whole, as it would be for the model's use."""

from collections.abc import Sequence

from discourse_probe.config.framing import PLACEHOLDER, Framing
from discourse_probe.errors import DprobeError
from discourse_probe.extraction.rows import Input, Row, fit, row_of
from discourse_probe.models.tokenizer import Span, Template, TokenFinder, Tokenizer
from discourse_probe.tasks.spacing import separator

_MARK = "\U000f0000"
"""A private character, which stands around each placeholder's name while the chat template is rendered."""
_EARLIER = "earlier_text"


class Prompt:
    """A template for rows whose texts have these ``names``."""

    def __init__(
        self, tokens: Tokenizer, framing: Framing, names: Sequence[str], longest: int | None, causal: bool
    ) -> None:
        tokens.require_offsets("a template", "leave out --template and --chat")
        self._tokens, self._names, self._longest = tokens, names, longest
        self._only_texts = framing.template is None
        template = framing.template or "".join(f"{{{name}}}" for name in names)
        template = f"{{{_EARLIER}}}{template}" if framing.in_context else template
        marked = PLACEHOLDER.sub(rf"{_MARK}\1{_MARK}", template)
        self._parts = (tokens.as_chat(marked) if framing.chat else marked).split(_MARK)
        """Literal text and names in turn."""
        if sorted(self._parts[1::2]) != sorted(PLACEHOLDER.findall(template)):
            raise DprobeError(f"The chat template of {tokens.name} does not keep the user's turn as it is.")
        # A chat template writes its special tokens itself.
        self.specials = Template() if framing.chat else tokens.single
        self._trailing = len(self.specials.after) if causal else 0
        self._template_length = len(self.filled([""] * len(names)))

    @property
    def text(self) -> str:
        return "".join(f"{{{part}}}" if number % 2 else part for number, part in enumerate(self._parts))

    def input(self, sequences: Sequence[Sequence[str]], limits: Sequence[int]) -> Input:
        rows, cuts = zip(*(self._row(texts, limits) for texts in sequences), strict=True)
        return Input(
            list(rows), any(cuts), empty=any(start == end for row in rows for start, end in row.spans)
        )

    def _row(self, texts: Sequence[str], limits: Sequence[int]) -> tuple[Row, bool]:
        """The row of some texts, and whether they were cut. The template itself is never cut."""
        offsets = [text_offsets for _, text_offsets in self._tokens.ids_with_offsets(texts)]
        wanted = [min(len(text_offsets), limit) for text_offsets, limit in zip(offsets, limits, strict=True)]
        room = None if self._longest is None else self._longest - self._template_length
        while room is None or room >= len(texts):
            lengths = fit(wanted, room)
            keeps_end = [len(texts) == 2, False][: len(texts)]
            row = self.filled(list(map(_shortened, texts, offsets, lengths, keeps_end)))
            if self._longest is None or len(row) <= self._longest:
                return row, lengths != list(map(len, offsets))
            room = sum(lengths) - (len(row) - self._longest)  # a text can take more tokens in the template
        raise DprobeError(
            f"The template leaves no room for text in the {self._longest} tokens that {self._tokens.name} reads."
        )

    def filled(self, texts: Sequence[str], earlier: str = "") -> Row:
        """The row of some texts as they are. In context, the document's ``earlier`` text opens the template."""
        by_name = dict(zip((_EARLIER, *self._names), (earlier, *texts), strict=True))
        characters, whole = {}, ""
        for number, part in enumerate(self._parts):
            if number % 2:
                whole += separator(texts) if self._only_texts and part in self._names[1:] else ""
                characters[part] = len(whole), len(whole) + len(by_name[part])
            whole += by_name[part] if number % 2 else part
        [(ids, offsets)] = self._tokens.ids_with_offsets([whole])
        finder, before, spans = TokenFinder(offsets), len(self.specials.before), []
        for name in self._names:
            first, end = finder.tokens(*characters[name])
            spans.append((before + first, before + end))
        text_tokens = [(token, self.specials.segments[0]) for token in ids]
        tokens = [*self.specials.before, *text_tokens, *self.specials.after]
        return row_of(tokens, spans, self._tokens.pad, self._trailing)


def _shortened(text: str, offsets: Sequence[Span], length: int, keeps_end: bool) -> str:
    """The first or last tokens of a text."""
    if length >= len(offsets):
        return text
    return (text[offsets[-length][0] :] if keeps_end else text[: offsets[length - 1][1]]).strip()
