"""``extract``, ``probe``, ``run`` and ``finetune``."""

from collections.abc import Callable
from typing import Any

from discourse_probe.api.keywords import takes_options
from discourse_probe.config.options import Options
from discourse_probe.config.reading import Columns
from discourse_probe.config.values import (
    Conditions,
    Data,
    Labels,
    Models,
    Names,
    Numbers,
    PathLike,
    Reals,
)
from discourse_probe.extraction.records import Extraction
from discourse_probe.reporting.notebook import Results
from discourse_probe.studies.records import Run


@takes_options(
    pooling="Store this one. cls, mean and last usually come unasked; edges and attention do not.",
    dry_run="Return what would be done, and do nothing.",
)
def extract(
    model: Models,
    *,
    revision: Names | None = None,
    tokenizer: PathLike | Any = None,
    trust_remote_code: bool = False,
    random_init: bool = False,
    init_seed: int | None = None,
    data: Data | None = None,
    task: Names | None = None,
    lang: str | None = None,
    column: Columns | None = None,
    encoding: str | None = None,
    regression: bool = False,
    protocol: str | None = None,
    precision: str | None = None,
    max_tokens: Numbers | None = None,
    layers: Numbers | None = None,
    all_layers: bool = False,
    pooling: str | None = None,
    context: str | None = None,
    template: str | None = None,
    chat: bool = False,
    limit: int | None = None,
    device: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: PathLike | None = None,
    confirm: Callable[[str], bool] | None = None,
    dry_run: bool = False,
) -> list[Extraction]:
    """Stage one: run each model once over the data, and store every layer in the cache.

    It returns a record for each model, dataset and task. Only what the cache lacks is encoded.

    >>> extract("roberta-base", data="pairs.csv")
    >>> extract(model, tokenizer=tokenizer, data=frame)

    Args:
        confirm: Called with a question before a very large job, which runs only if it returns true.
    """
    options = Options.parse(locals())
    from discourse_probe.extraction.pipeline import extract_features, record_of

    return list(map(record_of, extract_features(options, confirm)))


@takes_options(
    model="A cached model. [every one]",
    data="A cached dataset's name, or its path to read it afresh. A+B is both as one. [every one]",
    eval_data="Score on the test split of this other cached dataset.",
    lang="Without --data, only the added datasets in this language.",
    protocol="Only the features of this protocol. [each that is cached]",
    context="Only the features that were read in this context. [none, if that is cached]",
    template="Only the features of this template, or of none. [none, if that is cached]",
    chat="Only the features that were read as a chat.",
    jobs="Worker processes. [all cores; one on a GPU]",
)
def probe(
    model: Models | None = None,
    *,
    revision: Names | None = None,
    data: Data | None = None,
    eval_data: Data | None = None,
    task: Names | None = None,
    lang: str | None = None,
    protocol: str | None = None,
    precision: str | None = None,
    max_tokens: Numbers | None = None,
    layers: Numbers | None = None,
    all_layers: bool = False,
    pooling: str | None = None,
    context: str | None = None,
    template: str | None = None,
    chat: bool = False,
    probe: Any = None,
    hidden: Numbers | None = None,
    seeds: int | None = None,
    lr: Reals | None = None,
    weight_decay: Reals | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    patience: int | None = None,
    dropout: Reals | None = None,
    penalty: Reals | None = None,
    folds: int | None = None,
    test_folds: int | None = None,
    train_size: Numbers | None = None,
    select: str | None = None,
    class_weight: str | None = None,
    labels: Labels | None = None,
    where: Conditions | None = None,
    by: Names | None = None,
    erase: Names | None = None,
    mix: bool = False,
    control: bool = False,
    mdl: bool = False,
    save_probe: bool = False,
    limit: int | None = None,
    device: str | None = None,
    jobs: int | None = None,
    max_memory: int | str | None = None,
    scheduler: str | None = None,
    cache: PathLike | None = None,
    results: PathLike | None = None,
) -> Results:
    """Stage two: train a probe for each layer and seed on cached features, and store the results.

    A result that is already stored is returned as it is. Given several values of a setting, it returns each
    layer's winners on dev.

    >>> probe("roberta-base", task="relation", probe="logistic", folds=5)
    >>> probe("roberta-base", task="relation", probe="mlp", lr=[1e-3, 3e-3])
    >>> probe("roberta-base", task="relation", probe=LogisticRegression(C=0.01))
    """
    options = Options.parse(locals())
    from discourse_probe.studies.stages import probe_cache

    return Results(probe_cache(options))


@takes_options(
    eval_data="Also score on the test split of this other dataset.",
    layers="Such as 1,4-6. Layer 0 is the embedding output. [all; for likelihood, the output layer]",
    all_layers="Every layer. For probes this is the default.",
)
def run(
    study: PathLike | None = None,
    *,
    method: Names | None = None,
    model: Models | None = None,
    revision: Names | None = None,
    tokenizer: PathLike | Any = None,
    trust_remote_code: bool = False,
    data: Data | None = None,
    eval_data: Data | None = None,
    task: Names | None = None,
    lang: str | None = None,
    column: Columns | None = None,
    encoding: str | None = None,
    regression: bool = False,
    regions: Names | None = None,
    target: str | None = None,
    expect: Names | None = None,
    protocol: str | None = None,
    precision: str | None = None,
    max_tokens: Numbers | None = None,
    layers: Numbers | None = None,
    all_layers: bool = False,
    pooling: str | None = None,
    context: str | None = None,
    template: str | None = None,
    chat: bool = False,
    probe: Any = None,
    hidden: Numbers | None = None,
    seeds: int | None = None,
    lr: Reals | None = None,
    weight_decay: Reals | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    patience: int | None = None,
    dropout: Reals | None = None,
    penalty: Reals | None = None,
    folds: int | None = None,
    test_folds: int | None = None,
    train_size: Numbers | None = None,
    select: str | None = None,
    class_weight: str | None = None,
    labels: Labels | None = None,
    where: Conditions | None = None,
    by: Names | None = None,
    erase: Names | None = None,
    mix: bool = False,
    control: bool = False,
    mdl: bool = False,
    save_probe: bool = False,
    normalize: Names | None = None,
    pll: str | None = None,
    no_bos: bool = False,
    edit: str | None = None,
    along: str | None = None,
    source: str | None = None,
    base: str | None = None,
    strength: Reals | None = None,
    component: str | None = None,
    at: Names | None = None,
    random_edits: int | None = None,
    limit: int | None = None,
    device: str | None = None,
    jobs: int | None = None,
    max_memory: int | str | None = None,
    scheduler: str | None = None,
    cache: PathLike | None = None,
    results: PathLike | None = None,
    out: PathLike | None = None,
    dry_run: bool = False,
    confirm: Callable[[str], bool] | None = None,
) -> Run:
    """Extract and probe, score or intervene, and report, from the keywords or from a study.

    A model or dataset that fails raises nothing, and is listed in the record's ``left_out``.

    >>> run(model=["roberta-base", "gpt2"], data="gum", task="relation").results
    >>> run(model="gpt2", data="gum", task="nsp", method=["probe", "likelihood"])

    Args:
        study: A TOML file of options, or the name of a study that ships with dprobe: ``tour``, ``card``,
            ``disrpt`` or ``paper``. A keyword wins over it, but methods, models, data and tasks choose among its own.
        confirm: Called with a question before a very large job, which runs only if it returns true.
    """
    keywords = dict(locals())
    from discourse_probe.studies.experiments import experiments_of
    from discourse_probe.studies.pipeline import run_study
    from discourse_probe.studies.shipped import study_path
    from discourse_probe.studies.study_files import read_datasets

    path = study_path(study) if study else None
    return run_study(experiments_of(path, keywords), confirm, read_datasets(path) if path else ())


@takes_options(
    pooling="How a text's tokens become one vector. It cannot be attention. [mean; under paper, the paper's choice]",
    folds="Choose the layer and settings by K-fold cross-validation over train and dev, by document. [0: on dev]",
    lr="The peak learning rate. Dev picks among several. [2e-5]",
    weight_decay="AdamW's. Dev picks among several. [0.01]",
    dropout="Dropout on the head's features. Dev picks among several. [0.2]",
    epochs="The most epochs. [3]",
    batch_size="The examples in a step. [32; 2 documents for segmentation]",
    patience="Epochs without a better dev score before stopping. [3]",
    device="cpu, cuda, cuda:N or mps. [a CUDA GPU if there is one]",
    cache="Where added datasets are. [$DPROBE_CACHE, else ./cache]",
)
def finetune(
    model: Models,
    *,
    revision: Names | None = None,
    tokenizer: PathLike | Any = None,
    trust_remote_code: bool = False,
    data: Data | None = None,
    eval_data: Data | None = None,
    task: Names | None = None,
    lang: str | None = None,
    column: Columns | None = None,
    encoding: str | None = None,
    regression: bool = False,
    protocol: str | None = None,
    max_tokens: Numbers | None = None,
    layers: Numbers | None = None,
    all_layers: bool = False,
    pooling: str | None = None,
    context: str | None = None,
    template: str | None = None,
    chat: bool = False,
    seeds: int | None = None,
    lr: Reals | None = None,
    weight_decay: Reals | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    patience: int | None = None,
    dropout: Reals | None = None,
    folds: int | None = None,
    test_folds: int | None = None,
    train_size: Numbers | None = None,
    select: str | None = None,
    class_weight: str | None = None,
    labels: Labels | None = None,
    where: Conditions | None = None,
    by: Names | None = None,
    limit: int | None = None,
    device: str | None = None,
    jobs: int | None = None,
    cache: PathLike | None = None,
    results: PathLike | None = None,
) -> Results:
    """Train the model, cut after each layer, together with a linear head, and store the results.

    A result that is already stored is returned as it is. No weights are kept.

    >>> finetune("bert-base-uncased", data="gum", task="nuclearity", layers=[2, 6, 12])
    """
    options = Options.parse(locals())
    from discourse_probe.studies.drivers.finetuning import FineTuningDriver
    from discourse_probe.studies.stages import run_models

    return Results(run_models(FineTuningDriver(options)))
