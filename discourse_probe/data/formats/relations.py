"""What the names of relations tell: their class, their senses, and which are multinuclear, as DISRPT's rows do not."""

import re
from collections.abc import Collection
from typing import NamedTuple

# The 18 classes of Carlson and Marcu (2001).
_RST_DT = {
    "Attribution": "attribution attribution-negative",
    "Background": "background circumstance",
    "Cause": "cause cause-result result consequence",
    "Comparison": "comparison preference analogy proportion",
    "Condition": "condition hypothetical contingency otherwise",
    "Contrast": "contrast concession antithesis",
    "Elaboration": "elaboration-additional elaboration-general-specific elaboration-part-whole "
    "elaboration-process-step elaboration-object-attribute elaboration-set-member example definition",
    "Enablement": "purpose enablement",
    "Evaluation": "evaluation interpretation conclusion comment",
    "Explanation": "evidence explanation-argumentative reason",
    "Joint": "list disjunction",
    "Manner-Means": "manner means",
    "Topic-Comment": "problem-solution question-answer statement-response topic-comment comment-topic "
    "rhetorical-question",
    "Summary": "summary restatement",
    "Temporal": "temporal-before temporal-after temporal-same-time sequence inverted-sequence",
    "Topic-Change": "topic-shift topic-drift",
    "Textual-Organization": "textualorganization",
    "Same-Unit": "same-unit",
}
_CLASS_OF = {fine: coarse for coarse, names in _RST_DT.items() for fine in names.split()}


def rst_dt_class(relation: str) -> str | None:
    """The suffixes -e, -n and -s say how a relation is attached, and can stack."""
    return _CLASS_OF.get(re.sub(r"(-[ens])+$", "", relation.lower()))


def is_rst_dt_document(name: str | None) -> bool:
    return re.fullmatch(r"wsj_\d+|file[1-5]", name or "", re.IGNORECASE) is not None


class _Inventory(NamedTuple):
    """All the relations of one annotation scheme."""

    file_names: tuple[str, ...]
    multinuclear: str
    mononuclear: str


_INVENTORIES = (
    _Inventory(
        ("eng.rst.gum", "eng.erst.", "zho.rst.gcdt"),
        "adversative-contrast joint-disjunction joint-list joint-other joint-sequence restatement-repetition "
        "same-unit",
        "adversative-antithesis adversative-concession attribution-negative attribution-positive causal-cause "
        "causal-result context-background context-circumstance contingency-condition elaboration-additional "
        "elaboration-attribute evaluation-comment explanation-evidence explanation-justify "
        "explanation-motivation mode-manner mode-means organization-heading organization-phatic "
        "organization-preparation purpose-attribute purpose-goal restatement-partial topic-question "
        "topic-solutionhood",
    ),
    _Inventory(
        ("deu.rst.pcc",),
        "conjunction contrast disjunction joint list restatement-mn sequence",
        "antithesis background cause circumstance concession condition e-elaboration elaboration enablement "
        "evaluation-n evaluation-s evidence interpretation justify means motivation otherwise preparation "
        "purpose reason restatement result solutionhood summary unconditional unless unstated-relation",
    ),
    _Inventory(
        ("spa.rst.",),
        "conjunción contraste disyunción lista secuencia unión",
        "alternativa antítesis capacitación causa circunstancia concesión condición elaboración evaluación "
        "evidencia fondo interpretación justificación medio motivación preparación propósito reformulación "
        "resultado resumen solución unless",
    ),
    _Inventory(
        ("eus.rst.",),
        "bateratzea birformulazioa-nn disjuntzioa konjuntzioa kontrastea lista sekuentzia",
        "ahalbideratzea alderantzizko-baldintza antitesia arazo-soluzioa aukera baldintza birformulazioa "
        "definitu-gabeko-elaborazioa ebaluazioa ebidentzia elaborazioa ez-baldintzatzailea helburua "
        "interpretazioa justifikazioa kausa kontzesioa laburpena metodoa motibazioa ondorioa prestatzea "
        "testuingurua zirkunstantzia",
    ),
)
_ANY_INVENTORY = {name for inventory in _INVENTORIES for name in inventory.multinuclear.split()}
_MULTINUCLEAR_SPELLING = re.compile(r"joint-.*|.*(_m|-mn|-nn|mult)")

# RST-DT marks multinuclear relations with a capital. In lower case, most still differ by a suffix.
_RST_DT_MULTINUCLEAR = (
    "cause-result comment-topic consequence contrast disjunction evaluation interpretation inverted-sequence "
    "list problem-solution proportion question-answer same-unit sequence statement-response "
    "textualorganization topic-comment"
)
_RST_DT_MOSTLY_MULTINUCLEAR = ("otherwise", "temporal-same-time", "topic-drift", "topic-shift")
_RST_DT_MOSTLY_MONONUCLEAR = ("analogy", "comparison", "conclusion", "reason")

_OTHER_FRAMEWORKS = re.compile(r"\.(pdtb|sdrt|dep|iso)\.")
_PDTB_SENSE = re.compile(r"(comparison|contingency|expansion|temporal)\..+")
_NOT_IN_RST = {"elab-addition", "bg-general", "question_answer_pair", "q_elab", "flashback", "frame"}


def is_rst(file_name: str, relations: Collection[str]) -> bool:
    """Whether a file's relations have nuclei. PDTB's, SDRT's and those of dependency treebanks have none."""
    if re.search(r"\.e?rst\.", file_name):
        return True
    names = {relation.lower() for relation in relations}
    senses = [name for name in names if _PDTB_SENSE.fullmatch(name)]
    return not (_OTHER_FRAMEWORKS.search(file_name) or 2 * len(senses) > len(names) or names & _NOT_IN_RST)


def multinuclear_among(file_name: str, relations: Collection[str]) -> tuple[set[str], set[str]]:
    """The relations that are taken for multinuclear, and those whose names leave it in doubt either way."""
    names = {relation: relation.lower().replace(" ", "-") for relation in relations}

    def among(listed: Collection[str]) -> set[str]:
        return {relation for relation, name in names.items() if name in listed}

    for inventory in _INVENTORIES:
        known = f"{inventory.multinuclear} {inventory.mononuclear}".split()
        recognised = file_name.startswith(inventory.file_names) or 2 * len(names) >= len(known)
        if recognised and len(among(known)) == len(names):
            return among(inventory.multinuclear.split()), set()
    if all(map(rst_dt_class, relations)):
        capitalised = {relation for relation in relations if relation[0].isupper()}
        if 0 < len(capitalised) < len(relations):
            return capitalised, set()
        if "rstdt" in file_name or any("-" in name for name in names.values() if name != "same-unit"):
            multinuclear = among([*_RST_DT_MULTINUCLEAR.split(), *_RST_DT_MOSTLY_MULTINUCLEAR])
            return multinuclear, among(_RST_DT_MOSTLY_MULTINUCLEAR + _RST_DT_MOSTLY_MONONUCLEAR)
    spelled = {relation for relation, name in names.items() if _MULTINUCLEAR_SPELLING.fullmatch(name)}
    return among(_ANY_INVENTORY) | spelled, set(relations)


def senses(cell: str) -> list[str]:
    """The senses in a cell of labels. Corpora in PDTB's style give some relations two, as ``A;B``."""
    return [sense for sense in re.split(r"\s*[;|]\s*", cell) if sense]


def sense_named_by(label: str, original_label: str) -> str:
    """The sense in ``orig_label`` that is ``label`` or a subtype of it; the whole cell if none is."""
    candidates = senses(original_label)
    for sense in candidates:
        if sense.casefold() == label.casefold():
            return sense
    for sense in candidates:
        if sense.casefold().startswith(f"{label.casefold()}."):
            return sense
    return original_label
