"""The examples of a file, a folder, some rows or a dataset's split, as a saved probe needs them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from discourse_probe.config.objects import Rows
from discourse_probe.config.options import Options
from discourse_probe.data.formats import read_file, read_rows
from discourse_probe.data.formats.contents import Contents
from discourse_probe.data.formats.layouts import Layouts, unlabelled_layouts
from discourse_probe.data.paths import find_files
from discourse_probe.data.source_files import with_or_without_brat
from discourse_probe.errors import DprobeError, unknown
from discourse_probe.files.names import readable
from discourse_probe.files.remarks import Remarks
from discourse_probe.store.naming import is_named
from discourse_probe.store.saved_probes import SavedProbe
from discourse_probe.store.sources import read_data
from discourse_probe.tasks import SPLITS, shape_of
from discourse_probe.tasks.attributes import with_attributes
from discourse_probe.tasks.examples import Attributes, Example

Text = TypeVar("Text")


@dataclass(frozen=True)
class Source:
    """What the user gave to be predicted."""

    data: str | Rows
    split: str | None
    """With a split, the data is read as ``--data`` is."""
    options: Options

    def __post_init__(self) -> None:
        if self.split is not None and self.split not in SPLITS:
            raise unknown("split", self.split, SPLITS)
        if self.options.folders.cache and not self.split:
            raise DprobeError(
                "--cache only says where a dataset is. Give its --split too, or leave --cache out."
            )

    def __str__(self) -> str:
        name = "The data" if isinstance(self.data, Rows) else str(Path(self.data))
        return f"{name} ({self.split})" if self.split else name

    def contents(self, task: str, layouts: Layouts) -> Iterator[tuple[Contents, Attributes]]:
        """What each file holds, with the attribute that tells the files of a folder apart."""
        reading, remarks = self.options.reading, Remarks()
        if self.split:
            for dataset in read_data(self.data, [task], self.options.cache, reading, needs_train=False):
                yield Contents({dataset.shape.task: dataset.splits.get(self.split, [])}), {}
        elif isinstance(self.data, Rows):
            rows = [row for part in self.data.by_split.values() for row in part]
            yield read_rows(Path(str(self)), rows, reading, remarks, layouts), {}
        else:
            path = Path(self.data).expanduser()
            if not path.exists() and is_named(self.data, self.options.cache):
                raise DprobeError(
                    f"{self.data} is a dataset. Say which part of it with --split, such as test."
                )
            files = find_files([], {"test": [path]})  # as one split, whatever the files' names say
            for file, _ in with_or_without_brat(files, remarks, layouts):
                attributes = {"file": readable(str(file.relative_to(path)))} if path.is_dir() else {}
                contents = read_file(file, reading, remarks, layouts)
                for further in contents.further:
                    contents.extend(further.read() if task in further.tasks else {})
                yield contents, attributes
        remarks.report()


def read_all(
    source: Source, task: str, layouts: Layouts, texts_in: Callable[[Contents], Sequence[Text]]
) -> list[tuple[Text, Attributes]]:
    """The texts of every file, each with the attributes of its file."""
    texts, remarks = list[tuple[Text, Attributes]](), Remarks()
    for contents, attributes in source.contents(task, layouts):
        in_file = texts_in(contents)
        texts += [(text, attributes) for text in in_file]
        if attributes and not in_file and (contents.examples or contents.documents):
            remarks.add(f"Skipped {{}} without texts for {task}", "file", Path(attributes["file"]), warn=True)
    if not texts:
        raise DprobeError(f"{source} has no texts for {task}. {layouts.expected}.")
    remarks.report()
    return texts


def read_examples(source: Source, saved: SavedProbe) -> list[Example]:
    """The examples of a probe's task, or else of another task with its shape."""
    shape, task = saved.shape, saved.entry.task

    def examples_in(contents: Contents) -> list[Example]:
        alike = [contents.examples[name] for name in contents.examples if shape_of(name).task == shape.task]
        return contents.examples.get(task) or next(iter(alike), [])

    examples = read_all(source, task, unlabelled_layouts(shape), examples_in)
    return [with_attributes(example, attributes) for example, attributes in examples]
