"""Which datasets a model can read in the way that the options ask for."""

from collections.abc import Sequence

from discourse_probe.config.framing import Framing
from discourse_probe.config.options import Options
from discourse_probe.data.datasets import Dataset
from discourse_probe.data.fetching.corpora import CORPORA
from discourse_probe.errors import DprobeError
from discourse_probe.log import log
from discourse_probe.tasks.contrast_items import NOT_TRAINED
from discourse_probe.tasks.protocols import STANDARD


def fitting_datasets(datasets: Sequence[Dataset], options: Options) -> list[Dataset]:
    """A dataset that does not fit is an error if its task was named, or if none fits. Otherwise it is left out."""
    fitting, obstacles = [], []
    for dataset in datasets:
        cause = _obstacle(dataset, options.features.framing, options.features.protocol or STANDARD.name)
        what = f"{dataset.task} on {dataset.name}"
        if options.needs_train and not dataset.shape.reading.is_trained_on:
            obstacles.append(("use", what, NOT_TRAINED))
        elif cause:
            obstacles.append(("read", what, cause))
        else:
            fitting.append(dataset)
    if obstacles and (options.data.task or not fitting):
        raise DprobeError("Cannot {} {}: {}.".format(*obstacles[0]))
    for _, what, cause in obstacles:
        log.info(f"Leaving out {what}: {cause}.")
    if "\\n" in (options.features.template or ""):
        log.warning(
            "The template has a backslash and an n, not a line break. In a shell, $'...\\n...' gives one."
        )
    return fitting


def _obstacle(dataset: Dataset, framing: Framing, protocol: str) -> str | None:
    shape = dataset.shape
    always_in_document = shape.reading.reads_spans(in_context=False)
    if always_in_document and protocol != STANDARD.name:
        return f"{shape.task}s are no part of --protocol {protocol}"
    if framing.in_context and not (shape.reading.is_document or always_in_document):
        if not shape.reading.span_fields:
            return "--context document applies to texts, pairs, choices, segmentation, trees, spans and links"
        if not dataset.has_places and dataset.task != "cloze":  # a story is its own document
            return _how_to_get_places(dataset)
    if framing.has_prompt and not shape.reading.placeholders:
        return "--template and --chat apply to texts, pairs and choices"
    if framing.template and sorted(framing.placeholders) != sorted(shape.reading.placeholders):
        needed = " and ".join(f"{{{name}}}" for name in shape.reading.placeholders)
        return f"its --template must have {needed} once, and no other name in braces"
    return None


def _how_to_get_places(dataset: Dataset) -> str:
    cause = "--context document needs each example's place in its document, and these have none"
    from_files = f"a file can give a text with {' and '.join(dataset.shape.reading.span_fields)}"
    if dataset.task == "connective":
        return f"{cause}: it would show the very connective that is asked for. For a text without it, {from_files}"
    if dataset.name in CORPORA and not dataset.origin:
        return f"{cause}. To get them, run dprobe data fetch {dataset.name} --replace"
    again = f"give --data {dataset.origin}" if dataset.origin else "run dprobe data add with --replace"
    sources = "Treebanks have them, and so has a .rels file beside its .conllu or .tok"
    if dataset.shape.reading.has_candidates:
        sources = "They come with nsp that is built from running text"
    return f"{cause}. {sources}: if an earlier dprobe read those, {again}. Or {from_files}"
