"""The words of the discourse markers that signal a relation."""

import pytest

from tests.data.reading import read

RS4 = """<rst><header><relations><rel name="cause" type="rst"/><rel name="list" type="multinuc"/></relations></header>
<body>
<segment id="7" parent="9" relname="list">Even though it rained ,</segment>
<segment id="2" parent="9" relname="list">and then it snowed ,</segment>
<segment id="3" parent="9" relname="cause">Because it was cold .</segment>
<group id="9" type="multinuc"/>
<signals>{}</signals>
</body></rst>"""


def attributes(*signals):
    body = "".join(
        f'<signal source="{node}" type="{kind}" tokens="{tokens}"/>' for node, kind, tokens in signals
    )
    examples = read(RS4.format(body), "doc.rs4")["relation"]
    return {
        pair.label: (pair.attributes.get("marker"), pair.attributes.get("marker_words")) for pair in examples
    }


def test_a_signal_counts_tokens_in_the_order_of_the_text():
    signals = [("3", "dm", "11"), ("2", "dm", "6"), ("7", "dm", "2,1"), ("2", "lexical", "7")]
    assert attributes(*signals) == {"Cause": ("yes", "because"), "Joint": ("yes", "and + even though")}


@pytest.mark.parametrize("tokens", ["", "0", "11,16", "x"])
def test_a_marker_whose_tokens_are_unknown_has_no_words(tokens):
    assert attributes(("3", "dm", tokens), ("2", "dm", "6")) == {
        "Cause": ("yes", None),
        "Joint": ("yes", "and"),
    }


def test_other_signals_and_secondary_edges_give_no_marker():
    assert attributes(("3", "dm", "11"), ("7-2", "orphan", "6"), ("2", "lexical", "7"))["Joint"] == (
        "no",
        None,
    )


def test_the_chinese_treebank_names_its_connectives():
    cdtb = """<DOC><PARAGRAPH><RELATION NUCLEAR="RIGHT" TYPE="因果关系" CONNECTIVES="1">
    <EDU><CONNECTIVE ID="1">因为</CONNECTIVE><TEXT>下雨，</TEXT></EDU><EDU><TEXT>他没来。</TEXT></EDU>
    </RELATION></PARAGRAPH></DOC>"""
    [example] = read(cdtb, "doc.xml")["relation"]
    assert (example.attributes["marker"], example.attributes["marker_words"]) == ("yes", "因为")
