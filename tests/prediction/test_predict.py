import csv
import json
import shutil
from itertools import accumulate
from pathlib import Path

import pytest
from safetensors.numpy import load_file

from discourse_probe import DprobeError, extract, load_examples, predict, probe
from tests.rows import sample_rows

QUICK = {"epochs": 3, "lr": 0.02, "seeds": 1, "jobs": 1, "save_probe": True}


def without_answers(rows, name="new.jsonl"):
    kept = [
        {k: v for k, v in row.items() if k not in ("label", "answer", "order", "offsets")} for row in rows
    ]
    kept = [{"text": "".join(row["units"])} if "units" in row else row for row in kept]
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in kept))
    return name


@pytest.mark.parametrize(
    ("family", "task", "protocol", "options"),
    [
        ("bert", "relation", "paper", {}),
        ("bert", "relation", "paper", {"pooling": "mean"}),
        ("gpt2", "nsp", "standard", {"pooling": "last"}),
        ("t5", "cloze", "paper", {}),
        ("bart", "ordering", "standard", {}),
        ("roberta", "segmentation", "standard", {"max_tokens": 64}),
    ],
)
def test_a_saved_probe_repeats_its_test_predictions_without_cache_or_labels(
    family, task, protocol, options, tiny, device
):
    extract(
        tiny(family),
        task=task,
        protocol=protocol,
        layers="1,3",
        limit={"ordering": None, "segmentation": 5}.get(task, 8),
        **options,
    )
    rows = load_examples(tiny(family), task, split="test", **options)
    kind = "crf" if task in ("ordering", "segmentation") else "mlp"
    results = [*probe(layers=3, **QUICK, **options), probe(probe=kind, mix=True, **QUICK, **options)[-1]]
    shutil.rmtree("cache")
    for result in results:
        said = [row["prediction"] for row in predict(result.probe_file, without_answers(rows), device=device)]
        expected = result.predictions()
        if task == "segmentation":
            assert ["".join(units) for units in said] == ["".join(row["units"]) for row in rows]
            said = [set(accumulate(units[:-1])) for units in said]
            expected = [
                {"".join(row["units"])[: row["offsets"][n - 1][1]].rstrip() for n in boundaries}
                for row, boundaries in zip(rows, expected, strict=True)
            ]
        assert said == expected
    assert not Path("cache").exists()


@pytest.fixture
def saved(tiny, built_once):
    def build():
        extract(tiny("bert"), task="nuclearity", limit=30)
        without_answers(sample_rows("nuclearity", 5)["test"])
        probe(**QUICK | {"seeds": 2})

    built_once(build)
    return probe(**QUICK | {"seeds": 2})


def test_a_folder_stands_for_its_best_probe_on_dev(saved, dprobe):
    best = max((result for result in saved if result.best), key=lambda result: result.dev)
    assert set(load_file(best.probe_file)) == {"weight", "bias", "mean", "scale"}
    expected = predict(best.probe_file, "new.jsonl")
    assert all(
        max(row["probabilities"], key=row["probabilities"].get) == row["prediction"] for row in expected
    )
    assert list(map(json.loads, dprobe("predict", "results", "new.jsonl").stdout.splitlines())) == expected
    dprobe("predict", Path(best.path).parent, "new.jsonl", "--out", "out.json", "--json")
    assert json.loads(Path("out.json").read_text()) == expected


def test_a_folder_with_a_grid_stands_for_its_winner(saved):
    grid = probe(**QUICK | {"seeds": 2, "lr": [1e-7, 0.02]})
    best = max((result for result in grid if result.best), key=lambda result: result.dev)
    assert predict("results", "new.jsonl") == predict(best.probe_file, "new.jsonl")


def test_tables_read_like_json_lines(saved):
    rows, expected = sample_rows("nuclearity", 5)["test"], predict(saved[0].probe_file, "new.jsonl")
    for header, column in [
        (["", "Left ", "RIGHT", "doc"], None),
        (["n", "a", "b", "doc"], ["left=a", "right=b"]),
    ]:
        with Path("new.csv").open("w", encoding="utf-16", newline="") as file:
            lines = [[n, row["left"], row["right"], row["doc"]] for n, row in enumerate(rows)]
            csv.writer(file, delimiter=";").writerows([header, *lines])
        records = predict(saved[0].probe_file, "new.csv", column=column)
        assert [row["probabilities"] for row in records] == [row["probabilities"] for row in expected]


def test_saving_later_trains_only_what_lacks_sound_weights(saved, capsys):
    Path(saved[0].probe_file).unlink()
    damaged = Path(saved[1].probe_file)
    damaged.write_bytes(damaged.read_bytes()[:-1] + b"\x01")
    with pytest.raises(DprobeError, match="is damaged"):
        predict(damaged, "new.jsonl")
    assert probe(**QUICK | {"seeds": 2}) == saved
    assert "Reused 6 stored results.\nTrained 2 probes" in capsys.readouterr().err


def test_the_model_may_move_but_not_change(tiny, tmp_path):
    extract(shutil.copytree(tiny("bert"), tmp_path / "model"), task="nuclearity", limit=30, layers=1)
    without_answers(sample_rows("nuclearity", 5)["test"])
    probe(**QUICK)
    expected = predict("results", "new.jsonl")
    shutil.move("model", "moved")
    with pytest.raises(DprobeError, match="say where with --model"):
        predict("results", "new.jsonl")
    assert predict("results", "new.jsonl", model="moved") == expected
    with pytest.raises(DprobeError, match="is not the model that this probe was trained on"):
        predict("results", "new.jsonl", model=tiny("electra"))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "a.jsonl",
            '{"left": "a", "right": "b"}\n{"left": "a"}',
            'line 2: "right" is missing. A row needs left, right',
        ),
        ("a.jsonl", '{"text": "a"}', "This probe needs left, right"),
        ("a.csv", "1,It rained.,We left.\n2,It cleared.,We came back.", "there is no known header"),
        ("a.txt", "Only prose.", "has no texts for nuclearity"),
    ],
)
def test_a_file_that_does_not_fit_gets_a_message(name, text, message, saved):
    Path(name).write_text(text)
    with pytest.raises(DprobeError, match=message):
        predict("results", name)


def test_out_never_overwrites_the_input(saved, dprobe):
    assert "would overwrite" in dprobe("predict", "results", "new.jsonl", "--out", "./new.jsonl").stderr


def test_what_a_probe_cannot_do_is_refused(tiny):
    extract(tiny("bert"), task=["ordering", "segmentation"], protocol="paper", layers=1, limit=8)
    ordering, segmentation = probe(**QUICK)
    with pytest.raises(DprobeError, match="has 9 sentences"):
        predict(ordering.probe_file, without_answers([{"sentences": list("abcdefghi")}]))
    with pytest.raises(DprobeError, match="cannot segment new text"):
        predict(segmentation.probe_file, without_answers([{"text": "Some text."}]))
    with pytest.raises(DprobeError, match="several sets of saved probes"):
        predict("results", "new.jsonl")
