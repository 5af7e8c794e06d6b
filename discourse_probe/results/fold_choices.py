"""The score of a choice that each test fold made for itself, such as that of the layer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from discourse_probe.results.folders import Kind, StoredProbe
from discourse_probe.results.records import SCORED
from discourse_probe.results.runs import Runs


@dataclass(frozen=True)
class FoldChoices(Runs):
    """Each test fold's predictions, from the probes that it chose. The folder and layer are those most chosen.

    One choice for all folds would be made on the very examples that the others test.
    """

    chosen: Sequence[Runs] = ()
    """For each fold."""

    def beside(self, kind: Kind) -> Runs | None:
        """Each fold has the control or random erasure of its own choice. A code is not made fold by fold."""
        most_chosen = super().beside(kind)
        if not most_chosen or kind == "mdl":
            return most_chosen
        chosen = list(filter(None, (runs.beside(kind) for runs in self.chosen)))
        if len(chosen) < len(self.chosen) or any(runs.failed for runs in chosen):
            return None
        seeds = [seed for seed in most_chosen.seeds if all(seed in runs.seeds for runs in chosen)]
        return replace(self, kind=kind, seeds=seeds, chosen=chosen) if seeds else None

    @cached_property
    def stored(self) -> list[StoredProbe]:
        fold_of, found = self.folder.experiment.fold_of, []
        assert fold_of
        for most_chosen in Runs(self.folder, self.reads, self.seeds, self.kind).stored:
            seed = most_chosen["seed"]
            files = [replace(runs, seeds=[seed]).stored[0] for runs in self.chosen]
            predictions = {}
            for split in SCORED:
                folds = enumerate(fold_of[split])
                predictions[split] = [files[fold]["predictions"][split][place] for place, fold in folds]
            stitched = most_chosen.copy()
            stitched["predictions"], stitched["scores"] = (
                predictions,
                self.folder.scores(predictions, self.kind),
            )
            stitched["folds"] = [file["folds"][fold] for fold, file in enumerate(files)]
            found.append(stitched)
        return found


def of_fold(runs: Runs, fold: int) -> Runs:
    """The stored probes that made one test fold's predictions."""
    return of_fold(runs.chosen[fold], fold) if isinstance(runs, FoldChoices) else runs
