import random
from itertools import pairwise

from discourse_probe.extraction.batching import Batching
from discourse_probe.extraction.rows import fit, make_row, windows
from discourse_probe.models.tokenizer import Template


def test_batches_hold_every_row_once_within_the_budget():
    rng = random.Random(0)
    rows = [make_row(Template(), [[1] * rng.randint(1, 300)], 0) for _ in range(2000)]
    made = [batch.rows for batch in Batching(budget=256, padding=16, branching=0).batches(rows)]
    assert sorted(id(row) for batch in made for row in batch) == sorted(map(id, rows))
    for batch in made:
        padded = len(batch) * max(map(len, batch))
        assert padded <= 256 or len(batch) == 1
        assert padded - sum(map(len, batch)) <= 16


def test_fit_is_taking_one_token_at_a_time_from_the_longest():
    rng = random.Random(1)
    for _ in range(300):
        lengths = [rng.randint(0, 40) for _ in range(rng.randint(1, 8))]
        room = rng.randint(len(lengths), 150)
        expected = list(lengths)
        while sum(expected) > room:
            expected[expected.index(max(expected))] -= 1
        fitted = fit(lengths, room)
        assert sorted(fitted) == sorted(expected)
        assert all(new <= old for new, old in zip(fitted, lengths, strict=True))


def test_windows_answer_for_each_token_once():
    for size in range(1, 30):
        for length in range(120):
            parts = windows(length, size)
            assert [t for _, (first, last) in parts for t in range(first, last)] == list(range(length))
            assert all(start <= first <= last <= end <= start + size for (start, end), (first, last) in parts)
            assert all(end - start >= size // 4 for ((_, end), _), ((start, _), _) in pairwise(parts))


def test_a_rows_key_covers_its_spans_and_segments():
    rows = [
        make_row(Template(), [[1, 2], [3]], 0),
        make_row(Template(), [[1], [2, 3]], 0),
        make_row(Template(segments=(0, 1)), [[1], [2, 3]], 0),
    ]
    assert len({row.key for row in rows}) == 3
