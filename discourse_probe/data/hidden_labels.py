"""Labels that stand for none. Benchmarks hide those of their test split behind -1, which must never be scored."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence

from discourse_probe.data.formats.contents import SourceFile
from discourse_probe.errors import DprobeError
from discourse_probe.files.remarks import Remarks
from discourse_probe.tasks.examples import Example, Splits
from discourse_probe.tasks.tags import Tagged

_Counts = dict[str | None, Counter[str]]
"""The number of examples with each label, by split."""
_STAND_IN = re.compile(r"(?i)-1(\.0+)?|-100|-9{1,4}|[?_-]|nan|#?n/?a|null|none|hidden|unk(nown)?|unlabell?ed")
_NEGATIVE = re.compile(r"-\d.*")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?(e[+-]\d+)?")
_TOO_MANY_TO_BE_ALIKE = 10
_RARE = 0.05
_MARKS = {"-", "?"}


def drop_hidden_labels(files: Sequence[SourceFile], regression: bool, remarks: Remarks) -> None:
    """Take the examples whose label is hidden out of the files. A split that has no others is refused."""
    for split in dict.fromkeys(file.split for file in files):
        split_files = [file for file in files if file.split == split]
        hidden_rows = sum(file.contents.hidden_rows for file in split_files)
        if hidden_rows and not any(file.contents.examples for file in split_files):
            raise _all_hidden(files, split, hidden_rows, "-1")
    for task in dict.fromkeys(task for file in files for task in file.contents.examples):
        task_files = [file for file in files if task in file.contents.examples and not file.contents.treebank]
        counts: _Counts = {}
        for file in task_files:
            counts.setdefault(file.split, Counter()).update(map(_label, file.contents.examples[task]))
        is_tagging = any(isinstance(file.contents.examples[task][0], Tagged) for file in task_files)
        totals = sum(counts.values(), Counter[str]())
        hidden = _hidden_numbers(counts, totals) | (set() if is_tagging else _hidden_marks(counts, totals))
        for split, split_counts in counts.items():
            if _is_all_hidden(split, counts, regression) or hidden.issuperset(split_counts):
                raise _all_hidden(task_files, split, split_counts.total(), next(iter(split_counts)))
        for file in task_files if is_tagging else ():
            if any(
                "-100" in example.classes and not _label(example) for example in file.contents.examples[task]
            ):
                raise DprobeError(
                    f"{file.path}: some tags are -100, which stands for a token that training ignores. Give whole "
                    f"words, each with its own tag, as they were before tokenising."
                )
        for file in task_files if hidden else ():
            examples = file.contents.examples[task]
            file.contents.examples[task] = [example for example in examples if _label(example) not in hidden]
            left_out = len(examples) - len(file.contents.examples[task])
            text = "Left out {} whose label stands for none. If it is a class, give it another name"
            remarks.add(text, "example", file.path, left_out, names=sorted(hidden), warn=True)
            if left_out == len(examples):
                del file.contents.examples[task]


def hidden_test_label(splits: Splits) -> str | None:
    """The stand-in that all test examples have for a label, if they have one."""
    counts: _Counts = {"test": Counter(map(_label, splits["test"]))}
    if len(counts["test"]) != 1 or "" in counts["test"]:
        return None
    counts["train"] = Counter(map(_label, splits["train"]))
    return next(iter(counts["test"])) if _is_all_hidden("test", counts, regression=False) else None


def _label(example: Example) -> str:
    """An example's label as text, or the tag that all its words have. Empty for any other example."""
    label = getattr(example, "label", None)
    if isinstance(label, float):
        return repr(label).removesuffix(".0")
    return example.classes[0] if len(set(example.classes)) == 1 else ""


def _is_all_hidden(split: str | None, counts: _Counts, regression: bool) -> bool:
    """Whether a split has one stand-in throughout. A few examples of a real class -1 may be alike by chance."""
    (label, count), *other_labels = counts[split].items()
    if regression and split == "test" and not other_labels and count >= _TOO_MANY_TO_BE_ALIKE:
        return True  # nothing correlates with a constant, whichever it is
    if other_labels or not _STAND_IN.fullmatch(label):
        return False
    return _train_lacks(label, counts) or count >= _TOO_MANY_TO_BE_ALIKE


def _train_lacks(label: str, counts: _Counts) -> bool:
    return "train" in counts and label not in counts["train"]


def _hidden_numbers(counts: _Counts, totals: Counter[str]) -> set[str]:
    """The negative stand-ins that fit no scale with the other labels, as -1 does with 1, or with 0 and 1."""
    stand_ins = {label for label in totals if _NEGATIVE.fullmatch(label) and _STAND_IN.fullmatch(label)}
    others = totals.keys() - stand_ins - {""}
    if len(others) < 2:
        return set()
    numbers = [float(label) for label in others if _NUMBER.fullmatch(label)]
    hidden = set()
    for label in stand_ins:
        train_lacks_it = _train_lacks(label, counts)
        if numbers and min(numbers) < 0:
            is_far_below = float(label) < min(-1, 2 * min(numbers) - max(numbers))
            is_hidden = is_far_below or (train_lacks_it and totals[label] >= _TOO_MANY_TO_BE_ALIKE)
        else:
            is_rare = totals[label] < _RARE * totals.total()
            fits_a_scale = len(others) == 2 or (len(others) == 3 and "0" in others and not is_rare)
            is_hidden = float(label) != -1 or not numbers or not fits_a_scale or train_lacks_it
        if is_hidden:
            hidden.add(label)
    return hidden


def _hidden_marks(counts: _Counts, totals: Counter[str]) -> set[str]:
    """A spreadsheet's error, and a mark among words that is rare or not in train, as SNLI's "-" for no majority."""
    hidden = {"#N/A"} & totals.keys()
    if all(re.search(r"\w", label) for label in totals.keys() - _MARKS):
        for mark in _MARKS & totals.keys():
            is_rare = len(totals) > 2 and totals[mark] < _RARE * totals.total()
            if is_rare or _train_lacks(mark, counts):
                hidden.add(mark)
    return hidden


def _all_hidden(files: Sequence[SourceFile], split: str | None, count: int, label: str) -> DprobeError:
    paths = {file.split: file.path for file in reversed(files)}
    labels = f"{split} labels" if split else "labels"
    cause = f"{paths[split]}: all {count:,} {labels} are {label}, which stands for a hidden label"
    if split != "test":
        return DprobeError(f"{cause}. Give data that has its labels, such as the validation split.")
    if paths[split].exists() and len(set(paths.values())) == len(paths):
        train, dev = (shlex.quote(str(paths.get(name, "FILE"))) for name in ("train", "dev"))
        how = f"dprobe data add NAME --train {train} --test {dev}"
    else:
        how = "leave out the test rows, and call the validation rows test"
    return DprobeError(f"{cause}. Test on validation instead, and a tenth of train serves as dev:\n  {how}")
