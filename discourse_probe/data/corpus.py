"""From some files to the examples of each task and split."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from discourse_probe.data.building.corpus import build
from discourse_probe.data.examples import Example
from discourse_probe.data.formats import read_file
from discourse_probe.data.formats.contents import BUILT_TASKS, Contents, Document
from discourse_probe.data.labels import tidy_labels
from discourse_probe.data.languages import guess_language
from discourse_probe.data.paths import SPLIT_WORDS, Files, task_by_path
from discourse_probe.data.remarks import Remarks
from discourse_probe.data.settings import Reading
from discourse_probe.data.splits import Splits, dev_tenth, group_of, split_by_hash
from discourse_probe.errors import DprobeError
from discourse_probe.tasks import SPLITS, TASKS


@dataclass(frozen=True)
class _File:
    path: Path
    split: str | None
    contents: Contents


class Corpus:
    """Reads the files at once, but for raw text. That is read as the examples are taken."""

    def __init__(
        self,
        files: Files,
        tasks: Sequence[str] = (),
        reading: Reading | None = None,
        document_splits: Mapping[str, str] | None = None,
    ) -> None:
        """``document_splits`` places the documents of files that have no split of their own."""
        self.remarks = Remarks()
        self._reading = reading or Reading()
        self._document_splits = document_splits
        self._place = files[0][0] if len(files) == 1 else files[0][0].parent
        read = [part for path, split in files for part in self._read(path, split)]
        if any(file.contents.examples for file in read):
            for file in (file for file in read if file.contents.raw):
                self.remarks.add("Left out {} of raw text beside the labelled ones", "file", file.path)
            read = [file for file in read if not file.contents.raw]
        self._texts = [file for file in read if file.contents.documents]
        self._held: dict[str, list[tuple[_File, list[Example]]]] = {}
        for file in read:
            for task, examples in file.contents.examples.items():
                self._held.setdefault(task_by_path(file.path, task), []).append((file, examples))
        held = [task for task in TASKS if task in self._held or (task in BUILT_TASKS and self._texts)]
        if not held:
            raise DprobeError(" ".join([f"{self._place} holds no examples.", *self.remarks.lines()]))
        self._sources = {task: source for task in tasks or held if (source := _source_of(task, held))}
        if not self._sources:
            raise DprobeError(
                f"{self._place} has no examples of {' or '.join(tasks)}, only of {', '.join(held)}."
            )
        self._asked = bool(tasks)

    @property
    def tasks(self) -> list[str]:
        return list(self._sources)

    @property
    def built_tasks(self) -> list[str]:
        """Those that come from running text. A corpus's own labels win over built ones."""
        return [task for task, source in self._sources.items() if source not in self._held]

    @cached_property
    def lang(self) -> str:
        if self._reading.lang:
            return self._reading.lang
        labelled = (
            text for parts in self._held.values() for _, own in parts for e in own for text in e.texts
        )
        running = (document.text for _, document in self._documents())
        lang = guess_language(
            " ".join(text[:2000] for text in islice(running if self._texts else labelled, 200))
        )
        if lang != "en":
            said = (
                f"The text looks like --lang {lang}" if lang else "Cannot tell the language; taking --lang en"
            )
            self.remarks.add(said, count=int(bool(lang or self.built_tasks)))
        return lang or "en"

    def examples(self) -> Iterator[tuple[str, str, Example]]:
        """Each example with its task and split."""
        for task, source in self._sources.items():
            if source in self._held:
                yield from (
                    (task, split, e) for split, own in self._labelled(task, source).items() for e in own
                )
        if built := {self._sources[task]: task for task in self.built_tasks}:
            names = (document.name for file, document in self._documents() if file.split == "train")
            place = self._placer(self.built_tasks[0], self._texts, names)
            documents = ((place(file, document.name), document) for file, document in self._documents())
            empty = dict.fromkeys(built)
            for source, split, example in build(
                documents, list(built), self.lang, self._reading, self.remarks
            ):
                empty.pop(source, None)
                yield built[source], split, example
            if empty and (self._asked or len(empty) == len(self._sources)):
                cause = f"{self._place} has too little running text for any example of {' or '.join(empty)}."
                raise DprobeError(" ".join([cause, *self.remarks.lines()]))
            for source in empty:
                self.remarks.add(f"There is too little running text for any example of {source}")
        self.remarks.report()

    def read(self) -> dict[str, Splits]:
        by_task: dict[str, Splits] = {}
        for task, split, example in self.examples():
            by_task.setdefault(task, {own: [] for own in SPLITS})[split].append(example)
        return {task: by_task[task] for task in self.tasks if task in by_task}

    def _read(self, path: Path, split: str | None) -> list[_File]:
        """A file, or the parts that its split column makes of it."""
        contents = read_file(path, self._reading, self.remarks)
        if split or not contents.parts:
            return [_File(path, split, contents)]
        if odd := [value for value in contents.parts if SPLIT_WORDS.get(value.lower()) not in SPLITS]:
            raise DprobeError(
                f"{path}: its split column has {odd[0]!r}, which is not train, dev or test. "
                f"Correct that, or rename the column to have the rows divided afresh."
            )
        return [_File(path, SPLIT_WORDS[value.lower()], part) for value, part in contents.parts.items()]

    def _documents(self) -> Iterator[tuple[_File, Document]]:
        for file in self._texts:
            assert file.contents.documents
            yield from ((file, document) for document in file.contents.documents())

    def _labelled(self, task: str, source: str) -> Splits:
        parts = self._held[source]
        files = [file for file, _ in parts]
        # A treebank's tasks get one dev split, so it is drawn from all that its files hold.
        same = [file for file in self._texts if file.split == "train" and file.contents.examples]
        names = [
            document.name
            for file in same
            if file.contents.documents
            for document in file.contents.documents()
        ]
        trained = self._train_split(task, files)
        groups = [*names, *(group_of(e) for file, own in parts if file.split == trained for e in own)]
        place = self._placer(task, files, groups)
        splits: Splits = {split: [] for split in SPLITS}
        for file, examples in parts:
            for example in examples:
                splits[place(file, group_of(example))].append(example)
        return tidy_labels(
            task, splits, all(file.contents.treebank for file in files), self._reading, self.remarks
        )

    def _train_split(self, task: str, files: Sequence[_File]) -> str:
        """Story Cloze has only val and test, and the paper trains on val."""
        return "dev" if task == "cloze" and {file.split for file in files} == {"dev", "test"} else "train"

    def _placer(
        self, task: str, files: Sequence[_File], groups: Iterable[str]
    ) -> Callable[[_File, str], str]:
        """A function from a file and a document to a split. ``groups`` are the training documents."""
        given = {file.split for file in files}
        if None in given and (known := self._document_splits):
            return lambda file, group: file.split or known[group]
        if None in given:
            self.remarks.add("The files have no splits; dividing them 80/10/10")
            return lambda file, group: file.split or split_by_hash(group)
        trained = self._train_split(task, files)
        if trained not in given or "test" not in given:
            raise self._lacks_split(task, files)
        if given >= set(SPLITS):
            return lambda file, _: file.split or "train"
        self.remarks.add(
            "There is no dev split; cutting a tenth from train"
            if trained == "train"
            else "Dividing val into train and dev, nine to one"
        )
        dev = dev_tenth(groups)
        return lambda file, group: "test" if file.split == "test" else "dev" if group in dev else "train"

    def _lacks_split(self, task: str, files: Sequence[_File]) -> DprobeError:
        known = {}
        for split in {file.split for file in files}:
            paths = [file.path for file in files if file.split == split]
            known[split] = shlex.quote(str(paths[0] if len(paths) == 1 else paths[0].parent))
        train = known.get("train") or known.get("dev", "FILE")
        test = known.get("test") or (known.get("dev", "FILE") if "train" in known else "FILE")
        return DprobeError(
            f"{self._place} has no {'test' if 'train' in known else 'train'} examples of {task}. Name the splits "
            f"yourself, and then use --data NAME:\n  dprobe data add NAME --train {train} --test {test}"
        )


def _source_of(task: str, held: Sequence[str]) -> str | None:
    """Which of the tasks that the files hold answers to ``task``. Plain pairs and choices take any name."""
    shape = TASKS[task].shape
    alike = [name for name in held if TASKS[name].shape == shape]
    if task in alike:
        return task
    if shape in alike:
        return shape
    return alike[0] if len(alike) == 1 and task == shape else None
