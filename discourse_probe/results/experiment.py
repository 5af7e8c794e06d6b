"""An experiment: all that some probes have in common, apart from their layers and seeds."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from discourse_probe.config.framing import FRAMING_OPTIONS, NONE, Framing
from discourse_probe.config.training import GRID_AXES, TRAINER_VERSION
from discourse_probe.config.validation import VALIDATION_OPTIONS, Validation
from discourse_probe.config.values import format_max_tokens
from discourse_probe.files.digests import digest
from discourse_probe.files.keys import from_stored
from discourse_probe.store.migrations import current_experiment
from discourse_probe.tasks import SPLITS, get_shape, is_shape
from discourse_probe.tasks.scores import Outline, answers_of
from discourse_probe.tasks.shape import Shape

FINETUNE = "finetune"
"""The ``probe`` of a model that was trained with its head."""
Settings = Mapping[str, Any]
"""How probes were fitted. Each solver has keys of its own."""

_SIGNED_FIRST = ("probe", "hidden", "lr", "weight_decay", "batch_size", "epochs", "patience", "dropout")
OF_THE_PROTOCOL = ("standardise", "warmup", "clip", "check_every")
"""The settings that no option changes."""
_OPTIONAL = (
    *(*VALIDATION_OPTIONS, *FRAMING_OPTIONS, "prompt", "used", "fold_of"),
    *("labels", "label_map", "where", "erased_digest", "erased_rank", "joined_groups", "folds_digest"),
)
"""The fields that are stored only where they are in use."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Experiment:
    """The contents of ``experiment.json``. A field with a default is absent from some files."""

    model: str
    commit: str
    source: str | None = None
    tokenizer: str | None = None
    """The commit of a tokenizer that was given apart from the model."""
    corrections: Sequence[str] = ()
    depth: int
    encoder_depth: int
    features: Mapping[str, Any]
    precision: str
    max_tokens: Sequence[int]
    pooling: str
    context: str = NONE
    template: str | None = None
    chat: bool = False
    prompt: str | None = None
    """The template as the model read it."""

    data: str
    data_digest: str
    origin: str | None = None
    """The path that the data was read from, if it was a path."""
    eval_data: str | None
    """The dataset that the test split comes from, if it is another."""
    limit: int | None
    labels: str | None = None
    """The name of the map that the labels come from, if they are not the corpus's own."""
    label_map: Mapping[str, str] | None = field(default=None, repr=False)
    """That map, if it is a user's."""
    where: Sequence[str] | None = None
    """The conditions that its examples meet."""
    task: str
    shape_name: str | None = None
    protocol: str
    metric: str
    majority: str | None
    """Train's commonest label."""
    examples: Mapping[str, int]
    splits: Mapping[str, Sequence[Outline]] = field(repr=False)
    """The dataset's own."""

    folds: int | None = None
    test_folds: int | None = None
    train_size: int | None = None
    select: str | None = None
    class_weight: str | None = None
    erase: str | None = None
    erased_digest: str | None = None
    """That of the erased attribute's values."""
    erased_rank: int | None = None
    used: Mapping[str, Sequence[int]] | None = field(default=None, repr=False)
    """Where folds or a training size change a split: its examples, as places in all ``splits`` together."""
    fold_of: Mapping[str, Sequence[int]] | None = field(default=None, repr=False)
    """With ``test_folds``, the fold that each dev and test prediction belongs to."""

    joined_groups: int | None = None
    """How many documents went into the fold of another, since they share an example."""
    folds_digest: str | None = None
    """The digest of its folds, if they were balanced by examples, were rid of copies, or are folds of choices."""
    probe: str
    settings: Settings
    trainer: int = TRAINER_VERSION
    notes: Sequence[str] = ()
    leaks_boundaries: bool = False
    stored_signature: str | None = None
    """That of its files, where they were read."""

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Experiment":
        return from_stored(cls, {**current_experiment(stored), "stored_signature": stored["signature"]})

    def to_json(self) -> dict[str, Any]:
        stored = {}
        for name in self.__dataclass_fields__:
            is_unused = name in _OPTIONAL and getattr(self, name) in (None, False, NONE)
            if name != "stored_signature" and not is_unused:
                stored[name] = getattr(self, name)
        return {**stored, "subject": _line(self.subject), "signature": self.signature}

    @cached_property
    def shape(self) -> Shape | None:
        """None for a shape or metric that this dprobe does not know. It can then show only the stored scores."""
        if not (self.shape_name and is_shape(self.shape_name)):
            return None
        shape = get_shape(self.shape_name)
        answers = {split: answers_of(outlines) for split, outlines in self.splits.items()}
        return shape if shape.metrics.can_score(self.metric, answers) else None

    def outlines(self, split: str) -> Sequence[Outline]:
        """The examples that a split's predictions are for; or for train, those that set the recipe."""
        return self._used_outlines.get(split) or self.splits[split]

    def places(self, split: str) -> Sequence[int]:
        """Where those stand among the examples of all ``splits`` together."""
        start = sum(len(self.splits[earlier]) for earlier in SPLITS[: SPLITS.index(split)])
        return (self.used or {}).get(split) or range(start, start + len(self.splits[split]))

    @cached_property
    def _used_outlines(self) -> dict[str, list[Outline]]:
        every = [outline for split in SPLITS for outline in self.splits[split]] if self.used else []
        return {split: [every[place] for place in places] for split, places in (self.used or {}).items()}

    @property
    def validation(self) -> Validation:
        return from_stored(Validation, vars(self))

    @property
    def framing(self) -> Framing:
        return Framing.of(self)

    @property
    def optional_settings(self) -> set[str]:
        """The options that it was made with, and that most results lack."""
        return {*self.validation.given(), *self.framing.given(), *(["where"] if self.where else [])}

    @property
    def examples_named(self) -> tuple[object, ...]:
        """The options that choose its examples. They give other examples only once the data has changed."""
        return self.task, self.data, self.eval_data, self.limit, self.labels, tuple(self.where or ())

    @property
    def tested_on(self) -> str:
        return self.eval_data or self.data

    @property
    def is_finetuned(self) -> bool:
        return self.probe == FINETUNE

    @property
    def is_untrained(self) -> bool:
        return bool(re.search(r"\+random\d+$", self.source or self.model))

    @property
    def is_exact(self) -> bool:
        """Whether its probes are solved, and so have no seeds."""
        return "solver" in self.settings

    @property
    def has_usual_pooling(self) -> bool:
        """Whether it has its shape's own pooling, which labels need not name."""
        return self.shape is not None and self.pooling == self.shape.reading.pooling

    @property
    def grid_point(self) -> dict[str, Any]:
        """The settings among which dev may choose."""
        return {name: self.settings.get(name) for name in GRID_AXES}

    @property
    def subject(self) -> dict[str, object]:
        """The parts of the signature that say what was probed."""
        return {
            "model": f"{self.model}#{self.commit[:8]}",
            "tokenizer": self.tokenizer and self.tokenizer[:8],
            "data": f"{self.data}#{self.data_digest[:8]}",
            "eval": self.eval_data,
            "limit": self.limit,
            "labels": self.labels,
            "where": self.where and "&".join(self.where),
            "task": self.task,
            "protocol": self.protocol,
            "precision": self.precision,
            "tokens": format_max_tokens(self.max_tokens),
            "pooling": self.pooling,
            "context": self.framing.given().get("context"),
            "template": self.template and digest(self.template)[:8],
            "chat": digest(self.prompt)[:8] if self.chat else None,
            "corrections": ",".join(self.corrections) or None,
            "erased": self.erased_digest and self.erased_digest[:8],
        }

    @cached_property
    def signature(self) -> str:
        return self.stored_signature or signature([self])


def signature_parts(grid: Sequence[Experiment]) -> dict[str, object]:
    """All that moves a score. ``grid`` has the experiments among whose settings dev chose."""
    parts = grid[0].subject
    for name in dict.fromkeys([*_SIGNED_FIRST, *grid[0].settings]):
        if name not in OF_THE_PROTOCOL:
            value = grid[0].settings.get(name)
            values = value if isinstance(value, list) else [value]
            if name in GRID_AXES and value is not None:
                values = sorted({experiment.settings.get(name, value) for experiment in grid})
            parts[name.removesuffix("_size")] = None if value is None else ",".join(map(str, values))
    return {**parts, **grid[0].validation.given(), "trainer": grid[0].trainer}


def signature(grid: Sequence[Experiment]) -> str:
    """The same as one line, to quote with a score."""
    return _line(signature_parts(grid))


def _line(parts: Mapping[str, object]) -> str:
    return "|".join(f"{name}:{value}" for name, value in parts.items() if value is not None)
