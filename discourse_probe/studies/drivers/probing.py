"""Probes in a study: extract what the cache lacks, and probe those very features."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Self

from discourse_probe.config.framing import FRAMING_OPTIONS
from discourse_probe.config.methods import PROBING
from discourse_probe.config.options import Options, ProbeOptions
from discourse_probe.config.training import TRAINING_OPTIONS
from discourse_probe.config.validation import VALIDATION_OPTIONS
from discourse_probe.data.datasets import Dataset
from discourse_probe.evidence import EVIDENCE
from discourse_probe.experiments.cached import select_extracted
from discourse_probe.experiments.subject import Subject
from discourse_probe.extraction.pipeline import add_datasets, record_of, requests_for, serve
from discourse_probe.extraction.records import Extraction
from discourse_probe.extraction.requests import Work
from discourse_probe.log import log
from discourse_probe.models.checkpoints import ModelSpec
from discourse_probe.probing.method import Probing
from discourse_probe.probing.probe_options import check_training_options, chosen_probes
from discourse_probe.probing.probes.base import Probe
from discourse_probe.studies.drivers.interface import Driver, Study, TrainingSets, title_of
from discourse_probe.studies.planner import carry_out
from discourse_probe.studies.records import Run, going_on


class ProbingDriver(Driver):
    profile = PROBING
    special_options = (
        *("eval_data", "regression", "protocol", "pooling", "context", "template", "max_memory"),
        *(ProbeOptions.declared().keys() - {"by"}),
        *TRAINING_OPTIONS,
        *VALIDATION_OPTIONS,
    )

    def __init__(self, options: Options) -> None:
        self.probes = chosen_probes(options)
        super().__init__(options)

    def check_among(self, drivers: Sequence[Self]) -> None:
        check_training_options(self.options, [probe for driver in drivers for probe in driver.probes])

    def run_model(self, spec: ModelSpec, sets: TrainingSets, study: Study, is_only_method: bool) -> None:
        options, done = self.options, study.done
        targets = study.data.targets({parts[0].task for parts in sets}, options)
        datasets: dict[tuple[str, str], Dataset] = {}
        add_datasets(datasets, [*chain(*sets), *targets])
        requests = requests_for(spec, list(datasets.values()), options, self.resources) if datasets else []
        works = dict(zip(datasets, serve(requests, options, self.resources, study.confirm), strict=True))
        some_fit = any(not probe.obstacle_in_shape(parts[0].shape) for probe in self.probes for parts in sets)
        is_required = is_only_method and (bool(options.data.task) or not some_fit)
        counts = dict.fromkeys(works, 0)
        for parts in sets:
            set_works = [works[part.name, part.task] for part in parts]
            tested = [works[target.name, target.task] for target in targets if target.task == parts[0].task]
            probes = self._probes_for(set_works, done, is_required)
            counts[parts[0].name, parts[0].task] += self._count(probes, set_works[0])
            for probe in [] if options.action.dry_run else probes:
                self._probe(probe, set_works, tested, done)
        for key, work in works.items():
            self._record(record_of(work), counts[key], done)

    def _probes_for(self, works: Sequence[Work], done: Run, is_required: bool) -> list[Probe]:
        """The probes that fit a task. To have none is a failure only where the task ``is_required``."""
        shape = works[0].request.dataset.shape
        probes = [probe.for_shape(shape) for probe in self.probes if not probe.obstacle_in_shape(shape)]
        what, cause = _title(works), self.probes[0].obstacle_in_shape(shape)
        if not probes and is_required:
            done.left_out.append({"what": what, "why": f"{cause}."})
        elif not probes:
            log.info(f"There is no {self.probes[0].name} probe for {what}: {cause}.")
        return probes

    def _count(self, probes: Sequence[Probe], work: Work) -> int:
        options = self.options
        per_layer = 0
        for probe in probes:
            per_layer += len(options.training.grid(probe.options)) * len(probe.seeds(options.probes))
        return per_layer * math.prod(evidence.count(options) for evidence in EVIDENCE) * len(work.layers)

    def _record(self, extraction: Extraction, probes: int, done: Run) -> None:
        is_dry_run = self.options.action.dry_run
        if is_dry_run and any(_is_same_work(earlier, extraction) for earlier in done.extractions):
            extraction = replace(extraction, encoded=0, tokens=0, bytes=0)
        done.extractions.append(extraction)
        done.probes.append(probes)

    def _probe(self, probe: Probe, works: Sequence[Work], targets: Sequence[Work], done: Run) -> None:
        """Train on the ``works`` together, and test on their own split and on each target's."""
        log.info(f"{_title(works)}: {probe.name} probes.")
        with going_on(done, _title(works)):
            parts = [select_extracted(work, self.options.cache) for work in works]
            method = Probing(probe, self.options, self.resources)
            subjects = self._planned(parts, method, done, partial(self._test_sets, targets))
            done.results += carry_out(subjects, method, self.options)

    def _test_sets(self, targets: Sequence[Work], source: Subject) -> list[Subject]:
        others = [work for work in targets if work.entry.data != source.entry.data]
        return [source, *(select_extracted(work, self.options.cache) for work in others)]


def _title(works: Sequence[Work]) -> str:
    return title_of(works[0].entry.model, [work.request.dataset for work in works])


def _is_same_work(first: Extraction, second: Extraction) -> bool:
    names = ("commit", "precision", "protocol", "data", "task", "layers", "poolings", "examples", "tokens")
    return all(getattr(first, name) == getattr(second, name) for name in (*names, *FRAMING_OPTIONS))
