from collections import Counter

import pytest

from discourse_probe.data.checks import obstacle
from discourse_probe.data.sample import SAMPLE_TASKS, load_sample
from discourse_probe.tasks import shape_of
from discourse_probe.tasks.examples import to_json


def everything(task):
    return [example for split in load_sample(task).splits.values() for example in split]


@pytest.mark.parametrize("task", SAMPLE_TASKS)
def test_each_task_is_valid_and_no_document_is_in_two_splits(task):
    splits = load_sample(task).splits
    assert obstacle(shape_of(task), splits) is None
    assert all(shape_of(task).reading.parse(to_json(example)) == example for example in everything(task))
    documents = [{example.doc for example in part} for part in splits.values()]
    assert sum(map(len, documents)) == len(set.union(*documents)) == 60


def test_the_answers_are_those_of_the_documents():
    texts = {example.doc: example.texts[0] for example in everything("segmentation")}
    for example in everything("ordering"):
        restored = [sentence for _, sentence in sorted(zip(example.order, example.sentences, strict=True))]
        assert " ".join(restored) in texts[example.doc]
    for example in everything("nsp"):
        follows = [
            " ".join([*example.context, candidate]) in texts[example.doc] for candidate in example.candidates
        ]
        assert follows == [index == example.answer for index in range(4)]
    for example in everything("relation"):
        assert f"{example.left} {example.right}" in texts[example.doc]
    for example in everything("connective"):
        assert f"{example.left} {example.label} {example.right}".replace(",", "") in (
            texts[example.doc].replace(",", "").replace(";", "")
        )


def test_the_answer_has_no_favourite_place():
    assert max(Counter(example.answer for example in everything("nsp")).values()) < 0.4 * 90
    assert max(Counter(example.answer for example in everything("cloze")).values()) < 0.65 * 60
    assert {example.label for example in everything("nuclearity")} == {"NS", "SN", "NN"}
