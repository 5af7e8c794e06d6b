"""From some files to the examples of each task and split."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

from discourse_probe.config.objects import Rows
from discourse_probe.config.reading import Reading
from discourse_probe.data.assigning import Groups, SplitAssigner
from discourse_probe.data.balancing import size_of
from discourse_probe.data.building.builders import build
from discourse_probe.data.building.markers import markers_obstacle
from discourse_probe.data.contrast_files import contrast_splits
from discourse_probe.data.copies import inseparable_groups, without_stray_copies
from discourse_probe.data.formats.contents import BUILT_TASKS, Document, SourceFile
from discourse_probe.data.formats.layouts import Layouts, labelled_layouts
from discourse_probe.data.formats.relation_attributes import genre_attributes
from discourse_probe.data.formats.token_files import RESTORED
from discourse_probe.data.further_tasks import FileExamples, named_further_tasks, usable_further_tasks
from discourse_probe.data.label_maps import ORIGINAL, LabelMap
from discourse_probe.data.labels import tidy_labels
from discourse_probe.data.languages import guess_language
from discourse_probe.data.paths import Files, task_by_path
from discourse_probe.data.source_files import read_sources
from discourse_probe.data.splits import group_of
from discourse_probe.errors import DprobeError
from discourse_probe.files.remarks import Remarks
from discourse_probe.tasks import BUILT_IN_TASKS, CONTRAST, SPLITS, TASKS, check_tasks, get_shape, shape_of
from discourse_probe.tasks.attributes import with_attributes
from discourse_probe.tasks.examples import Attributes, Example, Splits
from discourse_probe.tasks.fields import Malformed
from discourse_probe.tasks.link_examples import LinkReader
from discourse_probe.tasks.shape import Shape


class Corpus:
    """The tasks that some files or rows hold, or that can be built from their running text.

    It reads the files at once, but for raw text. That is read as the examples are taken.
    """

    def __init__(
        self,
        sources: Files | Rows,
        tasks: Sequence[str] = (),
        reading: Reading | None = None,
        document_splits: Mapping[str, str] | None = None,
        stored_shapes: Mapping[str, Shape] | None = None,
        *,
        labels: LabelMap | None = None,
        needs_train: bool = True,
    ) -> None:
        """Read the sources, and settle which tasks they give.

        ``document_splits`` places the documents of files that have no split of their own.
        ``stored_shapes`` has the shapes of tasks that another program registered. ``labels`` relabels the
        tasks that it applies to. Without ``needs_train``, a test split is enough.
        """
        self.remarks = Remarks()
        self._reading = reading or Reading()
        self._place = Path("The data")
        if not isinstance(sources, Rows):
            first_path, _ = sources[0]
            self._place = first_path if len(sources) == 1 else first_path.parent
        self._labels = labels
        self._split_by_row: set[str] = set()
        """The tasks read so far whose test split was drawn with no documents to go by."""
        in_memory = isinstance(sources, Rows)
        self._assigner = SplitAssigner(self._place, document_splits, self.remarks, in_memory, needs_train)
        self._shapes = {**(stored_shapes or {}), **{task: shape_of(task) for task in TASKS}}
        check_tasks(tasks, self._shapes)
        tasks = tasks or ([CONTRAST] if self._reading.is_for_contrasts else ())
        files = read_sources(sources, self._reading, self.remarks, self._layouts_for(tasks))
        if self._reading.restore_spaces and not self.remarks.has(RESTORED):
            raise DprobeError(
                f"--restore-spaces has no effect on {self._place}: it needs CoNLL-U with the same text and "
                f"SpaceAfter=No, beside the files or in a folder dep above them."
            )
        self._text_files = [file for file in files if file.contents.documents]
        self._main: FileExamples = {}
        """The examples of the files' main tasks, which alone decide how documents are split."""
        for file in files:
            for task, examples in file.contents.examples.items():
                named = task if isinstance(sources, Rows) else task_by_path(file.path, task)
                self._main.setdefault(named, []).append((file, examples))
        self._labelled = {task: list(parts) for task, parts in self._main.items()}
        """The labelled examples of each file, by the task that the file gives them."""
        further = (
            named_further_tasks(files, tasks, self._shapes)
            if tasks
            else usable_further_tasks(files, self.remarks)
        )
        for task, parts in further.items():
            self._labelled.setdefault(task, []).extend(parts)
        self.has_companions = any(file.contents.has_companions for file in files)
        self._source_tasks = self._find_source_tasks(tasks, files)
        self._asked = bool(tasks)
        self.remarks.drop_other_tasks([*self._source_tasks.values()] if tasks else TASKS)
        self._check_regression()
        self._leave_out_unbuildable()

    def _layouts_for(self, tasks: Sequence[str]) -> Layouts:
        only_built = bool(tasks) and set(tasks) <= set(BUILT_TASKS)
        layouts = labelled_layouts(self._reading.regression, as_running_text=only_built)
        contrasts = [task for task in tasks if not self._shapes[task].reading.is_trained_on]
        if self._reading.is_for_contrasts and not contrasts:
            raise DprobeError(
                f"--regions, --target, --expect and columns such as item or good are for a contrast, and have no "
                f"effect on {' or '.join(tasks)}. Leave them out, or give --task {CONTRAST}."
            )
        if contrasts and (self._reading.is_for_contrasts or len(contrasts) == len(tasks)):
            return replace(layouts, contrasts="only", spans="never")
        are_span_tasks = [self._shapes[task].task == "span" for task in tasks]
        if tasks and all(are_span_tasks):
            expected = f"{layouts.expected}. Marked spans need text, label, and spans or start and end"
            return replace(layouts, spans="asked", expected=expected)
        return replace(layouts, spans="never") if tasks and not any(are_span_tasks) else layouts

    def dataset_fields(self, task: str) -> dict[str, Any]:
        """What a dataset records of how a task's examples were read. Ask once they have been."""
        plain = self._shape_of_examples(task)
        shape = get_shape(plain.regression) if self._reading.regression and plain.regression else plain
        files = [file for file, _ in self._labelled.get(self._source_tasks[task], ())] or self._text_files
        drawn_dev = shape.reading.is_trained_on and "dev" in self._assigner.drawn_splits(files)
        return {"shape_name": shape.name, "split_by_row": task in self._split_by_row, "drawn_dev": drawn_dev}

    def _shape_of_examples(self, task: str) -> Shape:
        """A task's shape, or the variant of it that its examples take."""
        shape, parts = shape_of(self._shapes[task].task), self._labelled.get(self._source_tasks[task], ())
        try:
            name = shape.reading.shape_name_for(chain.from_iterable(examples for _, examples in parts))
        except Malformed as error:
            raise DprobeError(f"{self._place}: {error}.") from None
        return get_shape(name) if name else shape

    def label_map_for(self, task: str) -> LabelMap | None:
        """The map that a task's examples get."""
        parts = self._labelled.get(self._source_tasks[task], ())
        examples = chain.from_iterable(file_examples for _, file_examples in parts)
        applies = self._labels and self._labels.name != ORIGINAL and self._labels.applies_to(task, examples)
        return self._labels if applies else None

    @property
    def tasks(self) -> list[str]:
        return list(self._source_tasks)

    @property
    def built_tasks(self) -> list[str]:
        """The tasks that come from running text. A corpus's own labels win over built ones."""
        return [task for task, source in self._source_tasks.items() if source not in self._labelled]

    @property
    def labelled_tasks(self) -> list[str]:
        return [task for task, source in self._source_tasks.items() if source in self._labelled]

    @property
    def lang(self) -> str:
        return self._known_lang or "en"

    @cached_property
    def _known_lang(self) -> str | None:
        if self._reading.lang:
            return self._reading.lang
        lang = guess_language(" ".join(text[:2000] for text in islice(self._texts_to_tell_language(), 200)))
        if lang not in ("en", None):
            self.remarks.add(f"The text looks like --lang {lang}")
        elif not lang and self.built_tasks:
            self.remarks.add("Cannot tell the language; splitting sentences as for --lang en")
        return lang

    def _texts_to_tell_language(self) -> Iterator[str]:
        if self._text_files:
            yield from (document.text for _, document in self._documents())
            return
        for _, examples in chain.from_iterable(self._labelled.values()):
            for texts, _ in groupby(example.whole_texts for example in examples):
                yield from texts

    def examples(self) -> Iterator[tuple[str, str, Example]]:
        """Each example with its task and split."""
        for task in self.labelled_tasks:
            for split, examples in self.labelled(task).items():
                yield from ((task, split, example) for example in examples)
        if self.built_tasks:
            yield from self._built_examples()
        self.remarks.report()

    def _built_examples(self) -> Iterator[tuple[str, str, Example]]:
        task_by_source = {self._source_tasks[task]: task for task in self.built_tasks}
        files = self._text_files
        choose_split = self._assigner.assign(self.built_tasks[0], files, self._document_sizes, self._joined)
        attributes: dict[str | None, Attributes] = {}

        def documents() -> Iterator[tuple[str, Document]]:
            for file, document in self._documents():
                if document.attributes:
                    attributes[document.name] = document.attributes
                yield choose_split(file, document.name), document

        empty = dict.fromkeys(task_by_source)
        built = build(documents(), list(task_by_source), self.lang, self._reading, self.remarks)
        for source, split, example in built:
            empty.pop(source, None)
            document_attributes = {**genre_attributes(example.doc), **attributes.get(example.doc, {})}
            yield task_by_source[source], split, with_attributes(example, document_attributes)
        if empty and (self._asked or len(empty) == len(self._source_tasks)):
            cause = f"{self._place} has too little running text for any example of {' or '.join(empty)}."
            raise DprobeError(" ".join([cause, *self.remarks.lines()]))
        for source in empty:
            self.remarks.add(f"There is too little running text for any example of {source}")

    def read(self) -> dict[str, Splits]:
        """All the examples, by task and split."""
        by_task: dict[str, Splits] = {}
        for task, split, example in self.examples():
            by_task.setdefault(task, {name: [] for name in SPLITS})[split].append(example)
        return {task: by_task[task] for task in self.tasks if task in by_task}

    def _find_source_tasks(self, tasks: Sequence[str], files: Sequence[SourceFile]) -> dict[str, str]:
        """For each task that is wanted, or else for each that there is, the task in the files that serves as it."""
        available = [
            task for task in TASKS if task in self._labelled or (task in BUILT_TASKS and self._text_files)
        ]
        if not available:
            raise DprobeError(" ".join([f"{self._place} holds no examples.", *self.remarks.lines()]))
        sources = {}
        for task in tasks or available:
            plain = self._shapes[task].task
            alike = [name for name in available if self._shapes[name].task == plain]
            # Plain pairs take the name of any task of pairs, and one task of pairs serves as plain ones.
            if task in alike or plain in alike:
                sources[task] = task if task in alike else plain
            elif len(alike) == 1 and (task == plain or task not in BUILT_IN_TASKS):
                sources[task] = alike[0]
        if not sources:
            causes = self.remarks.lines() if self.has_companions else []
            listed = ", ".join(dict.fromkeys([*available, *usable_further_tasks(files, Remarks())]))
            lacking = f"{self._place} has no examples of {' or '.join(tasks)}, only of {listed}."
            raise DprobeError(" ".join([lacking, *causes]))
        return sources

    def _check_regression(self) -> None:
        if not self._reading.regression:
            return
        for task, source in self._source_tasks.items():
            first_examples = [examples[0] for _, examples in self._labelled.get(source, ())]
            has_classes = any(example.classes for example in first_examples)
            if not first_examples or has_classes or not self._shapes[task].regression:
                raise DprobeError(
                    f"--regression does not apply to {task} in {self._place}. It takes a table or JSON of "
                    f"texts, pairs or spans, with a number for each."
                )

    def _documents(self) -> Iterator[tuple[SourceFile, Document]]:
        for file in self._text_files:
            assert file.contents.documents
            yield from ((file, document) for document in file.contents.documents())

    @cached_property
    def _document_sizes(self) -> Groups:
        """A document of a treebank counts for its examples, and one of raw text for its characters."""
        sizes: Groups = {}
        for file, document in self._documents():
            size = self._treebank_sizes[document.name] if file.contents.examples else len(document.text)
            sizes.setdefault(file.split, {})[document.name] = size
        return sizes

    @cached_property
    def _treebank_sizes(self) -> Counter[str]:
        """The size of each group in all tasks together, so that a treebank's tasks are balanced alike."""
        return _group_sizes(list(chain(*self._main.values())))

    def _leave_out_unbuildable(self) -> None:
        """Drop the tasks that cannot be built, before any sentence is split. One that was asked for fails."""
        if not self.built_tasks:
            return
        tasks = self.built_tasks
        cause = self._assigner.documents_obstacle(self._document_sizes)
        if not cause and "connective" in [self._source_tasks[task] for task in tasks]:
            cause = markers_obstacle(self._known_lang, self._reading.markers)
            tasks = [task for task in tasks if self._source_tasks[task] == "connective"]
        if not cause:
            return
        if self._asked or len(tasks) == len(self._source_tasks):
            raise DprobeError(f"{cause}.")
        self.remarks.add(f"Built no examples of {', '.join(tasks)}. {cause}", warn=True)
        for task in tasks:
            del self._source_tasks[task]

    @cached_property
    def _joined(self) -> dict[str, str]:
        """The groups that go with another, since they share an example or candidates, in any of the tasks."""
        drawn: list[Example] = []
        for parts in self._main.values():
            is_drawn = self._assigner.drawn_splits([file for file, _ in parts])
            for file, examples in parts:
                if is_drawn and file.split != "test":
                    drawn += examples
        return inseparable_groups(drawn, list(map(group_of, drawn)), len(SPLITS))

    def _checked_draw(self, task: str, splits: Splits, drawn: Sequence[str]) -> Splits:
        """Leave out the copies that joining their documents has not brought into one of the ``drawn`` splits."""
        if "test" in drawn and not all(example.doc for example in chain(*splits.values())):
            self._split_by_row.add(task)
        kept = without_stray_copies(splits, drawn)
        count = sum(len(splits[split]) - len(kept[split]) for split in drawn)
        text = f"Left out {{}} of {task} with a copy in a document of another split"
        self.remarks.add(text, "example", count=count, warn=True)
        return kept

    def labelled(self, task: str) -> Splits:
        """The examples of a task that the files have labels for."""
        parts = self._labelled[self._source_tasks[task]]
        if not self._shapes[task].reading.is_trained_on:
            return contrast_splits(parts, self._reading.expect or (), self.remarks)
        files = [file for file, _ in parts]
        # A treebank's tasks get the same splits, so those are drawn from all that its files hold.
        treebank_files = [file for file in self._text_files if file.contents.examples]
        sizes = self._treebank_sizes if treebank_files else _group_sizes(parts)
        names = [(file, list(map(group_of, examples))) for file, examples in parts]
        for file in treebank_files:
            assert file.contents.documents
            names.append((file, [document.name for document in file.contents.documents()]))
        groups: Groups = {}
        for file, names_in_file in names:
            groups.setdefault(file.split, {}).update({name: sizes[name] for name in names_in_file})
        if not treebank_files and all(file.contents.documents for file in files):
            groups = self._document_sizes  # as for the tasks that are built from their text
        choose_split = self._assigner.assign(task, files, groups, self._joined)
        splits: Splits = {split: [] for split in SPLITS}
        for file, examples in parts:
            for example in examples:
                split = choose_split(file, group_of(example))
                splits[split].append(with_attributes(example, genre_attributes(example.doc)))
        splits = self._checked_draw(task, splits, self._assigner.drawn_splits(files))
        if isinstance(reader := self._shapes[task].reading, LinkReader):
            try:
                splits = reader.for_task(task, splits)
            except Malformed as error:
                raise DprobeError(f"{self._place}: {error}.") from None
        if self._reading.regression:
            return splits
        treebank = all(file.contents.treebank for file in files)
        splits = tidy_labels(task, splits, treebank, self._reading, self.remarks)
        labels = self.label_map_for(task)
        return self._relabelled(task, splits, labels) if labels else splits

    def _relabelled(self, task: str, splits: Splits, labels: LabelMap) -> Splits:
        for note in labels.notes(chain(*splits.values())):
            self.remarks.add(note.removesuffix("."), warn=True)
        left_out = sum(map(labels.leaves_out, chain(*splits.values())))
        if left_out:
            total = sum(map(len, splits.values()))
            self.remarks.add(
                f"All {total:,} examples of {task} are stored, and a probe gets {total - left_out:,}"
            )
        return {split: list(map(labels.relabelled, examples)) for split, examples in splits.items()}


def _group_sizes(parts: Sequence[tuple[SourceFile, list[Example]]]) -> Counter[str]:
    sizes = Counter[str]()
    for _, examples in parts:
        for example in examples:
            sizes[group_of(example)] += size_of(example)
    return sizes
