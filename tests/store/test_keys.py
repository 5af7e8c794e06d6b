"""What users have stored is found by these keys, so they must never change."""

import json
import shutil
from dataclasses import asdict, make_dataclass, replace
from pathlib import Path

import pytest
import safetensors.numpy

import discourse_probe as dp
from discourse_probe.config.reading import Reading
from discourse_probe.config.training import training_for
from discourse_probe.data.sample import load_sample
from discourse_probe.experiments.subject import Subject
from discourse_probe.extraction.poolings import get_pooling
from discourse_probe.files.checksummed import read_checksummed, write_checksummed
from discourse_probe.files.digests import digest
from discourse_probe.prediction.choosing import chosen_probe
from discourse_probe.probing.probes import get_probe
from discourse_probe.store.catalog import Catalog, Entry
from discourse_probe.store.features import feature_settings, set_folder
from discourse_probe.store.saved_probes import probe_digest
from discourse_probe.tasks import shape_of
from discourse_probe.tasks.protocols import PROTOCOLS, STANDARD

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1"
FEATURE_KEYS = {
    "standard": "f507e706b4a68c2f79195a31fffd7326",
    "paper": "603b88803df0dc1f77bc144122cf9f70",
    "paper-no-leak": "603b88803df0dc1f77bc144122cf9f70",
}


@pytest.mark.parametrize(
    ("protocol", "task", "probe", "result_key", "catalog_key"),
    [
        ("standard", "connective", "linear", "dd221f8ec4b382bd", "0ff71ae507c0"),
        ("standard", "ordering", "crf", "965f7e933943e28b", "177a078e9b25"),
        ("standard", "nsp", "mlp", "c0b436402fa03dbd", "3569c57c71ee"),
        ("paper", "connective", "linear", "7b3a9f5b44693a56", "1fb5dbbc56a2"),
        ("paper", "ordering", "crf", "37555a6936a48587", "bd7ba44023fc"),
        ("paper-no-leak", "nsp", "mlp", "17fe1bd14bf07e53", "aaa018e358c8"),
    ],
)
def test_the_keys_are_those_of_the_first_release(protocol, task, probe, result_key, catalog_key):
    features = feature_settings("c0ffee", "fp32", PROTOCOLS[protocol].states.key(), ["mean", "cls"], 0)
    entry = Entry.from_header(
        {"model": "m", "data": "sample", "task": task, "protocol": protocol, "precision": "fp32"}
        | {"max_tokens": [50], "poolings": ["mean"], "default_pooling": "mean", "source": "m", "local": False}
        | {"commit": "c0ffee", "tokenizer": None, "tokenizer_source": None, "depth": 2, "encoder_depth": 2}
        | {"features": features, "caveats": []}
    )
    examples = load_sample(task).limited(6)
    addresses = {split: [{"rows": [f"{split}{n}"]} for n in range(6)] for split in examples}
    kind, shape = get_probe(probe), shape_of(task)
    training = training_for(PROTOCOLS[protocol].recipe(task, shape), 6, kind.defaults)
    subject = Subject(
        entry=entry,
        shape=shape,
        pooling=get_pooling("mean"),
        layers=(1,),
        limit=6,
        examples=examples,
        addresses=addresses,
    )
    [folder] = subject.folders(Path(), {}, [kind.stored_settings(training)])
    assert set_folder(Path(), features).name == FEATURE_KEYS[protocol]
    assert folder.path.name == f"{protocol}-{probe}-{result_key}"
    assert Catalog(Path()).path(entry).name == f"m-sample-{task}-{protocol}-{catalog_key}.jsonl"


@pytest.mark.parametrize(
    "settings",
    [STANDARD.states, STANDARD.heads, Reading(), training_for(STANDARD.usual_recipe, 9, {})],
)
def test_a_new_field_is_in_the_key_only_where_it_is_set(settings):
    later = make_dataclass("Later", [("new", int, 0)], bases=(type(settings),), frozen=True)(
        **asdict(settings)
    )
    assert later.key() == settings.key()
    assert replace(later, new=1).key() == {**settings.key(), "new": 1}


def test_readers_ignore_keys_that_they_do_not_know():
    shutil.copytree(FORMAT_1, ".", dirs_exist_ok=True)
    options = {"epochs": 2, "seeds": 1, "jobs": 1, "layers": 1}
    before, listed = dp.probe(**options), dp.list_data()
    for path in [*Path("cache").glob("catalog/*"), *Path("cache").glob("snapshots/*")]:
        header, body = read_checksummed(path)
        header.get("reading", {})["later"] = 1
        write_checksummed(path, {**header, "later": 1}, body)
    for path in [*Path("cache").rglob("manifest.json"), *Path("cache").rglob("about.json")]:
        path.write_text(json.dumps({**json.loads(path.read_text()), "later": 1}))
    for path in Path("results").rglob("*.json"):
        stored = {**json.loads(path.read_text()), "later": 1}
        del stored["digest"]
        path.write_text(json.dumps({**stored, "digest": digest(stored)}))
    for path in Path("results").rglob("*.safetensors"):
        with safetensors.safe_open(path, "numpy") as file:
            about = {**json.loads(file.metadata()["dprobe"]), "later": 1}
        about["entry"]["later"], arrays = 1, safetensors.numpy.load_file(path)
        metadata = {"dprobe": json.dumps(about), "digest": probe_digest(about, arrays)}
        path.write_bytes(safetensors.numpy.save(arrays, metadata))
    assert not dp.verify_cache()
    assert (dp.probe(**options), dp.list_data()) == (before, listed)
    assert chosen_probe(Path("results/tiny/mine/connective")).entry.model == "tiny"
