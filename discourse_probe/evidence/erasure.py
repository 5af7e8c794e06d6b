"""``--erase``: probe without an attribute, beside a random erasure of the same rank."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from discourse_probe.config.options import Options
from discourse_probe.data.narrowing import no_such_attribute
from discourse_probe.evidence.interface import Companion, Planning
from discourse_probe.exhibits.charts import GREY, Chart, Line, Lines, Style
from discourse_probe.exhibits.labels import by_facets, words
from discourse_probe.exhibits.latex import escaped
from discourse_probe.exhibits.palette import Palette, nth_style
from discourse_probe.exhibits.panels import ERRORS, chart_of, curve_panel, level
from discourse_probe.exhibits.phrases import as_cell, doubt, p_value, too_little
from discourse_probe.exhibits.sheets import Cell, Sheet
from discourse_probe.exhibits.tables import TABLE_ERRORS, Row, closing_cells, sheet_of
from discourse_probe.exhibits.views import in_figures
from discourse_probe.experiments.subject import Subject
from discourse_probe.files.digests import digest
from discourse_probe.probing.erasure import RARE, Erasure, concept_matrix, with_rare_pooled
from discourse_probe.results.facets import DATA, METHOD, MODEL
from discourse_probe.results.folders import ResultFolder
from discourse_probe.results.outcomes import Outcome
from discourse_probe.results.records import SCORED
from discourse_probe.statistics.curves import Curve, without_grid_members
from discourse_probe.statistics.runs import Runs
from discourse_probe.statistics.samples import estimate, gap
from discourse_probe.statistics.table import FAILED, Estimate, Measure
from discourse_probe.tasks.attributes import MOST_GROUPS, Grouping, Values, values_of

_RANDOM = Measure(
    "erasure",
    "random_test",
    "random_erasure",
    "test after a random erasure",
    frame_column="random_erasure_test",
)
_COST = Measure("erasure", "cost", "erasure_cost", "cost of the erasure")


class RandomErasure(Companion):
    name = "erasure"
    kind = "random"
    measures = (_RANDOM, _COST)
    version = 2
    outdated_note = (
        "The random erasures are from an earlier dprobe, which shuffled the attribute across labels, so the cost "
        "may be too high. Run dprobe probe with this --erase again."
    )

    def is_asked(self, options: Options) -> bool:
        return bool(options.validation.erase)

    def experiments(self, subject: Subject, planning: Planning) -> list[Subject]:
        attributes = planning.options.validation.erase
        return [subject.validated(erase=attribute) for attribute in attributes] or [subject]

    def count(self, options: Options) -> int:
        return 2 * len(options.validation.erase) or 1

    def obstacle(self, subject: Subject) -> str | None:
        attribute = subject.validation.erase
        if not attribute:
            return None
        train = subject.examples["train"]
        values = list(chain(*_item_values(subject)[: len(train)])) or values_of(train, attribute)
        if not any(values):
            return f"it has {no_such_attribute(subject.entry.data, train, attribute)}"
        pooled = with_rare_pooled(values)
        grouping = Grouping(pooled)
        if not grouping.is_usable or 3 * pooled.count(RARE) > len(values) - values.count(None):
            return (
                f"{attribute!r} has more than {MOST_GROUPS} values, with over a third of its examples among the rare "
                f"ones, or long texts, which is too much to erase"
            )
        if len(grouping.names) < 2:
            return f"every training example has {attribute}={grouping.names[0]}, so there is nothing to erase"
        return None

    def spec_fields(self, subject: Subject) -> dict[str, Any]:
        example_values = values_of(subject.all_examples, subject.validation.erase or "")
        values = _item_values(subject) or [[value] for value in example_values]
        fitted_on = list(
            chain(*(values[place] for place in subject.cross_validation.roles()["train"].tolist()))
        )
        return {"erased_digest": digest(fitted_on), "erased_rank": concept_matrix(fitted_on).shape[1]}

    def transforms(self, subject: Subject, kind: str) -> list[Erasure]:
        if not subject.validation.erase:
            return []
        item_values = list(chain(*_item_values(subject)))
        values = item_values or values_of(subject.all_examples, subject.validation.erase)
        return [Erasure.of(subject.problem, values, is_random=kind == self.kind, by_item=bool(item_values))]

    def contents(self, subject: Subject, folder: ResultFolder, outcome: Outcome) -> dict[str, Any]:
        [erasure] = self.transforms(subject, self.kind)
        problem = subject.problems.final(subject.cross_validation.outer_folds[0])
        notes = erasure.notes(subject.validation.erase or "", problem)
        return super().contents(subject, folder, outcome) | ({"notes": notes} if notes else {})

    def contrast(self, best: Runs) -> tuple[Runs, Runs] | None:
        random = self.runs_beside(best)
        return (random, replace(best, seeds=random.seeds)) if random and not random.failed else None

    def scores(self, runs: Runs) -> dict[str, Estimate]:
        pair = self.contrast(runs)
        if not pair:
            return {}
        return {**{f"random_{split}": estimate(pair[0], split) for split in SCORED}, "cost": gap(*pair)}

    def record(self, runs: Runs, scores: Mapping[str, Estimate], seed: int) -> dict[str, Any]:
        record = super().record(runs, scores, seed)
        return record and {**record, "rank": runs.experiment.erased_rank}

    def notes(self, asked: Sequence[Runs], best: Runs) -> list[str]:
        notes, random = super().notes(asked, best), self.runs_beside(best)
        if random:
            first: Mapping[str, Any] = random.stored[0]
            notes += first.get("notes", ())
        if best.experiment.erase == "marker" and "marker_words" in best.folder.attribute_columns:
            notes.append(
                "--erase marker removes only whether there is a marker, and the probe can still read which one it is. "
                "--erase marker_words removes that."
            )
        return notes

    def findings(self, curve: Curve) -> Iterator[str]:
        cost = curve.verdict and curve.verdict.contrasts.get(self.name)
        if not cost:
            return
        erasing = f"Erasing {curve.experiment.erase}"
        if cost.is_gain:
            yield f"{erasing} costs {cost.mean:.3f} more than a random erasure ({doubt(cost)})."
        elif cost.is_significant:
            yield f"{erasing} costs {-cost.mean:.3f} less than a random erasure ({p_value(cost)})."
        elif cost.documents_needed:
            yield f"{erasing} changes the score by {-cost.mean:+.3f} against a random erasure, but {too_little(cost)}."
        else:
            reason = "neither is above the trivial baseline" if cost.is_between_guesses else doubt(cost)
            yield f"{erasing} is not shown to cost more than a random erasure ({reason})."

    def finding_cells(self, curve: Curve) -> dict[str, Cell]:
        return {_COST.title: as_cell(curve.verdict.contrasts.get(self.name) if curve.verdict else None)}

    def section(self, curves: Sequence[Curve], palette: Palette) -> Iterator[Chart | Sheet]:
        curves = without_grid_members(curves)
        erased = [
            curve for curve in curves if curve.experiment.erase and curve.at_best and curve.in_main_metric
        ]
        whole = {_but_for_erasure(curve): curve for curve in curves if not curve.experiment.erase}
        before = {curve: whole.get(_but_for_erasure(curve)) for curve in erased}
        caption = f"{ERRORS} The random erasure has the same rank as the real one."
        for attribute_curves in by_facets(erased, "erase"):
            for drawn in in_figures(attribute_curves):
                panels = [_panel(curve, drawn, before[curve]) for curve in drawn]
                yield chart_of("Erasure", "erasure", drawn, panels, caption)
        caption = "At the best layer on dev after the erasure. The cost is the score after a random erasure less that."
        rows = {curve: [_row(curve, before[curve])] for curve in erased}
        yield from sheet_of("Erasure", "erasure", f"{caption} {TABLE_ERRORS}", rows, naming=["erased"])

    def clause(self, curve: Curve) -> str:
        if not (curve.experiment.erase and curve.experiment.profile.is_trained):
            return ""
        shuffle = (
            "within each label (or among all examples, if the label decides it), less its own effect on the features "
            "given the label"
        )
        if self.was_made_otherwise(curve):
            shuffle = "among the training examples"
        return (
            f"we first erase the attribute {escaped(curve.experiment.erase)} from the features with LEACE "
            f"\\citep{{belrose2023}}, fitted on the training data, and compare with an erasure of the attribute "
            f"shuffled {shuffle}"
        )


def _item_values(subject: Subject) -> list[Values]:
    """Each example's values of the erased attribute, if it is one of items."""
    view, attribute = subject.shape.by_item, subject.validation.erase
    return view.item_values(subject.all_examples, attribute) if view and attribute else []


def _but_for_erasure(curve: Curve) -> str:
    return words(curve, (name for name in (*MODEL, "task", *DATA, *METHOD, "pooling") if name != "erase"))


def _row(curve: Curve, before: Curve | None) -> Row:
    point, experiment = curve.at_best, curve.experiment
    assert point
    random, unerased = point.measured(_RANDOM), before and before.test_scores.get(curve.best or 0)
    row: dict[str, Cell] = {"erased": experiment.erase, "rank": experiment.erased_rank, "layer": curve.best}
    row |= {"unerased": unerased.mean if unerased else None, "random": random and random.mean}
    row |= {"test": point.test, "cost": point.measured(_COST)}
    return {**row, **closing_cells(curve.metric, curve.baseline, curve.baseline_name)}


def _panel(curve: Curve, curves: Sequence[Curve], before: Curve | None) -> Lines:
    lines = [Line.through(before.test_scores, "nothing erased", nth_style(0), before.best)] if before else []
    lines.append(Line.through(curve.test_scores, curve.facets["erase"], nth_style(1), curve.best))
    random = {layer: point.measured(_RANDOM) or FAILED for layer, point in curve.points.items()}
    lines.append(Line.through(random, "random erasure", Style(GREY, "x", (1, 1.2))))
    return curve_panel(curve, curves, lines, [level(name, score) for name, score in curve.baselines.items()])
