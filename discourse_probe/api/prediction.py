"""``predict``, and the files of its trees: ``write_rs3`` and ``write_html``."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from discourse_probe.api.keywords import takes_options
from discourse_probe.config.options import Options
from discourse_probe.config.reading import Columns
from discourse_probe.config.values import FOLDER, SOURCES, Data, Models, PathLike
from discourse_probe.errors import DprobeError
from discourse_probe.files.outputs import write_outputs


@takes_options(
    not_options=["probe"],
    single=["model"],
    model="Where the probe's model is now, if its folder has moved.",
    tokenizer="Likewise, for a tokenizer that was given apart.",
    regression="Make sure that the probe predicts numbers.",
    device="cpu, cuda, cuda:N or mps. [a CUDA GPU if there is one]",
    cache="With --split, the cache that has the dataset. [$DPROBE_CACHE, else ./cache]",
)
def predict(
    probe: PathLike,
    path: Data,
    *,
    segmenter: PathLike | None = None,
    split: str | None = None,
    column: Columns | None = None,
    encoding: str | None = None,
    regression: bool = False,
    model: Models | None = None,
    tokenizer: PathLike | Any = None,
    trust_remote_code: bool = False,
    device: str | None = None,
    jobs: int | None = None,
    cache: PathLike | None = None,
) -> list[dict[str, Any]]:
    """Apply a saved probe to new texts, and return each row's texts with its ``prediction``.

    A tree probe takes raw text too, which a segmentation probe first cuts into units.

    >>> predict("results/roberta-base/gum/relation", [{"left": "It rained.", "right": "We stayed in."}])
    >>> predict("results/roberta-base/gum/tree", "essay.txt")

    Args:
        probe: A saved probe's file, or a folder of results for its best on dev.
        path: A file or folder of texts, or rows: a list of dicts, a DataFrame or a Dataset. They need no answers.
        segmenter: For a tree probe, a saved segmentation probe that cuts every text anew. Without it, raw text
            is cut by the one that is saved beside the tree probe.
        split: train, dev or test, where ``path`` names a dataset.
    """
    options, sources = Options.parse({**locals(), "probe": None}), SOURCES.parse("path", path)
    from discourse_probe.prediction.pipeline import predict_examples
    from discourse_probe.prediction.sources import Source

    if len(sources) != 1:
        raise DprobeError("Give one file or folder of texts, or rows as a list of dicts.")
    segmenter_path = None if segmenter is None else FOLDER.parse("segmenter", segmenter)
    return predict_examples(Path(probe).expanduser(), Source(sources[0], split, options), segmenter_path)


def write_rs3(predictions: Sequence[Mapping[str, Any]], path: PathLike) -> list[Path]:
    """Write predicted trees as .rs3 files, and return their paths.

    >>> write_rs3(predict("results/roberta-base/gum/tree", "essay.txt"), "essay.rs3")

    Args:
        predictions: What ``predict`` returned for a probe of the task tree.
        path: The file of one tree. Several go beside it, with their documents' names added to its own.
    """
    from discourse_probe.prediction.rs3 import rs3_files

    files = rs3_files(predictions, Path(path).expanduser())
    write_outputs(files)
    return list(files)


def write_html(predictions: Sequence[Mapping[str, Any]], path: PathLike) -> Path:
    """Draw predicted trees on one page that needs no network, each beside its gold tree if it has one.

    >>> write_html(predict("results/roberta-base/gum/tree", "essay.txt"), "essay.html")

    Args:
        predictions: What ``predict`` returned for a probe of the task tree.
        path: The file to write, which is also returned.
    """
    from discourse_probe.reporting.tree_page import tree_page

    file = Path(path).expanduser()
    write_outputs({file: tree_page(predictions)})
    return file
