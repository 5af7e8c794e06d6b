"""All that a result depends on and that can change under its name: weights, files, columns and maps."""

import os
from collections.abc import Iterator
from dataclasses import replace

from discourse_probe.data.label_maps import label_map
from discourse_probe.files.digests import digest
from discourse_probe.results.experiment import Experiment
from discourse_probe.results.provenance import DataSource, Dependency, Provenance

WEIGHTS = "weights"


def dependencies_of(experiment: Experiment, made: Provenance) -> Iterator[tuple[Dependency, bool]]:
    """What each name stood for when an experiment was made, and whether its scores depend on that."""
    for dependency in _model_dependencies(experiment, made):
        yield dependency, True
    for dataset in made.datasets:
        yield from _dataset_dependencies(experiment, dataset)
    if made.labels_file:
        words = f"the labels in {made.labels_file}"
        yield _dependency("map", made.labels_file, made.labels_name, words), True

    examples, paths = experiment.examples_named, [dataset.naming_path for dataset in made.datasets]
    words = f"the scoring rules of {experiment.task}"
    name: object = [examples, experiment.data_digest, experiment.protocol]
    if not experiment.profile.is_trained:  # its metric may not be a probe's, and does not replace that
        name = [name, experiment.method]
    yield _dependency("scoring", name, [experiment.metric, experiment.trainer], words), True
    # A result that recorded none of this shows a change only to a probe that is given the same options.
    is_unrecorded, words = made.rows is None, f"the texts or labels of {experiment.data}"
    yield _dependency("examples", examples, experiment.data_digest, words, *paths), is_unrecorded
    if experiment.erase and experiment.profile.is_trained:
        name = [examples, experiment.validation.non_default()]
        words = f"the values of {experiment.erase} in {experiment.data}"
        yield _dependency("erased", name, experiment.erased_digest, words, *paths), is_unrecorded
    if experiment.has_folds:
        name = [examples, experiment.data_digest, experiment.folds, experiment.test_folds]
        dealing = experiment.folds_digest or experiment.joined_groups
        yield _dependency("folds", name, dealing, f"the folds of {experiment.data}"), True


def with_dependencies(made: Provenance, experiment: Experiment) -> Provenance:
    """The provenance with the dependencies that move an experiment's scores."""
    used = [dependency for dependency, is_used in dependencies_of(experiment, made) if is_used]
    return replace(made, dependencies=used)


def are_namesakes(first: Dependency, second: Dependency) -> bool:
    """Whether two living paths only happen to give the same name, as they can in two caches."""
    for one, other in zip(first.paths, second.paths, strict=False):
        if one and other and one != other and os.path.exists(one) and os.path.exists(other):
            return True
    return False


def _model_dependencies(experiment: Experiment, made: Provenance) -> Iterator[Dependency]:
    model, path = experiment.model, None if made.user_named else made.source
    yield _dependency(WEIGHTS, model, experiment.commit, f"the weights of {model}", path)
    reader = [model, experiment.commit, made.tokenizer_source]
    words = f"the features of {model}"
    if experiment.chat:
        # A method that is not trained puts other texts in the user's turn, and does not replace a probe's.
        turn = experiment.template if experiment.profile.is_trained else [experiment.method]
        yield _dependency("chat", [reader, turn], experiment.prompt, words, path)
    options = [getattr(experiment, name) for name in ("data", "task", "protocol", "precision", "pooling")]
    options += [experiment.max_tokens, experiment.framing.non_default(), bool(experiment.tokenizer)]
    encoding = [experiment.features.get(name) for name in ("code", "encoding")]
    version = [(experiment.tokenizer or "")[:8], sorted(experiment.corrections), encoding]
    yield _dependency("features", [reader, options], version, words, path)
    if made.rows:
        paths = [path, *(dataset.naming_path for dataset in made.datasets)]
        yield _dependency("rows", [reader, options, experiment.data_digest], made.rows, words, *paths)


def _dataset_dependencies(experiment: Experiment, dataset: DataSource) -> Iterator[tuple[Dependency, bool]]:
    def dependency(kind: str, version: object, words: str) -> Dependency:
        name = [dataset.name, experiment.task]
        return _dependency(f"{kind} {dataset.name}", name, version, words, dataset.naming_path)

    if dataset.version:
        yield dependency("data", dataset.version, f"the texts or labels of {dataset.name}"), True
    if dataset.attributes is None:
        return
    yield (
        dependency("places", dataset.places, f"the documents of {dataset.name}"),
        experiment.framing.in_context,
    )
    stored_map = label_map(dataset.labels)
    has_users_map = bool(stored_map and stored_map.is_users and stored_map.name == experiment.labels)
    is_used = has_users_map or (experiment.is_transfer and dataset.name == experiment.tested_on)
    yield dependency("labels", dataset.labels, f"the texts or labels of {dataset.name}"), is_used
    for attribute, version in dataset.attributes.items():
        words = f"the values of {attribute} in {dataset.name}"
        yield dependency(f"attribute {attribute} of", version, words), attribute in experiment.attributes_used


def _dependency(kind: str, name: object, version: object, words: str, *paths: str | None) -> Dependency:
    return Dependency(kind=kind, name=digest(name), version=digest(version), words=words, paths=list(paths))
