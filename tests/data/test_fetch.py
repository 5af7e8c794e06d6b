"""Downloading over real HTTP from a server on loopback, and the public corpora from the mirror."""

import hashlib
import json
import math
import re
import shlex
import threading
import time
from collections import Counter
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain
from pathlib import Path

import pytest

from discourse_probe import IncompleteFetch, extract, fetch_data, probe
from discourse_probe.config.reading import Reading
from discourse_probe.data.fetching import corpora, downloads
from discourse_probe.data.formats import read_file
from discourse_probe.files.remarks import Remarks
from discourse_probe.store.added_datasets import AddedDatasets
from tests.grids import sampled
from tests.rows import SPLITS, sample_rows

TRAIN = "/o/r/c/ordering/train.jsonl"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked[self.path] += 1
        fault = (self.server.faults.get(self.path) or [None]).pop(0)
        body = self.server.files[self.path]
        if self.server.together:
            self.server.together.wait(10)
        if fault == "silence":
            self.server.finished.wait(10)
            return
        self.server.times.append(time.time())
        if isinstance(fault, tuple):
            self.send_response(fault[0])
            self.send_header("Retry-After", fault[1])
        else:
            self.send_response(fault if isinstance(fault, int) else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write({"cut": body[:50], "wrong": body.swapcase()}.get(fault, body))

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch):
    """Serves a corpus ``toy`` of two tasks. ``faults`` lists what goes wrong with each request for a path."""
    files, remote = {}, []
    for task in ("ordering", "cloze"):
        for split, rows in sample_rows(task).items():
            body = files[f"/o/r/c/{task}/{split}.jsonl"] = "".join(
                json.dumps(row) + "\n" for row in rows
            ).encode()
            sha1 = hashlib.sha1(b"blob %d\0" % len(body) + body).hexdigest()
            remote.append(corpora.RemoteFile(f"o/r/c/{task}/{split}.jsonl", (task,), split, len(body), sha1))
    monkeypatch.setitem(
        corpora.CORPORA, "toy", corpora.PublicCorpus("toy", "en", "o/r", "c", "CC0", "The toy paper")
    )
    monkeypatch.setattr(corpora.PublicCorpus, "files", remote)
    monkeypatch.setattr(downloads, "PAUSES", (0, 0))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.files, httpd.faults, httpd.asked, httpd.together, httpd.finished = (
            files,
            {},
            Counter(),
            None,
            threading.Event(),
        )
        httpd.times = []
        monkeypatch.setenv("DPROBE_MIRROR", f"http://127.0.0.1:{httpd.server_port}/")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        yield httpd
        httpd.finished.set()
        httpd.shutdown()


def test_files_come_in_parallel_and_only_once(server, dprobe):
    server.together = threading.Barrier(6)
    done = dprobe("data", "fetch", "toy", "--json")
    assert [(r["task"], r["train"]) for r in json.loads(done.stdout)] == [("ordering", 12), ("cloze", 12)]
    assert "Licence: CC0\n  Cite: The toy paper" in done.stderr
    server.together = None
    Path("cache/downloads" + TRAIN).write_text("damaged")
    fetch_data("toy")
    fetch_data("toy", replace=True)
    assert server.asked == Counter([*server.files, TRAIN])


def test_a_task_needs_only_its_own_files(server):
    assert [record["task"] for record in fetch_data("toy", task="cloze")] == ["cloze"]
    assert all("cloze" in path for path in server.asked)


@pytest.mark.parametrize("fault", [503, "cut", "wrong", pytest.param("silence", marks=pytest.mark.slow)])
def test_a_passing_fault_is_retried(fault, server, monkeypatch):
    monkeypatch.setattr(downloads, "TIMEOUT", 1)
    server.faults[TRAIN] = [fault]
    assert len(fetch_data("toy")) == 2
    assert Path("cache/downloads" + TRAIN).read_bytes() == server.files[TRAIN]


@pytest.mark.parametrize(("fault", "cause", "tries"), [(404, "HTTP 404", 1), ("wrong", "pinned hash", 3)])
def test_a_file_that_cannot_be_had_is_named_and_the_rest_is_kept(fault, cause, tries, server, dprobe):
    server.faults[TRAIN] = [fault] * tries
    done = dprobe("data", "fetch", "toy", "--json")
    assert done.exit_code == 1
    assert [record["task"] for record in json.loads(done.stdout)] == ["cloze"]
    assert any(TRAIN[1:] in line and cause in line for line in done.stderr.splitlines())
    assert sorted(path.name for path in Path("cache/downloads/o/r/c/ordering").iterdir()) == [
        "dev.jsonl",
        "test.jsonl",
    ]
    assert dprobe(*shlex.split(done.stderr.splitlines()[-1])[1:]).exit_code == 0
    assert dprobe("data", "fetch", "toy").exit_code == 0
    assert server.asked.total() == 6 + tries


@pytest.mark.parametrize("as_date", sampled([False, True], quick=[False]))
def test_a_server_that_asks_for_a_pause_gets_it_from_every_thread(as_date, server, monkeypatch):
    monkeypatch.setattr(downloads, "WORKERS", 1)
    until = math.ceil(time.time() + 0.5)
    server.faults[TRAIN] = [(429, formatdate(until, usegmt=True) if as_date else "1"), *[(429, "0")] * 3]
    assert len(fetch_data("toy")) == 2
    assert min(server.times[1:]) >= (until if as_date else server.times[0] + 1) - 0.01


def test_a_long_pause_ends_the_fetch_and_nothing_more_is_asked(server, monkeypatch):
    monkeypatch.setattr(downloads, "WORKERS", 1)
    server.faults[TRAIN] = [(429, "3600")]
    with pytest.raises(IncompleteFetch, match="too many requests; try again in 60 min"):
        fetch_data("toy")
    assert server.asked.total() == 1


@pytest.mark.parametrize(
    ("name", "value"), [("HTTPS_PROXY", "nonsense://x"), ("SSL_CERT_FILE", "absent.pem")]
)
def test_a_bad_proxy_or_certificate_setting_is_named(name, value, server, dprobe, monkeypatch):
    monkeypatch.delenv(name.lower(), raising=False)
    monkeypatch.setenv(name, value)
    done = dprobe("data", "fetch", "toy")
    assert done.exit_code == 1
    assert re.search(f"Cannot set up the downloads.*{name}", done.stderr)


def test_a_server_that_is_gone(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(IncompleteFetch, match="6 files could not be had"):
        fetch_data("toy")
    assert AddedDatasets(Path("cache")).names() == []


@pytest.fixture(scope="module")
def fetched(mirror, tmp_path_factory):
    cache = tmp_path_factory.mktemp("fetched")
    koto = ["koto-en", "koto-de", "koto-es", "koto-zh"]
    with pytest.raises(IncompleteFetch, match=r"nsp_choice/data/data_zh/train\.json") as caught:
        fetch_data([*koto, "gum", "pcc", "gcdt", "rststb", "scidtb", "stac"], cache=cache)
    return cache, {(r["data"], r["task"]): [r[split] for split in SPLITS] for r in caught.value.kept}


def test_the_public_corpora_have_their_published_sizes(fetched):
    cache, sizes = fetched
    assert len(sizes) == 12 + 2 * 8 + 6 + 2 + 2
    assert sizes["pcc", "relation"] == sizes["pcc", "nuclearity"] == [1892, 289, 355]
    assert sizes["pcc", "segmentation"] == [131, 20, 25]
    assert sizes["gum", "relation"] == [21088, 3332, 3232]
    assert sizes["gum", "segmentation"] == [177, 30, 30]
    assert sizes["gcdt", "segmentation"] == [40, 5, 5]
    assert sizes["rststb", "relation"] == [2240, 383, 426]
    assert sizes["koto-en", "connective"] == [10000, 1000, 1000]
    ours, theirs = (AddedDatasets(cache).load(name, "connective").splits for name in ("pcc", "koto-de"))
    for split, size in zip(SPLITS, (900, 148, 159), strict=True):
        assert len(ours[split]) == size
        assert Counter((*e.texts, e.label) for e in ours[split]) == Counter(
            (*e.texts, e.label) for e in theirs[split]
        )


def test_gums_mentions_have_their_published_counts_and_the_text_of_its_units(fetched):
    cache, sizes = fetched
    tasks = ("segmentation", "coreference", "bridging", "attachment", "infstat")
    units, chains, bridges, trees, statuses = (
        AddedDatasets(cache).load("gum", task).splits for task in tasks
    )
    mentions = [sum(len(example.spans) for example in chains[split]) for split in SPLITS]
    assert mentions == sizes["gum", "entity-type"] == [49649, 7897, 7927]
    assert [sum(len(example.links) for example in bridges[split]) for split in SPLITS] == [1537, 232, 241]
    assert Counter(span.label for span in statuses["test"])["new"] / 7927 == pytest.approx(0.483, abs=5e-4)
    for split in SPLITS:
        texts = {example.doc: example.texts[0] for example in units[split]}
        assert all(
            example.text == texts[example.doc] for example in chains[split] + bridges[split] + trees[split]
        )
        assert all(span.place.document.text == texts[span.doc] for span in statuses[split])


def test_gums_dependencies_are_those_of_its_discourse_column(fetched, mirror):
    [folder] = mirror.glob("amir-zeldes/gum/*/dep")
    trees = list(chain(*AddedDatasets(fetched[0]).load("gum", "attachment").splits.values()))
    assert len(trees) == 237
    for tree in trees:
        column = re.findall(
            r"Discourse=([\w-]+?)(?:_m)?:(\d+)->(\d+)", (folder / f"{tree.doc}.conllu").read_text("utf-8")
        )
        assert list(tree.links) == [(int(unit) - 1, int(head) - 1, label) for label, unit, head in column], (
            tree.doc
        )


def test_scidtb_and_stac_have_their_published_sizes_and_baselines(fetched):
    cache, sizes = fetched
    assert (sizes["scidtb", "attachment"], sizes["stac", "attachment"]) == ([743, 154, 152], [947, 103, 109])
    abstracts, dialogues = (
        AddedDatasets(cache).load(name, "attachment").splits for name in ("scidtb", "stac")
    )
    assert len({tree.doc for tree in abstracts["train"]}) == 492

    def counts(examples):
        links = [link for example in examples for link in example.links]
        return (
            sum(len(example.spans) for example in examples),
            len(links),
            sum(i == h + 1 for i, h, _ in links),
        )

    units, _, right = counts(abstracts["test"])
    first_is_root = sum(tree.links[0][0] > 0 for tree in abstracts["test"])
    assert round((right + first_is_root) / units, 3) == 0.477
    units, links, right = counts(dialogues["test"])
    assert round(2 * right / (units - 109 + links), 3) == 0.570


def test_the_benchmarks_corpora_have_their_published_sizes_and_unified_labels(mirror):
    sizes = {
        "deu.rst.pcc": [2164, 241, 260],
        "eng.dep.scidtb": [6060, 1933, 1911],
        "eng.sdrt.stac": [9580, 1145, 1510],
        "eus.rst.ert": [2533, 614, 678],
        "fas.rst.prstc": [4100, 499, 592],
        "fra.sdrt.annodis": [2185, 528, 625],
        "ita.pdtb.luna": [955, 209, 380],
        "spa.rst.rststb": [2240, 383, 426],
        "zho.dep.scidtb": [802, 281, 215],
        "zho.rst.gcdt": [6454, 1006, 953],
    }
    records = fetch_data([*sizes, "gdtb"], task="relation")
    stored_sizes = {record["data"]: [record[split] for split in SPLITS] for record in records}
    assert {name: stored_sizes[name] for name in sizes} == sizes
    datasets = {name: AddedDatasets(Path("cache")).load(name, "relation").splits for name in stored_sizes}
    implicit = [
        sum(pair.attributes["rel_type"] == "implicit" for pair in datasets["gdtb"][split]) for split in SPLITS
    ]
    assert implicit == [3347, 556, 571]
    labels = Counter(
        pair.label for splits in datasets.values() for split in splits.values() for pair in split
    )
    assert labels.pop("ROOT") == 1
    assert len(labels) == 17


def test_no_document_is_in_two_splits_of_any_task(fetched):
    added = AddedDatasets(fetched[0])
    for name in ("pcc", "gum", "gcdt", "rststb"):
        places = {
            (example.doc, split)
            for task in set(added.tasks(name)) - {"infstat", "entity-type"}
            for split, examples in added.load(name, task).splits.items()
            for example in examples
        }
        assert len(places) == len(dict(places)) == sum(fetched[1][name, "segmentation"])


def test_gum_gives_the_same_pairs_from_both_formats(mirror):
    [folder] = mirror.glob("amir-zeldes/gum/*/rst")
    differing = []
    for path in sorted(folder.glob("rstweb/*.rs4")):
        twin = folder / "lisp_nary" / f"{path.stem}.dis"
        first, second = (repr(read_file(file, Reading(), Remarks()).examples) for file in (path, twin))
        if first != second:  # the files themselves spell three words differently
            differing.append(path.stem)
            assert first.replace("Levan", "Lavan").lower() == second.replace("Levan", "Lavan").lower()
    assert differing == ["GUM_conversation_artist", "GUM_court_property"]


def test_a_fetched_corpus_goes_through_both_stages(fetched, tiny):
    tasks = ["nsp", "ordering", "connective", "nuclearity", "relation", "segmentation", "tree"]
    extract(tiny("gpt2"), task=tasks, lang="zh", limit=6, layers=1, cache=fetched[0])
    results = probe(cache=fetched[0], seeds=1, epochs=2, jobs=1)
    assert [(result.data, result.examples["train"]) for result in results] == [("gcdt", 6)] * 7
