"""What is to be scored, and how."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse

from discourse_probe.config.options import Options
from discourse_probe.errors import DprobeError
from discourse_probe.files.digests import digest
from discourse_probe.tasks.spacing import separator

_CLOSING_PUNCTUATION = re.compile(r"[.,;:!?)\]}…”]++(?!\w)|[。，、；：！？）」』]")


@dataclass(frozen=True)
class Request:
    """A target in its context. A causal model's probabilities do not depend on what comes ``after``."""

    context: str
    target: str
    after: str = ""


@dataclass(frozen=True)
class Scoring:
    """How a model reads requests."""

    precision: str = "fp32"
    bos: bool = True
    pll: str | None = None
    """``word`` or ``original``. None is ``word``, for a model that it applies to."""
    chat: bool = False
    window: int | None = None
    """The most tokens that the model reads at once, if that is fewer than it can."""

    def __post_init__(self) -> None:
        if self.precision == "int8":
            raise DprobeError("int8 is too coarse for probabilities. Choose --precision fp32, bf16 or fp16.")
        if self.chat and not self.bos:
            raise DprobeError("A chat template decides on the start token. Leave out --no-bos or --chat.")

    @classmethod
    def of(cls, options: Options) -> "Scoring":
        features = options.features
        if len(features.max_tokens or ()) > 1:
            raise DprobeError("--max-tokens takes one number here: the length of the window.")
        return cls(
            precision=features.precision or "fp32",
            bos=not options.likelihood.no_bos,
            pll=options.likelihood.pll,
            chat=features.chat,
            window=features.max_tokens[0] if features.max_tokens else None,
        )

    def check_applies(self, model: str, head: str) -> None:
        if self.pll and head != "masked":
            raise DprobeError(f"--pll is for masked models, and {model} is not one. Leave it out.")
        if not self.bos and head != "causal":
            raise DprobeError(f"--no-bos is for causal models, and {model} is not one. Leave it out.")
        if self.chat and head == "masked":
            raise DprobeError(f"{model} is a masked model, which gives no answers. Leave out --chat.")


@dataclass(frozen=True)
class Passage:
    """A request as running text, with its target from ``start`` to ``end``. That has the space before it."""

    prompt: str | None
    """In a chat, the user's turn. The text is then the answer."""
    text: str
    start: int
    end: int

    @classmethod
    def of(cls, request: Request, chat: bool) -> "Passage":
        if not request.target.strip():
            raise DprobeError("A target is empty, so it has no probability.")
        text, ends = running_text(["" if chat else request.context, request.target, request.after])
        return cls(request.context if chat else None, text, ends[0], ends[1])

    @cached_property
    def key(self) -> str:
        return digest([self.prompt, self.text, self.start, self.end])

    @property
    def size(self) -> int:
        """In characters."""
        return len(self.prompt or "") + len(self.text)

    @property
    def context(self) -> str:
        return (self.prompt or "") + self.text[: self.start]


def running_text(regions: Sequence[str]) -> tuple[str, list[int]]:
    """Regions joined as text is written, and where each one's last visible character ends."""
    space, text, ends = _usual_space(regions), "", [0]
    for region in regions:
        if not region.strip():
            ends.append(ends[-1])
            continue
        is_spaced = text[-1:].isspace() or region[0].isspace()
        if text and not is_spaced and not _CLOSING_PUNCTUATION.match(region):
            text += " " if _is_spaced_word(text[-1]) and _is_spaced_word(region[0]) else space
        ends.append(len(text) + len(region.rstrip()))
        text += region
    return text.rstrip(), ends[1:]


def _usual_space(regions: Sequence[str]) -> str:
    """The language's ``separator``. Single words hold no spaces, so those that they would have are counted."""
    return separator([" ".join(filter(_is_spaced_word, regions)), *filterfalse(_is_spaced_word, regions)])


def _is_spaced_word(text: str) -> bool:
    """Whether a text has letters, and none of a script that is written without spaces."""
    return any(map(str.isalpha, text)) and bool(separator(text.split()))
