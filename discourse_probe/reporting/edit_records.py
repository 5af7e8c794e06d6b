"""From the record of an intervention's untouched answers to a record for each of its sites."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from statistics import fmean
from typing import Any

from discourse_probe.config.editing import ERASE, STEER
from discourse_probe.config.methods import INTERVENTION
from discourse_probe.errors import DprobeError
from discourse_probe.results import edit_records as verdicts
from discourse_probe.results.edit_records import EditResult
from discourse_probe.results.edits import EditOutcome, EditPlace, StoredEdit, stored_behaviour, stored_edits
from discourse_probe.results.folders import ResultFolder, open_folder
from discourse_probe.results.records import Result
from discourse_probe.statistics.edits import (
    EditSample,
    above_majority,
    beyond_controls,
    beyond_random_directions,
    mean_damage,
    mean_shifts,
)
from discourse_probe.statistics.groups import groups_of
from discourse_probe.statistics.jackknife import LEVEL
from discourse_probe.statistics.notes import rare_label_notes
from discourse_probe.statistics.permutation import documents_needed
from discourse_probe.statistics.samples import Sample

_SAMPLE_TEXT = "The ordinary text on which damage is measured is dprobe's English, model-written sample."


def with_sites(results: Sequence[Result]) -> list[Result]:
    """The records, with those of all stored sites in place of each intervention's untouched one."""
    records: list[Result] = []
    for result in results:
        records += site_records(result) if result.method == INTERVENTION.name else [result]
    return records


def site_records(untouched: Result, places: Sequence[EditPlace] | None = None) -> list[EditResult]:
    """A record for each site. Tests are corrected over these places, or without any over all that are stored."""
    folder = open_folder(Path(untouched.path).parent)
    if not folder:
        raise DprobeError(
            f"The results in {Path(untouched.path).parent} are missing. Run dprobe intervene again."
        )
    edits = stored_edits(folder, places)
    return list(_Records(untouched, folder, edits).records()) if edits else []


class _Records:
    def __init__(self, untouched: Result, folder: ResultFolder, edits: Sequence[StoredEdit]) -> None:
        self._untouched, self._folder, self._edits = untouched, folder, edits
        self._behaviour = stored_behaviour(folder)
        self._has_one_target = self._behaviour.get("has_one_target", False)
        everything = range(untouched.examples["test"])
        self._sample = self._sample_of(everything)
        self._groups: dict[str, dict[str, EditSample]] = {}
        for attribute in untouched.by:
            groups = groups_of(folder, attribute).items()
            self._groups[attribute] = {
                name: self._sample_of(group.sample.chosen(everything)) for name, group in groups
            }
        self._shows = bool(untouched.gain and untouched.gain["significant"])
        if self._sample.gap:
            self._shows = self._sample.shows_gap(self._has_one_target)
        self._documents_needed = documents_needed(self._sample.jackknife)

    def records(self) -> Iterator[EditResult]:
        untouched = self._untouched
        shared = {field.name: getattr(untouched, field.name) for field in fields(untouched)}
        shared |= {"dev": None, "best": False, "gain": None, "breakdown": {}, "notes": self._notes()}
        for stored, tests, probed in zip(self._edits, self._tests(), self._probes(), strict=True):
            p = max(tests.values())
            place, scores = EditPlace(stored["layer"], stored["region"], stored["head"]), self._scores(stored)
            intervals = scores.pop("intervals")
            strengths = stored.get("strengths", {}).items()
            site = {
                **place._asdict(),
                **scores,
                **{f"{name}_interval": intervals[name] for name in ("shift", "effect", "damage")},
                "scores": {"test": {untouched.metric: scores["test"]}},
                "intervals": {"test": {untouched.metric: intervals["test"]}},
                "evidence": {"control": self._control(stored) | tests},
                "by": self._by(stored),
                "documents_needed": self._documents_needed,
                "path": str(self._folder.path / place.file_name),
            }
            yield EditResult(
                **(shared | site),
                p_corrected=p,
                family=len(self._edits),
                verdict=self._verdict(scores["shift"], p),
                untouched=self._untouched_fields(),
                item_folds=stored["folds"],
                probed=probed,
                whole=self._scores(stored, [stored["whole"]]) if "whole" in stored else None,
                strength=stored.get("chosen"),
                strengths=[
                    {"strength": float(name), **self._scores(stored, [tried])} for name, tried in strengths
                ]
                or None,
            )

    def _tests(self) -> list[dict[str, float]]:
        """Each site's p-values. A whole swap has no direction of its own, which could be a lucky one."""
        tests = [{"p_examples": p} for p in beyond_controls(self._sample.jackknife, self._edits)]
        if "probed" in self._edits[0]:
            for p_values, p in zip(tests, beyond_random_directions(self._edits), strict=True):
                p_values["p_directions"] = p
        return tests

    def _sample_of(self, members: Sequence[int]) -> EditSample:
        documents = [outline["doc"] for outline in self._folder.experiment.outlines("test")]
        return EditSample(documents, members, self._behaviour.get("gaps"), self._edits[0]["folds"])

    def _scores(self, stored: StoredEdit, outcomes: Sequence[EditOutcome] = ()) -> dict[str, Any]:
        """The scores of the mean of some outcomes, or else of the real edit."""
        outcomes = outcomes or [stored["edit"]]
        scores = self._sample.scores(outcomes, with_effect=self._shows)
        scores["damage"], scores["intervals"]["damage"] = mean_damage(outcomes, stored["ordinary_tokens"])
        sizes = [outcome["size"] for outcome in outcomes if outcome["size"] is not None]
        return {**scores, "size": fmean(sizes) if sizes else None}

    def _control(self, stored: StoredEdit) -> dict[str, Any]:
        control = self._scores(stored, stored["controls"])
        differences = mean_shifts([stored["edit"]]) - mean_shifts(stored["controls"])
        control["difference"], control["intervals"]["difference"] = self._sample.mean(differences)
        return {**control, "shifts": [fmean(outcome["shift"]) for outcome in stored["controls"]]}

    def _verdict(self, shift: float, p: float) -> str:
        if not self._shows:
            return verdicts.NO_CLAIM
        if self._documents_needed:
            return verdicts.TOO_LITTLE_DATA
        if p >= LEVEL:
            return verdicts.NOT_SHOWN
        edit, gap = self._untouched.settings["edit"], self._sample.gap
        if shift * (gap.mean if gap else -1 if edit == ERASE else 1) < 0:
            return verdicts.OPPOSITE
        return verdicts.STEERS if edit == STEER else verdicts.USED

    def _untouched_fields(self) -> dict[str, Any]:
        untouched, gap = self._untouched, self._sample.gap
        described = {
            "test": untouched.test,
            "interval": untouched.intervals["test"][untouched.metric],
            "gain": untouched.gain,
            "loss": self._edits[0]["ordinary_loss"],
            "shows": self._shows,
            "documents": self._sample.jackknife.groups,
        }
        if gap:
            described["gap"] = {
                "mean": gap.mean,
                "interval": gap.interval,
                "p": gap.p,
                "has_one_target": self._has_one_target,
            }
        return described

    def _probes(self) -> list[dict[str, Any] | None]:
        """The probes before the edits are one family of tests, and the fresh ones another."""
        probes, sample = [stored["probed"] for stored in self._edits if "probed" in stored], self._sample
        if not probes:
            return [None] * len(self._edits)
        majority = probes[0]["majority"]
        reads_before = above_majority(sample.jackknife, [probed["before"] for probed in probes], majority)
        fresh = []
        for probed in probes:
            fresh += [probed["unerased"], *probed["after"].values()] if "after" in probed else []
        fresh_reads = iter(above_majority(sample.jackknife, fresh, majority))

        def fresh_probe(right: Sequence[float]) -> dict[str, Any]:
            test, interval = sample.share(right)
            return {"test": test, "interval": interval, "reads": next(fresh_reads)}

        records: list[dict[str, Any] | None] = []
        for probed, reads in zip(probes, reads_before, strict=True):
            unerased = fresh_probe(probed["unerased"]) if "after" in probed else None
            after = [
                {"layer": int(layer), **fresh_probe(right)}
                for layer, right in probed.get("after", {}).items()
            ]
            after.sort(key=lambda probe: probe["layer"])
            before, interval = sample.share(probed["before"])
            record = {"before": before, "interval": interval, "majority": fmean(majority), "reads": reads}
            records.append({**record, "unerased": unerased, "after": after})
        return records

    def _by(self, stored: StoredEdit) -> dict[str, dict[str, dict[str, Any]]]:
        by: dict[str, dict[str, dict[str, Any]]] = {}
        for attribute, samples in self._groups.items():
            for name, sample in samples.items():
                untouched = self._untouched.by[attribute][name]
                scores = sample.scores(
                    [stored["edit"]], self._shows and sample.shows_gap(self._has_one_target)
                )
                by.setdefault(attribute, {})[name] = {
                    **untouched,
                    **scores,
                    "interval": scores["intervals"]["test"],
                    "gain": None,
                    "untouched": untouched["test"],
                    "control_shift": sample.mean(mean_shifts(stored["controls"]))[0],
                }
        return by

    def _notes(self) -> list[str]:
        other_metrics_notes = set(rare_label_notes(Sample(self._folder)))
        notes = [note for note in self._untouched.notes if note not in other_metrics_notes]
        lacking = dict.fromkeys(stored["region"] for stored in self._edits if stored["edit"]["unedited"])
        if lacking:
            notes.append(
                f"Some texts have no token to edit at {', '.join(lacking)}, at least in some layers. They are left as "
                f"they are, and count with no shift."
            )
        if self._untouched.precision != "fp32":
            notes.append(
                f"In {self._untouched.precision}, rounding can hide a small shift. --precision fp32 is safer."
            )
        return notes if self._behaviour["has_own_text"] else [*notes, _SAMPLE_TEXT]
