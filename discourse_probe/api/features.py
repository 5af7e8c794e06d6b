"""``load_features``, ``load_examples`` and ``fitted_estimator``."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from discourse_probe.api.keywords import takes_options
from discourse_probe.config.declaring import is_set
from discourse_probe.config.options import Options
from discourse_probe.config.values import Conditions, Data, Labels, Models, Numbers, PathLike
from discourse_probe.errors import DprobeError
from discourse_probe.results.records import Result

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from sklearn.pipeline import Pipeline

_cached = takes_options(
    single=["model", "task", "data"],
    model="A cached model.",
    task="The task.",
    data="A cached dataset's name or path. [the only one]",
    protocol="The features' protocol. [the only one]",
    layers="Several layers, such as [4, 8] or '1-12'.",
)


@_cached
def load_features(
    model: Models,
    task: str,
    *,
    data: Data | None = None,
    split: str = "train",
    layer: Numbers | None = None,
    layers: Numbers | None = None,
    all_layers: bool = False,
    pooling: str | None = None,
    context: str | None = None,
    template: str | None = None,
    chat: bool = False,
    protocol: str | None = None,
    precision: str | None = None,
    max_tokens: Numbers | None = None,
    limit: int | None = None,
    labels: Labels | None = None,
    where: Conditions | None = None,
    cache: PathLike | None = None,
) -> "NDArray[np.float32]":
    """Read one split's cached features, in the order of the data's rows.

    One layer gives ``[lines, width]``, and several give ``[layers, lines, width]``. There is a line for each text or
    pair, for each candidate of a choice, for each sentence of an order, for each token of a document, for each
    tagged word, or for each unit of a tree or span of links. A line is ``hidden`` wide for each of its texts' means,
    three times that for their ``edges``, and ``3 * heads`` for ``attention``.

    >>> load_features("roberta-base", "connective", split="dev", layer=8)

    Args:
        split: train, dev or test.
        layer: One layer. A list or a range stands for ``layers``.
    """
    keywords = dict(locals())
    from discourse_probe.experiments.reading_features import read_features

    if sum(map(is_set, (layer, layers, all_layers))) != 1:
        raise DprobeError("Give one of layer, layers and all_layers.")
    wanted = layers if layer is None else layer
    if isinstance(wanted, Iterable) and not isinstance(wanted, str):
        wanted = list(wanted)
    options = Options.parse({**keywords, "layers": wanted})
    features = read_features(options, split, list(map(int, wanted)) if isinstance(wanted, list) else None)
    is_one_layer = layer is not None and not isinstance(wanted, list) and len(features) == 1
    return features[0] if is_one_layer else features


@_cached
def load_examples(
    model: Models,
    task: str,
    *,
    data: Data | None = None,
    split: str = "train",
    layer: Numbers | None = None,
    layers: Numbers | None = None,
    all_layers: bool = False,
    pooling: str | None = None,
    context: str | None = None,
    template: str | None = None,
    chat: bool = False,
    protocol: str | None = None,
    precision: str | None = None,
    max_tokens: Numbers | None = None,
    limit: int | None = None,
    labels: Labels | None = None,
    where: Conditions | None = None,
    cache: PathLike | None = None,
) -> list[dict[str, Any]]:
    """Read the examples that ``load_features`` gives the features of, for the same arguments.

    Each has its attributes as further keys. A document also has ``offsets``: where each of its tokens starts
    and ends in its text.

    >>> labels = [example["label"] for example in load_examples("roberta-base", "connective", split="dev")]

    Args:
        split: train, dev or test.
        layer: A layer that the features must have, which matters where layers were extracted with different limits.
    """
    options = Options.parse({**locals(), "layers": layers if layer is None else layer})
    from discourse_probe.experiments.reading_features import examples_of

    return examples_of(options, split)


@takes_options(not_options=["probe"])
def fitted_estimator(result: Result, *, probe: Any = None, cache: PathLike | None = None) -> "Pipeline":
    """Return a result's probe as a fitted scikit-learn pipeline, which takes the arrays of ``load_features``.

    Its steps are the transforms that were fitted on train, such as ``scaling``, and last the ``probe``. The task must
    have one class or number for each example, and the probe must be linear, ridge, logistic or your own estimator.
    Saved weights are used where there are any. Otherwise the probe is fitted again from the cache, with the same seed
    and settings, and checked against the stored predictions.

    >>> pipeline = fitted_estimator(probe("roberta-base", task="connective", layers=8)[0])
    >>> pipeline.predict(load_features("roberta-base", "connective", split="test", layer=8))

    Args:
        result: One of the records that ``probe`` or ``load_results`` returned.
        probe: Your own estimator, if the result was trained with it in another process. It is never stored.
    """
    from discourse_probe.prediction.estimators import pipeline_of

    if not isinstance(result, Result):
        raise DprobeError(f"Give one result, such as results[0], and not a {type(result).__name__}.")
    return pipeline_of(result, probe, Options.parse({"cache": cache}).cache)
