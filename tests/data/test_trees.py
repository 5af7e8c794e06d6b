"""Random trees, written out in each format and read back; and the trees that have broken other readers."""

import itertools
import random
from collections import Counter
from pathlib import Path
from xml.sax.saxutils import escape

import pytest

from discourse_probe import DprobeError
from discourse_probe.data import formats
from discourse_probe.data.formats.trees import MAX_DEPTH, SIDE_CHARACTERS
from tests.data.reading import read, read_path, sizes

WORDS = ["a", "(b)", ")", "c_", "R&D", "<d>", "é", "(", "_!"]


# A tree is a unit's text, or a list of (role, relation, tree) in text order, with the role N or S.
def random_tree(rng, numbers, depth=0, mononuclear="any"):
    if depth > 3 or (depth and rng.random() < 0.3):
        return f"u{next(numbers)} {rng.choice(WORDS[:-1])}"
    if rng.random() < 0.35:
        roles, name = "N" * rng.randint(2, 4), rng.choice(["list", "joint"])
    else:
        roles, name = rng.choice(["NS", "SN", "NSS", "SSN"] + ["SNS"] * (mononuclear == "any")), "span"
    relation = rng.choice(["why", "how"])
    return [
        (role, name if role == "N" else relation, random_tree(rng, numbers, depth + 1, mononuclear))
        for role in roles
    ]


def leaves(tree):
    return [tree] if isinstance(tree, str) else [unit for *_, child in tree for unit in leaves(child)]


def expected_pairs(tree, joint=" "):
    if isinstance(tree, str):
        return []
    texts = [joint.join(leaves(child)) for *_, child in tree]
    roles = [role for role, *_ in tree]
    if "S" in roles:
        at = roles.index("N")
        at_root = [(texts[n], texts[at], "SN", tree[n][1]) for n in range(at)]
        at_root += [(texts[at], texts[n], "NS", tree[n][1]) for n in range(at + 1, len(tree))]
    else:
        at_root = [(texts[0], joint.join(texts[1:]), "NN", tree[0][1])]
    return at_root + [pair for *_, child in tree for pair in expected_pairs(child, joint)]


def as_dis(tree, role="Root", relation=None):
    head = f"( {role} ({'leaf 1' if isinstance(tree, str) else 'span 1 2'})"
    head += f" (rel2par {relation})" if relation else ""
    if isinstance(tree, str):
        return f"{head} (text _!{tree}_!) )\n"
    return (
        head
        + "\n"
        + "".join(as_dis(c, "Nucleus" if r == "N" else "Satellite", n) for r, n, c in tree)
        + ")\n"
    )


def as_rs3(tree, rng):
    """With ids and groups in a random order."""
    ids, segments, groups = iter(rng.sample(range(1, 2000), 1999)), [], []

    def write(tree, node_id, link):
        if isinstance(tree, str):
            segments.append(f'<segment id="{node_id}"{link}>\n {escape(tree)} </segment>')
            return
        children = [next(ids) for _ in tree]
        roles = [role for role, *_ in tree]
        groups.append(f'<group id="{node_id}" type="{"span" if "S" in roles else "multinuc"}"{link}/>')
        for child, (role, relation, subtree) in zip(children, tree, strict=True):
            write(
                subtree,
                child,
                f' parent="{children[roles.index("N")] if role == "S" else node_id}" relname="{relation}"',
            )

    write(tree, next(ids), "")
    rng.shuffle(groups)
    return rs3("\n".join(segments + groups))


def rs3(body):
    kinds = {"why": "rst", "how": "rst", "list": "multinuc", "joint": "multinuc"}
    header = "".join(f'<rel name="{name}" type="{kind}"/>' for name, kind in kinds.items())
    return f"<rst><header><relations>{header}</relations></header><body>\n{body}</body></rst>"


def as_cdtb(tree, rng):
    if isinstance(tree, str):
        return f"<EDU><TEXT>{escape(tree)}</TEXT></EDU>"
    roles = "".join(role for role, *_ in tree)
    nuclear = "ALL" if "S" not in roles else "LEFT" if roles[0] == "N" else "RIGHT"
    relation = tree[max(roles.find("S"), 0)][1]
    inner = "".join(as_cdtb(child, rng) for *_, child in tree)
    node = f'<RELATION NUCLEAR="{nuclear}" CTYPE="{relation}">{inner}</RELATION>'
    return f"<SENTENCE>{node}</SENTENCE>" if rng.random() < 0.3 else node


def pairs(by_task):
    matched = zip(by_task["nuclearity"], by_task["relation"], strict=True)
    return [(first.left, first.right, first.label, second.label) for first, second in matched]


@pytest.mark.parametrize("suffix", ["dis", "rs3", "xml"])
def test_a_random_tree_reads_back(suffix):
    for seed in range(60):
        rng = random.Random(seed)
        tree = random_tree(rng, itertools.count(), mononuclear="edge" if suffix == "xml" else "any")
        cdtb = f"<DOC><PARAGRAPH>{as_cdtb(tree, rng)}</PARAGRAPH></DOC>"
        by_task = read({"dis": as_dis(tree), "rs3": as_rs3(tree, rng), "xml": cdtb}[suffix], f"doc.{suffix}")
        assert Counter(pairs(by_task)) == Counter(expected_pairs(tree)), seed
        assert [unit.strip() for unit in by_task["segmentation"][0].units] == leaves(tree)


def chain(suffix, depth):
    """A tree that branches to the right at every level."""
    units = [f"unit number {n}" for n in range(depth + 1)]
    if suffix == "dis":
        level = "( Satellite (rel2par why) (text _!{}_!) ) ( Nucleus (rel2par span)\n"
        return (
            "( Root " + "".join(map(level.format, units[:-1])) + f"(text _!{units[-1]}_!)" + ")" * (depth + 1)
        )
    if suffix == "xml":
        level = '<RELATION NUCLEAR="RIGHT" CTYPE="why"><EDU><TEXT>{}</TEXT></EDU>\n'
        inner = "".join(map(level.format, units[:-1])) + f"<EDU><TEXT>{units[-1]}</TEXT></EDU>"
        return f"<DOC><PARAGRAPH>{inner}{'</RELATION>' * depth}</PARAGRAPH></DOC>"
    body = [f'<segment id="s{n}" parent="g{n + 1}" relname="why">{units[n]}</segment>' for n in range(depth)]
    body += [
        f'<segment id="g{depth}" parent="g{depth - 1}" relname="span">{units[-1]}</segment>',
        '<group id="g0"/>',
    ]
    body += [f'<group id="g{n}" type="span" parent="g{n - 1}" relname="span"/>' for n in range(1, depth)]
    return rs3("\n".join(body))


@pytest.mark.parametrize("suffix", ["dis", "rs3", "xml"])
def test_a_deep_tree_reads_and_a_bottomless_one_is_refused(suffix):
    relations = pairs(read(chain(suffix, 2000), f"doc.{suffix}"))
    assert [pair[0] for pair in relations] == [f"unit number {n}" for n in range(2000)]
    assert all(right.startswith(f"unit number {n + 1}") for n, (_, right, *_) in enumerate(relations))
    assert SIDE_CHARACTERS - 1 <= len(relations[0][1]) < SIDE_CHARACTERS + 20
    with pytest.raises(
        DprobeError, match="Excessive depth" if suffix == "xml" else "more than 10,000 levels deep"
    ):
        read(chain(suffix, MAX_DEPTH + 5), f"doc.{suffix}")


def test_a_long_left_side_keeps_its_end():
    tree = [("N", "span", [("N", "list", f"unit {n}") for n in range(1000)]), ("S", "why", "last")]
    left = read(as_dis(tree), "doc.dis")["relation"][-1].left
    assert left.endswith("unit 998 unit 999")
    assert len(left) < SIDE_CHARACTERS + 20


def test_a_headline_mixed_siblings_and_secondary_edges():
    body = """<segment id="9">Headline</segment>
        <segment id="3" parent="1" relname="why">cause</segment>
        <segment id="8" parent="1" relname="list">R&D</segment>
        <segment id="2" parent="1" relname="joint">two</segment>
        <group id="1" type="multinuc"/>
        <secedges><secedge id="8-2" source="8" target="2" relname="how"/></secedges>"""
    by_task = read(rs3(body), "doc.rs4")
    assert pairs(by_task) == [("cause", "R&D two", "SN", "why"), ("R&D", "two", "NN", "list")]
    assert by_task["segmentation"][0].units == ("Headline", " cause", " R&D", " two")


def test_a_declared_latin_1_file():
    body = '<segment id="1">Él vino</segment><segment id="2" parent="1" relname="razón">así</segment>'
    text = '<?xml version="1.0" encoding="ISO-8859-1"?>\n' + rs3(body)
    assert pairs(read(text.encode("latin-1"), "doc.rs3")) == [("Él vino", "así", "NS", "razón")]


def test_chinese_loses_its_word_spaces_whatever_the_boundaries():
    words = [
        "拜伦",
        "（",
        "Lord",
        "Byron",
        "）",
        "是",
        "英国",
        "诗人",
        "-LSB-",
        "1",
        "-RSB-",
        "，",
        "生于",
        "伦敦",
    ]
    for cut in range(1, len(words)):
        tree = [("N", "span", " ".join(words[:cut])), ("S", "why", " ".join(words[cut:]))]
        assert read(as_dis(tree), "doc.dis")["segmentation"][0].texts == (
            "拜伦（Lord Byron）是英国诗人[1]，生于伦敦",
        )


def test_rst_dt_as_it_is_distributed(tmp_path):
    tree = [
        ("S", "Attribution-e", "He said (a) <P>"),
        ("N", "span", [("N", "Same-Unit", "one"), ("N", "Same-Unit", "two")]),
        ("S", "consequence-n-e", "three"),
    ]
    text = as_dis(tree).replace("two_!) )", "two_!) )//TT_ERR")
    for folder, names in {
        "TRAINING": [*(f"wsj_{n:04}.out" for n in range(342)), *(f"file{n}" for n in range(1, 6))],
        "TEST": [f"wsj_{n}.out" for n in range(1000, 1038)],
    }.items():
        (place := tmp_path / "data/RSTtrees-WSJ-main-1.0" / folder).mkdir(parents=True)
        for name in names:
            for suffix in ("", ".edus", ".dis"):
                (place / (name + suffix)).write_text(text.replace("three", f"three in {name}"))
    by_task = read_path("data", "relation", "segmentation")
    assert sizes(by_task)["segmentation"] == [312, 35, 38]
    assert [e.label for e in by_task["relation"]["test"][:3]] == ["Attribution", "Same-Unit", "Cause"]
    assert by_task["segmentation"]["test"][0].units[0] == "He said (a)"
    assert {e.doc for e in by_task["relation"]["dev"]} == {e.doc for e in by_task["segmentation"]["dev"]}
    for path in sorted(place.parent.glob("TRAINING/*.dis"))[10:]:
        path.unlink()
    assert read_path("data", "relation", fine_relations=True)["relation"]["test"][0].label == "Attribution-e"
    (place / "wsj_1000.out.dis").write_text(text.replace("Attribution-e", "whim"))
    with pytest.raises(DprobeError, match="wsj_1000 has the relation 'whim'"):
        read_path("data", "relation")


CDTB = """<?xml version="1.0" encoding="GB2312"?>
<DOC><HEADLINE>天气</HEADLINE>
<PARAGRAPH><RELATION NUCLEAR="RIGHT" TYPE="因果关系" CONNECTIVES="1-2">
  <EDU><CONNECTIVE ID="1">因为</CONNECTIVE><TEXT>下雨了，</TEXT></EDU>
  <EDU><TEXT>我们</TEXT><CONNECTIVE ID="2">就</CONNECTIVE><TEXT>回家。</TEXT></EDU>
</RELATION></PARAGRAPH>
<PARAGRAPH><RELATION NUCLEAR="ALL" TYPE="顺承关系" CTYPE="并列类" CONNECTIVES="1">
  <SENTENCE><EDU><TEXT>吃饭。</TEXT></EDU></SENTENCE>
  <SENTENCE><EDU><CONNECTIVE ID="1">然后</CONNECTIVE><TEXT>睡觉。</TEXT></EDU></SENTENCE>
</RELATION></PARAGRAPH></DOC>"""


def test_cdtb():
    by_task = read(CDTB.encode("gb18030"), "001.xml", rare=0)
    assert pairs(by_task) == [
        ("下雨了，", "我们回家。", "SN", "因果类"),
        ("吃饭。", "睡觉。", "NN", "并列类"),
    ]
    assert [example.label for example in by_task["connective"]] == ["因为-就", "然后"]
    assert [example.units for example in by_task["segmentation"]] == [
        ("下雨了，", "我们回家。"),
        ("吃饭。", "睡觉。"),
    ]
    assert [example.label for example in read(CDTB, "001.xml")["connective"]] == ["other", "other"]
    assert read(CDTB, "001.xml", fine_relations=True)["relation"][0].label == "因果关系"


ONE = '<segment id="1">one &secret;</segment>'


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "a.rs3",
            rs3('<segment id="1" parent="7" relname="why">a</segment>'),
            "line 2: the parent '7' .* not exist",
        ),
        (
            "a.rs3",
            rs3(
                '<segment id="1" parent="2">a</segment>\n<group id="2" parent="3"/><group id="3" parent="2"/>'
            ),
            "line 3: .* cycle",
        ),
        ("a.rs3", rs3('<segment id="1" parent="1">a</segment>'), "line 2: .* cycle"),
        ("a.rs3", rs3('<segment id="1">a</segment>\n<group id="1"/>'), "line 3: the id '1' is used twice"),
        ("a.rs3", rs3('<segment id="1">a</group>'), "line 2: this is not valid XML"),
        (
            "a.rs3",
            '<!DOCTYPE rst [<!ENTITY secret SYSTEM "secret.txt">]>' + rs3(ONE),
            "line 1: the entity 'secret'",
        ),
        ("a.rs3", '<!DOCTYPE rst [<!ENTITY secret "ha">]>' + rs3(ONE), "line 1: the entity 'secret'"),
        ("a.rs3", '<!DOCTYPE rst SYSTEM "secret.txt">' + rs3(ONE), "line 2: the entity 'secret'"),
        ("a.xml", "<html/>", "line 1: <html> opens neither"),
        ("a.xml", CDTB.replace('"1-2"', '"1-3"'), "line 3: .* no connective with the ID '3'"),
        ("a.xml", CDTB.replace('"ALL"', '"BOTH"'), "line 7: NUCLEAR must be"),
        ("a.dis", "( Root\n( Nucleus (text _!a_!) )\n( Satellite (text _!b_!)", "line 3: .* never closed"),
        ("a.dis", "( Root\n( Nucleus (text _!a ) )\n( Satellite (text _!b_!) ) )", "line 2: cannot read"),
        ("a.dis", "( Root (text _!a_!) )\n)", "line 2: cannot read"),
    ],
)
def test_a_broken_tree_is_refused_with_its_line(name, text, message):
    Path("secret.txt").write_text('<!ENTITY secret "leaked">')
    with pytest.raises(DprobeError, match=f"^{name}, {message}"):
        read(text, name)


def test_a_file_past_the_size_limit_is_refused(monkeypatch):
    monkeypatch.setattr(formats, "MAX_BYTES", 2000)
    with pytest.raises(DprobeError, match="larger than 2 kB"):
        read(chain("dis", 100), "a.dis")


def test_a_documents_topic_is_not_its_split(tmp_path):
    (tmp_path / "trees").mkdir()
    for name in ["news_train", "news_test", *map(str, range(40))]:
        (tmp_path / "trees" / f"{name}.dis").write_text(chain("dis", 2))
    assert sum(sizes(read_path("trees", "segmentation"))["segmentation"]) == 42
