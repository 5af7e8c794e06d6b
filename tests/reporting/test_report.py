import csv
import io
import json
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib.image import imread

from discourse_probe import DprobeError, report
from discourse_probe.exhibits import fonts
from discourse_probe.exhibits.drawing import draw
from discourse_probe.exhibits.latex import as_latex
from discourse_probe.exhibits.sheets import as_csv
from discourse_probe.files.outputs import ReportFolder
from discourse_probe.results.sites import Site
from tests.reporting.stored import contents, item_named, save, store

HOSTILE = ["=cmd()", "<script>alert(1)</script>", r"_a_b & $\c$ %", "因果类"]


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


def test_the_command_needs_only_the_results_and_its_page_only_itself():
    store("m", "nsp", {1: [0.4, 0.6], 2: 0.7})
    command = [sys.executable, "-X", "importtime", "-m", "discourse_probe", "report", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = set(re.findall(r"^import time:.*\| +(\w+)", done.stderr, re.MULTILINE))
    assert not imported & {"torch", "transformers", "huggingface_hub", "pandas"}
    files = [Path(file) for record in json.loads(done.stdout) for file in record["files"]]
    for_the_paper = {
        Path(json.loads(done.stdout)[0][name]) for name in ("methods", "references", "study", "preview")
    }
    assert {*files, *for_the_paper} == set(Path("report").absolute().rglob("[!.]*.*"))
    page, pdf, png, *tables = files
    assert b"/FontFile2" in pdf.read_bytes()
    assert imread(png).shape[1] > 600
    assert [path.suffix for path in tables] == [".csv", ".tex", ".csv", ".tex", ".csv"]
    tags = Page(page).tags
    assert [attributes["src"][:22] for _, attributes in tags if "src" in attributes] == [
        "data:image/png;base64,"
    ]
    links = {
        page.parent / attributes["href"]
        for _, attributes in tags
        if not attributes.get("href", "#").startswith("#")
    }
    assert links == {*files[1:], *for_the_paper}
    scores = [(row["layer"], row["test"], row["seeds"]) for row in rows_of(tables[-1].read_text())]
    assert scores == [("1", "0.5", "2"), ("2", "0.7", "1")]


def test_the_best_layer_is_devs_and_has_its_interval_selectivity_and_code():
    folder = store("m", "nsp", {1: [0.6, 0.8], 2: 0.95, 3: [1.0, None]}, dev={1: 0.9, 2: 0.5})
    folder.write("control.json", {split: [0] * 100 for split in ("dev", "test")})
    save(folder, {1: [0.3, 0.4]}, kind="control")
    for seed, bits in ((1, 1000), (2, 4000)):
        folder.write(
            folder.file(Site.of_layer(1), seed, "mdl").name,
            {"seed": seed, "code": {"bits": bits, "uniform_bits": 8000}},
        )
    [row] = rows_of(as_csv(item_named("best-layers", "rows")))
    expected = {"layer": 1, "dev": 0.9, "test": 0.7, "test_sd": 0.02**0.5, "baseline": 0.25}
    expected |= {"selectivity": 0.35, "code_kbit": 2.5, "compression": 5}
    assert {name: float(row[name]) for name in expected} == pytest.approx(expected)
    error = np.std([1] * 60 + [0.5] * 20 + [0] * 20) / 10
    ends = [float(row["test_low"]), float(row["test_high"])]
    assert ends == pytest.approx([0.7 - 1.96 * error, 0.7 + 1.96 * error], abs=0.012)
    assert row["signature"] == folder.experiment.signature


def test_names_and_labels_stay_text(monkeypatch, capsys, rendered_figures):
    for name in HOSTILE:
        store(name, "pair", {1: 0.5}, data="@data", labels=HOSTILE, notes=["<b>\n\\input{x}"])
    monkeypatch.setattr(fonts, "_FALLBACKS", ())
    with matplotlib.rc_context({"text.usetex": True}):
        written = report()
    page = Page(written.page)
    assert not {tag for tag, _ in page.tags} & {"script", "b"}
    assert set(HOSTILE) <= set(page.texts)
    assert "No installed font has 3 characters" in written.notes[0]
    assert written.notes[0] in page.texts
    assert written.notes[0] in capsys.readouterr().err

    def table(name):
        return Path("report/tables", name).read_text(encoding="utf-8")

    best = rows_of(table("best-layers.csv"))
    assert {(row["model"], row["data"]) for row in best} == {(n, "'@data") for n in ["'=cmd()", *HOSTILE[1:]]}
    latex = table("labels-pair-data.tex")
    assert r"\_a\_b \& \$\textbackslash{}c\$ \% & 17 & 17 & 17 \\" in latex
    assert r"\textless{}script\textgreater{}alert(1)" in latex
    assert "因果类 & 16" in latex
    assert r"\input" not in table("best-layers.tex")
    legend = draw(contents()[0]).legends[0].get_texts()
    assert {text.get_text() for text in legend} >= {*HOSTILE[:3], r"\u56e0\u679c\u7c7b"}
    assert not any(text.get_parse_math() for text in legend)


def test_filters_narrow_a_report_which_then_keeps_nothing_stale(dprobe, rendered_figures):
    store("a", "nsp", {2: 0.5})
    damaged = store("b", "nsp", {1: [0.2, 0.9], 2: [0.4, 0.6]}, settings={"lr": 3e-3}).file(
        Site.of_layer(1), 2
    )
    damaged.write_text(damaged.read_text()[:-9])
    before = report(out="out").figures
    done = dprobe("report", "--out", "out", "--lr", "3e-3", "--task", "nsp")
    assert done.stdout == f"{Path('out/report.html').absolute()}\n"
    assert done.stderr.count(f"{damaged}, which is damaged") == 1
    [kept] = [figure for figure in before if figure["title"].endswith("lr 0.003")]
    assert len(before) == 3
    assert {str(path.absolute()) for path in Path("out/figures").iterdir()} == set(kept["files"])
    rows = rows_of(Path("out/tables/scores.csv").read_text())
    assert [(row["model"], row["test"]) for row in rows] == [("b", "0.2"), ("b", "0.5")]
    # The second model keeps the second colour.
    pixels = imread(kept["files"][1])[..., :3].reshape(-1, 3)
    assert ((255 * pixels).round() == (0xD5, 0x5E, 0)).all(axis=1).any()


def test_mistakes_get_a_message_and_write_nothing(dprobe):
    assert "has no results. Run dprobe probe" in dprobe("report").stderr
    folder = store("a", "nsp", {1: 0.5})
    assert "--model b. It has: a." in dprobe("report", "--model", "b").stderr
    Path("file").touch()
    assert "Cannot write in" in dprobe("report", "--out", "file").stderr
    folder.file(Site.of_layer(1), 1).unlink()
    assert "no sound result" in dprobe("report").stderr
    assert not Path("report").exists()


def test_a_result_whose_probes_all_failed_is_listed():
    store("m", "ordering", {1: [None], 2: [None]})
    assert r"& failed & failed &" in as_latex(item_named("best-layers", "rows"))
    assert draw(contents()[0]).as_bytes("png")


def test_only_files_of_an_earlier_report_are_replaced_or_deleted():
    out = Path("out")
    ReportFolder(out).write({"page": b"1", "old": b"1", "edited": b"1"})
    for name in ("edited", "mine", "../outside"):
        (out / name).write_bytes(b"1" + name.encode() * (name == "edited"))
    listed = json.loads((out / ".dprobe-report.json").read_text())
    listed["files"]["../outside"] = listed["files"]["old"]
    (out / ".dprobe-report.json").write_text(json.dumps(listed))
    with pytest.raises(DprobeError, match="mine is not from an earlier report"):
        ReportFolder(out).write({"page": b"3", "mine": b"3"})
    ReportFolder(out).write({"page": b"2"})
    assert {p.name: p.read_bytes() for p in out.glob("[!.]*")} == {
        "page": b"2",
        "edited": b"1edited",
        "mine": b"1",
    }
    assert Path("outside").exists()
