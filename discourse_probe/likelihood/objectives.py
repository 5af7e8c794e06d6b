"""How each kind of language model is asked for the probabilities of a target's tokens."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from discourse_probe.errors import DprobeError
from discourse_probe.likelihood.passes import Layout, Pass, Prediction
from discourse_probe.likelihood.requests import Passage, Scoring
from discourse_probe.models.families import Family, decoder_start
from discourse_probe.models.head_loading import head_kind
from discourse_probe.models.tokenizer import Tokenizer
from discourse_probe.store.logprobs import TokenScores
from discourse_probe.tasks.spacing import separator

_USUAL_WINDOW = 1024
"""For a model that states no limit."""
_SMALLEST_WINDOW = 8
_SENTINEL = "<extra_id_0>"
_T5_TYPES = ("t5", "mt5", "umt5")


@dataclass
class Plan:
    """A passage's tokens, and the passes whose reads are its target's tokens in order."""

    passage: Passage
    ids: list[int]
    target: range
    ends: list[int]
    """Where each of the target's tokens ends in the passage's text."""
    passes: list[Pass]
    context_tokens: list[int]

    def predictions(self, layer: int) -> list[Prediction]:
        return [prediction for member in self.passes for prediction in member.predictions[layer]]


class Objective(ABC):
    """A model's training objective, used to score text."""

    def __init__(self, name: str, tokenizer: Any, config: Any, family: Family, scoring: Scoring) -> None:
        self.tokens = Tokenizer(name, tokenizer, family)
        self.spaced: frozenset[int] = frozenset()
        """The tokens that begin with a space, where word boundaries are scored."""
        self.end_tokens: frozenset[int] = frozenset()
        self._tokenizer, self._scoring = tokenizer, scoring
        if not tokenizer.is_fast:
            raise DprobeError(
                f"The tokenizer of {name} gives no character offsets, which are needed to find a target in its "
                f"text. Give a fast one with --tokenizer."
            )
        added = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
        self.special_tokens: list[str] = sorted({*added, *tokenizer.all_special_tokens})
        longest = self.tokens.longest
        self._window = scoring.window or longest or _USUAL_WINDOW
        if not _SMALLEST_WINDOW <= self._window <= (longest or math.inf):
            limits = f"from {_SMALLEST_WINDOW} " + (f"to {longest}" if longest else "up")
            raise DprobeError(f"--max-tokens must be {limits} for {name}.")
        self._opening = tuple(token for token, _ in self.tokens.single.before)
        self._closing = tuple(token for token, _ in self.tokens.single.after)
        self._prepare(config)

    @abstractmethod
    def _prepare(self, config: Any) -> None:
        """Find the special tokens that the objective needs."""

    @abstractmethod
    def plan(self, passage: Passage) -> Plan: ...

    def scores(self, plan: Plan, layer: int) -> TokenScores:
        """The outcome of a plan whose passes have been read at this layer."""
        logprobs: list[float | None] = [prediction.token for prediction in plan.predictions(layer)]
        boundaries = [0.0] * (len(logprobs) + 1)
        return TokenScores(plan.ends, logprobs, boundaries, plan.context_tokens, self._unknown(plan))

    def _unknown(self, plan: Plan) -> list[int]:
        if self.tokens.unknown == self._tokenizer.eos_token_id:  # GPT-2 has a token for every byte
            return []
        return [index for index, place in enumerate(plan.target) if plan.ids[place] == self.tokens.unknown]

    def _tokenised(self, passage: Passage, prefix: str = "") -> Plan:
        """A plan without passes. A token that straddles a border of the target counts with the target."""
        text, start, end = prefix + passage.text, len(prefix) + passage.start, len(prefix) + passage.end
        [(ids, offsets)] = self.tokens.ids_with_offsets([text])
        ends = token_ends(text, offsets)
        first = sum(token_end <= start for token_end in ends) if start else 0
        stop = max(first, sum(token_start < end for token_start, _ in offsets))
        target_ends = [token_end - len(prefix) for token_end in ends[first:stop]]
        return Plan(passage, ids, range(first, stop), target_ends, [], [])

    def _target_words(self, plan: Plan) -> list[range]:
        """The tokens of each word that the target overlaps, as the tokenizer parts words.

        Most tokenizers take a whole clause of Chinese for one word, so in such scripts each token begins one.
        """
        text = plan.passage.text
        encoded = self._tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        labels, last_unspaced = [], -1
        for word, (left, right) in zip(encoded.word_ids(), encoded["offset_mapping"], strict=True):
            if not separator([text[left:right]]):
                last_unspaced = left  # the bytes of one character stay together
            labels.append((word, last_unspaced))
        words, start = [], 0
        for _, tokens in groupby(labels):
            stop = start + len(list(tokens))
            if start < plan.target.stop and stop > plan.target.start:
                words.append(range(start, stop))
            start = stop
        return words

    @property
    def _room(self) -> int:
        return self._window - len(self._opening) - len(self._closing)

    def _window_around(self, place: int, length: int) -> range:
        start = max(0, min(place - self._room // 2, length - self._room))
        return range(start, min(length, start + self._room))

    def _required(self, token: int | None, role: str) -> int:
        if token is None:
            raise DprobeError(
                f"The tokenizer of {self.tokens.name} has no {role} token. Name the right one with --tokenizer."
            )
        return token


class NextToken(Objective):
    """Each token given those before it. Windows advance by half their length, and each has the start token."""

    def _prepare(self, config: Any) -> None:
        tokenizer, config = self._tokenizer, config.get_text_config()
        self._closing = ()
        if self._scoring.chat or not self._scoring.bos:
            self._opening = ()
        elif not self._opening:
            candidates = (
                tokenizer.bos_token_id,
                getattr(config, "bos_token_id", None),
                tokenizer.eos_token_id,
            )
            start = next((token for token in candidates if token is not None), None)
            if start is None:
                raise DprobeError(f"{self.tokens.name} has no start token. Add --no-bos.")
            self._opening = (start,)
        marks = {token[0] for token in tokenizer.tokenize("a a")} & {"Ġ", "▁"}
        self.spaced = frozenset(id_ for token, id_ in tokenizer.get_vocab().items() if token[:1] in marks)
        stated = getattr(config, "eos_token_id", None)
        end_tokens = [tokenizer.eos_token_id, *(stated if isinstance(stated, list) else [stated])]
        self.end_tokens = frozenset(token for token in end_tokens if token is not None)

    def plan(self, passage: Passage) -> Plan:
        plan = self._tokenised(passage, "" if passage.prompt is None else self.tokens.as_chat(passage.prompt))
        # The place after the target is read too, for the probability that its last word ends there.
        places = range(plan.target.start, plan.target.stop + 1)
        plan.context_tokens = [place - self._window_start(place) for place in plan.target]
        for start, group in groupby(filter(self._is_predicted, places), self._window_start):
            read_places, reads = list(group), []
            for place in read_places:
                token = plan.ids[place] if place in plan.target else 0
                reads.append((len(self._opening) + place - start - 1, token))
            shown, opening = range(start, read_places[-1]), len(self._opening)
            before = opening + plan.target.start - start - 1
            is_shown = before >= (opening if start else 0)
            layout = Layout(((opening, shown),), range(before, before + is_shown))
            ids = (*self._opening, *plan.ids[start : shown.stop])
            plan.passes.append(Pass(ids, reads, (), range(read_places[0], read_places[-1] + 1), layout))
        return plan

    def scores(self, plan: Plan, layer: int) -> TokenScores:
        predictions = iter(plan.predictions(layer))
        has_boundaries = bool(self.spaced and separator([plan.passage.text]))
        logprobs: list[float | None] = []
        boundaries = []
        for place in range(plan.target.start, plan.target.stop + 1):
            prediction = next(predictions) if self._is_predicted(place) else None
            logprobs.append(prediction.token if prediction else None)
            boundaries.append(
                self._boundary(plan, place, prediction) if prediction and has_boundaries else 0.0
            )
        return TokenScores(plan.ends, logprobs[:-1], boundaries, plan.context_tokens, self._unknown(plan))

    def _boundary(self, plan: Plan, place: int, prediction: Prediction) -> float:
        if place == len(plan.ids) or plan.ids[place] in self.spaced:
            return prediction.word_start
        opens_text = place == plan.target.start and not plan.passage.start
        return prediction.unspaced if opens_text else 0.0

    def _is_predicted(self, place: int) -> bool:
        return bool(place or self._opening)

    def _window_start(self, place: int) -> int:
        """The first token that the model sees when it predicts this one. No later text changes that."""
        stride = self._room // 2
        return max(0, math.ceil((place - self._room) / stride)) * stride


class MaskedToken(Objective):
    """Pseudo-likelihood: each token is masked in turn, and by default the rest of its word with it."""

    def _prepare(self, config: Any) -> None:
        self._mask = self._required(self._tokenizer.mask_token_id, "mask")

    def plan(self, passage: Passage) -> Plan:
        plan = self._tokenised(passage)
        for word in self._target_words(plan):
            for place in overlap(word, plan.target):
                window = self._window_around(place, len(plan.ids))
                stop = place + 1 if self._scoring.pll == "original" else min(word.stop, window.stop)
                before, after = plan.ids[window.start : place], plan.ids[stop : window.stop]
                ids = (*self._opening, *before, *[self._mask] * (stop - place), *after, *self._closing)
                read = len(self._opening) + len(before)
                layout = Layout(((len(self._opening), window),), range(read, read + stop - place))
                plan.passes.append(Pass(ids, [(read, plan.ids[place])], (), range(place, place + 1), layout))
                plan.context_tokens.append(len(before))
        return plan


class Infilling(Objective):
    """Each word is cut out of the encoder's text in turn. T5's decoder gives the word, and BART's the whole text."""

    def _prepare(self, config: Any) -> None:
        self._start = decoder_start(config)
        self._repeats_text = config.model_type not in _T5_TYPES
        if self._repeats_text:
            self._gap = self._required(self._tokenizer.mask_token_id, "mask")
        else:
            self._gap = self._required(self._tokenizer.get_vocab().get(_SENTINEL), _SENTINEL)

    def plan(self, passage: Passage) -> Plan:
        plan = self._tokenised(passage)
        longest = self._room // 2
        for word in self._target_words(plan):
            for offset in range(0, len(word), longest):
                self._add_gap(plan, word[offset : offset + longest])
        return plan

    def _add_gap(self, plan: Plan, gap: range) -> None:
        places = overlap(gap, plan.target)
        if not places:
            return
        window = self._window_around(gap.start, len(plan.ids))
        before, after = plan.ids[window.start : gap.start], plan.ids[gap.stop : window.stop]
        source = (*self._opening, *before, self._gap, *after, *self._closing)
        opening, at_gap = len(self._opening), len(self._opening) + len(before)
        excerpts = ((opening, range(window.start, gap.start)), (at_gap, range(gap.stop - 1, window.stop)))
        lead = (self._start, *self._opening) if self._repeats_text else (self._start, self._gap)
        shown = window.start if self._repeats_text else gap.start
        layout = Layout(excerpts, range(at_gap, at_gap + 1))
        plan.passes.append(_decoding(lead, plan.ids, shown, places, source, layout))
        plan.context_tokens += [place - window.start for place in places]


class Answering(Objective):
    """An encoder-decoder in a chat: the encoder reads the user's turn, and the decoder gives the answer."""

    def _prepare(self, config: Any) -> None:
        self._lead = (decoder_start(config), *self._opening)

    def plan(self, passage: Passage) -> Plan:
        plan = self._tokenised(passage)
        [prompt] = self.tokens.ids([passage.prompt or ""])
        if max(len(prompt), len(plan.target)) > self._room:
            raise DprobeError(
                f"With --chat, {self.tokens.name} takes a context and a target of {self._room} tokens each. "
                f"Shorten the row whose target begins {passage.text[:40]!r}."
            )
        if plan.target:
            source = (*self._opening, *prompt, *self._closing)
            end = len(self._opening) + len(prompt)
            layout = Layout(((len(self._opening), range(len(prompt))),), range(end - bool(prompt), end))
            plan.passes.append(
                _decoding(self._lead, plan.ids, plan.target.start, plan.target, source, layout)
            )
            plan.context_tokens = [len(prompt) + place for place in plan.target]
        return plan


def objective_for(name: str, tokenizer: Any, config: Any, family: Family, scoring: Scoring) -> Objective:
    head = head_kind(family)
    scoring.check_applies(name, head)
    if family.length_matters:
        raise DprobeError(f"dprobe cannot score text with {name}, whose attention is block-sparse.")
    if head != "seq2seq":
        return (NextToken if head == "causal" else MaskedToken)(name, tokenizer, config, family, scoring)
    if family.model_type not in (*_T5_TYPES, "bart"):
        raise DprobeError(
            f"Of encoder-decoders, dprobe scores text only with T5 and BART, and {name} is a {family.model_type}."
        )
    return (Answering if scoring.chat else Infilling)(name, tokenizer, config, family, scoring)


def token_ends(text: str, offsets: Sequence[tuple[int, int]]) -> list[int]:
    """Where each token's last visible character ends, or the token itself if it is all white space."""
    return [left + (len(text[left:right].rstrip()) or right - left) for left, right in offsets]


def overlap(first: range, second: range) -> range:
    return range(max(first.start, second.start), min(first.stop, second.stop))


def _decoding(
    lead: Sequence[int],
    ids: Sequence[int],
    first_shown: int,
    places: range,
    source: tuple[int, ...],
    source_layout: Layout,
) -> Pass:
    """A decoder gives the tokens at these places, after a ``lead`` and the text from ``first_shown`` on."""
    shown, first_read = range(first_shown, places.stop - 1), len(lead) + places.start - first_shown - 1
    reads = list(enumerate(ids[places.start : places.stop], first_read))
    layout = Layout(((len(lead), shown),), range(first_read, first_read + 1))
    return Pass((*lead, *ids[shown.start : shown.stop]), reads, source, places, layout, source_layout)
