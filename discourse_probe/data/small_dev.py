"""When a dev split is too small to choose a layer and settings, so that folds should.

In a simulation on the published curves, the layer that 30 dev examples chose was .02 worse than the best, and
that of 10 examples .03. Three documents of 100 examples lost under .01. Folds lost about a quarter as much.
"""

from collections.abc import Sequence

from discourse_probe.data.balancing import ENOUGH_DOCUMENTS
from discourse_probe.tasks.metrics import Outline
from discourse_probe.tasks.shape import Shape

_ENOUGH_SUPPLIED_ANSWERS = 10
_ENOUGH_ANSWERS = 30
_LEAST_TRAIN_TO_DEV = 3


def is_too_small(shape: Shape, dev: Sequence[Outline], train_size: int, is_drawn: bool) -> bool:
    """Whether folds should choose in place of a dev split.

    A dev split that dprobe did not draw must be tiny for that, and train large enough to choose well.
    Folds add little unless train is several times as large as dev, which it is not under a small ``--limit``.
    """
    if train_size < _LEAST_TRAIN_TO_DEV * len(dev):
        return False
    has_many_answers = shape.reading.per_token or shape.items.has_constituents
    answers = sum(len(outline["gold"]) for outline in dev) if has_many_answers else len(dev)
    if shape.by_item:
        answers = sum(shape.metrics.weight(outline["gold"]) for outline in dev)
    if not is_drawn:
        return answers < _ENOUGH_SUPPLIED_ANSWERS and train_size >= _ENOUGH_ANSWERS
    documents = {outline["doc"] for outline in dev}
    return answers < _ENOUGH_ANSWERS or (all(documents) and len(documents) < ENOUGH_DOCUMENTS)
