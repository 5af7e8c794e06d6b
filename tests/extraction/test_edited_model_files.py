"""Stage two can tell when the files that shaped an entry's rows have changed."""

import os
import shutil
import time
from pathlib import Path

import pytest

from discourse_probe import extract
from discourse_probe.extraction import outdated
from discourse_probe.store.catalog import Catalog
from tests.earlier_release import forget_in_catalog
from tests.grids import sampled_grid

PAIRS = {"task": "nuclearity", "limit": 4}
TEMPLATE = "User: {{ messages[0]['content'] }} Answer:"


def changed_sources():
    entries = Catalog(Path("cache")).entries()
    return {entry.chat: outdated.changed_source(entry, Path("cache")) for entry in entries}


@pytest.mark.parametrize(("folder", "is_old"), sampled_grid(["model", "tokenizer"], [False, True]))
def test_an_edited_chat_template_outdates_only_the_features_that_used_it(folder, is_old, tiny):
    for copy in ("model", "tokenizer"):
        shutil.copytree(tiny("llama"), copy)
    template = Path(folder, "chat_template.jinja")
    template.write_text(TEMPLATE)
    options = {**PAIRS, "tokenizer": "tokenizer"} if folder == "tokenizer" else PAIRS
    extract("model", **options)
    extract("model", chat=True, **options)
    if is_old:
        forget_in_catalog("checks", "tokenizer_files")
    assert changed_sources() == {False: None, True: None}
    template.write_text(TEMPLATE.replace("User", "Question"))
    os.utime(template, (time.time() + 1,) * 2)
    assert changed_sources() == {False: None, True: str(Path(folder).resolve())}
    assert extract("model", **options)[0].encoded == 0
    [again] = extract("model", chat=True, **options)
    assert again.encoded == again.examples
    assert changed_sources() == {False: None, True: None}


def test_an_edited_tokenizer_that_was_given_apart_is_told(tiny):
    shutil.copytree(tiny("llama"), "tokenizer")
    extract(tiny("llama"), tokenizer="tokenizer", **PAIRS)
    shutil.copy(Path(tiny("t5"), "tokenizer.json"), "tokenizer")
    assert changed_sources() == {False: str(Path("tokenizer").resolve())}
    shutil.rmtree("tokenizer")
    assert changed_sources() == {False: None}
