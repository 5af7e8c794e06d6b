"""From a fitted probe to its file."""

from discourse_probe.probing.experiments import Subject
from discourse_probe.results.folders import ResultFolder
from discourse_probe.results.outcomes import Outcome
from discourse_probe.results.sites import Site
from discourse_probe.store.saved_probes import SavedProbe, save_probe


def save_outcome(outcome: Outcome, site: Site, subject: Subject, folder: ResultFolder) -> None:
    assert outcome.weights
    experiment, plan = folder.experiment, subject.plan
    fold_labels = [list(plan.head(fold.final.train).labels) for fold in plan.cross_validation.outer_folds]
    probe = SavedProbe(
        entry=subject.entry,
        pooling=subject.pooling.name,
        probe=experiment.probe,
        layers=list(site.layers),
        seed=outcome.fit.seed,
        labels=list(plan.head(plan.cross_validation.roles()["train"]).labels),
        signature=experiment.signature,
        notes=list(experiment.notes),
        weights=outcome.weights,
        shape_name=subject.shape.name,
        fold_labels=fold_labels if len(fold_labels) > 1 else None,
    )
    save_probe(folder.weights_file(site, outcome.fit.seed), probe)
