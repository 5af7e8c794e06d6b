"""The card is one fixed study: its scores stand beside those of other models."""

from collections.abc import Mapping
from typing import Any

from discourse_probe.config.declaring import flag, is_set
from discourse_probe.config.options import DECLARED
from discourse_probe.errors import DprobeError
from discourse_probe.studies.shipped import shipped_studies

CARD = shipped_studies()["card"]

_OF_THE_MODEL = ("model", "revision", "tokenizer", "precision")
_CHOOSING = ("method", "data", "task")
"""These only choose among the study's own."""


def check_card_keywords(keywords: Mapping[str, Any]) -> None:
    """Fail for an option that would change what the card measures."""
    for name, value in keywords.items():
        is_of_an_experiment = name in DECLARED and DECLARED[name].study == "experiment"
        if is_of_an_experiment and is_set(value) and name not in (*_OF_THE_MODEL, *_CHOOSING):
            raise DprobeError(
                f"The card is fixed, so that its scores compare across models, and it takes no {flag(name)}. "
                f"For a study of your own, copy {CARD}."
            )
