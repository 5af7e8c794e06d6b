"""Intervention as a ``Method``. Its one trial is the untouched model's likelihood, beside which each edit is stored."""

from collections.abc import Iterator, Sequence
from typing import Any, cast

from discourse_probe.config.editing import ERASE, STEER, EditOptions
from discourse_probe.config.methods import INTERVENTION
from discourse_probe.config.options import Options
from discourse_probe.config.spec import Settings
from discourse_probe.errors import DprobeError
from discourse_probe.experiments.subject import Subject
from discourse_probe.extraction.requests import check_layers
from discourse_probe.files.atomic import check_writable
from discourse_probe.intervention.behaviours import normalisation_of
from discourse_probe.intervention.contrasts import SwapBehaviour
from discourse_probe.intervention.designs import Design
from discourse_probe.intervention.editor import Editor
from discourse_probe.intervention.measuring import Measurer, ordinary_texts
from discourse_probe.intervention.procedures import Findings, Procedures
from discourse_probe.intervention.sites import EditSite
from discourse_probe.likelihood.method import Likelihood
from discourse_probe.likelihood.subjects import ScoredSubjects
from discourse_probe.log import counted, log
from discourse_probe.models.points import Component
from discourse_probe.results.edits import BEHAVIOUR, HEAD_COUNTS, EditPlace, StoredBehaviour, untouched_run
from discourse_probe.results.folders import ResultFolder


class Intervening(Likelihood):
    profile = INTERVENTION

    def __init__(self, subjects: ScoredSubjects, options: Options, key: str) -> None:
        """``key`` is what the edit is fitted to, if anything."""
        super().__init__(subjects.scorer, options.likelihood)
        self._editing: EditOptions = options.editing
        self._key, self._tokens, self._editor = key, subjects.tokens, Editor(subjects.scorer)
        self._component = cast(Component, options.editing.component)
        lowest, depth = int(self._component != "residual"), subjects.family.depth
        self.layers = options.features.layers or tuple(range(lowest, depth + 1))
        check_layers(subjects.model.spec.name, self.layers, depth)
        if self.layers[0] < lowest:
            raise DprobeError(
                f"Layer 0 is the embeddings, which have no {self._component}. Choose among 1-{depth}."
            )
        self._designs: dict[int, Design] = {}

    def obstacle(self, subject: Subject) -> str | None:
        if cause := super().obstacle(subject):
            return cause
        try:
            self._design(subject)
        except DprobeError as error:
            return str(error).removesuffix(".")
        return None

    def grid(self, subject: Subject) -> list[tuple[Settings, None]]:
        [(settings, _)] = super().grid(subject)
        return [({**settings, "probe": INTERVENTION.name, **self._design(subject).settings}, None)]

    def spec_fields(self, subject: Subject) -> dict[str, Any]:
        return self._design(subject).spec_fields

    def finish(self, subject: Subject, folders: Sequence[ResultFolder], transforms: Sequence[Any]) -> None:
        """Store what is known of the behaviour before any edit."""
        super().finish(subject, folders, transforms)
        [folder], design = folders, self._design(subject)
        if folder.read(BEHAVIOUR):
            return
        stored = StoredBehaviour(regions=list(design.all_regions), has_own_text=ordinary_texts(subject)[0])
        if isinstance(design.behaviour, SwapBehaviour):
            stored["gaps"] = design.behaviour.gaps(self._scorer, untouched_run(folder))
            stored["has_one_target"] = design.behaviour.has_one_target
        folder.write(BEHAVIOUR, stored)

    def stored_layers(self, subject: Subject, folder: ResultFolder) -> list[int]:
        """The layers that were asked for and have all their sites. It runs and writes nothing."""
        regions, counts = self._design(subject).regions, _head_counts(folder)
        stored = []
        for layer in self.layers:
            heads = range(counts.get(str(layer), 1)) if self._component == "heads" else [None]
            if all(
                folder.read(EditPlace(layer, region, head).file_name) for region in regions for head in heads
            ):
                stored.append(layer)
        return stored

    def edit(self, subject: Subject, folder: ResultFolder) -> list[EditPlace]:
        """Store each site that the folder lacks as soon as it is done. Returns all that were asked for."""
        places = dict(self._places(self._design(subject), folder))
        missing = [site for site, place in places.items() if not folder.read(place.file_name)]
        if reused := len(places) - len(missing):
            log.info(f"Reused {counted(reused, 'stored site')}.")
        if missing:
            check_writable(folder.path)
            with self._editor:
                for site, findings in self._findings(subject, folder, missing):
                    folder.write(places[site].file_name, {**places[site]._asdict(), **findings})
            log.info(f"Edited {counted(len(missing), 'site')}.")
        return list(places.values())

    def _findings(self, subject: Subject, folder: ResultFolder, sites: Sequence[EditSite]) -> Findings:
        design, options, untouched = self._design(subject), self._editing, untouched_run(folder)
        asked = {number for fold in design.folds for number in fold.tested}
        if options.edit == STEER:
            asked.update(number for fold in design.folds for number in fold.dev)
        numbers = sorted(asked)
        questions = design.behaviour.questions(numbers, self._scorer, untouched, design.toward)
        is_per_token = normalisation_of(untouched) == "mean"
        measurer = Measurer(self._editor, subject, dict(zip(numbers, questions, strict=True)), is_per_token)
        procedures = Procedures(measurer, design.folds, options.random_edits)
        if not design.concept:
            return procedures.swap_whole(sites)
        if options.edit == STEER:
            return procedures.steer(sites, design.concept, options.toward, options.strengths)
        return (procedures.erase if options.edit == ERASE else procedures.swap_along)(sites, design.concept)

    def _places(self, design: Design, folder: ResultFolder) -> Iterator[tuple[EditSite, EditPlace]]:
        counts = _head_counts(folder)
        uncounted = [layer for layer in self.layers if str(layer) not in counts]
        if self._component == "heads" and uncounted:
            for site in self._editor.sites(component="heads", layers=uncounted):
                counts[str(site.layer)] = (site.head or 0) + 1
            folder.write(HEAD_COUNTS, {"counts": counts})
        for layer in self.layers:
            for region, positions in design.regions.items():
                for head in range(counts[str(layer)]) if self._component == "heads" else [None]:
                    yield EditSite(layer, positions, self._component, head), EditPlace(layer, region, head)

    def _design(self, subject: Subject) -> Design:
        """A design holds its subject, whose id is therefore never another's."""
        if id(subject) not in self._designs:
            self._designs[id(subject)] = Design(subject, self._editing, self._key, self._token_count)
        return self._designs[id(subject)]

    def _token_count(self, word: str) -> int:
        return len(self._tokens.ids([f" {word}"])[0])


def _head_counts(folder: ResultFolder) -> dict[str, int]:
    """For the layers that have been edited by head. Only the loaded model tells how many each has."""
    return dict((folder.read(HEAD_COUNTS) or {}).get("counts", {}))
