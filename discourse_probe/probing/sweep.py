"""A sweep: the probes of one table. It knows which of them are not stored yet, and stores them as they end."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

from discourse_probe.config.options import Options
from discourse_probe.config.training import Fit, SharedTraining, Training, training_for
from discourse_probe.config.values import format_layers
from discourse_probe.errors import DprobeError
from discourse_probe.log import log
from discourse_probe.probing.jobs import JOINED, Job
from discourse_probe.probing.plans import Plan
from discourse_probe.probing.probes import Probe
from discourse_probe.probing.saving import save_outcome
from discourse_probe.probing.scheduling import check_mix
from discourse_probe.probing.selection import Selection
from discourse_probe.results.fold_choices import of_fold
from discourse_probe.results.folders import (
    ATTRIBUTES,
    CONTROL_ANSWERS,
    HEADS,
    Kind,
    Reads,
    ResultFolder,
)
from discourse_probe.results.grids import winner
from discourse_probe.results.listing import results_of
from discourse_probe.results.outcomes import Outcome
from discourse_probe.results.outdated_evidence import is_outdated, penalties_of
from discourse_probe.results.records import SCORED, Result
from discourse_probe.store.saved_probes import is_saved
from discourse_probe.tasks.protocols import PROTOCOLS

_Place = tuple[ResultFolder, Reads]


@dataclass(frozen=True)
class Assignment:
    """A job, and where each of its outcomes belongs."""

    job: Job
    kind: Kind
    sweep: "Sweep"
    places: Mapping[Fit, _Place]

    def store(self, outcome: Outcome) -> None:
        self.sweep.store(*self.places[outcome.fit], outcome, self.kind)


class Sweep:
    """One kind of probe on one selection, for every layer, seed and point of the grid."""

    def __init__(self, selection: Selection, probe: Probe, options: Options) -> None:
        self.selection, self._probe, self._wanted = selection, probe, options.probes
        self._cache, self._seeds = options.cache.absolute(), probe.seeds(options.probes)
        entry, layers, problem = selection.entry, selection.layers, selection.problem
        recipe = PROTOCOLS[entry.protocol].recipe(entry.task, selection.shape)
        self._plan = Plan(problem, selection.examples, selection.addresses, selection.cross_validation)
        size = len(self._plan.plain().batch_bounds()) - 1
        self._training: dict[ResultFolder, Training] = {}
        for point in options.training.grid(probe.options):
            training = training_for(recipe, size, {**probe.defaults, **point})
            self._training[selection.folder(options.results, probe.stored_settings(training))] = training
        self._grid = list(self._training)
        self._joins = selection.pooling.reads_attention
        if self._wanted.mix and self._joins:
            raise DprobeError(
                "--mix does not apply to attention, since the heads of two layers do not correspond. Its layers "
                "are probed all together without it."
            )
        if self._wanted.mix and len(layers) < 2:
            raise DprobeError(
                f"--mix needs two layers or more, and there is only layer {format_layers(layers)}."
            )
        together = (self._wanted.mix or self._joins) and len(layers) > 1
        self._asked: list[Reads] = [*layers, layers] if together else [*layers]
        self._has_layer_0 = 0 in layers or selection.features.has(problem.rows, [0])
        self.reused = 0

    @property
    def folders(self) -> list[ResultFolder]:
        return self._grid

    def probes(self) -> list[Assignment]:
        """The work for every setting and layer, and for layer 0 as a baseline."""
        if 0 in self._asked:
            for folder, seed in product(self._grid, self._seeds):
                folder.drop_baseline_mark(seed)
        trained = dict.fromkeys([0, *self._asked]) if self._has_layer_0 else self._asked
        return self._assignments("probe", product(self._grid, trained))

    def evidence(self) -> list[Assignment]:
        """The work for the controls, codes and random erasures of the settings that won, once ``probes`` are stored."""
        winners = [winner(self._grid, reads, self._seeds) for reads in self._asked]
        winners = [runs for runs in winners if not runs.failed]
        most_chosen = [(runs.folder, runs.reads) for runs in winners]
        folds = range(self.selection.validation.test_folds or 1)
        places = dict.fromkeys((of_fold(runs, fold).folder, runs.reads) for runs in winners for fold in folds)
        entry, assignments = self.selection.entry, []
        if self._wanted.mdl and self.selection.shape.items.has_code_length:
            assignments += self._assignments("mdl", most_chosen)
        elif self._wanted.mdl:
            log.warning(f"--mdl has no effect on {entry.task} on {entry.data}: a number has no code length.")
        if self.selection.validation.erase:
            assignments += self._assignments("random", places)
        if self._wanted.control:
            for folder in {folder for folder, _ in places if not folder.read(CONTROL_ANSWERS)}:
                folder.write(CONTROL_ANSWERS, {split: self._control.gold(split) for split in SCORED})
            assignments += self._assignments("control", places)
        if self._joins:
            self._store_head_scores()
        return assignments

    def store(self, folder: ResultFolder, reads: Reads, outcome: Outcome, kind: Kind) -> None:
        selection, experiment, seed = self.selection, folder.experiment, outcome.fit.seed
        earlier = folder.load(reads, seed, kind)
        is_baseline = reads not in self._asked and (not earlier or "baseline" in earlier)
        notes = self._erasure_notes if kind == "random" else ()
        folder.keep_attributes(selection.attribute_columns)
        for each_seed in self._seeds_served(reads, kind)[seed]:
            seeded = replace(outcome, fit=outcome.fit._replace(seed=each_seed))
            folder.save(reads, seeded, kind, baseline=is_baseline, joined=self._joins, notes=notes)
        if outcome.weights:
            save_outcome(folder.weights_file(reads, seed), outcome, reads, selection, experiment, self._plan)

    def results(self) -> list[Result]:
        control, mdl, by = self._wanted.control, self._wanted.mdl, self._wanted.by
        for folder in self._grid:
            # Results that are merely reused are left as they are, unless what they have may be stale.
            if by or folder.read(ATTRIBUTES):
                folder.keep_attributes(self.selection.attribute_columns)
        return results_of(
            self._grid, self._asked, self._seeds, layer_0=self._has_layer_0, control=control, mdl=mdl, by=by
        )

    @cached_property
    def _erasure_notes(self) -> list[str]:
        erasure, attribute = self.selection.erasure(), self.selection.validation.erase
        assert erasure
        assert attribute
        return erasure.notes(attribute, self._plan.final(self.selection.cross_validation.outer_folds[0]))

    @cached_property
    def _control(self) -> Plan:
        examples, addresses = self.selection.examples, self.selection.addresses
        real = self.selection.problem
        answers = real.shape.items.control_answers(examples, addresses, real.splits["train"])
        return Plan(
            real.with_answers(examples, addresses, answers),
            examples,
            addresses,
            self.selection.cross_validation,
        )

    def _store_head_scores(self) -> None:
        selection, found = self.selection, dict[str, list[float]]()
        for folder in self._grid:
            stored = (folder.read(HEADS) or {}).get("dev", {})
            lacking = [layer for layer in selection.layers if str(layer) not in stored]
            if not lacking:
                continue
            from discourse_probe.probing.heads import head_scores  # imports scikit-learn

            for layer in lacking:
                if str(layer) not in found:
                    features = selection.features.layer(selection.problem.rows, layer, selection.pooling)
                    erasure = selection.erasure()
                    features = erasure.applied(features, self._plan.plain()) if erasure else features
                    found[str(layer)] = head_scores(features, self._plan.plain())
            folder.write(HEADS, {"dev": {**stored, **found}})

    def _probe_for(self, reads: Reads, kind: Kind) -> Probe:
        is_mix = not (isinstance(reads, int) or self._joins)
        return self._probe.for_code() if kind == "mdl" and not is_mix else self._probe

    def _seeds_served(self, reads: Reads, kind: Kind) -> dict[int, Sequence[int]]:
        """For each seed that is fitted, those that its outcome is stored for. A solved code serves them all."""
        if self._probe_for(reads, kind) is self._probe:
            return {seed: [seed] for seed in self._seeds}
        return {self._seeds[0]: self._seeds}

    def _assignments(self, kind: Kind, wanted: Iterable[_Place]) -> list[Assignment]:
        """One for each set of missing probes that can share a stack."""
        stacks: dict[tuple[SharedTraining, tuple[int, ...]], dict[Fit, _Place]] = {}
        for folder, reads in wanted:
            training = self._training[folder]
            layer, several = (
                (reads, ()) if isinstance(reads, int) else (JOINED if self._joins else None, reads)
            )
            for seed, served in self._seeds_served(reads, kind).items():
                if all(self._is_stored(folder, reads, each_seed, kind) for each_seed in served):
                    folder.describe()
                    self.reused += 1
                else:
                    places = stacks.setdefault((training.shared, several), {})
                    places[training.fit(layer, seed)] = folder, reads
        return [
            Assignment(self._job(kind, settings, several, places), kind, self, places)
            for (settings, several), places in stacks.items()
        ]

    def _is_stored(self, folder: ResultFolder, reads: Reads, seed: int, kind: Kind) -> bool:
        stored = folder.load(reads, seed, kind)
        if stored and kind == "probe" and self._wanted.save_probe and stored["scores"]:
            return is_saved(folder.weights_file(reads, seed))
        return stored is not None and not is_outdated(folder, reads, seed, kind)

    def _job(
        self, kind: Kind, settings: SharedTraining, several: tuple[int, ...], places: Mapping[Fit, _Place]
    ) -> Job:
        """``several`` are the layers that each of the probes reads, where that is not one."""
        selection, fits = self.selection, list(places)
        row = selection.problem.splits["train"].rows[0]
        layers = several or {fit.layer or 0 for fit in fits}
        widths = {layer: selection.features.width(row, layer, selection.pooling) for layer in layers}
        joined = several if self._joins else ()
        job = Job(
            cache=self._cache,
            features=selection.entry.features,
            pooling=selection.pooling,
            widths={JOINED: sum(widths.values())} if joined else widths,
            plan=self._control if kind == "control" else self._plan,
            probe=self._probe_for(several or 0, kind),
            settings=settings,
            fits=fits,
            mix=() if joined else several,
            joined=joined,
            code=kind == "mdl",
            keep_weights=self._wanted.save_probe and kind == "probe",
            transforms=list(filter(None, [selection.erasure(is_random=kind == "random")])),
            penalties=_real_penalties(places) if kind == "control" else {},
        )
        check_mix(job)
        return job


def _real_penalties(places: Mapping[Fit, _Place]) -> dict[Fit, list[float]]:
    """The penalties of the stored probes of the real task."""
    penalties = {}
    for fit, (folder, reads) in places.items():
        real = folder.load(reads, fit.seed)
        assert real
        penalties[fit] = penalties_of(real)
    return penalties
