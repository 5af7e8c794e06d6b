"""Written trees, read by the rules that RSTTool and rstWeb follow, and by our own reader."""

import random
from xml.etree import ElementTree

import pytest

from discourse_probe.config.reading import Reading
from discourse_probe.data.formats import read_file
from discourse_probe.files.remarks import Remarks
from discourse_probe.prediction.rs3 import as_rs3
from discourse_probe.tasks.constituents import split_at_highest


def read_as_rstweb(content):
    """The units and constituents. A multinuc group's child is a nucleus if its relation is declared multinuc."""
    root = ElementTree.fromstring(content)
    declared = {
        (rel.get("name").translate(dict.fromkeys(b":;,")), rel.get("type")) for rel in root.iter("rel")
    }
    segments = [segment for segment in root.iter("segment") if (segment.text or "").strip()]
    nodes, constituents = [*segments, *root.iter("group")], []

    def extent(node):
        children = [child for child in nodes if child.get("parent") == node.get("id")]
        parts = [child for child in children if child.get("relname") == "span"]
        if node.get("type") == "multinuc":
            parts = [child for child in children if (child.get("relname"), "multinuc") in declared]
        extents = (
            [(segments.index(node), segments.index(node) + 1)] if node in segments else map(extent, parts)
        )
        starts, ends = zip(*extents, strict=True)
        start, end = min(starts), max(ends)
        if len(parts) > 1:
            constituents.append((start, end, "NN", parts[0].get("relname")))
        for satellite in (child for child in children if child not in parts):
            assert (satellite.get("relname"), "rst") in declared
            first, after = extent(satellite)
            nuclearity = "SN" if first < start else "NS"
            start, end = min(start, first), max(end, after)
            constituents.append((start, end, nuclearity, satellite.get("relname")))
        return start, end

    [top] = [node for node in nodes if not node.get("parent")]
    assert extent(top) == (0, len(segments))
    return [segment.text for segment in segments], sorted(constituents)


def test_random_trees_with_names_that_are_used_both_ways():
    rng = random.Random(0)
    for size in [1, 2, *range(3, 18)] * 10:
        tree = []
        for node in split_at_highest([rng.random() for _ in range(size - 1)]):
            tree.append(
                (*node, rng.choice(["NS", "SN", "NN"]), rng.choice(["joint", "原因", 'a<&">', "list"]))
            )
        units = [f"<{number}> & 'é' ]]>" for number in range(size)]
        assert read_as_rstweb(as_rs3(units, tree)) == (units, sorted(tree))


@pytest.mark.parametrize("nuclearity", ["NN", "NS"])
def test_names_that_the_format_cannot_hold_stay_distinct(nuclearity):
    names = ["a:b", "a,b", "a-b", "ab", "span", "a;\x00b"]
    tree = [(gap, 7, nuclearity, name) for gap, name in enumerate(names)]
    _, constituents = read_as_rstweb(as_rs3(list("abcdefg"), tree))
    assert [node[:3] for node in constituents] == [node[:3] for node in tree]
    assert [node[3] for node in constituents] == ["a-b__", "a-b_", "a-b", "ab", "span_", "a- b"]


def test_a_unit_that_xml_cannot_hold_keeps_its_place():
    tree = [(0, 3, "NS", "cause"), (1, 3, "SN", "cause")]
    assert read_as_rstweb(as_rs3(["a\ud800b", "\x01", "c"], tree)) == (["a b", "\ufffd", "c"], tree)


@pytest.mark.parametrize("size", [*range(2, 30), 1200])
def test_a_written_tree_is_read_back(size, tmp_path):
    """The largest tree is deeper than Python's limit on recursion."""
    rng = random.Random(size)
    heights = [rng.random() if size < 1200 else 0 for _ in range(size - 1)]
    tree = [
        (*node, rng.choice(["NS", "SN", "NN"]), rng.choice(["a", "b<"])) for node in split_at_highest(heights)
    ]
    units = ["<x> & y", *(f" unit {number}" for number in range(1, size))]
    (tmp_path / "t.rs3").write_bytes(as_rs3(units, tree))
    [read] = read_file(tmp_path / "t.rs3", Reading(), Remarks()).examples["tree"]
    assert (list(read.units), list(read.constituents)) == (units, tree)


def test_line_breaks_and_paragraph_marks_leave_the_tree_as_it_is(tmp_path):
    tree = [(0, 3, "NS", "Span"), (1, 3, "SN", "cause")]
    (tmp_path / "t.rs3").write_bytes(as_rs3(["a\r\nb", "\n\n#####", "\n\nc"], tree))
    [read] = read_file(tmp_path / "t.rs3", Reading(), Remarks()).examples["tree"]
    assert read.units == ("a b", " #####\ufffd", " c")
    assert read.constituents == ((0, 3, "NS", "Span_"), tree[1])
