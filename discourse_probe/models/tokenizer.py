"""A tokenizer, reduced to what building rows needs."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import accumulate
from typing import Any

from discourse_probe.errors import DprobeError, first_line
from discourse_probe.models.families import Family
from discourse_probe.tasks.spacing import run_on

Span = tuple[int, int]

_TODAY = re.compile(r"""strftime_now\(\s*(['"])(.*?)\1\s*\)""")
_DAY_OF_CHATS = datetime(2025, 1, 1)
"""Some chat templates write today's date, which would give other features every day."""
_RARE_WORDS = "\ua66e \ua66e"
"""No vocabulary joins this letter to a space, so each word has a bare space token before it, if any has."""
_SAMPLE = "Où est le café?"


@dataclass(frozen=True)
class Template:
    """Where a tokenizer puts its special tokens. Each is a token id with its segment id."""

    before: tuple[tuple[int, int], ...] = ()
    between: tuple[tuple[int, int], ...] = ()
    after: tuple[tuple[int, int], ...] = ()
    segments: tuple[int, int] = (0, 0)
    """The segment ids of the first text and of the second."""

    def specials(self, texts: int) -> int:
        return len(self.before) + len(self.between) * (texts - 1) + len(self.after)


class TokenFinder:
    """Finds the tokens of some characters of a text. A token that they only share counts."""

    def __init__(self, offsets: Sequence[Span]) -> None:
        self._starts = list(accumulate((start for start, _ in offsets), max))
        self._ends = list(accumulate((end for _, end in offsets), max))

    def tokens(self, start: int, end: int) -> Span:
        first = bisect_right(self._ends, start)
        return first, max(first, bisect_left(self._starts, end)) if start < end else first


class Tokenizer:
    def __init__(self, name: str, tokenizer: Any, family: Family, one_bos: bool = True) -> None:
        """``one_bos`` is false only for a saved probe that was trained on features without that correction."""
        self.name = name
        self._tokenizer = tokenizer
        self._family = family
        self.cls: int | None = tokenizer.cls_token_id
        fillers = (tokenizer.pad_token_id, tokenizer.eos_token_id, 0)
        self.pad: int = next(token for token in fillers if token is not None and token < family.vocabulary)
        limits = (family.positions, tokenizer.model_max_length)
        self.longest: int | None = min((limit for limit in limits if limit and limit < 10**9), default=None)
        self.single = self._template("a")
        pair = self._template("a", "b")
        # No decoder was trained on BOS A BOS B. To it, the second text would be a new document.
        opening = {token for token, _ in pair.before[:1]}
        repeats_bos = any(token in opening for token, _ in pair.between)
        self.drops_second_bos = one_bos and family.causal and repeats_bos
        self.pair = pair if pair.between and not self.drops_second_bos else None
        self.unknown: int | None = tokenizer.unk_token_id

    @cached_property
    def has_offsets(self) -> bool:
        """A slow tokenizer gives none. They follow all the same where it reads byte by byte, as ByT5's does."""
        return bool(self._tokenizer.is_fast) or self._by_character(_SAMPLE)[0] == self.ids([_SAMPLE])[0]

    @cached_property
    def bare_spaces(self) -> frozenset[int]:
        """The tokens that are only the space before a word: SentencePiece's ``▁``, or a byte-level ``Ġ``."""
        before_words, alone = self._tokenizer([_RARE_WORDS, " "], add_special_tokens=False)["input_ids"]
        marks = [token for token in before_words if self._tokenizer.convert_ids_to_tokens(token) == "▁"]
        return frozenset([*marks, *alone]) - {self.unknown}

    @cached_property
    def puts_spaces_on_letters(self) -> bool:
        """Whether a bare space token may be given the offsets of the letter after it."""
        if not self._tokenizer.is_fast:
            return False
        encoded = self._tokenizer(_RARE_WORDS, add_special_tokens=False, return_offsets_mapping=True)
        offsets: list[Span] = encoded["offset_mapping"]
        return self.off_letters(_RARE_WORDS, encoded["input_ids"], offsets) != offsets

    def off_letters(self, text: str, ids: Sequence[int], offsets: Sequence[Span]) -> list[Span]:
        """Offsets in which no bare space token holds a letter, so that no word is taken to begin with one."""
        corrected = []
        for token, (start, end) in zip(ids, offsets, strict=True):
            holds_letter = token in self.bare_spaces and text[start:end].strip()
            corrected.append((start, start if holds_letter else end))
        return corrected

    def require_offsets(self, needer: str, cure: str) -> None:
        if not self.has_offsets:
            raise DprobeError(
                f"The tokenizer of {self.name} gives no character offsets, which {needer} needs to find its "
                f"places in running text. Give a fast one with --tokenizer, or {cure}."
            )

    def ids(self, texts: Sequence[str]) -> list[list[int]]:
        """Each text's tokens, tokenised on its own."""
        return list(self._encode(texts)["input_ids"])

    def ids_with_offsets(self, texts: Sequence[str]) -> list[tuple[list[int], list[Span]]]:
        """Each text's tokens, and their places in it without the white space that they begin with."""
        if not self._tokenizer.is_fast:
            return list(map(self._by_character, texts))
        encoded = self._encode(texts, return_offsets_mapping=True)
        tokenised = []
        for text, ids, offsets in zip(texts, encoded["input_ids"], encoded["offset_mapping"], strict=True):
            tokenised.append((ids, [_trimmed(text, start, end) for start, end in offsets]))
        return tokenised

    def running(self, groups: Sequence[Sequence[str]]) -> list[list[list[int]]]:
        """For each group of texts, the tokens of each text when they are tokenised as one running text."""
        pieces = [run_on(texts) for texts in groups]
        if not self._tokenizer.is_fast:
            return [self.ids(texts) for texts in pieces]
        divided = []
        tokenised = self.ids_with_offsets(list(map("".join, pieces)))
        for texts, (ids, offsets) in zip(pieces, tokenised, strict=True):
            ends = list(accumulate(map(len, texts[:-1])))
            parts: list[list[int]] = [[] for _ in texts]
            for token, (start, _) in zip(ids, offsets, strict=True):
                parts[bisect_right(ends, start)].append(token)
            divided.append(parts)
        return divided

    def as_chat(self, message: str) -> str:
        """A user's turn in the chat template, up to where the answer would begin."""
        if not getattr(self._tokenizer, "chat_template", None):
            raise DprobeError(
                f"The tokenizer of {self.name} has no chat template. Leave out --chat, or take a model that "
                f"was tuned on instructions."
            )
        try:
            source = self._tokenizer.get_chat_template()
            dated = _TODAY.sub(lambda call: repr(_DAY_OF_CHATS.strftime(call[2])), source)
            rendered = self._tokenizer.apply_chat_template(
                [{"role": "user", "content": message}],
                tokenize=False,
                add_generation_prompt=True,
                chat_template=dated,
            )
        except Exception as error:  # a template is a program, and may fail in any way
            raise DprobeError(f"The chat template of {self.name} fails: {first_line(error)}.") from error
        return str(rendered)

    def _by_character(self, text: str) -> tuple[list[int], list[Span]]:
        """The tokens of each character on its own, and their places."""
        characters = list(set(text))
        by_character = dict(zip(characters, self.ids(characters), strict=True)) if text else {}
        ids: list[int] = []
        offsets: list[Span] = []
        for place, character in enumerate(text):
            ids += by_character[character]
            offsets += [(place, place + 1)] * len(by_character[character])
        return ids, offsets

    def _encode(self, texts: Sequence[str], **options: bool) -> Any:
        encoded = self._tokenizer(
            list(texts), add_special_tokens=False, return_attention_mask=False, verbose=False, **options
        )
        self._check([max(ids, default=0) for ids in encoded["input_ids"]])
        return encoded

    def _check(self, ids: Sequence[int]) -> None:
        if max(ids, default=0) >= self._family.vocabulary:
            raise DprobeError(
                f"The tokenizer does not fit {self.name}: it gives the id {max(ids)}, and the model has "
                f"{self._family.vocabulary} tokens. Name the right one with --tokenizer."
            )

    def _template(self, *texts: str) -> Template:
        encoded = self._tokenizer(*texts, return_special_tokens_mask=True, return_token_type_ids=True)
        self._check(encoded["input_ids"])
        segments = encoded["token_type_ids"]
        if max(segments, default=0) >= self._family.segments:
            segments = [0] * len(segments)
        tokens = tuple(zip(encoded["input_ids"], segments, strict=True))
        plain = [index for index, special in enumerate(encoded["special_tokens_mask"]) if not special]
        if not plain:
            raise DprobeError(f"The tokenizer of {self.name} gives no tokens. Name another with --tokenizer.")
        first, last = plain[0], plain[-1]
        between = tuple(tokens[index] for index in range(first, last) if index not in plain)
        return Template(tokens[:first], between, tokens[last + 1 :], (segments[first], segments[last]))


def _trimmed(text: str, start: int, end: int) -> Span:
    return end - len(text[start:end].lstrip()) if text[start:end].strip() else start, end
