"""The report's figures and tables of contrasts. Those with one expectation and the same models share a figure."""

from collections.abc import Iterator, Mapping, Sequence

from discourse_probe.evidence.expectations import DIFFERENCE, RATING_R
from discourse_probe.exhibits.charts import Chart, Dots, DotSeries, HeatMap
from discourse_probe.exhibits.labels import settings_sentence
from discourse_probe.exhibits.palette import Palette
from discourse_probe.exhibits.sheets import Cell, Sheet
from discourse_probe.exhibits.tables import filled_columns, key_to_marks, mark_of_gain
from discourse_probe.grouping import grouped
from discourse_probe.reporting import contrast_words as words
from discourse_probe.reporting.contrast_curves import Family, Row, notes_on_families
from discourse_probe.statistics.baselines import baseline_title
from discourse_probe.statistics.contrasts import answers_in
from discourse_probe.statistics.table import FAILED, Estimate

SECTION = "Contrasts"
_TALLEST = 7.0
"""The inches of a figure's rows."""
_INTERVALS = "95% intervals over items, or over their groups where they have any"
_NAMING = ("model", "data", "expectation")
_ONLY_IN_CSV = ("formula", "layer", "p", "p_corrected", "p_chance_corrected")


class _Board:
    """The families that share a figure, in which each of their rows has a category."""

    def __init__(self, families: Sequence[Family], palette: Palette) -> None:
        self.families, self._palette = families, palette
        datasets = list(dict.fromkeys(family.data for family in families))
        self._name = "; ".join(datasets) if len(datasets) < 4 else f"{len(datasets)} datasets"
        self._rows: dict[str, dict[str, Row]] = {}
        """By label and category."""
        for family in families:
            for row in family.rows:
                category = f"{family.data}: {row.title}" if len(datasets) > 1 else row.title
                self._rows.setdefault(family.label, {})[category] = row
        self._curves = [row.curve for family in families for row in family.rows]
        self._notes = notes_on_families(families)
        self._settings = settings_sentence(self._curves, ["model", "expectation", "limit", "where"])

    def charts(self) -> Iterator[Chart]:
        shares, baselines, chance = {}, {}, dict[str, float]()
        for label, rows in self._rows.items():
            shares[label] = {category: row.point.test for category, row in rows.items()}
            baselines[label] = {
                name: row.no_context for name, row in rows.items() if row.no_context is not None
            }
            chance |= {category: row.chance for category, row in rows.items()}
        caption = "How often each expectation holds."
        if any(baselines.values()):
            caption += " No context is the same model on the scored regions alone, with ties at chance."
        return self._dot_charts(SECTION, caption, chance, shares, baselines, "no context")

    def group_charts(self, attribute: str) -> Iterator[Chart]:
        shares, baselines, chance = dict[str, dict[str, Estimate]](), dict[str, dict[str, float]](), {}
        has_one_row = len({category for rows in self._rows.values() for category in rows}) == 1
        for label, rows in self._rows.items():
            for category, row in rows.items():
                for value, gain in row.curve.groups.get(attribute, {}).items():
                    name = value if has_one_row else f"{category} · {value}"
                    shares.setdefault(label, {})[name] = row.point.by_value(attribute)[value]
                    chance[name] = row.chance
                    if gain.against != "chance":
                        baselines.setdefault(label, {})[name] = gain.baseline
        caption = f"How often each expectation holds, by {attribute}."
        return self._dot_charts(
            f"By {attribute}", caption, chance, shares, baselines, "no context, if above chance"
        )

    def _dot_charts(
        self,
        section: str,
        caption: str,
        chance: Mapping[str, float],
        shares: Mapping[str, Mapping[str, Estimate]],
        baselines: Mapping[str, Mapping[str, float]],
        baseline_label: str,
    ) -> Iterator[Chart]:
        """As many figures as the rows need. ``shares`` and ``baselines`` are by label, and then by category."""
        models = {family.label: family.rows[0].curve.experiment.model for family in self.families}
        series = []
        for label in shares:
            variants = [other for other in shares if models[other] == models[label]]
            style = self._palette.style(models[label], variants.index(label), len(variants) == len(shares))
            series.append(DotSeries(label, style, shares[label], baselines.get(label, {})))
        whole = Dots(
            self._name, x_label="share of items", chance=chance, series=series, baseline_label=baseline_label
        )
        caption = f"{caption} Lines are {_INTERVALS}. {self._settings}"
        for panel in whole.in_parts(_TALLEST):
            yield Chart(section, [section, self._name], self._name, caption, self._notes, panels=[panel])

    def layer_charts(self) -> Iterator[Chart]:
        for label, rows in self._rows.items():
            layers = sorted({layer for row in rows.values() for layer in row.curve.points})
            if len(layers) > 1:
                values = [
                    [row.curve.test_scores.get(layer, FAILED).mean - row.chance for layer in layers]
                    for row in rows.values()
                ]
                panel = HeatMap(
                    self._name,
                    label,
                    rows=list(rows),
                    columns=layers,
                    values=values,
                    unit="share less chance",
                    is_signed=True,
                )
                caption = (
                    f"How often each expectation holds at each layer, by the logit lens. {self._settings}"
                )
                name, title = ["contrast layers", self._name, label], f"{self._name} · {label}"
                yield Chart("Contrasts by layer", name, title, caption, self._notes, panels=[panel])

    def table(self) -> Sheet:
        rows, verdicts = [], set()
        for family in self.families:
            for row in family.rows:
                rows.append({**_identity(family, row), **_cells(row)})
                verdicts.add(row.tested.verdict)
        runs = [runs for family in self.families for runs in family.runs]
        sentences = ["How often each expectation holds. A tie does not.", words.difference_sentence(runs)]
        sentences += [words.RATINGS] if any(row["r"] for row in rows) else []
        meanings = [
            f"{verdict.capitalize()}: {meaning}."
            for verdict, meaning in words.VERDICTS.items()
            if verdict in verdicts
        ]
        tests = "two-sided tests (0.05, Holm over a model's expectations on a dataset)"
        sentences.append(f"Verdicts are of {tests}. {' '.join(meanings)}")
        return self._sheet(SECTION, "expectations", " ".join(sentences), rows)

    def suite_tables(self) -> Iterator[Sheet]:
        rows: list[dict[str, Cell]] = []
        for family in self.families:
            for suite, count in words.suite_counts(family.runs).items():
                cells: dict[str, Cell] = {"holds": count.holding, "items": count.total, "share": count.share}
                rows.append({"model": family.label, "data": family.data, "suite": suite, **cells})
        if rows:
            yield self._sheet(
                SECTION, "suites", "The items of each suite on which all its predictions hold.", rows
            )

    def group_tables(self, attribute: str) -> Iterator[Sheet]:
        rows: list[dict[str, Cell]] = []
        marks = []
        for family in self.families:
            for row in family.rows:
                for value, gain in row.curve.groups.get(attribute, {}).items():
                    cells: dict[str, Cell] = {
                        "group": value,
                        "items": gain.examples,
                        "share": row.point.by_value(attribute)[value],
                    }
                    cells |= {"baseline": gain.baseline, "against": baseline_title(gain.against)}
                    rows.append({**_identity(family, row), **cells})
                    marks.append(mark_of_gain(gain.difference))
        if rows:
            caption = (
                f"How often each expectation holds by {attribute}, beside each group's strongest baseline."
            )
            yield self._sheet(
                f"By {attribute}", f"by {attribute}", " ".join([caption, *key_to_marks(marks)]), rows, marks
            )

    def _sheet(
        self,
        section: str,
        kind: str,
        caption: str,
        rows: Sequence[Mapping[str, Cell]],
        marks: Sequence[str] = (),
    ) -> Sheet:
        columns, cells = filled_columns(rows)
        return Sheet(
            section,
            [kind, self._name],
            f"{kind.capitalize()} · {self._name}",
            f"{caption} In brackets are {_INTERVALS}. {self._settings}",
            self._notes,
            columns=columns,
            rows=cells,
            long=columns.index("signature") if "signature" in columns else None,
            naming=[place for place, column in enumerate(columns) if column in _NAMING],
            marks={(number, columns.index("share")): mark for number, mark in enumerate(marks) if mark},
            only_in_csv=[place for place, column in enumerate(columns) if column in _ONLY_IN_CSV],
        )


def _identity(family: Family, row: Row) -> dict[str, Cell]:
    formula = row.curve.experiment.expectation
    return {"model": family.label, "data": family.data, "expectation": row.title, "formula": formula}


def _cells(row: Row) -> dict[str, Cell]:
    answers, tested = answers_in(row.tested.runs), row.tested
    return {
        "layer": row.curve.best,
        "items": len(answers),
        "ties": sum("if_untied" in answer for answer in answers) or None,
        "share": row.point.test,
        "chance": row.chance,
        "no context": row.no_context,
        "difference": row.point.measured(DIFFERENCE),
        "r": row.point.measured(RATING_R),
        "verdict": tested.verdict,
        "p": tested.gain.p,
        "p_corrected": tested.gain.p_corrected,
        "p_chance_corrected": tested.over_chance.p_corrected,
        "signature": row.curve.signature,
    }


def _boards(families: Sequence[Family], palette: Palette) -> list[_Board]:
    together: dict[object, list[Family]] = {}
    for data, on_data in grouped(families, lambda family: family.data).items():
        is_single = len({row.title for family in on_data for row in family.rows}) == 1
        key = frozenset(family.label for family in on_data) if is_single else data
        together.setdefault(key, []).extend(on_data)
    return [_Board(members, palette) for members in together.values()]


def contrast_charts(families: Sequence[Family], palette: Palette, attribute: str | None) -> list[Chart]:
    """The main figures, or those by an attribute."""
    charts: list[Chart] = []
    for board in _boards(families, palette):
        charts += board.group_charts(attribute) if attribute else board.charts()
    return charts


def contrast_sections(families: Sequence[Family], palette: Palette) -> Iterator[Chart | Sheet]:
    attributes = dict.fromkeys(
        name for family in families for row in family.rows for name in row.curve.groups
    )
    for board in _boards(families, palette):
        yield from board.charts()
        yield board.table()
        yield from board.suite_tables()
        yield from board.layer_charts()
        for attribute in attributes:
            yield from board.group_charts(attribute)
            yield from board.group_tables(attribute)
