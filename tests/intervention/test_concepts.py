import numpy as np
from sklearn.linear_model import RidgeClassifier

from discourse_probe.intervention.behaviours import Reading
from discourse_probe.intervention.concepts import Concept
from discourse_probe.intervention.folds import Fold
from discourse_probe.intervention.states import States
from discourse_probe.intervention.texts import Text
from discourse_probe.likelihood.requests import Request


def accuracies_after_erasure(fitted):
    """A fresh probe's and scikit-learn's, where the eraser has so many examples, and dev and test 400 each."""
    numbers = np.arange(fitted + 800)
    classes = numbers % 2
    values = np.random.default_rng(0).normal(size=(len(numbers), 40))
    values[:, 0] += 8 * classes
    train, dev, test = (part.tolist() for part in np.split(numbers, [fitted, fitted + 400]))
    values[:fitted, 1] += 8 * classes[:fitted] * (fitted < 100)  # a small sample has a cue of its own
    readings = [Reading(n, Text.of(Request(f"text {n}", "x")), str(classes[n])) for n in numbers.tolist()]
    concept = Concept("key", readings, [Fold(train, dev, test)], has_fresh_probes=True)
    values += concept.eraser(States(numbers, values.astype(np.float32)), 0).change(values, values)
    right = concept.freshly_probed(States(numbers, values.astype(np.float32)), 0)
    assert list(right) == test
    expected = RidgeClassifier().fit(values[dev], classes[dev]).score(values[test], classes[test])
    return np.mean(list(right.values())), expected


def test_a_fresh_probe_finds_what_an_eraser_leaves_in_texts_that_it_never_saw():
    assert min(accuracies_after_erasure(fitted=60)) > 0.9
    assert max(accuracies_after_erasure(fitted=3000)) < 0.6
