"""The functions for datasets and tasks."""

from collections.abc import Callable, Iterable
from typing import Any

from discourse_probe.api.keywords import takes_options
from discourse_probe.config.declaring import is_set, refuse_empty_choices
from discourse_probe.config.options import Options
from discourse_probe.config.reading import Columns, Words
from discourse_probe.config.values import SOURCES, Conditions, Data, Labels, Names, PathLike, names
from discourse_probe.data.records import DataSummary
from discourse_probe.tasks import add_task

_STORED_LABELS = "Store these labels: original, unified, or those of a file that maps old labels to new."


@takes_options(labels=f"{_STORED_LABELS} [the corpus's default]")
def fetch_data(
    name: Names,
    *,
    task: Names | None = None,
    labels: Labels | None = None,
    restore_spaces: bool = False,
    replace: bool = False,
    cache: PathLike | None = None,
) -> list[dict[str, Any]]:
    """Download public corpora and add their tasks. Returns what ``list_data`` gives for those.

    If a file cannot be had, the tasks that do not need it are kept, and ``IncompleteFetch`` is raised.

    >>> fetch_data("gum", task="relation")

    Args:
        name: One corpus or several: koto-en, koto-de, koto-es, koto-zh, gum, gentle, pcc, gcdt, rststb, gdtb,
            gdtb-gentle, scidtb, stac, one of DISRPT 2023 such as eus.rst.ert, or disrpt for all of those; or the
            contrasts lieder, implicit-causality, implicit-causality-cased and blimp.
    """
    options = Options.parse(locals())
    from discourse_probe.data.label_maps import label_map
    from discourse_probe.management.corpora import fetch_corpora

    chosen = label_map(options.data.labels)
    return fetch_corpora(names(name), options.data.task, options.cache, replace, restore_spaces, chosen)


@takes_options(
    lang="The data's language. [told from the text, else en]",
    labels=f"{_STORED_LABELS} [original]",
    test="The test split. Without a train split, the dataset serves for --eval-data.",
    replace="Overwrite tasks that the dataset already has.",
)
def add_data(
    name: str,
    path: Data | None = None,
    *,
    train: Data | None = None,
    dev: Data | None = None,
    test: Data | None = None,
    task: Names | None = None,
    lang: str | None = None,
    column: Columns | None = None,
    regions: str | Iterable[str] | None = None,
    target: str | None = None,
    expect: str | Iterable[str] | None = None,
    encoding: str | None = None,
    regression: bool = False,
    labels: Labels | None = None,
    restore_spaces: bool = False,
    fine_relations: bool = False,
    multinuclear: Words | None = None,
    spacy_model: str | None = None,
    markers: Words | None = None,
    rare: int = 12,
    seed: int = 0,
    max_examples: int | None = None,
    licence: str | None = None,
    citation: str | None = None,
    replace: bool = False,
    cache: PathLike | None = None,
) -> list[dict[str, Any]]:
    """Read files or rows into the cache as a named dataset. Returns what ``list_data`` gives for its new tasks.

    >>> add_data("stance", frame, column={"text": "tweet", "label": "stance"})

    Args:
        name: What the dataset is to be called.
        path: Its files or folders; or its rows, as a list of dicts, a DataFrame, or a Dataset or DatasetDict.
    """
    options = Options.parse(locals())
    from discourse_probe.management.datasets import add_dataset

    return add_dataset(name, SOURCES.parse("path", path) if is_set(path) else (), options)


@takes_options()
def list_data(*, cache: PathLike | None = None) -> list[dict[str, Any]]:
    """List each task of the built-in datasets, which are model-written, and of the added ones.

    Each dict has ``data``, ``task``, ``lang``, the sizes ``train``, ``dev`` and ``test``, ``licence``, ``citation`` and
    ``note``.
    """
    options = Options.parse(locals())
    from discourse_probe.management.datasets import list_datasets

    return list_datasets(options.cache)


@takes_options()
def show_data(
    name: Data,
    *,
    task: Names | None = None,
    column: Columns | None = None,
    regions: str | Iterable[str] | None = None,
    target: str | None = None,
    expect: str | Iterable[str] | None = None,
    encoding: str | None = None,
    regression: bool = False,
    labels: Labels | None = None,
    where: Conditions | None = None,
    cache: PathLike | None = None,
) -> list[DataSummary]:
    """Summarise each task of a dataset: its sizes, labels, baseline, attributes, examples and overlaps.

    Args:
        name: A dataset's name, a path, or rows.
    """
    options = Options.parse(locals())
    sources = SOURCES.parse("name", name)
    from discourse_probe.management.datasets import show_dataset

    return [summary for source in sources for summary in show_dataset(source, options)]


@takes_options(task="Only this task. [all of the dataset]")
def remove_data(
    name: Names,
    *,
    task: Names | None = None,
    cache: PathLike | None = None,
    confirm: Callable[[list[dict[str, Any]]], bool] | None = None,
) -> list[dict[str, Any]]:
    """Delete added datasets, and return what ``list_data`` gave for them. Their features and results stay.

    Args:
        name: One added dataset or several.
        confirm: Called first with those records. Nothing is removed unless it returns true.
    """
    refuse_empty_choices(locals())
    options = Options.parse(locals())
    from discourse_probe.management.datasets import remove_datasets

    return remove_datasets(names(name), options, confirm)


def register_task(name: str, shape: str) -> None:
    """Name a task of a known shape. Data of that shape can then be read as that task, with ``task=name``.

    The shape is stored with the task's data and results, so the command and other programs need no registering.

    >>> register_task("stance", "text")
    >>> add_data("tweets", frame, task="stance")

    Args:
        name: Up to 48 letters, digits, _ and -.
        shape: text, pair, choice, order, units, tags, tree, span, link or contrast.
    """
    add_task(name, shape)
