"""Every option but those of reading, training, validation and editing, and ``Options``, which holds them all."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from discourse_probe.config.conditions import CONDITIONS, Condition
from discourse_probe.config.declaring import Group, Option, Value, flag, option
from discourse_probe.config.editing import EditOptions
from discourse_probe.config.framing import DOCUMENT, NONE, PLAIN, TEMPLATE, Framing
from discourse_probe.config.methods import METHOD_PROFILES, NORMALISATIONS, PROBING, method_named
from discourse_probe.config.objects import Loaded, Rows
from discourse_probe.config.reading import Reading
from discourse_probe.config.training import TrainingOptions
from discourse_probe.config.validation import ValidationOptions
from discourse_probe.config.values import (
    COUNT,
    FLAG,
    FOLDER,
    LABELS,
    LAYERS,
    MODEL,
    MODELS,
    NAMES,
    PROBE_KINDS,
    RENAMINGS,
    SIZE,
    SOURCES,
    TEXT,
    TOKEN_LIMITS,
    format_max_tokens,
    names,
    whole,
)
from discourse_probe.errors import DprobeError
from discourse_probe.tasks import TASKS
from discourse_probe.tasks.protocols import PROTOCOLS, STANDARD

POOLINGS = ("cls", "mean", "last", "edges", "attention")
"""Each is a module of ``extraction.poolings``."""
PROBES = ("linear", "ridge", "logistic", "mlp", "crf", "bilinear")
"""Each is a module of ``probing.probes``."""
PRECISIONS = ("fp32", "bf16", "fp16", "int8")
USUAL_SEEDS = 3
MOST_SEEDS = 10_000

_ROWS = "Rows will do too: a list of dicts, a DataFrame, or a Dataset or DatasetDict."


def _methods(_: str, value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(method_named(name).name for name in names(value)))


@dataclass(frozen=True)
class MethodOptions(Group):
    """How the answers are got."""

    method: tuple[str, ...] = option(
        Value(_methods, repeatable=True),
        "Train probes, take the model's own answers as dprobe score does, or edit it as dprobe intervene does. [probe]",
        (PROBING.name,),
        metavar="|".join(name for name, profile in METHOD_PROFILES.items() if not profile.study_obstacle),
        alias="methods",
    )


@dataclass(frozen=True)
class ModelOptions(Group):
    """Which models to run."""

    model: tuple[str | Loaded, ...] = option(
        MODELS,
        "A Hub id, ID@REVISION, or the folder of a model or of its checkpoints. NAME=... names it.",
        (),
        in_python="A loaded model will do too, or a dict from names to such models.",
        alias="models",
        is_path=True,
    )
    revision: tuple[str, ...] = option(
        NAMES, "Take each model at this branch, tag or commit.", (), alias="revisions"
    )
    tokenizer: str | Loaded | None = option(
        MODEL,
        "Where to find the tokenizer, for a checkpoint without one.",
        in_python="A loaded tokenizer will do too.",
        is_path=True,
    )
    trust_remote_code: bool = option(FLAG, "Run the code that comes with a model.", False, study=None)
    random_init: bool = option(
        FLAG, "Untrained weights in the same architecture, as MODEL+random1.", False, study=None
    )
    init_seed: int | None = option(COUNT, "The seed of the untrained weights. [1]", study=None)

    def __post_init__(self) -> None:
        if self.init_seed and not self.random_init:
            raise DprobeError("--init-seed seeds untrained weights. Add --random-init, or leave it out.")


@dataclass(frozen=True)
class DataOptions(Group):
    """Which examples to use."""

    data: tuple[str | Rows, ...] = option(
        SOURCES,
        "A dataset's name, or [NAME=]PATH. A+B is both as one. [those added, else sample]",
        (),
        in_python=_ROWS,
        alias="datasets",
        is_path=True,
    )
    eval_data: tuple[str | Rows, ...] = option(
        SOURCES, "Score on the test split of this other dataset.", (), metavar="DATA", is_path=True
    )
    task: tuple[str, ...] = option(
        NAMES, f"{', '.join(TASKS)}. [every task of the data]", (), metavar="TASK", alias="tasks"
    )
    limit: int | None = option(COUNT, "At most N examples a split, drawn by a stable hash.")
    labels: str | Mapping[str, str] | None = option(
        LABELS,
        "original; unified, for DISRPT 2025's 17 relations; or a file that maps old labels to new. [the dataset's]",
        in_python="A dict will do too.",
        is_path=True,
    )
    where: tuple[Condition, ...] = option(
        CONDITIONS,
        "Only the examples with this attribute, as genre=news, genre!=news or distance=1..20.",
        (),
        in_python="A dict will do too.",
    )

    @property
    def every_dataset(self) -> tuple[str | Rows, ...]:
        """The datasets to train on, and those to test on."""
        return (*self.data, *self.eval_data)


@dataclass(frozen=True)
class FeatureOptions(Group):
    """Which features a model gives for the examples."""

    protocol: str | None = option(TEXT, "How the model reads the data. [standard]", choices=tuple(PROTOCOLS))
    precision: str | None = option(
        TEXT,
        "What the model computes in. [what is cached, else fp32 or what is safe on the GPU]",
        choices=PRECISIONS,
    )
    max_tokens: tuple[int, ...] | None = option(
        TOKEN_LIMITS, "Token limits, such as 450+50; for a document, its windows. [the protocol's]"
    )
    layers: tuple[int, ...] | None = option(LAYERS, "Such as 1,4-6. Layer 0 is the embedding output. [all]")
    all_layers: bool = option(FLAG, "Every layer. This is the default.", False)
    pooling: str | None = option(
        TEXT,
        "How a text's tokens become one vector. [mean; under paper, the paper's choice]",
        choices=POOLINGS,
    )
    context: str | None = option(
        TEXT,
        "Read an example alone, or in its document; with a template or choices, after the text before it. [none]",
        choices=(NONE, DOCUMENT),
    )
    template: str | None = option(TEMPLATE, "Text around each example, with {left} and {right}, or {text}.")
    chat: bool = option(FLAG, "Put each example in the tokenizer's chat template, as the user's turn.", False)

    def __post_init__(self) -> None:
        if self.layers and self.all_layers:
            raise DprobeError("Give --layers or --all-layers, not both.")
        if self.framing != PLAIN and self.protocol not in (None, STANDARD.name):
            name = flag(next(iter(self.framing.non_default())))
            raise DprobeError(f"{name} is no part of --protocol {self.protocol}. Leave out one of them.")

    @property
    def framing(self) -> Framing:
        return Framing(self.context or NONE, None if self.template == NONE else self.template, self.chat)

    def token_limits(self, task: str, default: tuple[int, ...]) -> tuple[int, ...]:
        """A limit for each text that the task has one for. A single number applies to them all."""
        if self.max_tokens is None:
            return default
        if len(self.max_tokens) > len(default):
            limits = format_max_tokens(self.max_tokens)
            raise DprobeError(f"{task} takes one token limit, not {limits}. Choose tasks with --task.")
        return self.max_tokens * (len(default) // len(self.max_tokens))


@dataclass(frozen=True)
class ProbeOptions(Group):
    """Which probes to train, and what to measure besides."""

    probe: tuple[Any, ...] | None = option(
        PROBE_KINDS,
        "The kind of probe. ridge and logistic are solved exactly; crf is for orders, units and tags. "
        "[linear, or for links bilinear]",
        choices=PROBES,
        in_python="A scikit-learn estimator will do too, or a function from (width, outputs) to a torch Module. "
        "A dict from names to such probes names them.",
        alias="probes",
    )
    seeds: int | None = option(whole(1, MOST_SEEDS), f"Train with the seeds 1 to N. [{USUAL_SEEDS}]")
    mix: bool = option(FLAG, "Also train on a learned mix of the layers.", False)
    control: bool = option(FLAG, "Also a control task, selectivity and a bag-of-words baseline.", False)
    mdl: bool = option(FLAG, "Also the online code length and compression.", False)
    save_probe: bool = option(FLAG, "Keep the trained probes, for dprobe predict.", False)
    by: tuple[str, ...] = option(
        NAMES, "Also give the test score for each value of this attribute, such as genre.", (), metavar="KEY"
    )

    @property
    def seed_numbers(self) -> range:
        return range(1, (self.seeds or USUAL_SEEDS) + 1)


@dataclass(frozen=True)
class LikelihoodOptions(Group):
    """How a model's own probabilities are read."""

    bits: bool = option(FLAG, "Give surprisal in bits, not nats.", False, study=None)
    no_bos: bool = option(FLAG, "Put no start token before a causal model's text.", False)
    pll: str | None = option(
        TEXT,
        "A masked model's pseudo-likelihood: mask the rest of a token's word too, or only the token. [word]",
        choices=("word", "original"),
    )
    normalize: tuple[str, ...] = option(
        NAMES,
        "How the texts of a choice or contrast compare: by the sum or mean over tokens, or by PMI. Dev picks among "
        "several. [all; without a dev split, sum]",
        (),
        choices=NORMALISATIONS,
    )


@dataclass(frozen=True)
class ChoiceOptions(Group):
    """What chooses among stored results, besides the options that made them."""

    id: tuple[str, ...] = option(
        NAMES, "Only the result with this id, from dprobe results list.", (), metavar="ID", study=None
    )
    commit: tuple[str, ...] = option(
        NAMES, "Only the results of the weights whose commit starts so.", (), metavar="HEX", study=None
    )
    expectation: tuple[str, ...] = option(
        NAMES,
        "Only a contrast's results for this expectation.",
        (),
        metavar='"A>B"',
        alias="expect",
        study=None,
    )
    superseded: bool = option(FLAG, "Also the results of replaced weights or data.", False, study=None)


@dataclass(frozen=True)
class DisplayOptions(Group):
    """How figures and tables show the results."""

    metric: str | None = option(
        TEXT, "Show this test metric, such as macro_f1, where a task has it. [the main one]", study=None
    )
    rename: Mapping[str, str] | None = option(
        RENAMINGS,
        "Show a model, dataset, task or curve under another name.",
        in_python="A dict will do too.",
        study=None,
    )
    order: tuple[str, ...] = option(
        NAMES, "Put these models, datasets or tasks first, in this order.", (), metavar="NAMES", study=None
    )
    examples: int | None = option(
        COUNT, "Quote N wrong examples of each result. Mind the corpus's licence. [none]", study=None
    )


@dataclass(frozen=True)
class ComputeOptions(Group):
    """Where the work runs."""

    device: str | None = option(
        TEXT,
        "cpu, cuda, mps, or cuda:0,cuda:1 for a worker on each. [a CUDA GPU if there is one]",
        metavar="LIST",
        study="top",
    )
    jobs: int | None = option(COUNT, "CPU threads. [all cores]", study="top")
    max_memory: int | None = option(
        SIZE, "Keep the probes within this, such as 8GB. [half the machine's]", study="top"
    )
    scheduler: str | None = option(
        TEXT, "Work on this Dask cluster, as tcp://HOST:PORT.", metavar="ADDRESS", study="top"
    )


@dataclass(frozen=True)
class FolderOptions(Group):
    """Where things are stored. ``Options`` fills in the defaults."""

    cache: Path | None = option(FOLDER, "The cache. [$DPROBE_CACHE, else ./cache]", study="top", is_path=True)
    results: Path | None = option(
        FOLDER, "The results. [$DPROBE_RESULTS, else ./results]", study="top", is_path=True
    )
    out: Path | None = option(
        FOLDER, "Where the report goes. It replaces an earlier one. [./report]", study="top", is_path=True
    )


@dataclass(frozen=True)
class ActionOptions(Group):
    """How far a command goes."""

    dry_run: bool = option(
        FLAG, "Show the work, its disk space and what is cached, and stop.", False, study=None
    )
    replace: bool = option(FLAG, "Make tasks again that the dataset already has.", False, study=None)
    unused: bool = option(
        FLAG, "Only the features that nothing refers to, as of replaced weights.", False, study=None
    )


@dataclass(frozen=True)
class DatasetOptions(Group):
    """The splits and credits of a dataset that is being added."""

    train: tuple[str | Rows, ...] = option(
        SOURCES, "The training split.", (), metavar="PATH", in_python=_ROWS, study=None
    )
    dev: tuple[str | Rows, ...] = option(
        SOURCES, "The dev split. [a tenth of train]", (), metavar="PATH", study=None
    )
    test: tuple[str | Rows, ...] = option(SOURCES, "The test split.", (), metavar="PATH", study=None)
    licence: str | None = option(TEXT, "Kept beside the data.", metavar="TEXT", alias="license", study=None)
    citation: str | None = option(TEXT, "Kept beside the data.", metavar="TEXT", study=None)


@dataclass(frozen=True)
class Options:
    """The checked options of one call. Those that its function does not have are at their defaults."""

    methods: MethodOptions
    models: ModelOptions
    data: DataOptions
    reading: Reading
    features: FeatureOptions
    probes: ProbeOptions
    training: TrainingOptions
    validation: ValidationOptions
    likelihood: LikelihoodOptions
    editing: EditOptions
    choice: ChoiceOptions
    display: DisplayOptions
    compute: ComputeOptions
    folders: FolderOptions
    action: ActionOptions
    dataset: DatasetOptions

    def check_test_data(self) -> None:
        if self.validation.test_folds and self.data.eval_data:
            raise DprobeError(
                "--test-folds tests on the data that it trains on. With --eval-data, use --folds."
            )

    @classmethod
    def parse(cls, keywords: Mapping[str, Any]) -> "Options":
        """From a public function's keywords. Any that is no option is ignored."""
        return cls(**{name: group.parse(keywords) for name, group in _GROUPS.items()})

    def without(self, names: Collection[str]) -> "Options":
        """With the options of these names at their defaults."""
        return Options(**{name: getattr(self, name).without(names) for name in _GROUPS})

    @property
    def needs_train(self) -> bool:
        """Whether the data must have a train split."""
        return any(METHOD_PROFILES[name].is_trained for name in self.methods.method)

    @property
    def cache(self) -> Path:
        return self.folders.cache or Path(os.environ.get("DPROBE_CACHE") or "cache").expanduser()

    @property
    def results(self) -> Path:
        return self.folders.results or Path(os.environ.get("DPROBE_RESULTS") or "results").expanduser()

    @property
    def out(self) -> Path:
        return self.folders.out or Path("report")


_GROUPS: dict[str, Any] = {group.name: group.type for group in fields(Options)}

DECLARED: dict[str, Option] = {
    name: declaration for group in _GROUPS.values() for name, declaration in group.declared().items()
}
"""Every option, by its keyword."""
