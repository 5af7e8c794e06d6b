"""The one description of an experiment. Keys, signatures, filters, legends, records and studies all come from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from discourse_probe.config.conditions import parse_conditions
from discourse_probe.config.declaring import setting, settings_in
from discourse_probe.config.framing import NONE, Framing
from discourse_probe.config.methods import METHOD_PROFILES, PROBING, MethodProfile
from discourse_probe.config.training import GRID_AXES, TRAINER_VERSION
from discourse_probe.config.validation import Validation
from discourse_probe.config.values import format_max_tokens
from discourse_probe.files.digests import digest
from discourse_probe.files.keys import from_stored

Settings = Mapping[str, Any]
"""How probes were fitted. Each solver has keys of its own."""
PROTOCOL_SETTINGS = ("standardise", "warmup", "clip", "check_every")
"""The ``Settings`` that no option changes."""
_SIGNED_FIRST = ("probe", "hidden", "lr", "weight_decay", "batch_size", "epochs", "patience", "dropout")
_LONGEST_SIGNED = 40


def _signed_expectation(text: str) -> str:
    """A formula that is long, or has the sign that parts a signature, is signed by its digest."""
    return text if len(text) <= _LONGEST_SIGNED and "|" not in text else f"#{digest(text)[:8]}"


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    model: str = setting(
        label="{model}", signed="{model}#{commit:.8}", filter_help="Only this model's results."
    )
    commit: str = setting(
        label="#{commit:.8}", filter_help="Only the results of the weights whose commit starts so."
    )
    source: str | None = setting(None, in_records=True)
    """The model's Hub id or folder, whatever it was named."""
    tokenizer: str | None = setting(None, label="tokenizer #{tokenizer:.8}", signed="{tokenizer:.8}")
    """The commit of a tokenizer that was given apart from the model."""
    depth: int = setting()
    encoder_depth: int = setting()


@dataclass(frozen=True, kw_only=True)
class DatasetNames:
    """The datasets that a score is trained and tested on."""

    data: str = setting(
        label="{data}", signed="{data}#{data_digest:.8}", filter_help="Only this dataset's results."
    )
    eval_data: str | None = setting(
        None,
        label="tested on {eval_data}",
        signed="{eval_data}",
        signed_as="eval",
        filter_help="Only the results that were tested on this other dataset.",
        unset=NONE,
    )
    """The dataset that the test split comes from, if it is another."""

    @property
    def is_transfer(self) -> bool:
        """Whether it is tested on another dataset than it is trained on."""
        return self.eval_data is not None

    @property
    def tested_on(self) -> str:
        return self.eval_data or self.data

    @property
    def data_title(self) -> str:
        return f"{self.data}, tested on {self.eval_data}" if self.eval_data else self.data


@dataclass(frozen=True, kw_only=True)
class DataSettings(DatasetNames):
    limit: int | None = setting(
        None, label="limit {limit}", signed="{limit}", filter_help="Only the results with this limit."
    )
    labels: str | None = setting(
        None,
        label="{labels} labels",
        heading=lambda spec: f"the labels are {'those of ' if spec.label_map else ''}{spec.labels}",
        signed="{labels}",
        filter_help="Only the results with these labels: original, unified, or a map's file or name.",
        unset="original",
        is_keyed=True,
    )
    """``unified``, or the name of a user's map. None for the corpus's own."""
    where: Sequence[str] | None = setting(
        None,
        label=lambda spec: ", ".join(spec.where),
        heading=lambda spec: f"only examples with {' and '.join(spec.where)}",
        signed=lambda spec: "&".join(spec.where),
        filter_help="Only the results on just the examples that meet these conditions.",
        is_keyed=True,
    )
    expectation: str | None = setting(
        None,
        label="{expectation}",
        signed=lambda spec: _signed_expectation(spec.expectation),
        filter_help="Only a contrast's results for this expectation.",
        is_keyed=True,
    )
    """For a contrast, the one that is tested."""
    is_own_expectation: bool = setting(False, compare=False)
    """Whether all its items have that expectation without ``--expect``."""
    task: str = setting(label="{task}", signed="{task}", filter_help="Only this task's results.")
    data_digest: str = setting(label="data #{data_digest:.8}")
    label_map: Mapping[str, str] | None = setting(None)
    """A user's map of labels."""
    origin: str | None = setting(None, compare=False)
    """The path that the data was read from, if it was a path."""


@dataclass(frozen=True, kw_only=True)
class EncodingSettings:
    """How the model ran."""

    protocol: str = setting(
        label="{protocol} protocol", signed="{protocol}", filter_help="Only the results of this protocol."
    )
    precision: str = setting(
        label="{precision}", signed="{precision}", filter_help="Only the results with this precision."
    )
    max_tokens: Sequence[int] = setting(
        label=lambda spec: f"tokens {format_max_tokens(spec.max_tokens)}",
        signed=lambda spec: format_max_tokens(spec.max_tokens),
        signed_as="tokens",
        filter_help="Only the results with these token limits.",
    )
    features: Mapping[str, Any] = setting()
    """The settings of the feature set that holds the rows."""
    leaks_boundaries: bool = setting(False)
    """Whether the token ids give a document's units away."""


@dataclass(frozen=True, kw_only=True)
class ReadingSettings:
    """What the model read of each example, and which of its states stand for it."""

    pooling: str = setting(
        label=lambda spec: "every token" if spec.pooling == "tokens" else f"{spec.pooling} pooling",
        signed="{pooling}",
        filter_help="Only the results with this pooling.",
    )
    context: str = setting(
        NONE,
        label="in context",
        heading="the model read each example in its document",
        signed="{context}",
        filter_help="Only the results with this context.",
    )
    template: str | None = setting(
        None,
        label=lambda spec: f"template #{digest(spec.template)[:8]}",
        signed=lambda spec: digest(spec.template)[:8],
        filter_help="Only the results with this template, or with none.",
        unset=NONE,
    )
    chat: bool = setting(
        False,
        label="as a chat",
        signed=lambda spec: digest(spec.prompt)[:8],
        filter_help="Only the results that were read as a chat.",
    )
    prompt: str | None = setting(None)
    """The template as the model read it: within the chat template, if it has one."""
    corrections: Sequence[str] = setting(
        (), label=lambda spec: ", ".join(spec.corrections), signed=lambda spec: ",".join(spec.corrections)
    )


@dataclass(frozen=True, kw_only=True)
class ValidationOutcome:
    """What a ``Validation`` came to on the examples."""

    erased_digest: str | None = setting(None, signed="{erased_digest:.8}", signed_as="erased", is_keyed=True)
    """The digest of the erased attribute's values in train."""
    erased_rank: int | None = setting(None)
    joined_groups: int | None = setting(None, is_keyed=True)
    """How many documents went into the fold of another, since they share an example."""
    folds_digest: str | None = setting(None, is_keyed=True)
    """The digest of the folds, if they were balanced by examples, were rid of copies, or are folds of choices."""


@dataclass(frozen=True, kw_only=True)
class MethodSettings:
    method: str = setting(PROBING.name, filter_help="Only the results of this method. finetune counts too.")
    probe: str = setting(
        label=lambda spec: spec.profile.label_for(spec.probe),
        filter_help="Only the results of this probe. finetune and likelihood count too.",
    )
    settings: Settings = setting(in_records=True)
    metric: str = setting(in_records=True)
    """The main metric."""
    trainer: int = setting(TRAINER_VERSION)


@dataclass(frozen=True, kw_only=True)
class ExperimentSpec(
    ValidationOutcome,
    Validation,
    MethodSettings,
    ReadingSettings,
    EncodingSettings,
    DataSettings,
    ModelSettings,
):
    """All that some results have in common, apart from their sites and seeds."""

    def values(self) -> dict[str, Any]:
        """Every setting, by name."""
        return {name: getattr(self, name) for name in SETTINGS}

    def cells(self) -> dict[str, Any]:
        """The settings that options choose by, each as one plain value for a table."""
        where, max_tokens = self.where and " & ".join(self.where), format_max_tokens(self.max_tokens)
        cells = {name: getattr(self, name) for name in FILTERS} | {"where": where, "max_tokens": max_tokens}
        return cells | {name: plain_value(self.settings.get(name)) for name in self.profile.options}

    def words(self, view: str) -> dict[str, str]:
        """By name, the ``label``, ``heading`` or ``signed`` words of the settings that are set and have some."""
        words, values = {}, self.values()
        for name, declared in SETTINGS.items():
            wording = getattr(declared, view)
            if wording and declared.is_set(values[name]):
                words[name] = str(wording(self)) if callable(wording) else wording.format_map(values)
        for name, value in self.unusual_options.items() if view == "label" else ():
            words[name] = self.profile.options[name].label(value)
        return {name: text for name, text in words.items() if text}

    @property
    def unusual_options(self) -> dict[str, Any]:
        """The options of its method that apply to it, and that are not at their usual values."""
        unusual = {}
        for name, option in self.profile.options.items():
            usual = (self.expectation and option.usual_for_contrasts) or option.usual
            if self.settings.get(name) not in (None, usual):
                unusual[name] = self.settings[name]
        return unusual

    @property
    def title(self) -> str:
        return f"{self.task} on {self.data_title}"

    @property
    def validation(self) -> Validation:
        return from_stored(Validation, vars(self))

    @property
    def framing(self) -> Framing:
        return Framing.of(self)

    @property
    def profile(self) -> MethodProfile:
        return METHOD_PROFILES.get(self.method, PROBING)

    @property
    def examples_named(self) -> tuple[object, ...]:
        """The options that choose its examples. They give other examples only once the data has changed."""
        named = self.task, self.data, self.eval_data, self.limit, self.labels, tuple(self.where or ())
        return (*named, self.expectation) if self.expectation else named

    @property
    def family_signature(self) -> str:
        """The part of the signature that the expectations of one contrast share. Their tests are one family."""
        parts = signature_parts([self]) | {"data": self.data}
        return signature_line({name: value for name, value in parts.items() if name != "expectation"})

    @property
    def attributes_used(self) -> set[str]:
        """The attributes whose values move its scores."""
        names = {condition.name for condition in parse_conditions(self.where or ())}
        fitted = self.erase or self.settings.get("along", "").partition("=")[0]
        return names | {fitted} if fitted else names

    @property
    def optional_settings(self) -> set[str]:
        """The options that it was made with, and that most results lack."""
        names = {*self.validation.non_default(), *self.framing.non_default(), *self.unusual_options}
        return names | {"where"} if self.where else names

    @property
    def is_exact(self) -> bool:
        """Whether its probes are solved, and so have no seeds."""
        return "solver" in self.settings

    @property
    def has_seeds(self) -> bool:
        return self.profile.is_trained and not self.is_exact

    @property
    def is_estimator(self) -> bool:
        """Whether its probe is a user's scikit-learn estimator, for which dprobe chooses no epoch or penalty."""
        return "definition" in self.settings and "epochs" not in self.settings

    @property
    def grid_point(self) -> dict[str, Any]:
        """The settings among which dev may choose."""
        return {name: self.settings.get(name) for name in GRID_AXES}

    @property
    def subject(self) -> dict[str, str]:
        """The parts of the signature that say what was probed."""
        return {SETTINGS[name].signed_as or name: text for name, text in self.words("signed").items()}


SETTINGS = settings_in(ExperimentSpec)
"""Every setting, from those of the last part of the spec to those of its first. Signatures have them in this order."""
FILTERS = {name: declared for name, declared in SETTINGS.items() if declared.filter_help}
"""The settings by which an option chooses among stored results."""


def plain_value(value: Any) -> Any:
    """A list as an option spells it, with commas, and any other value as it is."""
    return ",".join(map(str, value)) if isinstance(value, list) else value


def values_tried(grid: Sequence[ExperimentSpec], name: str) -> list[Any]:
    """The values of one of the ``settings`` among which dev chose, in order."""
    first = grid[0].settings.get(name)
    if name in GRID_AXES and first is not None:
        return sorted({spec.settings.get(name, first) for spec in grid})
    return first if isinstance(first, list) else [] if first is None else [first]


def signature_parts(grid: Sequence[ExperimentSpec]) -> dict[str, object]:
    """All that moves a score. ``grid`` has the specs among whose settings dev chose."""
    spec = grid[0]
    parts: dict[str, object] = dict(spec.subject)
    for name in dict.fromkeys([*_SIGNED_FIRST, *spec.settings]):
        is_unset_flag = name in spec.profile.options and spec.settings[name] is False
        if spec.settings.get(name) is not None and name not in PROTOCOL_SETTINGS and not is_unset_flag:
            parts[name.removesuffix("_size")] = plain_value(values_tried(grid, name))
    parts |= spec.validation.non_default()
    if spec.profile.is_trained:
        return {**parts, "trainer": spec.trainer}
    return {**parts, "scoring": ".".join(map(str, spec.features["encoding"]))}


def signature_line(parts: Mapping[str, object]) -> str:
    """The form in which a signature is quoted with a score."""
    return "|".join(f"{name}:{value}" for name, value in parts.items())
