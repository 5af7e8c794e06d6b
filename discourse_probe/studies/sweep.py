"""A sweep: the runs of one table. It knows which of them are not stored yet, and stores them as they end."""

from collections.abc import Iterable
from itertools import chain, product
from typing import Any, NamedTuple

from discourse_probe.config.options import Options
from discourse_probe.evidence import COMPANIONS, EVIDENCE, transforms_of
from discourse_probe.evidence.interface import Companion
from discourse_probe.experiments.method import Method, Trial
from discourse_probe.experiments.subject import Subject
from discourse_probe.reporting.result_records import records_of
from discourse_probe.results.folders import ATTRIBUTES, MAIN, ResultFolder
from discourse_probe.results.outcomes import Outcome
from discourse_probe.results.records import Result
from discourse_probe.results.sites import EMBEDDINGS, Site
from discourse_probe.statistics.runs import Runs
from discourse_probe.statistics.selection import winner


class MissingRun(NamedTuple):
    """A file that is to be written, and the trial whose outcome it takes."""

    trial: Trial
    folder: ResultFolder
    seed: int
    companion: Companion | None


class Sweep:
    """One method on one subject, for every site, seed and point of the grid."""

    def __init__(self, subject: Subject, method: Method, options: Options) -> None:
        self.subject, self._method, self._by = subject, method, options.probes.by
        self._evidence = [evidence for evidence in EVIDENCE if evidence.is_asked(options)]
        spec_fields: dict[str, Any] = {"method": method.profile.name, **method.spec_fields(subject)}
        for evidence in self._evidence:
            spec_fields |= evidence.spec_fields(subject)
        settings, points = zip(*method.grid(subject), strict=True)
        self.folders = subject.folders(options.results, spec_fields, settings)
        self._points = dict(zip(self.folders, points, strict=True))
        self._asked, self._baselines = method.sites(subject), method.baseline_sites(subject)
        self.reused = 0

    def stored_sites(self) -> list[Site]:
        """The sites that were asked for and have all their runs. It writes nothing."""
        runs = list(product(self.folders, self._method.seeds))
        stored = []
        for site in self._asked:
            if all(self._method.is_stored(folder, site, seed) for folder, seed in runs):
                stored.append(site)
        return stored

    def main_runs(self) -> list[MissingRun]:
        if EMBEDDINGS in self._asked:
            for folder, seed in product(self.folders, self._method.seeds):
                folder.drop_baseline_mark(seed)
        return self._missing(product(self.folders, dict.fromkeys([*self._baselines, *self._asked])), None)

    def companion_runs(self) -> list[MissingRun]:
        """The runs of the evidence beside the settings that won, once the ``main_runs`` are stored."""
        winners = [winner(self.folders, site, self._method.seeds) for site in self._asked]
        sound, missing = [runs for runs in winners if not runs.failed], []
        for companion in COMPANIONS:
            if companion in self._evidence and companion.applies_to(self.subject):
                chosen = chain(*map(Runs.by_fold, sound)) if companion.follows_folds else sound
                places = dict.fromkeys((runs.folder, runs.site) for runs in chosen)
                companion.prepare(self.subject, {folder for folder, _ in places})
                missing += self._missing(places, companion)
        self._method.finish(self.subject, self.folders, transforms_of(self.subject, MAIN))
        return missing

    def store(self, run: MissingRun, outcome: Outcome) -> None:
        folder, site, companion = run.folder, run.trial.site, run.companion
        kind = companion.kind if companion else MAIN
        contents = companion.contents(self.subject, folder, outcome) if companion else folder.scored(outcome)
        if companion and companion.version > 1:
            contents["method"] = companion.version
        earlier = folder.load(site, run.seed, kind)
        if site not in self._asked and (not earlier or "baseline" in earlier):
            contents["baseline"] = True
        self._keep_attributes(folder)
        folder.save(site, run.seed, kind, contents | self._method.keep(self.subject, folder, site, outcome))

    def results(self) -> list[Result]:
        for folder in self.folders:
            # Results that are merely reused are left as they are, unless what they have may be stale.
            if self._by or folder.read(ATTRIBUTES):
                self._keep_attributes(folder)
        seeds = self._method.seeds
        winners = {site: winner(self.folders, site, seeds) for site in self._asked}
        layer_0 = winner(self.folders, EMBEDDINGS, seeds) if EMBEDDINGS in self._baselines else None
        return records_of(self.folders, winners, layer_0, self._by, self._evidence)

    def _keep_attributes(self, folder: ResultFolder) -> None:
        folder.keep_attributes(self.subject.attribute_columns)
        folder.keep_item_attributes(self.subject.item_columns)

    def _missing(
        self, wanted: Iterable[tuple[ResultFolder, Site]], companion: Companion | None
    ) -> list[MissingRun]:
        method, trials, missing = self._method, set(), []
        for (folder, site), seed in product(wanted, method.seeds):
            fitted_seed = companion.fitted_seed(method, self.subject, site, seed) if companion else seed
            trial = Trial(self._points[folder], site, fitted_seed)
            trials.add(trial)
            if (companion or method).is_stored(folder, site, seed):
                folder.describe()
            else:
                missing.append(MissingRun(trial, folder, seed, companion))
        self.reused += len(trials - {run.trial for run in missing})
        return missing
