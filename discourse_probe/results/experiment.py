"""An experiment as it is stored: its spec, and the examples that its predictions are for."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from discourse_probe.config.spec import ExperimentSpec, signature_line, signature_parts
from discourse_probe.files.keys import from_stored
from discourse_probe.results.records import SCORED
from discourse_probe.store.migrations import current_experiment
from discourse_probe.tasks import SPLITS, get_shape, is_shape
from discourse_probe.tasks.metrics import Outline, answers_of, whole_sample
from discourse_probe.tasks.shape import Shape


@dataclass(frozen=True, kw_only=True, eq=False)
class Experiment(ExperimentSpec):
    """The contents of ``experiment.json``."""

    shape_name: str | None = None
    majority: str | None
    """Train's commonest label."""
    examples: Mapping[str, int]
    splits: Mapping[str, Sequence[Outline]] = field(repr=False)
    """The dataset's own splits."""
    used: Mapping[str, Sequence[int]] | None = field(default=None, repr=False)
    """Where folds or a training size change a split: its examples, as places in all ``splits`` together."""
    fold_of: Mapping[str, Sequence[int]] | None = field(default=None, repr=False)
    """In nested cross-validation, the outer fold that each dev and test prediction belongs to."""
    notes: Sequence[str] = ()
    training_obstacle: str | None = None
    """Why not even a baseline can be trained on its data, if none can."""
    stored_signature: str | None = None
    """The signature in its files, where they were read."""

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Experiment":
        return from_stored(cls, {**current_experiment(stored), "stored_signature": stored["signature"]})

    def to_json(self) -> dict[str, Any]:
        stored = {declared.name: getattr(self, declared.name) for declared in fields(self)}
        del stored["stored_signature"]
        return {**stored, "subject": signature_line(self.subject), "signature": self.signature}

    @cached_property
    def signature(self) -> str:
        return self.stored_signature or signature_line(signature_parts([self]))

    @cached_property
    def shape(self) -> Shape | None:
        """None for a shape or metric that this dprobe does not know. It can then show only the stored scores."""
        if not (self.shape_name and is_shape(self.shape_name)):
            return None
        shape = get_shape(self.shape_name)
        answers = {split: answers_of(outlines) for split, outlines in self.splits.items()}
        return shape if shape.metrics.can_score(self.metric, answers) else None

    @property
    def has_dev(self) -> bool:
        """Without a dev split nothing is chosen, and there are only test scores."""
        return bool(self.outlines("dev"))

    @property
    def scored_splits(self) -> tuple[str, ...]:
        return SCORED if self.has_dev else ("test",)

    def outlines(self, split: str) -> Sequence[Outline]:
        """The examples that a split's predictions are for; or for train, those that set the recipe."""
        return self._used_outlines.get(split) or self.splits[split]

    def places(self, split: str) -> Sequence[int]:
        """Where a split's ``outlines`` stand among the examples of all ``splits`` together."""
        start = sum(len(self.splits[earlier]) for earlier in SPLITS[: SPLITS.index(split)])
        return (self.used or {}).get(split) or range(start, start + len(self.splits[split]))

    def label_counts(self, split: str) -> Counter[str]:
        """How often a split of the dataset has each label, if its answers are made of labels."""
        return self.shape.metrics.label_counts(answers_of(self.splits[split])) if self.shape else Counter()

    def metrics_of(self, outlines: Sequence[Outline], answers: Sequence[Any]) -> dict[str, float]:
        """Every metric of the answers to some examples."""
        assert self.shape
        metrics = self.shape.metrics.scores(self.metric, outlines, answers, whole_sample).metrics
        return {name: float(replicates[0]) for name, replicates in metrics.items()}

    @property
    def size(self) -> int:
        """The number of examples in all ``splits``."""
        return sum(map(len, self.splits.values()))

    @cached_property
    def _used_outlines(self) -> dict[str, list[Outline]]:
        every = [outline for split in SPLITS for outline in self.splits[split]] if self.used else []
        return {split: [every[place] for place in places] for split, places in (self.used or {}).items()}

    @property
    def is_untrained(self) -> bool:
        return bool(re.search(r"\+random\d+$", self.source or self.model))

    @property
    def has_usual_pooling(self) -> bool:
        """Whether it has its shape's own pooling or none, which labels need not name."""
        if not self.pooling:
            return True
        return self.shape is not None and self.pooling == self.shape.reading.pooling
