"""Running a study: each method of each experiment, and then the report, going on past whatever fails."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from discourse_probe.config.options import Options
from discourse_probe.data.datasets import Dataset
from discourse_probe.data.narrowing import checked_values
from discourse_probe.experiments.joining import DATA_ATTRIBUTE
from discourse_probe.extraction.pipeline import Confirm, model_specs
from discourse_probe.files.atomic import check_writable
from discourse_probe.log import without_repeats
from discourse_probe.reporting.pipeline import write_report
from discourse_probe.store.claims import exclusively
from discourse_probe.store.sources import check_stored_tasks, default_data
from discourse_probe.store.upkeep import tidy
from discourse_probe.studies.data import StudyData, provide
from discourse_probe.studies.drivers import DRIVERS, ignored_by
from discourse_probe.studies.drivers.interface import Driver, Study
from discourse_probe.studies.records import Run, going_on
from discourse_probe.studies.study_files import Keywords
from discourse_probe.tasks.attributes import OURS
from discourse_probe.tasks.span_windows import ONE_WINDOW


def run_study(
    experiments: Sequence[Options], confirm: Confirm | None, datasets: Sequence[Keywords] = ()
) -> Run:
    """Run each experiment, and then report on all that the results folder has."""
    # A slip in the last experiment should not wait for the first to end.
    done, common = Run(), experiments[0]
    provide(datasets, experiments, done)
    with without_repeats():
        prepared = list(map(_Experiment, experiments))
    drivers = [driver for experiment in prepared for driver in experiment.drivers]
    for driver in drivers:
        driver.check_among([other for other in drivers if other.profile is driver.profile])
    if not common.action.dry_run:
        check_writable(common.results)
        tidy(common.cache)
    study = Study(done, StudyData(done), confirm)
    for experiment in prepared:
        experiment.run(study)
    if not any(driver.profile.is_trained for driver in drivers):
        done.left_out, done.absent = done.left_out + done.absent, []
    by = list(dict.fromkeys(attribute for result in done.results for attribute in result.by))
    if done.results:
        with going_on(done, "the report"):
            check_writable(common.out)
            with exclusively(common.out):  # the last job of an array then reports on them all
                done.report = write_report(replace(common, probes=replace(common.probes, by=tuple(by))), {})
    return done


class _Experiment:
    """Every combination of some methods, models and datasets. Making one checks its options."""

    def __init__(self, options: Options) -> None:
        self._specs, self.drivers = model_specs(options.models), list[Driver]()
        for name in options.methods.method:
            alone = replace(options, methods=replace(options.methods, method=(name,)))
            self.drivers.append(DRIVERS[name](alone.without(ignored_by([name]))))
        check_stored_tasks(options.data.task, options.cache)

    def run(self, study: Study) -> None:
        for driver in self.drivers:
            options = driver.options
            sets = study.data.training_sets(options.data.data, options)
            for spec in self._specs:
                what = spec.name if driver.profile.is_trained else f"{spec.name} ({driver.profile.name})"
                with going_on(study.done, what):
                    if not options.data.data:
                        language = options.reading.lang or spec.language
                        names = default_data(options.cache, language, needs_train=options.needs_train)
                        sets = study.data.training_sets(names, options)
                    _check_attributes(list(chain(*sets)), options)
                    driver.run_model(spec, sets, study, is_only_method=len(self.drivers) == 1)


def _check_attributes(datasets: Sequence[Dataset], options: Options) -> None:
    """A slip in a name should not wait for the model to run."""
    conditions = [condition.name for condition in options.data.where]
    named = [*conditions, *options.validation.attributes, *options.probes.by]
    for dataset in datasets if named else ():
        if view := dataset.shape.by_item:
            documents = list(chain(*dataset.splits.values()))
            for name in conditions:
                view.check_condition(documents, name)
            item_columns = view.columns(documents)
            named = [name for name in named if name not in item_columns]
    examples = [example for dataset in datasets for split in dataset.splits.values() for example in split]
    for attribute in named if examples else ():
        if attribute not in (DATA_ATTRIBUTE, ONE_WINDOW.removeprefix(OURS)):  # a dataset has neither
            checked_values(datasets[0].name, datasets[0].task, examples, attribute)
