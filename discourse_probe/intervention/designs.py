"""What the options of an edit come to on one subject. That is settled before any model runs."""

from collections.abc import Sequence
from typing import Any

from discourse_probe.config.editing import ERASE, STEER, SWAP, EditOptions
from discourse_probe.errors import DprobeError
from discourse_probe.experiments.subject import Subject
from discourse_probe.files.digests import digest
from discourse_probe.intervention.behaviours import Behaviour, CandidateBehaviour, TokenCount
from discourse_probe.intervention.concepts import Concept
from discourse_probe.intervention.contrasts import ContrastBehaviour, SwapBehaviour
from discourse_probe.intervention.folds import folds_of, own_splits
from discourse_probe.intervention.sites import Positions
from discourse_probe.tasks import contrast

EDITING_VERSION = 1
"""Raise this when the same options would fit, apply or measure an edit in another way."""


class Design:
    """An edit that the subject cannot take raises the cause."""

    def __init__(self, subject: Subject, options: EditOptions, key: str, token_count: TokenCount) -> None:
        self._options = options
        self.behaviour = _behaviour_of(subject, options, token_count)
        self.all_regions = self.behaviour.regions
        self.regions = self._asked_regions(options.at)
        is_erased = options.edit == ERASE
        self.folds = folds_of(subject, keeps_dev_apart=is_erased) if key else [own_splits(subject)]
        self.concept = Concept(key, self.behaviour.readings(key), self.folds, is_erased) if key else None
        self.toward: dict[int, bool] = {}
        """For steering: whether each example has the class."""
        if self.concept and options.edit == STEER:
            self.behaviour.check_steering(key, options.toward, self.concept.all_readings)
            self.concept.check_class(options.toward)
            for reading in self.concept.all_readings:
                self.toward[reading.example] = self.concept.class_of(reading) == options.toward

    @property
    def settings(self) -> dict[str, Any]:
        """All of it that goes into a result's key. The sites do not."""
        options = self._options
        settings: dict[str, Any] = {"edit": options.edit, "component": options.component}
        if isinstance(self.behaviour, SwapBehaviour):
            settings |= {"from": self.behaviour.source, "into": self.behaviour.base}
        if options.along:
            settings["along"] = "=".join(filter(None, [options.along_key, options.toward]))
            settings["values"] = self._values_digest[:8]
        if options.edit == STEER:
            settings["strength"] = list(options.strengths)
        return {**settings, "random_edits": options.random_edits, "editing": EDITING_VERSION}

    @property
    def spec_fields(self) -> dict[str, Any]:
        if not (self.concept and self._options.edit == ERASE):
            return {}
        return {
            "erase": self.concept.key,
            "erased_digest": self._values_digest,
            "erased_rank": self.concept.rank,
        }

    @property
    def _values_digest(self) -> str:
        assert self.concept
        return digest([self.concept.key, [reading.value for reading in self.concept.all_readings]])

    def _asked_regions(self, asked: Sequence[str]) -> dict[str, Positions]:
        *names, at_answer = self.all_regions
        for name in asked:
            if name not in self.all_regions:
                raise DprobeError(
                    f"this model can be edited --at {', '.join(self.all_regions)}, and not at {name}"
                )
        if not asked and self._options.edit == SWAP and self._options.component != "heads":
            is_last_region = self.behaviour.is_causal and not self.behaviour.subject.entry.chat
            asked = names if is_last_region else [*names, at_answer]
        return {name: where for name, where in self.all_regions.items() if name in (asked or [at_answer])}


def _behaviour_of(subject: Subject, options: EditOptions, token_count: TokenCount) -> Behaviour:
    if options.edit == SWAP:
        return SwapBehaviour(subject, token_count, options.source, options.base)
    return (ContrastBehaviour if subject.shape is contrast.SHAPE else CandidateBehaviour)(
        subject, token_count
    )
