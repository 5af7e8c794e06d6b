"""Reading the tasks that files have besides their main ones: a tree's dependencies, and the mentions in CoNLL-U."""

from collections.abc import Mapping, Sequence

from discourse_probe.data.formats.contents import FurtherTasks, SourceFile
from discourse_probe.errors import DprobeError
from discourse_probe.files.remarks import Remarks
from discourse_probe.tasks import BUILT_IN_TASKS
from discourse_probe.tasks.examples import Example
from discourse_probe.tasks.shape import Shape

FileExamples = dict[str, list[tuple[SourceFile, list[Example]]]]
"""For each task, the files that have it, each with its examples."""


def named_further_tasks(
    files: Sequence[SourceFile], asked: Sequence[str], shapes: Mapping[str, Shape]
) -> FileExamples:
    """The further tasks that may serve as those ``asked`` for. A plain or registered one takes any of its shape."""
    plain = {shapes[task].task for task in asked if task == shapes[task].task or task not in BUILT_IN_TASKS}
    wanted = {task for task in BUILT_IN_TASKS if task in asked or shapes[task].task in plain}
    by_task: FileExamples = {}
    for file, further in _offers(files, is_last_resort=False):
        if wanted.intersection(further.tasks):
            _add(by_task, file, further)
    had = {*by_task, *(task for file in files for task in file.contents.examples)}
    for file, further in _offers(files, is_last_resort=True):
        if had.isdisjoint(further.tasks) and set(asked).intersection(further.tasks):
            file.contents.has_companions = True
            _add(by_task, file, further)
    return by_task


def usable_further_tasks(files: Sequence[SourceFile], remarks: Remarks) -> FileExamples:
    """All further tasks, but for those that are malformed or lack a split. Nobody has asked for them."""
    by_task: FileExamples = {}
    malformed: set[str] = set()
    for file, further in _offers(files, is_last_resort=False):
        try:
            if malformed.isdisjoint(further.tasks):
                _add(by_task, file, further)
        except DprobeError as error:
            malformed.update(further.tasks)
            remarks.add(f"Read no {' or '.join(further.tasks)}. {str(error).rstrip('.')}", warn=True)
    splits = {file.split for file in files if file.contents.further or file.contents.documents}
    usable = {}
    for task, parts in by_task.items():
        lacking = sorted(filter(None, splits - {file.split for file, _ in parts}))
        if lacking and task not in malformed:
            remarks.add(f"Left out {task}, of which {' and '.join(lacking)} would have no examples")
        elif task not in malformed:
            usable[task] = parts
    return usable


def _offers(files: Sequence[SourceFile], is_last_resort: bool) -> list[tuple[SourceFile, FurtherTasks]]:
    offers = [(file, further) for file in files for further in file.contents.further]
    return [(file, further) for file, further in offers if further.is_last_resort == is_last_resort]


def _add(by_task: FileExamples, file: SourceFile, further: FurtherTasks) -> None:
    for task, examples in further.read().items():
        by_task.setdefault(task, []).append((file, examples))
