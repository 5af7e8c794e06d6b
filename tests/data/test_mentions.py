"""Mentions from CorefUD's CoNLL-U and from CoNLL-2012, and the columns of both as tags."""

import re
from itertools import chain
from pathlib import Path

import pytest

from discourse_probe import DprobeError
from discourse_probe.config.reading import Reading
from discourse_probe.data.corpus import Corpus
from discourse_probe.data.paths import find_files
from tests.data.reading import read, read_path, sizes


def conllu(text):
    """From lines of a number, a word, its part of speech, its head and its MISC."""
    lines = []
    for line in text.strip().split("\n"):
        if line.strip()[:1].isdigit():
            number, form, upos, head, misc = line.split()
            feats = "Number=Plur" if form == "They" else "_"
            line = "\t".join([number, form, form.lower(), upos, "_", feats, head, "dep", "_", misc])
        lines.append(line.strip())
    return "\n".join(lines) + "\n\n"


STORY = conllu("""
    # newdoc id = story
    # global.Entity = eid-etype-head-other
    # speaker = Kim
    1-2 Ann's _ _ _
    1 Ann PROPN 3 Entity=(e1-place-3-infstat:new(e2-person-1-infstat:new
    2 's PART 1 Entity=e2)
    3 house NOUN 4 Entity=e1)
    4 fell VERB 0 SpaceAfter=No
    5 . PUNCT 4 _

    1 A DET 2 Entity=(e3[1/2]-person-2-infstat:new
    2 man NOUN 3 Entity=e3[1/2])
    3 came VERB 0 _
    4 from ADP 5 Entity=(e3[2/2]-person-2-infstat:new
    5 Rome PROPN 2 Entity=(e4-place-1-infstat:acc%3Acom)e3[2/2])
    5.1 he PRON _ Entity=(e3-person-1-infstat:giv)
    6 saw VERB 3 _
    7 the DET 8 Bridge=e1<e5:part|Entity=(e5-object--infstat:acc
    8 roof NOUN 6 Entity=e5)

    # speaker = Lee
    1 They PRON 2 Entity=(e6-person-1-infstat:undefined)|SplitAnte=e2<e6,e3<e6
    2 paid VERB 0 _
    3 him PRON 2 Entity=(e3-person-1-infstat:giv%3Aact)
""")
MENTIONS = ["Ann 's house", "Ann 's", "A man from Rome", "Rome", "the roof", "They", "him"]


def linked_words(example):
    words = example.place_of_spans().texts()
    return [(words[item], words[head]) for item, head in example.links]


def test_corefud_gives_four_tasks(caplog):
    tasks = read(STORY, "story.conllu")
    [chains], [bridges] = tasks["coreference"], tasks["bridging"]
    assert chains.text == "Ann 's house fell . A man came from Rome saw the roof They paid him"
    assert chains.place_of_spans().texts() == bridges.place_of_spans().texts() == MENTIONS
    assert (chains.doc, chains.structure, linked_words(chains)) == ("story", "chains", [("him", MENTIONS[2])])
    assert (bridges.structure, linked_words(bridges)) == ("anchors", [("the roof", "Ann 's house")])
    assert chains.span_attributes == {
        "head_word": ["house", "Ann", "man", "Rome", "roof", "They", "him"],
        "kind": ["noun", "name", "noun", "name", "noun", "pronoun", "pronoun"],
        "speaker": ["Kim", "Kim", None, None, None, "Lee", "Lee"],
        "split_antecedent": [*[None] * 5, "yes", None],
    }
    types = ["place", "person", "person", "place", "object", "person", "person"]
    assert [(*span.texts, span.label) for span in tasks["entity-type"]] == list(
        zip(MENTIONS, types, strict=True)
    )
    assert [span.label for span in tasks["infstat"]] == [*["new"] * 3, *["accessible"] * 2, "given"]
    assert tasks["infstat"][-1].attributes.items() >= {("kind", "pronoun"), ("dprobe:fine_label", "giv:act")}
    for remark in (
        "Left out 1 mention without words",
        "1 mention with a status .*'undefined'",
        "split antecedent",
    ):
        assert re.search(remark, caplog.text)


def test_mentions_keep_their_words_when_spaces_are_restored():
    [chains] = read(STORY, "story.conllu", restore_spaces=True)["coreference"]
    assert chains.text.startswith("Ann's house fell. A man")
    assert chains.place_of_spans().texts() == [words.replace(" '", "'") for words in MENTIONS]


def test_the_fields_are_those_that_the_file_names_and_hold_for_later_documents():
    words = "1 Bo PROPN 0 Entity=(giv:act-7-person)\n2 me PRON 1 Entity=(new-7-person)"
    text = conllu(
        f"# global.Entity = infstat-GRP-entity\n# newdoc id = a\n{words}\n\n# newdoc id = b\n{words}"
    )
    tasks = read(text, "two.conllu")
    assert [(chains.doc, chains.links) for chains in tasks["coreference"]] == [
        ("a", ((1, 0),)),
        ("b", ((1, 0),)),
    ]
    assert [span.label for span in tasks["infstat"]] == ["given", "new"] * 2
    names = conllu("# global.Entity = etype\n1 Bo PROPN 0 Entity=(PER)\n2 Al PROPN 1 Entity=(PER)")
    assert list(read(names, "names.conllu")) == ["entity-type"]


def write_stories(folder, story=STORY, count=12):
    """Of such different lengths that the splits must be evened out."""
    Path(folder).mkdir(parents=True)
    for number in range(count):
        more = conllu(f"1 Word{number} NOUN 0 _\n2 . PUNCT 1 _") * number**2
        Path(folder, f"{number}.conllu").write_text(story.replace("= story", f"= story{number}") + more)


def test_mentions_leave_each_document_in_the_split_that_its_running_text_had():
    write_stories("with")
    write_stories("without", re.sub(r"\t\S*Entity=\S*", "\t_", STORY))

    def documents(folder, task):
        corpus = Corpus(find_files([Path(folder)]), ["ordering", "coreference"], Reading("en"))
        return {split: {example.doc for example in rows} for split, rows in corpus.read()[task].items()}

    before, chains = documents("without", "ordering"), documents("with", "coreference")
    assert documents("with", "ordering") == before
    assert all(before[split] <= chains[split] for split in before)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Entity=e5)", "_", "line 18: a mention of 'e5' is never closed"),
        ("Entity=e2)", "Entity=e9)", "line 6: a mention of 'e9' closes here, but none is open"),
        ("Entity=e2)", "Entity=e2", "line 6: expected the brackets of mentions"),
        ("e3[1/2]", "e7", r"line 14: 'e3\[2/2\]' continues a mention that has not begun"),
        ("e3[2/2]", "e7", r"line 11: a mention lacks its part 'e3\[2/2\]'"),
        ("e1<e5", "e1<e8", "line 18: Bridge=e1<e8:part must be A<B"),
        ("# global.Entity", "# other", "line 5: no line above names the fields of Entity"),
    ],
)
def test_a_fault_in_the_mentions_stops_only_those_who_ask_for_them(old, new, message):
    text = STORY.replace(old, new).replace("SpaceAfter=No", "BeginSeg=Yes")
    assert list(read(text, "story.conllu")) == ["segmentation"]
    with pytest.raises(DprobeError, match=message):
        read_path("story.conllu", "coreference")


def test_a_task_that_one_split_lacks_is_left_out_unless_it_is_named(caplog):
    write_stories("data/train", count=3)
    write_stories("data/test", STORY.replace("Bridge=e1<e5:part|", ""), count=1)
    assert Corpus(find_files([Path("data")])).labelled_tasks == ["infstat", "entity-type", "coreference"]
    with pytest.raises(DprobeError, match="no test examples of bridging"):
        read_path("data", "bridging")
    with pytest.raises(DprobeError, match=r"no examples of relation, only of .*coreference"):
        read_path("data", "relation")


def test_a_trees_companion_gives_mentions_in_the_trees_own_spelling(caplog):
    tail = conllu("\n".join(f"{number} padding NOUN 0 _" for number in range(1, 9)))
    units = ["Ann 's house fell .", "a man came from Rome saw the roof They paid him" + " padding" * 8]
    segments = (
        f'<segment id="1">{units[0]}</segment><segment id="2" parent="1" relname="why">{units[1]}</segment>'
    )
    for folder in ("dep", "rst"):
        Path(folder).mkdir()
    Path("dep/story.conllu").write_text(STORY + tail)
    assert "coreference" not in read(f"<rst><body>{segments}</body></rst>", "rst/story.rs3")
    tasks = read_path("rst", "segmentation", "coreference")
    [segmented], [chains] = (list(chain(*splits.values())) for splits in tasks.values())
    assert chains.text == segmented.texts[0]
    assert linked_words(chains) == [("him", "a man from Rome")]
    Path("dep/story.conllu").write_text(STORY)
    with pytest.raises(DprobeError, match=r"no examples of coreference.*whose words differ"):
        read_path("rst", "coreference")


ONTONOTES = """\
#begin document (bc/talk/00/talk_0000); part 000
bc/talk/00/talk_0000   0   0   The   DT   (TOP(S(NP*   -   -   -   Ann_Lee   *   (ARG0*   (4
bc/talk/00/talk_0000   0   1   mayor   NN   *   -   -   -   Ann_Lee   *   *   -
bc/talk/00/talk_0000   0   2   of   IN   (PP*   -   -   -   Ann_Lee   *   *   -
bc/talk/00/talk_0000   0   3   New   NNP   (NP*   -   -   -   Ann_Lee   (GPE*   *   (7
bc/talk/00/talk_0000   0   4   York   NNP   *)))   -   -   -   Ann_Lee   *)   *)   7)|4)
bc/talk/00/talk_0000   0   5   left   VBD   (VP*)   leave   01   1   Ann_Lee   *   (V*)   -
bc/talk/00/talk_0000   0   6   /.   .   *))   -   -   -   Ann_Lee   *   *   -

bc/talk/00/talk_0000   0   0   Her   PRP$   (TOP(NP*   -   -   -   Bo   *   (7|(4)
bc/talk/00/talk_0000   0   1   city   NN   *))   -   -   -   Bo   *   7)

#end document
#begin document (bc/talk/00/talk_0000); part 001
bc/talk/00/talk_0000   1   0   Bo   NNP   (TOP(NP*   -   -   -   -   (PERSON)   (4)
bc/talk/00/talk_0000   1   1   himself   PRP   *))   -   -   -   -   *   (4)

#end document
"""


@pytest.mark.parametrize("separator", ["   ", "\t"])
def test_conll_2012_gives_an_example_for_each_part(separator):
    tasks = read(ONTONOTES.replace("   ", separator), "talk_0000.v4_gold_conll")
    first, second = tasks["coreference"]
    assert first.doc == second.doc == "bc/talk/00/talk_0000"
    assert first.text == "The mayor of New York left . Her city"
    assert linked_words(first) == [("Her city", "New York"), ("Her", "The mayor of New York")]
    assert first.span_attributes == {
        "head_word": ["mayor", "York", "city", "Her"],
        "kind": ["noun", "name", "noun", "pronoun"],
        "speaker": ["Ann_Lee", "Ann_Lee", "Bo", "Bo"],
    }
    assert linked_words(second) == [("himself", "Bo")]
    assert [(*span.texts, span.label) for span in tasks["entity-type"]] == [
        ("New York", "GPE"),
        ("Bo", "PERSON"),
    ]


@pytest.mark.parametrize("line", ["book\t0\t{0}\t{1}" + "\t_" * 8 + "\t{2}", "{0}\t{1}\t{2}"])
def test_conll_2012_may_have_nothing_but_words_and_brackets(line):
    words = [("His", "(a-1(b-2)"), ("dog", "a-1)"), ("(", ""), ("it", "(a-1)")]
    lines = [line.format(number, *word) for number, word in enumerate(words)]
    [chains] = read("\n".join(["# begin document book", *lines, "# end document"]), "a.conll")["coreference"]
    assert (chains.doc, chains.text, linked_words(chains)) == ("book", "His dog ( it", [("it", "His dog")])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ONTONOTES.replace("7)|4)", "7)"), "line 2: a mention of '4' is never closed"),
        (ONTONOTES.removesuffix("#end document\n"), "line 14: no #end document closes this"),
        (ONTONOTES.replace("The", "[WORD]"), "line 2: this is a skeleton"),
    ],
)
def test_malformed_conll_2012_is_refused(text, message):
    with pytest.raises(DprobeError, match=message):
        read(text, "talk.conll")


def test_a_narrow_conll_2012_file_still_gives_its_last_column_as_tags():
    text = "#begin document (a)\n" + "0 Bo (1)\n1 ran -\n\n" * 2 + "#end document\n"
    tasks = read(text, "a.conll")
    assert [example.tags for example in tasks["tags"]] == [("(1)", "-")] * 2
    assert linked_words(*tasks["coreference"]) == [("Bo", "Bo")]


@pytest.mark.parametrize(
    ("text", "name", "column", "words", "tags"),
    [
        (STORY, "a.conllu", "UPOS", "They paid him", "PRON VERB PRON"),
        (STORY, "a.conllu", "7", "They paid him", "2 0 2"),
        (STORY, "a.conllu", "Number", "They paid him", "Plur _ _"),
        (STORY, "a.conllu", "splitante", "They paid him", "e2<e6,e3<e6 _ _"),
        (STORY.partition("\n")[2], "a.conll", "lemma", "They paid him", "they paid him"),
        (ONTONOTES, "a.conll", "pos", "Bo himself", "NNP PRP"),
        (ONTONOTES, "a.gold_conll", "5", "Bo himself", "NNP PRP"),
    ],
)
def test_a_column_or_feature_serves_as_tags(text, name, column, words, tags):
    tasks = read(text, name, columns={"tags": [column]})
    assert (list(tasks), len(tasks["tags"])) == (["tags"], 3)
    assert (tasks["tags"][-1].tokens, tasks["tags"][-1].tags) == (tuple(words.split()), tuple(tags.split()))


def test_a_feature_must_be_in_some_file():
    write_stories("data", STORY.replace("Number=Plur", "_"), count=3)
    with pytest.raises(
        DprobeError, match=r"No word has a value for 'Number'.* are Bridge, Entity, SpaceAfter"
    ):
        read_path("data", columns={"tags": ["Number"]})
    Path("data/other.conllu").write_text(STORY)
    assert sum(sizes(read_path("data", columns={"tags": ["Number"]}))["tags"])
