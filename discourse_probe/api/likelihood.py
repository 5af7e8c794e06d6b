"""``score`` and ``surprisal``."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from discourse_probe.api.keywords import takes_options
from discourse_probe.config.methods import LIKELIHOOD
from discourse_probe.config.objects import is_table, rows_of
from discourse_probe.config.options import Options
from discourse_probe.config.reading import Columns, parse_columns
from discourse_probe.config.values import Conditions, Data, Labels, Models, Names, Numbers, PathLike
from discourse_probe.errors import DprobeError
from discourse_probe.reporting.notebook import Results


@takes_options(
    task="contrast; nsp, cloze or another choice; connective; ordering. [each of these that the data has]",
    layers="Read these through the model's final norm and head: the logit lens. [the output layer]",
    all_layers="Read every layer so.",
    max_tokens="The window through which long texts slide. [the model's]",
    precision="What the model computes in. It cannot be int8. [fp32]",
    chat="The context, or a pair's first text, is the user's turn, and each candidate begins the answer.",
)
def score(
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
    layers: Numbers | None = None,
    all_layers: bool = False,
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
    """Answer a task by the model's own likelihood, with no probe, and store the results.

    The records are those of ``probe``, with ``method`` set to ``likelihood``. A stored one is returned as it is.
    The data needs no train split, and without a dev split their ``dev`` is None. A contrast has records for
    each expectation, whose ``test`` is how often that holds.

    >>> score("gpt2", data="gum", task="nsp")
    >>> score("roberta-base", data="gum", task="connective", all_layers=True)
    >>> score("gpt2", data="stimuli.csv", expect=["match>mismatch"])
    """
    options = Options.parse({**locals(), "method": LIKELIHOOD.name})
    from discourse_probe.studies.drivers.likelihood import LikelihoodDriver
    from discourse_probe.studies.stages import run_models

    return Results(run_models(LikelihoodDriver(options)))


@takes_options(
    single=["model"],
    column="Which column holds text; doc or word; or context, target or after. As in text=sentence.",
    chat="The context is the user's turn, and the target begins the answer.",
    max_tokens="The window through which long texts slide. [the model's]",
    precision="What the model computes in. It cannot be int8. [fp32]",
)
def surprisal(
    model: Models,
    rows: Data,
    *,
    tokenizer: PathLike | Any = None,
    trust_remote_code: bool = False,
    column: Columns | None = None,
    encoding: str | None = None,
    bits: bool = False,
    no_bos: bool = False,
    pll: str | None = None,
    chat: bool = False,
    max_tokens: int | None = None,
    precision: str | None = None,
    device: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: PathLike | None = None,
) -> list[dict[str, Any]]:
    """Return the rows with a model's ``surprisal``, ``surprisal_plain`` and ``context_tokens`` added.

    Rows with ``text``, or with ``doc`` and ``word``, give a row a word. Rows with ``target``, and perhaps
    ``context`` and ``after``, give one row each. Only what the cache lacks is computed.

    >>> surprisal("gpt2", [{"text": "It rained, so we stayed in."}])
    >>> surprisal("roberta-base", [{"context": "Ann thanked Bob because", "target": "he", "after": "helped."}])

    Args:
        rows: A file, a list of dicts, a DataFrame or a Dataset. A list of strings is a list of texts.
    """
    options = Options.parse({**locals(), "column": None})
    from discourse_probe.likelihood.surprisal import FIELDS, surprisal_table
    from discourse_probe.likelihood.tables import read_rows

    columns = {field: names[0] for field, names in parse_columns(column or (), FIELDS).items()}
    if isinstance(rows, str | os.PathLike):
        table = read_rows(Path(rows).expanduser(), options.reading.encoding)
    elif encoding:
        raise DprobeError("encoding is for a file, and these rows are in memory. Leave it out.")
    elif is_table(rows):
        table = rows_of(_with_named_index(rows))
    elif isinstance(rows, Iterable):
        table = rows_of([{"text": row} if isinstance(row, str) else row for row in rows])
    else:
        raise DprobeError(f"Expected a file, a table or a list of texts, but got a {type(rows).__name__}.")
    return surprisal_table(table, columns, options)


def _with_named_index(table: Any) -> Any:
    """A DataFrame's named index is the user's data too."""
    if not hasattr(table, "iloc"):
        return table
    levels = [name for name in table.index.names if name is not None and name not in table.columns]
    return table.reset_index(levels) if levels else table
