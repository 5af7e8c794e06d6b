"""Grids of test cases, of which only a sample runs without ``--slow``."""

import pytest


def sampled_grid(rows, columns):
    """Every pair of a row and a column. Each row and each column is in a quick pair, and the others are slow."""
    rows, columns = list(rows), list(columns)
    quick = {(step % len(rows), step % len(columns)) for step in range(max(len(rows), len(columns)))}
    cases = []
    for row_number, row in enumerate(rows):
        for column_number, column in enumerate(columns):
            marks = () if (row_number, column_number) in quick else pytest.mark.slow
            cases.append(pytest.param(row, column, marks=marks))
    return cases


def sampled(cases, quick):
    """All the cases, of which those that are not among the ``quick`` are slow."""
    assert all(case in cases for case in quick)
    return [pytest.param(case, marks=() if case in quick else pytest.mark.slow) for case in cases]
