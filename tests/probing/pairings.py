"""A constituent's labels from two classifiers of scikit-learn's."""

import numpy as np


def best_pairings(label_probes, seen, nodes):
    """Of the ``seen`` pairs of a nuclearity and a relation, each node's with the highest sum of the probes' scores."""
    pairings, totals = sorted(set(map(tuple, seen))), 0
    for probe, names in zip(label_probes, zip(*pairings, strict=True), strict=True):
        totals += probe.decision_function(nodes)[:, np.searchsorted(probe.classes_, names)]
    return [list(pairings[column]) for column in totals.argmax(axis=1)]
