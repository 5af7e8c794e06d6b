"""Reading one file, whatever its format."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from discourse_probe.data.decoding import read_text
from discourse_probe.data.examples import Example, Pair
from discourse_probe.data.json_files import is_json, read_json
from discourse_probe.data.layouts import nuclearity
from discourse_probe.data.tables import read_table
from discourse_probe.errors import DprobeError
from discourse_probe.notices import counted, log
from discourse_probe.tasks import TASKS

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
SUFFIXES = (*_JSON_SUFFIXES, ".csv", ".tsv", ".txt")

# The authors' repository keeps the connective task under this name, in files that do not say what they are.
_FOLDER_TASKS = {"dissent": "connective"}


def read_file(path: Path) -> dict[str, list[Example]]:
    """The examples of each task that a file holds."""
    text = read_text(path)
    reader = read_json if path.suffix.lower() in _JSON_SUFFIXES or is_json(text) else read_table
    by_task: dict[str, list[Example]] = {}
    blanked: Counter[str] = Counter()
    for task, example in reader(path, text):
        if any(map(_is_blanked, example.texts)):
            blanked[task] += 1
        else:
            by_task.setdefault(task, []).append(example)
    if not by_task and blanked:
        raise DprobeError(f"{path}: all its text is blanked with underscores. Restore the text first.")
    if not by_task:
        raise DprobeError(f"{path} holds no examples.")
    if blanked:
        log.warning(f"{path}: skipped {counted(max(blanked.values()), 'row')} blanked with underscores.")
    return by_task


def task_by_folder(path: Path, task: str) -> str:
    """The task of a file of plain pairs or choices, where a folder above it names one of that shape."""
    if task != TASKS[task].shape:
        return task
    for folder in path.resolve().parents[:3]:
        named = _FOLDER_TASKS.get(folder.name, folder.name)
        if named in TASKS and TASKS[named].shape == task:
            return named
    return task


def as_task(task: str, examples: list[Example]) -> list[Example]:
    """Examples with their labels spelled as the task spells them."""
    if task != "nuclearity":
        return examples
    return [replace(e, label=nuclearity(e.label)) for e in examples if isinstance(e, Pair)]


def _is_blanked(text: str) -> bool:
    """Corpora that may not be passed on are shipped with an underscore for each character."""
    return "_" in text and not text.replace("<*>", "").replace("_", "").strip()
