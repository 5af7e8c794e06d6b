"""Scores and differences between two trees, against counts worked out by hand, and the page that shows them."""

from types import SimpleNamespace

import lxml.html
import pytest

from discourse_probe.prediction.gold_trees import add_gold_trees
from discourse_probe.prediction.parseval import parseval
from discourse_probe.reporting.tree_diagrams import diagram_of
from discourse_probe.reporting.tree_page import tree_page
from discourse_probe.tasks.tree import DiscourseTree

# Gold is ((0 1) ((2 3) 4)). The prediction has missed the boundary after "Then", and is ((0 1) (2 3)).
RECORD = {
    "units": ["It rained,", " so we stayed.", "\n\nThen it cleared", " at last."],
    "prediction": [[0, 2, "SN", "time"], [0, 4, "NS", "list"], [2, 4, "NS", "time"]],
    "gold": {
        "units": ["It rained ,", " so we stayed .", " Then", " it cleared", " at last ."],
        "constituents": [
            [0, 2, "SN", "cause"],
            [0, 5, "NN", "list"],
            [2, 4, "NN", "same"],
            [2, 5, "NS", "time"],
        ],
    },
}


def test_parseval_compares_the_text_of_constituents():
    expected = {"span_f1": 6 / 7, "nuclearity_f1": 4 / 7, "relation_f1": 4 / 7, "full_f1": 2 / 7}
    assert parseval([RECORD]) == pytest.approx({**expected, "boundary_f1": 6 / 7})
    unlabelled = {
        "units": ["a", "b"],
        "prediction": [[0, 2]],
        "gold": {"units": ["a", "b"], "constituents": [[0, 2]]},
    }
    assert parseval([unlabelled]) == {"span_f1": 1}
    assert parseval([RECORD, unlabelled]) == pytest.approx({"span_f1": 8 / 9, "boundary_f1": 8 / 9})


def test_fine_relations_are_grouped_for_a_probe_that_knows_only_their_classes():
    gold = DiscourseTree(("a", " b"), None, ((0, 2, "NS", "elaboration-additional-e"),))
    for relation in ("Elaboration", "elaboration-additional-e"):
        record = {"units": ["a", " b"], "prediction": [[0, 2, "NS", relation]]}
        add_gold_trees([record], [gold], SimpleNamespace(labels=[f"NS {relation}"]))
        assert record["parseval"]["full_f1"] == 1


def test_each_link_runs_from_a_dependents_head_to_its_nucleus_and_has_its_difference():
    diagram = diagram_of(RECORD)
    assert [row.text for row in diagram.rows] == [
        "It rained,",
        "so we stayed.",
        "Then",
        "it cleared",
        "at last.",
    ]
    assert [(row.opens_paragraph, row.is_disputed) for row in diagram.rows[2:4]] == [
        (True, False),
        (False, True),
    ]
    gold, predicted = (
        [
            (link.role, link.dependent_units, link.from_row, link.to_row, link.level, link.agreement)
            for link in tree.links
        ]
        for tree in diagram.drawings
    )
    assert gold == [
        ("satellite", "1", 0, 1, 1, "relabelled"),
        ("nucleus", "3\N{EN DASH}5", 2, 1, 3, "relabelled"),
        ("nucleus", "4", 3, 2, 1, "absent"),
        ("satellite", "5", 4, 2, 2, "same"),
    ]
    assert predicted == [
        ("satellite", "1", 0, 1, 1, "relabelled"),
        ("satellite", "3\N{EN DASH}4", 2, 1, 2, "relabelled"),
        ("satellite", "4", 4, 2, 1, "same"),
    ]
    assert [unit.agreement for unit in diagram.drawings[1].units] == ["same", "same", "absent", "same"]


def test_markup_stays_text_and_the_page_fetches_nothing():
    markup = '"><img src=x><b>{{ 1 }}</title> & '
    record = {"doc": markup, "units": [markup, "שלום " * 9], "prediction": [[0, 2, "NS", markup]]}
    page = lxml.html.fromstring(tree_page([record, RECORD]))
    assert [row.text for row in page.find_class("text")[:2]] == [unit.strip() for unit in record["units"]]
    assert page.findtext(".//h2") == page.findtext(".//bdi") == markup
    assert not page.xpath("//script | //img | //link | //*[@src]")
    assert [link for _, _, link, _ in page.iterlinks()] == ["#tree-1", "#tree-2"]
    assert [page.get_element_by_id(name).get("dir") for name in ("tree-1", "tree-2")] == ["rtl", "ltr"]


def test_a_page_grows_in_proportion_to_a_tree_deeper_than_pythons_recursion():
    def size(units):
        tree = [[gap, units, "NS", "more"] for gap in range(units - 1)]
        return len(tree_page([{"units": [" word"] * units, "prediction": tree}]))

    assert size(1200) < 12 * size(120)
