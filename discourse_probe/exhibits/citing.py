"""Names, lists and datasets in the LaTeX of a paper's methods."""

import os
from collections.abc import Iterable

from discourse_probe.data.datasets import SAMPLE
from discourse_probe.data.fetching.corpora import CORPORA
from discourse_probe.data.suites import SUITES
from discourse_probe.exhibits.latex import escaped
from discourse_probe.results.provenance import DataSource


def listed(items: Iterable[str]) -> str:
    *others, last = dict.fromkeys(items)
    return f"{', '.join(others)} and {last}" if others else last


def unbroken(text: str) -> str:
    return f"\\mbox{{{escaped(text)}}}" if len(text) < 20 else escaped(text).replace("/", r"/\allowbreak{}")


def without_folders(name: str) -> str:
    """A path could give away the author of an anonymous paper."""
    return os.path.basename(name) if os.path.isabs(name) else name


def cited(dataset: DataSource) -> str:
    if dataset.name == SAMPLE:
        return "dprobe's small demonstration sample"
    if dataset.name in SUITES:
        return f"dprobe's model-written {unbroken(dataset.name)}, after \\citet{{{SUITES[dataset.name].paradigm}}}"
    corpus = CORPORA.get(dataset.name) if dataset.is_corpus else None
    spaced = " with its original spacing" if dataset.reading.get("restore_spaces") else ""
    return unbroken(dataset.name) + (f" \\citep{{{','.join(corpus.references)}}}" if corpus else "") + spaced
