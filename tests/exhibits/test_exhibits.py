"""Figures, LaTeX tables and fonts."""

import csv
import re

from discourse_probe.exhibits import fonts
from discourse_probe.exhibits.drawing import draw
from discourse_probe.exhibits.latex import as_latex
from discourse_probe.exhibits.sheets import as_csv
from tests.reporting.stored import item_named, store


def test_a_figure_has_a_column_or_a_page_and_shares_its_axes():
    store("m", "relation", {1: 0.6, 2: 0.9}, dev={1: 0.95})
    one = draw(item_named("layers", "panels"))
    [ring] = [line for line in one.axes[0].lines if line.get_markerfacecolor() == "none"]
    assert ring.get_xydata().tolist() == [[1, 0.6]]
    assert not one.legends[0].get_title().get_text()
    store("m", "relation", {1: 0.1, 2: 0.2}, data="other")
    two = draw(item_named("layers", "panels"))
    assert (one.get_figwidth(), two.get_figwidth()) == (3.03, 6.3)
    low, high = two.axes[0].get_ylim()
    assert (low, high) == two.axes[1].get_ylim()
    assert low < 0.1 < 0.9 < high


def test_a_font_is_found_for_what_the_usual_one_lacks(monkeypatch):
    monkeypatch.setattr(fonts, "_FALLBACKS", ("No Such Font", "STIXGeneral"))
    assert fonts.fonts_for("é ⌖ 类") == fonts.Fonts(("DejaVu Sans", "STIXGeneral"), frozenset("类"), True)


def test_a_table_drops_what_is_constant_and_marks_what_beats_the_baseline():
    store("good", "relation", {1: 0.9})
    store("poor", "relation", {1: 0.51})
    sheet = item_named("best-layers", "rows")
    lines = as_latex(sheet).splitlines()
    assert r"model & layer & dev & test & baseline & macro F1 \\" in lines
    assert [r"\dag" in line for line in lines if line.startswith(("good &", "poor &"))] == [True, False]
    assert "task relation; data corpus" in sheet.whole_caption


def test_a_table_by_layer_in_latex():
    store("m", "nsp", {1: [0.6, 0.8], 2: [0.9, None]})
    store("m", "ordering", {1: 0.5, 3: -0.2}, dev={3: 0.9}, depth=2, notes=["100% made up."])
    lines = as_latex(item_named("layers", "rows")).splitlines()
    assert r"% ordering: 100\% made up." in lines
    start = lines.index(r"\begin{tabular}{@{}rrr@{}}")
    assert [re.sub(r" \{\\scriptsize \{\[\}.*?\{\]\}\}", " CI", line) for line in lines[start + 1 : -1]] == [
        r"\toprule",
        r"layer & nsp & ordering \\",
        r"\midrule",
        r"1 & \textbf{0.700} CI & 0.500 CI \\",
        r"2 & failed &  \\",
        r"3 &  & \textbf{$-$0.200} CI \\",
        r"\midrule",
        r"chance & 0.250 & 0.000 \\",
        r"given-order &  & 1.000 \\",
        r"\bottomrule",
        r"\end{tabular}%",
    ]
    assert [row["ordering"] for row in csv.DictReader(as_csv(item_named("layers", "rows")).splitlines())] == [
        "0.5",
        "",
        "-0.2",
    ]
