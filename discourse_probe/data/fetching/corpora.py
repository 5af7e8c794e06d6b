"""The corpora. ``files.tsv`` gives each one's files, with their tasks, splits, sizes and git blob hashes."""

import csv
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib import resources
from itertools import chain
from pathlib import Path

from discourse_probe.data.fetching.implicit_causality import read_implicit_causality
from discourse_probe.data.fetching.lieder import read_lieder
from discourse_probe.errors import unknown
from discourse_probe.grouping import grouped
from discourse_probe.tasks import BUILT_IN_TASKS
from discourse_probe.tasks.examples import Example

Row = dict[str, str]

DISRPT = "disrpt"
"""The name of all of that shared task's corpora together."""
SOURCE, COMPANION, SPACING = "source", "companion", "spacing"
"""A file holds examples, or is found beside one that does, or is needed only for ``--restore-spaces``."""


@dataclass(frozen=True)
class RemoteFile:
    """One pinned file of a public corpus."""

    address: str
    """``OWNER/REPO/COMMIT/PATH``"""
    tasks: tuple[str, ...] = field(compare=False)
    split: str | None = field(compare=False)
    size: int | None
    sha1: str
    role: str = field(default=SOURCE, compare=False)


@dataclass(frozen=True)
class PublicCorpus:
    """A corpus at one commit of its repository, with its licence and citation."""

    name: str
    lang: str
    repository: str
    commit: str
    licence: str
    citation: str
    note: str | None = None
    labels: str = "original"
    """What its relations are stored as, unless ``--labels`` is given."""
    references: tuple[str, ...] = ()
    """The keys of its entries in the report's ``references.bib``."""
    read: Callable[[Path], Sequence[Example]] | None = None
    """Reads a file whose layout is the corpus's own."""
    rows: Callable[[], Sequence[Row]] | None = None
    """Its rows of ``files.tsv``, if it is a part of another corpus."""

    @property
    def files(self) -> list[RemoteFile]:
        """The files that its tasks need in any case."""
        return [file for file in self._listed() if file.role != SPACING]

    @property
    def tasks(self) -> list[str]:
        offered = {task for file in self.files for task in file.tasks}
        return [task for task in BUILT_IN_TASKS if task in offered]

    @property
    def has_train(self) -> bool:
        return any(file.split == "train" for file in self.files)

    def files_of(self, task: str, restore_spaces: bool = False) -> list[RemoteFile]:
        return [file for file in (self._listed() if restore_spaces else self.files) if task in file.tasks]

    def _listed(self) -> list[RemoteFile]:
        files = []
        for row in self.rows() if self.rows else _rows_by_corpus().get(self.name, ()):
            words = row["tasks"].split()
            role = words.pop(0) if words[0] in (COMPANION, SPACING) else SOURCE
            tasks = tuple(task for word in words for task in _TASK_GROUPS.get(word, [word]))
            address = f"{self.repository}/{self.commit}/{row['path']}"
            size = int(row["bytes"]) if row["bytes"] else None
            files.append(RemoteFile(address, tasks, row["split"] or None, size, row["sha1"], role))
        return files


@cache
def _rows_by_corpus() -> dict[str, list[Row]]:
    lines = resources.files(__package__).joinpath("files.tsv").read_text("utf-8").splitlines()
    return grouped(csv.DictReader(lines, delimiter="\t"), lambda row: row["corpus"])


def _gum_card_rows() -> list[Row]:
    """GUM's dev and test documents, and of each genre the four training documents whose names come first."""
    rows = _rows_by_corpus()["gum"]
    training = sorted(Path(row["path"]).stem for row in rows if row["split"] == "train")
    left_out = set()
    for documents in grouped(training, lambda name: name.split("_")[1]).values():
        left_out.update(documents[4:])
    return [row for row in rows if Path(row["path"]).stem not in left_out]


def _koto_card_rows() -> list[Row]:
    """The paper's English dev and test files for nsp and ordering. The dev files serve for training."""
    rows = []
    for row in _rows_by_corpus()["koto-en"]:
        if row["tasks"] in _TASK_GROUPS["text"] and row["split"] != "train":
            rows.append({**row, "split": "train"} if row["split"] == "dev" else row)
    return rows


_TASK_GROUPS = {
    "trees": ("nuclearity", "relation", "segmentation", "tree", "attachment"),
    "text": ("nsp", "ordering"),
    "mentions": ("coreference", "bridging", "infstat", "entity-type"),
}
_PARAGRAPHS = (
    'Its nsp and ordering "sentences" are often paragraphs, so scores do not compare across languages.'
)
_GUM_AT = ("amir-zeldes/gum", "72ce5ac14978a324c2fd18d49484e65292cbe316")
_DISRPT_AT = ("disrpt/sharedtask2023", "944b8c26264be60cd2d07e9ebd3adaf427540872")
_GUM_LICENCE = "annotations CC BY 4.0; texts under several Creative Commons licences, some non-commercial"
_GUM = "Zeldes (2017), The GUM Corpus, version 11.1, and the annotators named in its LICENSE.txt."
_GDTB = (
    "Liu et al. (2024). GDTB: Genre Diverse Data for English Shallow Discourse Parsing across Modalities, Text "
    "Types, and Domains. EMNLP."
)
_GENTLE = (
    "Aoyama et al. (2023). GENTLE: A Genre-Diverse Multilayer Challenge Set for English NLP and Linguistic "
    "Evaluation. Linguistic Annotation Workshop."
)
_GCDT = (
    "Peng, Liu and Zeldes (2022). GCDT: A Chinese RST Treebank for Multigenre and Multilingual Discourse "
    "Parsing. AACL."
)
_RSTSTB = (
    "da Cunha, Torres-Moreno and Sierra (2011). On the Development of the RST Spanish Treebank. "
    "Linguistic Annotation Workshop."
)
_SCTB = "Cao, da Cunha and Iruskieta (2018). The RST Spanish-Chinese Treebank. LAW-MWE-CxG."
_SCIDTB = "Yang and Li (2018). SciDTB: Discourse Dependency TreeBank for Scientific Abstracts. ACL."
_STAC = "Asher et al. (2016). Discourse Structure and Dialogue Acts in Multiparty Dialogue: the STAC Corpus. LREC."
_TEDM = (
    "Zeyrek et al. (2019). TED Multilingual Discourse Bank (TED-MDB): a parallel corpus annotated in the PDTB "
    "style. Language Resources and Evaluation."
)


def _disrpt(
    name: str, lang: str, reference: str, citation: str, licence: str = "none stated", note: str | None = None
) -> PublicCorpus:
    citation += " In the form of the DISRPT 2023 shared task."
    references = (reference, "braud2023")
    return PublicCorpus(name, lang, *_DISRPT_AT, licence, citation, note, "unified", references)


def _koto(lang: str, sources: str, note: str | None = None) -> PublicCorpus:
    return PublicCorpus(
        f"koto-{lang}",
        lang,
        "fajri91/discourse_probing",
        "c751e1e48d116e6c96e2e6de0cc8ff224ef58c2c",
        f"none stated; the texts are from {sources}",
        "Koto, Lau and Baldwin (2021). Discourse Probing of Pretrained Language Models. NAACL.",
        note,
        references=("koto2021",),
    )


def _implicit_causality(name: str, note: str, is_cased: bool) -> PublicCorpus:
    return PublicCorpus(
        name,
        "en",
        "forrestdavis/ImplicitCausality",
        "bb85268f9f724e5bd4f38eaf32d6d137e4819dc8",
        "none stated",
        "Davis and van Schijndel (2021). Uncovering Constraint-Based Behavior in Neural Models via Targeted "
        "Fine-Tuning. ACL. The norms are from Ferstl, Garnham and Manouilidou (2011). Implicit causality bias in "
        "English: a corpus of 300 verbs. Behavior Research Methods.",
        f"{note} It leaves out the two verbs whose norm is 0, which favours neither pronoun.",
        references=("davis2021", "ferstl2011"),
        read=partial(read_implicit_causality, is_cased=is_cased),
    )


_CONTRASTS = (
    PublicCorpus(
        "lieder",
        "en",
        "xiaomeng-zhu/LIEDER",
        "ab5f161feb0b15fd94dbd68e52497ccc033b52b6",
        "none stated",
        "Zhu and Frank (2024). LIEDER: Linguistically-Informed Evaluation for Discourse Entity Recognition. ACL.",
        "These are the base stimuli. The authors' results for GPT-2 are without a start token, as with --no-bos.",
        references=("zhu2024",),
        read=read_lieder,
    ),
    _implicit_causality(
        "implicit-causality",
        "Its sentences are in lower case and open with a space, as the authors' RoBERTa read them. "
        "implicit-causality-cased has them as they are written.",
        is_cased=False,
    ),
    _implicit_causality(
        "implicit-causality-cased",
        "Its sentences keep their capital, so a cased model's probabilities are not the authors'.",
        is_cased=True,
    ),
    PublicCorpus(
        "blimp",
        "en",
        "alexwarstadt/blimp",
        "3e56b06fcabca9b30822fc66435fca6b1aa40bb1",
        "CC BY 4.0",
        "Warstadt et al. (2020). BLiMP: The Benchmark of Linguistic Minimal Pairs for English. TACL.",
        "It has only the two paradigms of irregular forms, out of 67, so its score is not BLiMP's overall one. "
        "For all of them, give the data folder of a clone to dprobe data add.",
        references=("warstadt2020",),
    ),
)

_DISRPT_CORPORA = (
    _disrpt(
        "deu.rst.pcc",
        "de",
        "stede2014",
        "Stede and Neumann (2014). Potsdam Commentary Corpus 2.0: Annotation for Discourse Research. LREC.",
        "CC BY-NC-SA 4.0",
    ),
    _disrpt(
        "eng.dep.covdtb",
        "en",
        "nishida2022",
        "Nishida and Matsumoto (2022). Out-of-Domain Discourse Dependency Parsing via Bootstrapping: An Empirical "
        "Analysis on Its Effectiveness and Limitation. TACL.",
    ),
    _disrpt("eng.dep.scidtb", "en", "yang2018", _SCIDTB),
    _disrpt("eng.pdtb.tedm", "en", "zeyrek2019", _TEDM, "CC BY 4.0"),
    _disrpt(
        "eng.rst.gum",
        "en",
        "zeldes2017",
        "Zeldes (2017). The GUM Corpus: Creating Multilayer Resources in the Classroom. Language Resources and "
        "Evaluation.",
        _GUM_LICENCE,
        "Its Reddit documents are blanked, and are skipped.",
    ),
    _disrpt("eng.sdrt.stac", "en", "asher2016", _STAC, "CC BY-NC-SA 4.0"),
    _disrpt(
        "eus.rst.ert",
        "eu",
        "iruskieta2013",
        "Iruskieta et al. (2013). The RST Basque TreeBank: An Online Search Interface to Check Rhetorical "
        "Relations. Workshop on RST and Discourse Studies.",
    ),
    _disrpt(
        "fas.rst.prstc",
        "fa",
        "shahmohammadi2021",
        "Shahmohammadi, Veisi and Darzi (2021). Persian Rhetorical Structure Theory. arXiv 2106.13833.",
        "CC BY-NC 4.0",
    ),
    _disrpt(
        "fra.sdrt.annodis",
        "fr",
        "afantenos2012",
        "Afantenos et al. (2012). An empirical resource for discovering cognitive principles of discourse "
        "organisation: the ANNODIS corpus. LREC.",
        "CC BY-NC-SA 3.0",
    ),
    _disrpt(
        "ita.pdtb.luna",
        "it",
        "tonelli2010",
        "Tonelli et al. (2010). Annotation of Discourse Relations for Conversational Spoken Dialogs. LREC.",
    ),
    _disrpt(
        "nld.rst.nldt",
        "nl",
        "redeker2012",
        "Redeker et al. (2012). Multi-Layer Discourse Annotation of a Dutch Text Corpus. LREC.",
    ),
    _disrpt(
        "por.pdtb.crpc",
        "pt",
        "mendes2022",
        "Mendes and Lejeune (2022). CRPC-DB a Discourse Bank for Portuguese. PROPOR.",
        "CC BY-NC-ND 4.0",
    ),
    _disrpt("por.pdtb.tedm", "pt", "zeyrek2019", _TEDM, "CC BY 4.0"),
    _disrpt(
        "por.rst.cstn",
        "pt",
        "cardoso2011",
        "Cardoso et al. (2011). CSTNews - A Discourse-Annotated Corpus for Single and Multi-Document Summarization "
        "of News Texts in Brazilian Portuguese. RST Brazilian Meeting.",
    ),
    _disrpt(
        "rus.rst.rrt",
        "ru",
        "pisarevskaya2017",
        "Pisarevskaya et al. (2017). Towards building a Discourse-annotated corpus of Russian. Dialogue.",
        "CC BY-NC-SA 4.0",
    ),
    _disrpt("spa.rst.rststb", "es", "dacunha2011", _RSTSTB),
    _disrpt("spa.rst.sctb", "es", "cao2018", _SCTB),
    _disrpt(
        "tha.pdtb.tdtb",
        "th",
        "prasertsom2024",
        "Prasertsom, Jaroonpol and Rutherford (2024). The Thai Discourse Treebank: Annotating and Classifying Thai "
        "Discourse Connectives. TACL.",
        note="It has only explicit relations.",
    ),
    _disrpt("tur.pdtb.tedm", "tr", "zeyrek2019", _TEDM, "CC BY 4.0"),
    _disrpt(
        "zho.dep.scidtb",
        "zh",
        "cheng2019",
        "Cheng and Li (2019). Zero-shot Chinese Discourse Dependency Parsing via Cross-lingual Mapping. Workshop on "
        "Discourse Structure in Neural NLG.",
    ),
    _disrpt("zho.rst.gcdt", "zh", "peng2022", _GCDT, "Apache-2.0"),
    _disrpt("zho.rst.sctb", "zh", "cao2018", _SCTB),
)

CORPORA = {
    corpus.name: corpus
    for corpus in (
        _koto("en", "XSUM and DisSent"),
        replace(
            _koto("en", "XSUM", "It is what the card uses of koto-en: it trains on that corpus's dev files."),
            name="koto-card",
            rows=_koto_card_rows,
        ),
        _koto("de", "Wikipedia and the Potsdam Commentary Corpus", _PARAGRAPHS),
        _koto("es", "Wikipedia", _PARAGRAPHS),
        _koto("zh", "Wikipedia"),
        PublicCorpus(
            "gum",
            "en",
            *_GUM_AT,
            _GUM_LICENCE,
            _GUM,
            "It leaves out the 18 Reddit documents, whose text is blanked, and the out-of-domain test2 split.",
            references=("zeldes2017",),
        ),
        PublicCorpus(
            "gum-card",
            "en",
            *_GUM_AT,
            _GUM_LICENCE,
            _GUM,
            "It is the part of GUM that the card uses: all of dev and test, and four training documents a genre.",
            references=("zeldes2017",),
            rows=_gum_card_rows,
        ),
        PublicCorpus(
            "pcc",
            "de",
            "PeterBourgonje/pcc2.2",
            "8fdbe67ead5d33886f913f2416ba3f56ed6069e5",
            "CC BY-NC-SA 4.0",
            "Bourgonje and Stede (2020). The Potsdam Commentary Corpus 2.2: Extending Annotations for Shallow "
            "Discourse Parsing. LREC.",
            references=("bourgonje2020",),
        ),
        PublicCorpus(
            "gcdt",
            "zh",
            "logan-siyao-peng/GCDT",
            "6846a7e21a3a91f29e1376fe4a0f27c4810f2f51",
            "Apache-2.0",
            _GCDT,
            references=("peng2022",),
        ),
        PublicCorpus(
            "rststb",
            "es",
            *_DISRPT_AT,
            "none stated",
            f"{_RSTSTB} In the form of the DISRPT 2023 shared task.",
            "Its pairs are DISRPT's pairs of head units, so their scores do not compare with the paper's.",
            references=("dacunha2011", "braud2023"),
        ),
        PublicCorpus(
            "gentle", "en", *_GUM_AT, _GUM_LICENCE, _GENTLE, labels="unified", references=("aoyama2023",)
        ),
        PublicCorpus(
            "gdtb",
            "en",
            *_GUM_AT,
            _GUM_LICENCE,
            _GDTB,
            "A program converted it from GUM's RST trees, and only its test split was corrected.",
            labels="unified",
            references=("liu2024",),
        ),
        PublicCorpus(
            "gdtb-gentle",
            "en",
            *_GUM_AT,
            _GUM_LICENCE,
            f"{_GDTB} {_GENTLE}",
            labels="unified",
            references=("liu2024", "aoyama2023"),
        ),
        PublicCorpus(
            "scidtb",
            "en",
            "PKU-TANGENT/SciDTB",
            "1520d612fb19f739e099be867128360898219f24",
            "none stated",
            _SCIDTB,
            "Its 743 training trees are of 492 abstracts, and those of one abstract are one document.",
            references=("yang2018",),
        ),
        PublicCorpus(
            "stac",
            "en",
            "chuyuanli/Seq2Seq-DDP",
            "92785a95d3b2b42575cd097c55527329bee920ab",
            "CC BY-NC-SA 4.0 for the corpus; none stated in this copy",
            f"{_STAC} In the form of Li, Yin and Carenini (2024). Dialogue Discourse Parsing as Generation: A "
            "Sequence-to-Sequence LLM-based Approach. SIGDIAL.",
            "It has only the players' messages. 11 of its dev dialogues are in train too; none of test is.",
            references=("asher2016", "li2024"),
        ),
        *_DISRPT_CORPORA,
        *_CONTRASTS,
    )
}


def get_corpus(name: str) -> PublicCorpus:
    if name not in CORPORA:
        raise unknown("corpus", name, [*CORPORA, DISRPT])
    return CORPORA[name]


def expanded(names: Iterable[str], to_train: bool = False) -> list[str]:
    """The names, with the shared task's corpora for ``disrpt``: all, or those that have a train split."""
    members = [corpus.name for corpus in _DISRPT_CORPORA if corpus.has_train or not to_train]
    return list(dict.fromkeys(chain.from_iterable(members if name == DISRPT else [name] for name in names)))
