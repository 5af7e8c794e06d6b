"""Davis and van Schijndel's (2021) English stimuli as a contrast, with the verb norms of Ferstl et al. (2011)."""

import csv
from collections.abc import Mapping
from pathlib import Path

from discourse_probe.tasks.contrast_items import Contrast, ItemCondition

_REGIONS = ("subject", "verb", "object", "connective", "pronoun", "after")


def read_implicit_causality(path: Path, is_cased: bool) -> list[Contrast]:
    """An item for each sentence, but for the verbs whose norm is 0, which favours neither pronoun."""
    with path.open(encoding="utf-8", newline="") as file:
        return [_item(row, is_cased) for row in csv.DictReader(file) if int(row["bias"])]


def _item(row: Mapping[str, str], is_cased: bool) -> Contrast:
    verb, bias = row["verb"], int(row["bias"])
    clause, after = row["sent"].split(" because [MASK] ")
    subject, verb_object = clause.split(f" {verb} ")
    is_subject_male = row["isHigh "] == "1"  # the file asks whether "he" would be the subject
    pronouns = {"subject": "he", "object": "she"} if is_subject_male else {"subject": "she", "object": "he"}
    favoured, other = ("subject", "object") if bias > 0 else ("object", "subject")
    opening = subject if is_cased else f" {subject.lower()}"
    by_referent = {}
    for referent, sign in (("subject", 1), ("object", -1)):
        texts = (opening, verb, verb_object, "because", pronouns[referent], after)
        rating = (100 + sign * bias) / 2  # from 0 to 100, and the subject's less the object's is the norm
        by_referent[referent] = ItemCondition(referent, texts, rating, (("referent", referent),))
    # Accuracy needs the pronouns named by the norm, and a correlation with the signed norm by their referents.
    conditions = [
        by_referent[favoured]._replace(name="congruent"),
        by_referent[other]._replace(name="incongruent"),
        *by_referent.values(),
    ]
    attributes = {
        "verb": verb,
        "bias": str(bias),
        "favoured": favoured,
        "subject_gender": "male" if is_subject_male else "female",
    }
    item = f"{verb}/{subject.split()[-1]}"
    expectations = ("congruent>incongruent",)
    return Contrast(item, _REGIONS, "pronoun", tuple(conditions), expectations, verb, attributes=attributes)
