"""Assigning documents to train, dev and test: as their files have it, or by hash where the files lack a split."""

import shlex
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from discourse_probe.data.balancing import balanced_splits
from discourse_probe.data.formats.contents import SourceFile
from discourse_probe.data.splits import dev_tenth, split_groups
from discourse_probe.errors import DprobeError
from discourse_probe.files.remarks import Remarks
from discourse_probe.log import counted
from discourse_probe.tasks import SPLITS

Groups = dict[str | None, dict[str, int]]
"""The size of each document, or of other examples that stay together, by the split of their files."""
SplitChooser = Callable[[SourceFile, str], str]
"""From a file and one of its groups to a split."""


@dataclass(frozen=True)
class SplitAssigner:
    """Decides the splits of one corpus."""

    place: Path
    """What messages call the corpus."""
    document_splits: Mapping[str, str] | None
    """The splits of the documents whose files have none, if they are known."""
    remarks: Remarks
    in_memory: bool
    """Whether the corpus is rows that were given in Python, and not files."""
    needs_train: bool = True
    """False for a corpus that may be only for testing."""

    def drawn_splits(self, files: Sequence[SourceFile]) -> tuple[str, ...]:
        """The splits between which ``assign`` itself divides some examples of these files."""
        stated = {file.split for file in files}
        if None in stated:
            return () if self.document_splits else SPLITS
        return () if stated >= set(SPLITS) else ("train", "dev")

    def assign(
        self, task: str, files: Sequence[SourceFile], groups: Groups, joined: Mapping[str, str]
    ) -> SplitChooser:
        """Give each group of a task's files a split. A group that has ``joined`` another goes with it."""
        stated = {file.split for file in files}
        if None in stated:
            by_group = self.document_splits
            if not by_group:
                sources = "rows" if self.in_memory else "files"
                self.remarks.add(f"The {sources} have no splits; dividing them 80/10/10")
                sizes = _joined_sizes(groups[None], joined)
                drawn = balanced_splits(split_groups(sizes), sizes)
                by_group = {group: drawn[joined.get(group, group)] for group in groups[None]}
            return lambda file, group: file.split or by_group[group]
        # Story Cloze has only val and test, and the paper trains on val.
        trained_on = "dev" if task == "cloze" and stated == {"dev", "test"} else "train"
        is_test_only = trained_on not in stated and "test" in stated and not self.needs_train
        if is_test_only or stated >= set(SPLITS):
            return lambda file, _: str(file.split)
        if trained_on not in stated or "test" not in stated:
            raise self._lacks_split(task, files)
        if trained_on == "train":
            self.remarks.add("There is no dev split; cutting a tenth from train")
        else:
            self.remarks.add("Dividing val into train and dev, nine to one")
        sizes = _joined_sizes(groups[trained_on], joined)
        drawn = balanced_splits(dict.fromkeys(sizes, "train") | dict.fromkeys(dev_tenth(sizes), "dev"), sizes)

        def choose_split(file: SourceFile, group: str) -> str:
            if file.split == "test":
                return "test"
            return drawn.get(joined.get(group, group), "train")

        return choose_split

    def documents_obstacle(self, documents: Groups) -> str | None:
        """Why these documents of running text cannot fill the splits, if they cannot."""
        if None in documents and not self.document_splits and len(documents[None]) < len(SPLITS):
            count = len(documents[None])
            splits = "train, dev and test"
        elif "dev" not in documents and len(documents.get("train", ())) == 1:
            count = 1
            splits = "train and dev"
        else:
            return None
        holder = (
            "a row of its own" if self.in_memory else "a file of its own, or a line of JSON with its text"
        )
        return (
            f"{self.place} has too little running text in separate documents: {counted(count, 'document')} "
            f"cannot be split into {splits}. Give each document {holder}"
        )

    def _lacks_split(self, task: str, files: Sequence[SourceFile]) -> DprobeError:
        missing = "test" if any(file.split == "train" for file in files) else "train"
        cause = f"{self.place} has no {missing} examples of {task}."
        if self.in_memory:
            return DprobeError(
                f'{cause} Give {{"train": rows, "test": other_rows}}, or rows without splits to have them divided.'
            )
        known = {}
        for split in {file.split for file in files}:
            paths = [file.path for file in files if file.split == split]
            known[split] = shlex.quote(str(paths[0] if len(paths) == 1 else paths[0].parent))
        train = known.get("train") or known.get("dev", "FILE")
        test = known.get("test") or (known.get("dev", "FILE") if "train" in known else "FILE")
        for_testing = "\nWithout --train, it serves for --eval-data." if "test" in known else ""
        return DprobeError(
            f"{cause} Name the splits yourself, and then use --data NAME:\n"
            f"  dprobe data add NAME --train {train} --test {test}{for_testing}"
        )


def _joined_sizes(sizes: Mapping[str, int], joined: Mapping[str, str]) -> Counter[str]:
    totals = Counter[str]()
    for group, size in sizes.items():
        totals[joined.get(group, group)] += max(size, 1)
    return totals
