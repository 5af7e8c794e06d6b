"""Storing the baselines of the text beside results. All models, probes and settings of the same examples share one."""

from collections.abc import Sequence
from typing import Any

from discourse_probe.experiments.subject import Subject
from discourse_probe.files.digests import digest
from discourse_probe.results.folders import DISTANCE, SURFACE, ResultFolder, stored_elsewhere
from discourse_probe.tasks.protocols import PROTOCOLS


def store_baselines(work: Sequence[tuple[Subject, Sequence[ResultFolder]]], files: Sequence[str]) -> None:
    """Give the folders of each subject the baselines with these files, where they lack them. Links have their own."""
    for file in (DISTANCE, *files):
        trained: dict[object, Any] = {}
        for subject, folders in work:
            lacking = [folder for folder in folders if not folder.read(file)]
            applies = file in ((DISTANCE, SURFACE) if subject.shape.items.has_links else files)
            if not (lacking and applies) or subject.training_obstacle:
                continue
            key = _key(subject, lacking[0])
            predictions = _stored(lacking[0], file, key) or _predictions(subject, file, trained)
            for folder in lacking:
                scores = folder.scores(predictions)
                folder.keep(file, {"key": key, "scores": scores, "predictions": predictions})


def _key(subject: Subject, folder: ResultFolder) -> str:
    """A digest of all that a baseline's predictions depend on. The baselines of tokens depend on the tokenizer."""
    experiment = folder.experiment
    tokens = [
        [address.get("tokens"), address.get("offsets")]
        for split in subject.addresses.values()
        for address in split
    ]
    folds = [cut.dev.tolist() for cut in subject.cross_validation.training_runs]
    heads = PROTOCOLS[experiment.protocol].heads.key()
    choices = [experiment.metric, experiment.select, experiment.class_weight, experiment.train_size]
    return digest([experiment.data_digest, tokens, folds, experiment.used, heads, choices])


def _stored(folder: ResultFolder, file: str, key: str) -> Any:
    for stored in stored_elsewhere(folder.path, file):
        if stored.get("key") == key:
            return stored["predictions"]
    return None


def _predictions(subject: Subject, file: str, trained: dict[object, Any]) -> Any:
    """``trained`` has the last baseline that was fitted, which the other test sets of its training data take too."""
    from discourse_probe.probing.link_baselines import LinkDistance, LinkSurface  # imports scikit-learn
    from discourse_probe.probing.text_baselines import BagOfWords, Surface

    data, training = (subject.problems, subject.examples, subject.addresses), subject.training_key
    if training in trained and not subject.validation.is_nested:
        return trained[training].predictions_for(*data)
    trained.clear()
    if subject.shape.items.has_links:
        trained[training] = (LinkSurface if file == SURFACE else LinkDistance)(*data)
    else:
        trained[training] = (Surface if file == SURFACE else BagOfWords)(*data)
    return trained[training].predictions
