"""From a fitted probe to its file."""

from discourse_probe.experiments.subject import Subject
from discourse_probe.results.folders import ResultFolder
from discourse_probe.results.outcomes import Outcome
from discourse_probe.results.sites import Site
from discourse_probe.store.saved_probes import SavedProbe, save_probe


def save_outcome(outcome: Outcome, site: Site, subject: Subject, folder: ResultFolder) -> None:
    assert outcome.weights
    experiment, problems = folder.experiment, subject.problems
    fold_labels = [
        list(problems.head(fold.final.train).labels) for fold in problems.cross_validation.outer_folds
    ]
    probe = SavedProbe(
        entry=subject.entry,
        pooling=subject.pooling.name,
        probe=experiment.probe,
        layers=list(site.layers),
        seed=outcome.fit.seed,
        labels=list(problems.head(problems.cross_validation.roles()["train"]).labels),
        signature=experiment.signature,
        notes=list(experiment.notes),
        weights=outcome.weights,
        shape_name=subject.shape.name,
        fold_labels=fold_labels if len(fold_labels) > 1 else None,
    )
    save_probe(folder.weights_file(site, outcome.fit.seed), probe)
