"""The commands of one method, such as ``probe`` and ``score``. Unlike a study, they stop at what fails."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain

from discourse_probe.config.options import Options
from discourse_probe.errors import DprobeError
from discourse_probe.evidence.interface import Planning
from discourse_probe.experiments.method import Method
from discourse_probe.experiments.sources import CachedSubjects, report_left_out
from discourse_probe.experiments.subject import Subject
from discourse_probe.experiments.validation import check_groups, check_options_apply
from discourse_probe.extraction.pipeline import BySource, datasets_by_model, model_specs, read_datasets
from discourse_probe.log import log
from discourse_probe.parallel.resources import Resources
from discourse_probe.probing.method import Probing
from discourse_probe.probing.probe_options import check_training_options, chosen_probes
from discourse_probe.results.records import Result
from discourse_probe.studies.drivers.uncached import UncachedDriver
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


def run_models(driver: UncachedDriver) -> list[Result]:
    """The results of a method that runs each model itself. All the models are examined before the first one runs."""
    options, waiting, results = driver.options, [], []
    for spec, read in datasets_by_model(model_specs(options.models), options).items():
        datasets = _fitting(read, driver)
        targets = read_datasets(options.data.eval_data, options, read) if options.data.eval_data else {}
        waiting.append((datasets, *driver.open(spec, targets)))
    while waiting:  # a finished model's rows are freed
        datasets, uncached, method = waiting.pop(0)
        subjects = _usable(uncached.sources(datasets), method, options, uncached.test_sets, uncached.left_out)
        with method.keeping_model():
            results += driver.carry_out(subjects, method)
    return results


def _fitting(datasets: BySource, driver: UncachedDriver) -> BySource:
    """The datasets whose tasks a method takes. Another is an error if it was asked for, or is all there is."""
    fitting, obstacles = {}, dict[str, str]()
    for source, read in datasets.items():
        fitting[source] = [dataset for dataset in read if not driver.obstacle(dataset)]
        obstacles |= {dataset.task: cause for dataset in read if (cause := driver.obstacle(dataset))}
    kept = list(chain(*fitting.values()))
    if obstacles and (driver.options.data.task or not kept):
        raise DprobeError(next(iter(obstacles.values())))
    if obstacles:
        log.info(f"Leaving out {', '.join(obstacles)}, which dprobe {driver.profile.command} does not take.")
    for message in driver.idle_options(kept):
        raise DprobeError(f"{message} Leave it out.")
    return fitting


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
