"""What a stored result tells of how its folds, or its dev split, were made."""

from discourse_probe.data.datasets import SAMPLE
from discourse_probe.data.fetching.corpora import CORPORA
from discourse_probe.data.small_dev import is_too_small
from discourse_probe.results.experiment import Experiment
from discourse_probe.results.folders import ResultFolder
from discourse_probe.tasks.protocols import STANDARD


def outdated_fold_notes(folder: ResultFolder) -> list[str]:
    """The note on folds of choices from a release that did not keep shared candidates together."""
    experiment = folder.experiment
    has_folds = experiment.folds or experiment.test_folds
    if experiment.shape_name != "choice" or not has_folds or experiment.folds_digest:
        return []
    return [
        "An earlier release made these folds, and let a text be the answer in one fold and a wrong candidate in "
        "another. Where the data has such texts, as built nsp does, the scores of folds are too low. Probe again."
    ]


def has_small_own_dev(experiment: Experiment) -> bool:
    """Whether a result was chosen on a dev split so small that folds may choose unless ``--folds 0`` is given."""
    shape, splits = experiment.shape, experiment.splits
    if not shape or experiment.folds or experiment.test_folds or experiment.protocol != STANDARD.name:
        return False
    # Earlier releases did not record who made a dev split.
    may_be_drawn = experiment.data not in (SAMPLE, *CORPORA)
    return is_too_small(shape, splits["dev"], len(splits["train"]), may_be_drawn)
