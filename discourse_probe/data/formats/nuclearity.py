"""Which relations of a DISRPT file are multinuclear. Its rows do not say, so their names must."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from discourse_probe.data.formats.relations import rst_dt_class


@dataclass(frozen=True)
class _Inventory:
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
