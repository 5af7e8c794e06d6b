from pathlib import Path

from discourse_probe.config.options import ComputeOptions
from discourse_probe.intervention.editor import Editor
from discourse_probe.intervention.texts import Case, Text
from discourse_probe.likelihood.requests import Scoring
from discourse_probe.likelihood.scorer import Scorer
from discourse_probe.models.checkpoints import parse_model, resolve_model
from tests.likelihood.conftest import language_model  # noqa: F401

REGIONS = ("subject", "verb", "target", "after")


def text(*regions, scored=("target",)):
    return Text(REGIONS, regions, scored)


def case(base, source, target, after="then"):
    return Case(text(*base, target, after), text(*source, target, after))


CASES = [
    case(("the man", "was"), ("a woman", "is not"), "in it"),
    case(("the man", "was"), ("a woman", "is not"), "to go"),
    case(("the man", "was"), ("the man", "and"), "in"),  # the same context with another source
    case(("it", ""), ("we", "are"), "unfit", ""),
]


def scorer_for(folder, scoring=None, **compute):
    checkpoint = resolve_model(parse_model(str(folder)), None)
    compute = ComputeOptions(**(compute or {"device": "cpu"}))
    return Scorer(checkpoint, None, scoring or Scoring(), Path("cache"), compute)


def editor_for(folder, scoring=None, **compute):
    return Editor(scorer_for(folder, scoring, **compute))
