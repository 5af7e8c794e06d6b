"""From a fitted probe to its file."""

from pathlib import Path

from discourse_probe.probing.experiments import Subject
from discourse_probe.probing.plans import Plan
from discourse_probe.results.experiment import Experiment
from discourse_probe.results.folders import Reads
from discourse_probe.results.outcomes import Outcome
from discourse_probe.store.saved_probes import SavedProbe, save_probe


def save_outcome(
    path: Path, outcome: Outcome, reads: Reads, subject: Subject, experiment: Experiment, plan: Plan
) -> None:
    assert outcome.weights
    fold_labels = [list(plan.head(fold.final.train).labels) for fold in plan.cross_validation.outer_folds]
    probe = SavedProbe(
        entry=subject.entry,
        pooling=subject.pooling.name,
        probe=experiment.probe,
        layers=[reads] if isinstance(reads, int) else list(reads),
        seed=outcome.fit.seed,
        labels=list(plan.head(plan.cross_validation.roles()["train"]).labels),
        signature=experiment.signature,
        notes=list(experiment.notes),
        weights=outcome.weights,
        shape_name=subject.shape.name,
        fold_labels=fold_labels if len(fold_labels) > 1 else None,
    )
    save_probe(path, probe)
