"""``intervene``."""

from typing import Any

from discourse_probe.api.keywords import takes_options
from discourse_probe.config.methods import INTERVENTION
from discourse_probe.config.options import Options
from discourse_probe.config.reading import Columns
from discourse_probe.config.values import Conditions, Data, Labels, Models, Names, Numbers, PathLike, Reals
from discourse_probe.reporting.notebook import Results


@takes_options(
    task="contrast; connective; nsp, cloze or another choice; ordering. [each of these that the data has]",
    erase="What to erase: label, an attribute, or a contrast's condition or one of its columns. One only. [label]",
    layers="Edit each of these in turn. Layer k is the output of block k, and 0 that of the embeddings. [all]",
    max_tokens="The window through which long texts slide. [the model's]",
    precision="What the model computes in. It cannot be int8. [fp32]",
    chat="The context, or a pair's first text, is the user's turn, and each candidate begins the answer.",
)
def intervene(
    model: Models,
    *,
    revision: Names | None = None,
    tokenizer: PathLike | Any = None,
    trust_remote_code: bool = False,
    data: Data | None = None,
    task: Names | None = None,
    lang: str | None = None,
    column: Columns | None = None,
    encoding: str | None = None,
    regions: Names | None = None,
    target: str | None = None,
    expect: Names | None = None,
    edit: str | None = None,
    erase: Names | None = None,
    along: str | None = None,
    source: str | None = None,
    base: str | None = None,
    strength: Reals | None = None,
    layers: Numbers | None = None,
    all_layers: bool = False,
    component: str | None = None,
    at: Names | None = None,
    random_edits: int | None = None,
    normalize: Names | None = None,
    pll: str | None = None,
    no_bos: bool = False,
    chat: bool = False,
    max_tokens: int | None = None,
    precision: str | None = None,
    labels: Labels | None = None,
    where: Conditions | None = None,
    by: Names | None = None,
    limit: int | None = None,
    device: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: PathLike | None = None,
    results: PathLike | None = None,
) -> Results:
    """Edit the running model, measure what that does to the answers that ``score`` gets, and store the results.

    There is an ``EditResult`` for each site, with its random controls and its damage on ordinary text. Their tests
    are corrected over all the sites of the call. A stored site is not run again.

    >>> intervene("roberta-base", data="gum", task="connective", erase="label").plot()
    >>> intervene("gpt2", data="suite-causality", edit="swap", source="flipped_good", base="good")
    >>> intervene("gpt2", data="suite-causality", edit="steer", along="cue=subject")
    """
    options = Options.parse({**locals(), "method": INTERVENTION.name})
    from discourse_probe.studies.drivers.intervention import InterventionDriver
    from discourse_probe.studies.stages import run_models

    return Results(run_models(InterventionDriver(options)))
