"""Which training run a model belongs to, and after how many steps, as far as its name and its source say."""

import os
import re
from typing import NamedTuple

_NUMBER = r"s?[-_=]?(\d+(?:\.\d+(?=[km]))?)([km]?)(?![a-z\d]|\.\d)"
_STEP = re.compile(rf"(?<![a-z])(?:checkpoint|ckpt|(?:global[-_]?)?step|iter(?:ation)?){_NUMBER}", re.I)
_EPOCH = re.compile(rf"(?<![a-z])epoch{_NUMBER}", re.I)
_TOKENS_SEEN = re.compile(r"[-_]tokens?[-_]?[\d.]+[kmbt]?(?![a-z\d])|^[-_][\d.]+[bt]$", re.I)
"""What some runs write after the step, as in ``step1000-tokens4B`` and ``step-480k-1T``."""
_TIMES = {"": 1, "k": 10**3, "m": 10**6}
_SEPARATORS = "-_./@"
_BY_EPOCH = " (epochs)"


class TrainingStep(NamedTuple):
    run: str
    """The same for all checkpoints of a run. Stages that count their own steps are different runs."""
    step: int

    @property
    def unit(self) -> str:
        return "epoch" if self.run.endswith(_BY_EPOCH) else "step"


def training_step(name: str, source: str | None) -> TrainingStep | None:
    """The run and step of a result's ``model`` and ``source``, or None for a model that is no checkpoint.

    A checkpoint in a folder belongs to that folder's run, whatever it is called. Otherwise the name comes first,
    since a study pins the source to a commit.
    """
    source = source or name
    if re.search(r"\+random\d+$", source):
        return None
    if os.path.isabs(source):
        return step_in(source) or step_in(name)
    is_whole_id = name == source and _STEP.match(name.partition("/")[2])  # as in stepfun-ai/step3
    return None if is_whole_id else step_in(name) or step_in(source)


def step_in(spelling: str) -> TrainingStep | None:
    """The step that the last part of a path, name or revision has, and the run that the rest of it stands for."""
    start = max(spelling.rfind(mark) for mark in ("/", os.sep, "@")) + 1
    step = _STEP.search(spelling, start)
    match = step or _EPOCH.search(spelling, start)
    if not match:
        return None
    before, after = spelling[start : match.start()], _TOKENS_SEEN.sub("", spelling[match.end() :])
    rest = [_EPOCH.sub("", part).strip(_SEPARATORS) for part in (before, after)]
    run = (spelling[:start] + "-".join(filter(None, rest))).rstrip(_SEPARATORS + os.sep)
    number = round(float(match[1]) * _TIMES[match[2].lower()])
    return TrainingStep(run if step else run + _BY_EPOCH, number)
