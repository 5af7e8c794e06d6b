"""MUC, B-cubed and CEAF-e, as the reference scorer has them (Pradhan et al. 2014).

Entities of one mention are dropped from both the key and the response, as CoNLL-2012's data has none.
With gold mentions they would otherwise be most of B-cubed and CEAF-e.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from discourse_probe.tasks.items import Doubles

CLUSTER_METRICS = ("muc_f1", "b_cubed_f1", "ceaf_e_f1")


def cluster_terms(key: Sequence[int], response: Sequence[int]) -> Doubles:
    """``[CLUSTER_METRICS, 4]``: the numerator and denominator of recall, and then of precision.

    ``key`` and ``response`` have the right and the predicted entity of each mention of a document.
    """
    key_sizes, response_sizes = _without_singletons(key), _without_singletons(response)
    shared_links, recalled, precise, similarities = 0, 0.0, 0.0, {}
    for (right, guess), shared in Counter(zip(key, response, strict=True)).items():
        if right in key_sizes and guess in response_sizes:
            shared_links += shared - 1
            recalled += shared**2 / key_sizes[right]
            precise += shared**2 / response_sizes[guess]
            similarities[right, guess] = 2 * shared / (key_sizes[right] + response_sizes[guess])
    key_mentions, response_mentions = sum(key_sizes.values()), sum(response_sizes.values())
    aligned = _best_alignment(similarities)
    return np.array(
        [
            [
                shared_links,
                key_mentions - len(key_sizes),
                shared_links,
                response_mentions - len(response_sizes),
            ],
            [recalled, key_mentions, precise, response_mentions],
            [aligned, len(key_sizes), aligned, len(response_sizes)],
        ],
        dtype=float,
    )


def cluster_f1(totals: Doubles) -> Doubles:
    """``[samples, CLUSTER_METRICS]`` from the ``cluster_terms`` of each sample's documents, summed."""
    recall, precision = np.moveaxis(totals[..., ::2] / np.maximum(totals[..., 1::2], 1), -1, 0)
    return np.asarray(2 * recall * precision / np.where(recall + precision > 0, recall + precision, 1))


def _without_singletons(entities: Sequence[int]) -> dict[int, int]:
    return {entity: size for entity, size in Counter(entities).items() if size > 1}


def _best_alignment(similarities: Mapping[tuple[int, int], float]) -> float:
    """The highest total of pairs that share no entity. The graph stays sparse: most pairs have no mention in common."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    if not similarities:
        return 0.0
    rows, columns = (np.unique(side, return_inverse=True)[1] for side in zip(*similarities, strict=True))
    # Every row must be matched, so each gets a column of its own that is worth nothing. A cost cannot be 0.
    every_row = np.arange(rows.max() + 1)
    cells = np.append(rows, every_row), np.append(columns, columns.max() + 1 + every_row)
    costs = csr_array((2 - np.append(list(similarities.values()), np.zeros(len(every_row))), cells))
    return float((2 - costs[min_weight_full_bipartite_matching(costs)]).sum())
