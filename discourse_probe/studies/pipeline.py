"""Running a study: extract, probe and report, going on past whatever fails."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from discourse_probe.config.framing import FRAMING_OPTIONS
from discourse_probe.config.options import Options
from discourse_probe.data.datasets import Dataset
from discourse_probe.data.label_maps import label_map
from discourse_probe.data.narrowing import checked_values
from discourse_probe.errors import DprobeError
from discourse_probe.evidence import EVIDENCE
from discourse_probe.evidence.interface import Planning
from discourse_probe.experiments.cached import select_extracted
from discourse_probe.experiments.joining import DATA_ATTRIBUTE, joined
from discourse_probe.experiments.sources import check_labels_apply
from discourse_probe.experiments.subject import Subject
from discourse_probe.extraction.pipeline import (
    Confirm,
    add_datasets,
    model_specs,
    record_of,
    requests_for,
    serve,
)
from discourse_probe.extraction.records import Extraction
from discourse_probe.extraction.requests import Work
from discourse_probe.files.atomic import check_writable
from discourse_probe.log import log
from discourse_probe.models.checkpoints import ModelSpec
from discourse_probe.parallel.resources import Resources
from discourse_probe.probing.method import Probing
from discourse_probe.probing.probe_options import check_training_options, chosen_probes
from discourse_probe.probing.probes.base import Probe
from discourse_probe.reporting.pipeline import write_report
from discourse_probe.store.claims import exclusively
from discourse_probe.store.sources import check_stored_tasks, default_data
from discourse_probe.store.upkeep import tidy
from discourse_probe.studies.data import StudyData, provide
from discourse_probe.studies.planner import carry_out, plan
from discourse_probe.studies.records import Run, going_on, leave_out
from discourse_probe.studies.study_files import Keywords


def run_study(
    experiments: Sequence[Options], confirm: Confirm | None, datasets: Sequence[Keywords] = ()
) -> Run:
    """Run each experiment, and then report on all that the results folder has."""
    # A slip in the last experiment should not wait for the first to end.
    done, common = Run(), experiments[0]
    provide(datasets, experiments, done)
    data = StudyData(done)
    prepared = [_Experiment(options, done, data, confirm) for options in experiments]
    for options in experiments:
        check_training_options(options, [probe for experiment in prepared for probe in experiment.probes])
    if not common.action.dry_run:
        check_writable(common.results)
        tidy(common.cache)
    for experiment in prepared:
        experiment.run()
    by = list(dict.fromkeys(attribute for result in done.results for attribute in result.by))
    if done.results:
        with going_on(done, "the report"):
            check_writable(common.out)
            with exclusively(common.out):  # the last job of an array then reports on them all
                done.report = write_report(replace(common, probes=replace(common.probes, by=tuple(by))), {})
    return done


class _Experiment:
    """Every combination of some models, datasets and probes. Making one checks its options."""

    def __init__(self, options: Options, done: Run, data: StudyData, confirm: Confirm | None) -> None:
        self._options, self._done, self._data, self._confirm = options, done, data, confirm
        self._specs, self.probes = model_specs(options.models), chosen_probes(options)
        self._resources, self._labels = Resources.of(options.compute), label_map(options.data.labels)
        check_stored_tasks(options.data.task, options.cache)

    def run(self) -> None:
        options = self._options
        sets = self._data.training_sets(options.data.data, options)
        for spec in self._specs:
            with going_on(self._done, spec.name):
                language = options.reading.lang or spec.language
                if not options.data.data:
                    sets = self._data.training_sets(default_data(options.cache, language), options)
                self._run_model(spec, sets)

    def _run_model(self, spec: ModelSpec, sets: Sequence[Sequence[Dataset]]) -> None:
        options = self._options
        targets = self._data.targets({parts[0].task for parts in sets}, options)
        datasets: dict[tuple[str, str], Dataset] = {}
        add_datasets(datasets, [*chain(*sets), *targets])
        self._check_attributes(list(chain(*sets)))
        requests = requests_for(spec, list(datasets.values()), options, self._resources) if datasets else []
        works = dict(zip(datasets, serve(requests, options, self._resources, self._confirm), strict=True))
        some_fit = any(not probe.obstacle_in_shape(parts[0].shape) for probe in self.probes for parts in sets)
        counts = dict.fromkeys(works, 0)
        for parts in sets:
            set_works = [works[part.name, part.task] for part in parts]
            tested = [works[target.name, target.task] for target in targets if target.task == parts[0].task]
            probes = self._probes_for(set_works, is_required=bool(options.data.task) or not some_fit)
            counts[parts[0].name, parts[0].task] += self._count(probes, set_works[0])
            for probe in [] if options.action.dry_run else probes:
                self._probe(probe, set_works, tested)
        for key, work in works.items():
            self._record(record_of(work), counts[key])

    def _check_attributes(self, datasets: Sequence[Dataset]) -> None:
        """A slip in a name should not wait for the model to run."""
        options = self._options
        named = [condition.name for condition in options.data.where]
        named += [*options.validation.attributes, *options.probes.by]
        examples = [example for dataset in datasets for split in dataset.splits.values() for example in split]
        for attribute in named if examples else ():
            if attribute != DATA_ATTRIBUTE:
                checked_values(datasets[0].name, datasets[0].task, examples, attribute)

    def _probes_for(self, works: Sequence[Work], is_required: bool) -> list[Probe]:
        """The probes that fit a task. To have none is a failure only where the task ``is_required``."""
        shape = works[0].request.dataset.shape
        probes = [probe for probe in self.probes if not probe.obstacle_in_shape(shape)]
        what, cause = _title(works), self.probes[0].obstacle_in_shape(shape)
        if not probes and is_required:
            self._done.left_out.append({"what": what, "why": f"{cause}."})
        elif not probes:
            log.info(f"There is no {self.probes[0].name} probe for {what}: {cause}.")
        return probes

    def _count(self, probes: Sequence[Probe], work: Work) -> int:
        options = self._options
        per_layer = 0
        for probe in probes:
            per_layer += len(options.training.grid(probe.options)) * len(probe.seeds(options.probes))
        return per_layer * math.prod(evidence.count(options) for evidence in EVIDENCE) * len(work.layers)

    def _record(self, extraction: Extraction, probes: int) -> None:
        is_dry_run = self._options.action.dry_run
        if is_dry_run and any(_is_same_work(earlier, extraction) for earlier in self._done.extractions):
            extraction = replace(extraction, encoded=0, tokens=0, bytes=0)
        self._done.extractions.append(extraction)
        self._done.probes.append(probes)

    def _probe(self, probe: Probe, works: Sequence[Work], targets: Sequence[Work]) -> None:
        """Train on the ``works`` together, and test on their own split and on each target's."""
        options, what = self._options, _title(works)
        log.info(f"{what}: {probe.name} probes.")
        with going_on(self._done, what):
            parts = [select_extracted(work, options.cache) for work in works]
            source = joined([part.narrowed(self._labels, options.data.where) for part in parts])
            check_labels_apply(self._labels, [source] if options.data.task else [])
            planning = Planning(options, partial(self._test_sets, targets), partial(leave_out, self._done))
            method = Probing(probe, options, self._resources)
            subjects, refused = plan(source, method, planning)
            for subject, message in refused:
                if subject.title == source.title:
                    raise DprobeError(message)
            by_target = {subject.sources[-1].name: message for subject, message in refused}
            for target, message in by_target.items():
                leave_out(self._done, f"{what}, tested on {target}", DprobeError(message))
            self._done.results += carry_out(subjects, method, options)

    def _test_sets(self, targets: Sequence[Work], source: Subject) -> list[Subject]:
        others = [work for work in targets if work.entry.data != source.entry.data]
        return [source, *(select_extracted(work, self._options.cache) for work in others)]


def _title(works: Sequence[Work]) -> str:
    entry = works[0].entry
    return f"{entry.model} for {entry.task} on {'+'.join(sorted(work.entry.data for work in works))}"


def _is_same_work(first: Extraction, second: Extraction) -> bool:
    names = ("commit", "precision", "protocol", "data", "task", "layers", "poolings", "examples", "tokens")
    return all(getattr(first, name) == getattr(second, name) for name in (*names, *FRAMING_OPTIONS))
