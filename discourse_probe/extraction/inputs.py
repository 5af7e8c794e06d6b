"""From the examples of a task to rows, under a protocol's input settings."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, islice, pairwise

import numpy as np

from discourse_probe.config.framing import PLAIN, Framing
from discourse_probe.errors import DprobeError
from discourse_probe.extraction.poolings import RowForm, applying_poolings, get_pooling, poolings_for
from discourse_probe.extraction.prompts import Prompt
from discourse_probe.extraction.rows import Input, Row, Windows, fit, make_row
from discourse_probe.extraction.spans import span_inputs, with_views
from discourse_probe.log import counted
from discourse_probe.models.corrections import FIRST_TOKEN, ONE_BOS
from discourse_probe.models.families import Family
from discourse_probe.models.tokenizer import Span, Template, Tokenizer
from discourse_probe.tasks.examples import Example
from discourse_probe.tasks.items import Ints
from discourse_probe.tasks.places import Place
from discourse_probe.tasks.protocols import BOUNDARY_LEAK, Protocol
from discourse_probe.tasks.shape import Shape

_EXAMPLES_AT_ONCE = 256
_MANY_UNKNOWN = 0.1
_AT_CLS = "cls"


class InputBuilder:
    """Makes the rows of one task, for one model and protocol, and knows which poolings they have."""

    def __init__(
        self,
        tokens: Tokenizer,
        family: Family,
        task: str,
        shape: Shape,
        protocol: Protocol,
        limits: tuple[int, ...],
        pooling: str | None,
        framing: Framing = PLAIN,
    ) -> None:
        self._tokens, self._task, self._limits = tokens, task, limits
        self._reading = reading = shape.reading
        self._settings = settings = protocol.inputs
        self._two_texts = reading.texts_per_row == 2
        self._reads_earlier = framing.reads_earlier_text(shape)
        self._reads_spans = reading.reads_spans(framing.in_context) and not self._reads_earlier
        self.longest = tokens.longest
        if self.longest and family.positions and family.decoder_depth and protocol.states.aligned_decoder:
            self.longest = min(self.longest, family.positions - 1)  # the decoder reads its start token too
        self.window = min(limits[0], self.longest or limits[0])
        """The tokens of a window over a document, with its special ones."""
        self._longest_row = self.longest
        if self._reads_earlier:  # the window is then the only limit
            self._longest_row, self._limits = self.window, (self.window,) * len(reading.placeholders)
        self.prompt = None
        specials = tokens.pair if self._two_texts and not self._reads_spans else tokens.single
        if framing.has_prompt:
            self.prompt = Prompt(tokens, framing, reading.placeholders, self._longest_row, family.causal)
            specials = self.prompt.specials
        # The paper reads some families at [CLS], and takes their means from other rows.
        reads_cls = bool(reading.texts_per_row and specials) and family.model_type in settings.cls_families
        self.default_pooling = _AT_CLS if reads_cls else reading.pooling
        self._template = (specials or tokens.single) if settings.running_text else Template()
        is_span = self._reads_spans
        is_item = bool(reading.texts_per_row) and not is_span
        form = RowForm(is_item, reading.per_token, self.cls_position, family.causal, self._two_texts, is_span)
        self.poolings = poolings_for(form, pooling if reading.takes_other_poolings else reading.pooling)
        others = applying_poolings(form) if reading.takes_other_poolings else []
        self.offered_poolings = list(dict.fromkeys([self.default_pooling, *others]))
        if reads_cls and specials and pooling in (None, _AT_CLS):
            self._template, self.poolings = specials, (_AT_CLS,)
            # Here the limits count the special tokens.
            before, after = len(specials.before + specials.between), len(specials.after)
            self._limits = (
                (limits[0] - before, limits[1] - after) if self._two_texts else (limits[0] - before - after,)
            )
        self._window_text = self.window - self._template.specials(1)
        if min(self._limits) <= (self._template.specials(1) if reading.per_token or is_span else 0):
            raise DprobeError(f"--max-tokens leaves no room for text in {task}. Give a larger limit.")

    @property
    def cls_position(self) -> int | None:
        """Where [CLS] stands. It is negative where it counts from the end, as in XLNet."""
        before = [token for token, _ in self._template.before]
        after = [token for token, _ in self._template.after]
        if self._tokens.cls in before:
            return before.index(self._tokens.cls)
        return after.index(self._tokens.cls) - len(after) if self._tokens.cls in after else None

    @property
    def corrections(self) -> list[str]:
        """The corrections that change the rows, or which of their tokens are read."""
        corrections = []
        is_plain_pair = self._two_texts and not (self._reads_spans or self.prompt)
        if self._tokens.drops_second_bos and is_plain_pair and self._settings.running_text:
            corrections.append(ONE_BOS)
        if self._passes_spaces or (self._reading.reads_words and self._tokens.puts_spaces_on_letters):
            corrections.append(FIRST_TOKEN)
        return corrections

    @property
    def _passes_spaces(self) -> bool:
        """Whether a pooling reads the first token of texts that may begin with a bare space token."""
        if not any(get_pooling(name).reads_first_token for name in self.poolings):
            return False
        # Where texts run on, the space between two goes with the later. Elsewhere offsets find a text's tokens.
        is_alone = self._template.between or self._reading.texts_per_row == 1
        is_apart = self._reads_spans or self.prompt or (is_alone and not self._reads_earlier)
        return self._tokens.puts_spaces_on_letters or (bool(self._tokens.bare_spaces) and not is_apart)

    def caveats(self, inputs: Sequence[Input], leaks: bool) -> list[str]:
        """What must be said beside any score of these inputs."""
        caveats = [BOUNDARY_LEAK] if leaks else []
        unknown = self._unknown_share(inputs)
        if unknown >= _MANY_UNKNOWN:
            caveats.append(
                f"{unknown:.0%} of the tokens are unknown to the model's tokenizer, so the model does not see "
                f"that much of the text. Take a model for the data's language."
            )
        empty = sum(model_input.empty for model_input in inputs)
        if empty:
            caveats.append(f"A text has no tokens in {counted(empty, 'example')}, so its mean is zero.")
        return caveats

    def _unknown_share(self, inputs: Sequence[Input]) -> float:
        unknown = total = 0
        documents = {model_input.document for model_input in inputs if model_input.document}
        for row in chain.from_iterable(read.rows for read in documents or inputs):
            ids = row.ids.tolist()
            for start, end in row.spans:
                unknown += ids[start:end].count(self._tokens.unknown)
                total += end - start
        return unknown / max(1, total)

    def leaks(self, examples: Sequence[Example]) -> bool:
        """Whether tokenising unit by unit marks the units, as a lost space or an added word marker does."""
        units = (pair for example in examples for pair in pairwise(map(self._normal, example.pieces or ())))
        junctions = list(islice(units, _EXAMPLES_AT_ONCE)) if self._settings.units_apart else []
        marked = 0
        for left, right in junctions:
            first, second, running = self._tokens.ids([left.strip(), right.strip(), (left + right).strip()])
            marked += first + second != running
        return 2 * marked > len(junctions)

    def build(self, examples: Sequence[Example]) -> list[Input]:
        if self._reads_spans or self._reads_earlier:
            self._tokens.require_offsets(self._task, "choose other tasks, without --context document")
        inputs = self._inputs(examples)
        if self._reads_earlier:
            token_starts = cache(self._token_starts)
            for number, (example, alone) in enumerate(zip(examples, inputs, strict=True)):
                if example.place and not alone.cut:
                    starts = token_starts(example.place.document.text)
                    inputs[number] = replace(
                        alone, rows=self._filled_up(example, example.place, starts, alone.rows)
                    )
        if self._passes_spaces:
            for number, model_input in enumerate(inputs):
                rows = [row.past_spaces(self._tokens.bare_spaces) for row in model_input.rows]
                inputs[number] = replace(model_input, rows=rows)
        return inputs

    def _inputs(self, examples: Sequence[Example]) -> list[Input]:
        if self._reads_spans:
            places = list(map(self._reading.place_of, examples))
            for_attention = get_pooling(self.poolings[0]).reads_attention
            of_spans = span_inputs(places, self._tokens, self._template, self._window_text, for_attention)
            return of_spans if self._reading.texts_per_row else list(map(with_views, of_spans))
        if self.prompt:
            return [self.prompt.input(self._texts(example), self._limits) for example in examples]
        inputs: list[Input] = []
        for start in range(0, len(examples), _EXAMPLES_AT_ONCE):
            block = examples[start : start + _EXAMPLES_AT_ONCE]
            inputs += map(self._document, block) if self._reading.per_token else self._sequences(block)
        return inputs

    def _token_starts(self, text: str) -> Ints:
        [(_, offsets)] = self._tokens.ids_with_offsets([text])
        return np.array([start for start, _ in offsets], np.int64)

    def _filled_up(self, example: Example, place: Place, token_starts: Ints, alone: list[Row]) -> list[Row]:
        """An example's rows after as much of its document's earlier text as the window holds, and no later text.

        All of its rows get the same text, so that a candidate's length does not change what it sees.
        """
        text, end = place.document.text, min(runs[0][0] for runs in place.spans)
        while text[end : end + 1].isspace():
            end += 1
        starts = token_starts[token_starts < end]
        room = min(len(starts), self.window - max(map(len, alone)))
        while room > 0:
            rows = self._rows_after(example, text[starts[-room] : end])
            excess = max(map(len, rows)) - self.window  # a text can take more tokens where it is cut
            if excess <= 0:
                return rows
            room -= excess
        return alone

    def _rows_after(self, example: Example, earlier: str) -> list[Row]:
        """An example's rows where it follows an ``earlier`` text. Without a template, it is a choice."""
        sequences = self._texts(example)
        if self.prompt:
            return [self.prompt.filled(texts, earlier) for texts in sequences]
        if self._template.between:  # each candidate is then the second of a pair
            [opening] = self._tokens.running([[earlier.strip(), sequences[0][0]]])
            groups = [[*opening, ids] for ids in self._tokens.ids([candidate for _, candidate in sequences])]
        else:
            groups = self._tokens.running([[earlier.strip(), *texts] for texts in sequences])
        return [make_row(self._template, texts, self._tokens.pad, earlier=ids) for ids, *texts in groups]

    def _sequences(self, examples: Sequence[Example]) -> list[Input]:
        sequences = [self._texts(example) for example in examples]
        groups = list(chain.from_iterable(sequences))
        if self._settings.running_text and not self._template.between:
            tokenised = iter(self._tokens.running(groups))
        else:
            distinct = list({text for texts in groups for text in texts})
            ids = dict(zip(distinct, self._tokens.ids(distinct), strict=True))
            tokenised = iter([[ids[text] for text in texts] for texts in groups])
        inputs = []
        for example_sequences in sequences:
            whole = list(islice(tokenised, len(example_sequences)))
            kept = [self._truncate(texts) for texts in whole]
            rows = [make_row(self._template, texts, self._tokens.pad) for texts in kept]
            inputs.append(Input(rows, cut=kept != whole, empty=not all(map(all, kept))))
        return inputs

    def _texts(self, example: Example) -> list[list[str]]:
        """The texts of each of the example's sequences."""
        sequences = self._reading.sequences(example, self._settings.running_text)
        return [[self._normal(text) for text in texts] for texts in sequences]

    def _normal(self, text: str) -> str:
        # White space around a text comes from the file, not the writer, and can differ with the label.
        text = text.strip() if self._settings.running_text else text
        return text.lower() if self._settings.lower_case else text

    def _truncate(self, texts: list[list[int]]) -> list[list[int]]:
        limits = self._limits if self._two_texts else self._limits * len(texts)
        room = self._longest_row and self._longest_row - self._template.specials(len(texts))
        if room is not None and room < len(texts):
            raise DprobeError(
                f"An example of {self._task} has {len(texts)} texts, and {self._tokens.name} takes only "
                f"{self._longest_row} tokens. Use shorter examples."
            )
        lengths = fit([min(len(text), limit) for text, limit in zip(texts, limits, strict=True)], room)
        kept = [text[:length] for text, length in zip(texts, lengths, strict=True)]
        if self._two_texts:  # keep the part of the left text that is next to the right one
            kept[0] = texts[0][len(texts[0]) - lengths[0] :]
        return kept

    def _document(self, example: Example) -> Input:
        size = self._window_text
        if self._settings.units_apart and example.pieces:
            ids, offsets = self._unit_by_unit(example.pieces)
        else:
            self._tokens.require_offsets(self._task, "choose other tasks")
            [text] = example.texts
            # Lower-casing must not move an offset, and "İ" becomes two characters.
            text = text.replace("İ", "I").lower() if self._settings.lower_case else text
            [(ids, offsets)] = self._tokens.ids_with_offsets([text])
            offsets = self._tokens.off_letters(text, ids, offsets)
        whole = len(ids)
        if example.pieces and not self._settings.running_text:  # as the paper does
            ids, offsets = ids[:size], offsets[:size]
        rows = Windows.over(ids, size, self._template, self._tokens.pad).rows
        return Input(rows, cut=len(ids) < whole, empty=not ids, offsets=offsets, tokens=ids)

    def _unit_by_unit(self, units: Sequence[str]) -> tuple[list[int], list[Span]]:
        """The tokens of each unit on its own. A token's place is given as that of its whole unit."""
        ids: list[int] = []
        offsets: list[Span] = []
        start = 0
        tokenised = self._tokens.ids([self._normal(unit.strip()) for unit in units])
        for unit, tokens in zip(units, tokenised, strict=True):
            ids += tokens
            offsets += [(start + len(unit) - len(unit.lstrip()), start + len(unit.rstrip()))] * len(tokens)
            start += len(unit)
        return ids, offsets
