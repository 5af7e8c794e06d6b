"""The docs' examples run, and what they point to exists."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import discourse_probe
from discourse_probe.cli import main
from discourse_probe.tasks import TASKS
from discourse_probe.tasks.protocols import PROTOCOLS, STANDARD
from scripts.manual.reference import on_page_markdown
from tests.rows import sample_rows
from tests.tiny import WIDTH, make_model

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "discourse_probe"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "cache/README.md", *sorted(ROOT.glob("docs/*.md"))]


def prose_in(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def python_examples(name):
    page = (ROOT / "docs" / name).read_text(encoding="utf-8")
    return re.findall(r"```python\n(.*?)```", page, re.DOTALL)


def anchors_in(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose_in(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture
def reviews(tokenizer_of, monkeypatch):
    """Write what the Python page reads, with tiny models under the real ones' names, and shorten training."""
    for name, family, depth in (
        ("roberta-base", "roberta", {"num_hidden_layers": 8}),
        ("gpt2", "gpt2", {"n_layer": 8}),
    ):
        make_model(family, **depth).save_pretrained(name)
        tokenizer_of(family).save_pretrained(name)
    texts = [row["right"] for row in sample_rows("connective", 60)["train"]]
    frame = pd.DataFrame({"text": texts, "label": ["good", "bad"] * 30})
    frame.to_csv("reviews.csv", index=False)
    one_epoch = replace(STANDARD.usual_recipe, epochs=1, min_steps=0)
    monkeypatch.setitem(PROTOCOLS, "standard", replace(STANDARD, usual_recipe=one_epoch))
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)
    return frame


def test_the_python_pages_examples(reviews, capsys):
    made = {"__name__": "__main__"}
    with mock.patch.dict(TASKS):  # the page registers a task
        for block in python_examples("python.md"):
            exec(block, made)

    results = made["results"]
    assert [result.layer for result in results] == [4, 4, 4, 8, 8, 8]
    assert re.match(r"model +data +task .* test ", capsys.readouterr().out)

    assert re.fullmatch(r"rows-[0-9a-f]{12}", made["on_frame"][0].data)
    on_frame = made["on_frame"][0]  # its dev split is so small that folds choose
    assert (on_frame.folds, on_frame.examples["train"] + on_frame.examples["test"]) == (5, len(reviews))
    [added] = made["added"]
    assert (added["task"], added["train"] + added["dev"], added["test"]) == ("text", 48, 12)
    assert re.fullmatch(r"gpt2-[0-9a-f]{8}", made["on_loaded"][0].model)
    assert made["on_task"][0].task == "sentiment"
    assert made["on_task"][0].test == made["on_frame"][0].test

    logistic_score = np.mean([result.test for result in made["logistic"]])
    narrow_score = np.mean([result.test for result in made["narrow"]])
    comparison = made["comparison"]
    compared = {side["probe"]: side["test"] for side in (comparison.first, comparison.second)}
    assert compared == pytest.approx({"strong": logistic_score, "bottleneck": narrow_score})
    assert "|definition:" in made["narrow"][0].signature
    assert made["scores"].to_dict() == pytest.approx(
        {
            4: np.mean([result.test for result in results[:3]]),
            8: np.mean([result.test for result in results[3:]]),
        }
    )
    assert Path("connective.pdf").read_bytes().startswith(b"%PDF")
    assert list(made["guesses"]) == made["logistic"][0].predictions("dev")

    probabilities = made["answer"]["probabilities"]
    assert made["answer"]["prediction"] == max(probabilities, key=probabilities.get)
    assert made["labels"] == [row["label"] for row in sample_rows("connective", None)["dev"]]
    assert made["by_layer"].shape == (2, len(made["labels"]), 2 * WIDTH)
    np.testing.assert_array_equal(made["by_layer"][1], made["features"])


@pytest.mark.slow
def test_the_development_pages_examples_extend_a_copy_of_the_package(tiny):
    package = Path(shutil.copytree(PACKAGE, "discourse_probe"))
    for example in python_examples("development.md"):
        path = example.splitlines()[0].removeprefix("# ")
        (package / path).write_text(example, encoding="utf-8")
    for path, listing, extended in (
        ("config/options.py", "POOLINGS = (", 'POOLINGS = ("first", '),
        ("config/options.py", "PROBES = (", 'PROBES = ("narrow", '),
        ("evidence/__init__.py", "\nEVIDENCE", "\nfrom discourse_probe.evidence.gap import Gap\nEVIDENCE"),
        ("evidence/__init__.py", "...] = (", "...] = (Gap(), "),
    ):
        source = (package / path).read_text(encoding="utf-8")
        assert listing in source
        (package / path).write_text(source.replace(listing, extended), encoding="utf-8")

    options = (
        "--task relation --limit 40 --layers 1 --epochs 1 --jobs 1 --pooling first --probe narrow --json"
    )
    done = subprocess.run(
        [sys.executable, "-m", "discourse_probe", "run", "--model", tiny("bert"), *options.split()],
        env={**os.environ, "PYTHONPATH": os.getcwd()},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    results = [record for record in json.loads(done.stdout) if record["kind"] == "result"]
    assert results
    for result in results:
        assert (result["pooling"], result["probe"]) == ("first", "narrow")
        assert result["gap"]["size"] == pytest.approx(result["dev"] - result["test"])
    assert "dev_test_gap" in Path("report/tables/scores.csv").read_text(encoding="utf-8")


def test_the_reference_has_every_command_and_flag():
    page = on_page_markdown((ROOT / "docs/commands.md").read_text(encoding="utf-8"))
    sections = dict(section.split("\n", 1) for section in page.split("\n## ")[1:])
    unchecked = [("dprobe", main)]
    while unchecked:
        name, command = unchecked.pop()
        for parameter in command.params:
            assert parameter.param_type_name == "argument" or parameter.opts[0] in sections[name]
        for word, subcommand in getattr(command, "commands", {}).items():
            unchecked.append((f"{name} {word}", subcommand))
    assert "- `--seeds N` Train with the seeds 1 to N. \\[3\\]" in sections["dprobe probe"]


def test_the_reference_has_every_public_name_with_its_arguments_and_fields():
    page = on_page_markdown((ROOT / "docs/api.md").read_text(encoding="utf-8"))
    sections = dict(section.split("\n", 1) for section in page.split("\n### ")[1:])
    assert sorted(sections) == sorted(discourse_probe.__all__)
    assert "- `split` train, dev or test." in sections["load_features"]
    assert "- `signature: str` One line with the settings" in sections["Result"]
    assert "- `eval_data: str | None` The dataset that" in sections["Result"]  # inherited
    assert "- `predictions(split='test')`" in sections["Result"]
    assert "data_digest" not in sections["Result"]  # which --json leaves out too


def test_every_relative_link_leads_to_a_file_and_a_heading():
    links = []
    for page in PAGES:
        links += [(page, link) for link in re.findall(r'(?:\]\(|src=")(?!http)([^)"]+)', prose_in(page))]
    assert links
    for page, link in links:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), (page.name, link)
        assert not anchor or anchor in anchors_in(target), (page.name, link)


def test_every_source_path_exists():
    folders = [path.name for path in PACKAGE.iterdir() if path.is_dir() and path.name != "results"]
    start = "|".join(["discourse_probe", "tests", "scripts", r"\.ci", *folders])
    source_path = re.compile(rf"`((?:{start})/[\w./-]*|[\w/]+\.py)[` ]")
    named = []
    for page in PAGES:
        named += [(page, path) for path in source_path.findall(prose_in(page)) if "NAME" not in path]
    assert named
    missing = []
    for page, path in named:
        if not (ROOT / path).exists() and not (PACKAGE / path).exists():
            missing.append((page.name, path))
    assert missing == []


def test_each_version_is_in_the_file_that_the_recipes_name():
    versions = re.findall(r"raise `(\w+)` in `(.+?)`", prose_in(ROOT / "docs/development.md"))
    assert versions
    for constant, path in versions:
        assert f"\n{constant} = " in (PACKAGE / path).read_text(encoding="utf-8")
