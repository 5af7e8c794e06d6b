"""Whether two spans of a long text were read together. A model that never saw both cannot have related them."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from discourse_probe.tasks.attributes import OURS
from discourse_probe.tasks.items import Address

ONE_WINDOW = f"{OURS}one_window"
"""The attribute that says yes or no. It depends on the model, so a dataset does not have it."""


def are_in_one_window(address: Address, firsts: ArrayLike, seconds: ArrayLike) -> NDArray[np.bool_]:
    """For pairs of an example's spans, given by their numbers: whether each was read in windows that held both."""
    starts, ends, seen_from, seen_to = np.array(address["views"])[np.array([firsts, seconds], np.int64)].T
    return np.asarray((seen_from.max(-1) <= starts.min(-1)) & (ends.max(-1) <= seen_to.min(-1)))
