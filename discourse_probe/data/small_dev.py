"""When a dev split is too small to choose a layer and settings, so that folds should."""

from collections.abc import Sequence

_FEWEST_SUPPLIED_EXAMPLES = 10
_FEWEST_DRAWN_EXAMPLES = 30
_FEWEST_DRAWN_DOCUMENTS = 3
_LEAST_TRAIN_TO_DEV = 3


def is_too_small(dev_documents: Sequence[str | None], train_size: int, is_drawn: bool) -> bool:
    """Whether folds should choose in place of a dev split, given the document of each of its examples.

    A split that the user or the corpus supplied is overruled only if it is tiny. Folds add little unless train is
    several times as large as dev, which it is not under a small ``--limit``.
    """
    if train_size < _LEAST_TRAIN_TO_DEV * len(dev_documents):
        return False
    if not is_drawn:
        return len(dev_documents) < _FEWEST_SUPPLIED_EXAMPLES
    has_few_documents = all(dev_documents) and len(set(dev_documents)) < _FEWEST_DRAWN_DOCUMENTS
    return has_few_documents or len(dev_documents) < _FEWEST_DRAWN_EXAMPLES
