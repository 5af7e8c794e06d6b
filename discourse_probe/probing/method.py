"""Probing as a ``Method``: a probe on cached features, in stacks over the workers."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from discourse_probe.config.methods import PROBING
from discourse_probe.config.options import Options
from discourse_probe.config.spec import Settings
from discourse_probe.config.training import Fit, SharedTraining, Training, training_for
from discourse_probe.config.values import format_layers
from discourse_probe.errors import DprobeError
from discourse_probe.experiments.cached import CachedSubject
from discourse_probe.experiments.method import Batch, Method, Store, Trial
from discourse_probe.experiments.subject import Subject
from discourse_probe.log import progress
from discourse_probe.parallel.resources import Resources
from discourse_probe.probing.jobs import JOINED, Job
from discourse_probe.probing.probes.base import Probe
from discourse_probe.probing.scheduling import run_jobs
from discourse_probe.results.folders import HEADS, ResultFolder
from discourse_probe.results.outcomes import Outcome
from discourse_probe.results.sites import EMBEDDINGS, Site
from discourse_probe.store.features import FeatureSet
from discourse_probe.store.migrations import has_unseen_pairings, lacks_tree_labels
from discourse_probe.store.saved_probes import SavedProbe, is_saved, save_probe
from discourse_probe.tasks.protocols import PROTOCOLS
from discourse_probe.tasks.spacing import has_line_break


class Probing(Method):
    profile = PROBING

    def __init__(self, probe: Probe, options: Options, resources: Resources) -> None:
        self.probe, self._options, self._resources = probe, options, resources
        self.seeds = probe.seeds(options.probes)

    def obstacle(self, subject: Subject) -> str | None:
        return self.probe.for_shape(subject.shape).obstacle_in_examples(subject.all_examples)

    def grid(self, subject: Subject) -> list[tuple[Settings, Training]]:
        recipe = PROTOCOLS[subject.entry.protocol].recipe(subject.entry.task, subject.shape)
        size, grid = len(subject.problems.plain().batch_bounds()) - 1, []
        probe = self.probe.for_shape(subject.shape)
        for point in self._options.training.grid(probe.options):
            training = training_for(recipe, size, {**probe.defaults, **point})
            grid.append((probe.stored_settings(training), training))
        return list(grid)

    def sites(self, subject: Subject) -> list[Site]:
        layers, mixes, joins = subject.layers, self._options.probes.mix, subject.pooling.reads_attention
        if mixes and joins:
            raise DprobeError(
                "--mix does not apply to attention, since the heads of two layers do not correspond. Its layers "
                "are probed all together without it."
            )
        if mixes and len(layers) < 2:
            raise DprobeError(
                f"--mix needs two layers or more, and there is only layer {format_layers(layers)}."
            )
        together = [Site(layers)] if (mixes or joins) and len(layers) > 1 else []
        return [*super().sites(subject), *together]

    def baseline_sites(self, subject: Subject) -> list[Site]:
        has_embeddings = 0 in subject.layers or _features(subject).has(subject.problem.rows, [0])
        return [EMBEDDINGS] if has_embeddings else []

    def is_stored(self, folder: ResultFolder, site: Site, seed: int) -> bool:
        stored, shape = folder.load(site, seed), folder.experiment.shape
        if stored and shape and shape.items.has_constituents:
            is_unlabelled = site.layer is None and lacks_tree_labels(stored, folder.outlines("train"))
            if is_unlabelled or has_unseen_pairings(stored, folder.experiment, folder.experiment.splits):
                return False
        if stored and stored["scores"] and self._options.probes.save_probe:
            return is_saved(folder.weights_file(site, seed))
        return stored is not None

    def run(self, label: str, batches: Sequence[Batch], store: Store) -> None:
        jobs, owners = [], []
        for index, batch in enumerate(batches):
            probe = self.probe.for_shape(batch.subject.shape)
            for (settings, several), trials in _stacks(batch).items():
                job = probing_job(probe, self._options.cache, batch, settings, list(trials), several)
                jobs.append(
                    batch.adapt(job, batch, list(trials.values()))
                    if batch.adapt
                    else replace(job, keep_weights=self._options.probes.save_probe)
                )
                owners.append((index, trials))
        total = sum(len(job.fits) for job in jobs)
        with self._resources.for_probes() as executor, progress(label, total, "probes") as advance:
            for number, outcomes in run_jobs(jobs, executor, self._options.compute.max_memory):
                index, trials = owners[number]
                for outcome in outcomes:
                    assert outcome.fit
                    store(index, trials[outcome.fit], outcome)
                advance(len(outcomes))

    def keep(self, subject: Subject, folder: ResultFolder, site: Site, outcome: Outcome) -> dict[str, Any]:
        if outcome.weights:
            _save(outcome, site, subject, folder)
        if site.layer is not None:
            return {}
        joined = {"joined": True} if subject.pooling.reads_attention else {}
        return {"mix": {"layers": site.layers, "weights": outcome.shares, **joined}}

    def finish(self, subject: Subject, folders: Sequence[ResultFolder], transforms: Sequence[Any]) -> None:
        """Store the dev score of each attention head alone."""
        scores: dict[str, list[float]] = {}
        for folder in folders if subject.pooling.reads_attention else ():
            stored = (folder.read(HEADS) or {}).get("dev", {})
            lacking = [layer for layer in subject.layers if str(layer) not in stored]
            for layer in lacking:
                scores[str(layer)] = scores.get(str(layer)) or _head_scores(subject, layer, transforms)
            if lacking:
                folder.write(HEADS, {"dev": {**stored, **scores}})


def probing_job(
    probe: Probe,
    cache: Path,
    batch: Batch,
    settings: SharedTraining,
    fits: list[Fit],
    several: tuple[int, ...] = (),
) -> Job:
    """``several`` are the layers that each of the probes reads, where that is not one."""
    subject = batch.subject
    row, layers = subject.problem.splits["train"].rows[0], several or {fit.layer or 0 for fit in fits}
    widths = {layer: _features(subject).width(row, layer, subject.pooling) for layer in layers}
    joined = several if subject.pooling.reads_attention else ()
    return Job(
        cache=cache.absolute(),
        features=subject.entry.features,
        pooling=subject.pooling,
        widths={JOINED: sum(widths.values())} if joined else widths,
        problems=subject.problems,
        probe=probe,
        settings=settings,
        fits=fits,
        mix=() if joined else several,
        joined=joined,
        transforms=batch.transforms,
        test_sizes=batch.test_sizes,
    )


def _features(subject: Subject) -> FeatureSet:
    assert isinstance(subject, CachedSubject)
    return subject.features


def _stacks(batch: Batch) -> dict[tuple[SharedTraining, tuple[int, ...]], dict[Fit, Trial]]:
    """The trials that can be fitted as one, by their shared settings and the several layers that each reads."""
    stacks: dict[tuple[SharedTraining, tuple[int, ...]], dict[Fit, Trial]] = {}
    for trial in batch.trials:
        training: Training = trial.point
        layer = trial.site.layer
        several = trial.site.layers if layer is None else ()
        if several and batch.subject.pooling.reads_attention:
            layer = JOINED
        stacks.setdefault((training.shared, several), {})[training.fit(layer, trial.seed)] = trial
    return stacks


def _head_scores(subject: Subject, layer: int, transforms: Sequence[Any]) -> list[float]:
    from discourse_probe.probing.heads import head_scores  # imports scikit-learn

    features = _features(subject).layer(subject.problem.rows, layer, subject.pooling)
    problem = subject.problems.plain()
    for transform in transforms:
        features = transform.applied(features, problem)
    return head_scores(features, problem)


def _save(outcome: Outcome, site: Site, subject: Subject, folder: ResultFolder) -> None:
    assert outcome.weights
    assert outcome.fit
    experiment, problems = folder.experiment, subject.problems
    fold_labels = [
        list(problems.head(fold.final.train).labels) for fold in problems.cross_validation.outer_folds
    ]
    texts = (text for example in subject.all_examples if example.pieces for text in example.texts)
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
        has_line_breaks=any(has_line_break(text.strip()) for text in texts),
    )
    save_probe(folder.weights_file(site, outcome.fit.seed), probe)
