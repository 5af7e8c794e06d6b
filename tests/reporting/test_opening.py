from pathlib import Path

from discourse_probe import report
from discourse_probe.exhibits.charts import Bars, Chart, Style
from discourse_probe.exhibits.sheets import Sheet
from discourse_probe.reporting import pipeline
from discourse_probe.reporting.opening import Opening
from tests.reporting.stored import store


def test_an_opening_stands_first_and_its_files_are_written(monkeypatch):
    store("m", "nsp", {1: 0.5}, notes=["A caveat."])
    bars = Bars("Bars", categories=["a"], series=[("b", Style("#000000"), [1])])
    chart = Chart("Top", ["top"], "A figure", "Its caption.", panels=[bars])
    table = Sheet("Top", ["top"], "A table", "Its rows.", columns=["model"], rows=[["m"]])
    opening = Opening("About m", chart, ["m is good."], table, ["A caveat."], {"more.md": b"more"})
    monkeypatch.setattr(pipeline, "card_opening", lambda *_: opening)
    page = report(rename={"m": "Mine"}).page.read_text()
    parts = ["<h1>About Mine", "<img", "Mine is good.", "Its rows.", 'href="more.md"', "A caveat.", "<h2"]
    places = [page.index(part) for part in parts]
    assert places == sorted(places)
    assert page.count("A caveat.") == page.count("Its caption.") == 1
    assert Path("report/more.md").read_bytes() == b"more"
    assert Path("report/figures/top.pdf").exists()
    assert Path("report/tables/top.csv").read_text() == "model\nMine\n"
