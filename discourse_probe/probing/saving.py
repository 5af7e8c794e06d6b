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
    probe = SavedProbe(
        entry=subject.entry,
        pooling=subject.pooling.name,
        probe=experiment.probe,
        layers=[reads] if isinstance(reads, int) else list(reads),
        seed=outcome.fit.seed,
        labels=list(plan.final(plan.cross_validation.outer_folds[0]).head.labels),
        signature=experiment.signature,
        notes=list(experiment.notes),
        weights=outcome.weights,
        shape_name=subject.shape.name,
    )
    save_probe(path, probe)
