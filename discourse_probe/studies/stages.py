"""``probe``, ``finetune`` and ``score``: each finds its subjects, and hands them to the planner with its method."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from discourse_probe.config.options import Options
from discourse_probe.errors import DprobeError
from discourse_probe.evidence.interface import Planning
from discourse_probe.experiments.method import Method
from discourse_probe.experiments.sources import CachedSubjects, report_left_out
from discourse_probe.experiments.subject import Subject
from discourse_probe.experiments.validation import check_groups, check_options_apply
from discourse_probe.extraction.pipeline import BySource, datasets_by_model, model_specs
from discourse_probe.extraction.poolings import get_pooling
from discourse_probe.log import log
from discourse_probe.parallel.devices import resolve_device
from discourse_probe.parallel.resources import Resources
from discourse_probe.probing.method import Probing
from discourse_probe.probing.probe_options import check_training_options, chosen_probes
from discourse_probe.results.records import Result
from discourse_probe.studies.planner import carry_out, plan


def probe_cache(options: Options) -> list[Result]:
    """The results of each kind of probe on the cached features that the options choose."""
    probes, resources = chosen_probes(options), Resources.of(options.compute)
    check_training_options(options, probes)
    results = []
    for probe in probes:
        cached, method = CachedSubjects(options), Probing(probe, options, resources)
        subjects = _usable(
            cached.sources(probe.name, probe.obstacle_in_shape),
            method,
            options,
            cached.test_sets,
            cached.left_out,
        )
        results += carry_out(subjects, method, options)
    return results


def finetune_models(options: Options) -> list[Result]:
    """The results of each model, dataset, layer and seed."""
    options.check_test_data()
    pooling = options.features.pooling
    if pooling and get_pooling(pooling).reads_attention:
        raise DprobeError(f"Fine-tuning trains on hidden states, so it does not take --pooling {pooling}.")
    from discourse_probe.finetuning.method import FineTuning  # imports torch
    from discourse_probe.finetuning.subjects import TokenisedSubjects

    # Folds multiply the cost, so a small dev split does not bring them about.
    options = replace(options, validation=replace(options.validation, folds=options.validation.folds or 0))
    device, results = resolve_device(options.compute.device), []
    datasets = datasets_by_model(model_specs(options.models), options)
    waiting = [TokenisedSubjects(spec, datasets[spec], options) for spec in datasets]
    while waiting:  # a finished model's rows are freed
        tokenised = waiting.pop(0)
        method = FineTuning(tokenised, options, device)
        subjects = _usable(tokenised.sources(), method, options, tokenised.test_sets, tokenised.left_out)
        results += carry_out(subjects, method, options)
    return results


def score_models(options: Options) -> list[Result]:
    """The results of each model's own likelihood, for each dataset and layer."""
    from discourse_probe.likelihood.method import Likelihood
    from discourse_probe.likelihood.subjects import ScoredSubjects  # imports torch

    options, results = replace(options, validation=replace(options.validation, folds=0)), []
    for spec, datasets in datasets_by_model(model_specs(options.models), options).items():
        scored = ScoredSubjects(spec, _scorable(datasets, options), options)
        method = Likelihood(scored.scorer, options.likelihood)
        subjects = _usable(scored.sources(), method, options, scored.test_sets, scored.left_out)
        results += carry_out(subjects, method, options)
    return results


def _scorable(datasets: BySource, options: Options) -> BySource:
    """The datasets whose tasks a likelihood can answer. Another is an error if it was asked for, or is all there is."""
    from discourse_probe.likelihood.questions import SCORABLE, scored_shape

    kept = {}
    other_tasks = []
    for source, read in datasets.items():
        kept[source] = [dataset for dataset in read if scored_shape(dataset.task, dataset.shape)]
        other_tasks += [dataset.task for dataset in read if not scored_shape(dataset.task, dataset.shape)]
    shapes = [dataset.shape for read in kept.values() for dataset in read]
    if other_tasks:
        message = f"A model's likelihood answers {SCORABLE}, and not {', '.join(dict.fromkeys(other_tasks))}."
        if options.data.task or not shapes:
            raise DprobeError(f"{message} Use dprobe probe for that.")
        log.info(message)
    if options.likelihood.normalize and not any(shape.reading.has_candidates for shape in shapes):
        raise DprobeError("--normalize is for choices, such as nsp and cloze. Leave it out.")
    return kept


def _usable(
    sources: Sequence[Subject],
    method: Method,
    options: Options,
    test_sets: Callable[[Subject], Iterable[Subject]],
    left_out: list[tuple[str, DprobeError]],
) -> list[Subject]:
    """The experiments on some subjects. One that cannot be run is an error if it was asked for, or is all there is."""
    check_options_apply(sources, options.validation)
    planning = Planning(options, test_sets, lambda what, error: left_out.append((what, error)))
    usable, refused = [], []
    for source in sources:
        subjects, refused_subjects = plan(source, method, planning)
        usable += subjects
        refused += refused_subjects
    if not (usable or refused or left_out):
        raise DprobeError("--eval-data is the data that the probes train on. Name another with --data.")
    report_left_out(left_out, [*usable, *refused])
    check_groups([*usable, *(subject for subject, _ in refused)], options.probes.by)
    is_asked_for = options.data.data and options.data.task and not options.data.eval_data
    if refused and (is_asked_for or not usable):
        raise DprobeError(refused[0][1])
    for message in dict.fromkeys(message for _, message in refused):
        log.warning(message)
    return usable
