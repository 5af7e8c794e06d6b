"""Reading test data as the commands do."""

from pathlib import Path

from discourse_probe.config.reading import Reading
from discourse_probe.data.corpus import Corpus
from discourse_probe.data.paths import find_files


def read(content, name="data.csv", **options):
    """The examples of one file by task, in the file's order, without those built from its running text."""
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_saved(Path(name), **options)


def read_saved(path, **options):
    corpus = Corpus([(path, None)], (), Reading(**options), document_splits=AllInTrain(any="train"))
    if not corpus.labelled_tasks:
        return {task: splits["train"] for task, splits in corpus.read().items()}
    examples = {task: corpus.labelled(task)["train"] for task in corpus.labelled_tasks}
    corpus.remarks.report()
    return examples


class AllInTrain(dict):
    def __missing__(self, document):
        return "train"


def read_path(path, *tasks, **options):
    return Corpus(find_files([Path(path)]), tasks, Reading(**options)).read()


def sizes(by_task):
    return {task: [len(rows) for rows in splits.values()] for task, splits in by_task.items()}
