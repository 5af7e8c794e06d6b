"""Reading the files or rows of a corpus, each with the split that it belongs to."""

import shlex
from itertools import islice
from pathlib import Path

from discourse_probe.config.objects import Rows
from discourse_probe.config.reading import Reading
from discourse_probe.data.document_names import name_documents
from discourse_probe.data.formats import read_file, read_rows
from discourse_probe.data.formats.brat import is_brat, text_file_of
from discourse_probe.data.formats.contents import BUILT_TASKS, Contents, SourceFile, are_too_short
from discourse_probe.data.formats.layouts import Layouts
from discourse_probe.data.hidden_labels import drop_hidden_labels
from discourse_probe.data.paths import Files
from discourse_probe.data.splits import SPLIT_VALUES
from discourse_probe.errors import DprobeError
from discourse_probe.files.outputs import keep_as_data
from discourse_probe.files.remarks import Remarks
from discourse_probe.tasks import SPLITS


def read_sources(
    sources: Files | Rows, reading: Reading, remarks: Remarks, layouts: Layouts
) -> list[SourceFile]:
    """Read each source. Raw text is left out if any has labelled examples."""
    if isinstance(sources, Rows):
        files = _read_tables(sources, reading, remarks, layouts)
    else:
        files = []
        for path, split in with_or_without_brat(sources, remarks, layouts):
            files += _by_split(path, split, _read_or_twin(path, reading, remarks, layouts))
            if layouts.needs_answers:
                keep_as_data(path)
    if files and all(file.contents.obstacle for file in files):
        raise DprobeError(f"{files[0].contents.obstacle}.")
    has_labels = any(file.contents.examples or file.contents.hidden_rows for file in files)
    if not has_labels:
        if layouts.needs_answers:
            _check_running_text(files, remarks)
        return files
    noun = "table" if isinstance(sources, Rows) else "file"
    for file in files:
        if file.contents.raw:
            remarks.add("Left out {} of raw text beside the labelled ones", noun, file.path)
    files = [file for file in files if not file.contents.raw]
    drop_hidden_labels(files, reading.regression, remarks)
    name_documents(files, remarks)
    return files


def with_or_without_brat(sources: Files, remarks: Remarks, layouts: Layouts) -> Files:
    """brat's annotations read their own texts. Beside other data, they are read only if spans were asked for."""
    annotations = {path for path, _ in sources if is_brat(path)}
    texts = set(map(text_file_of, annotations))
    has_others = any(path not in annotations and path not in texts for path, _ in sources)
    if layouts.spans == "asked" or (layouts.spans == "recognised" and not has_others):
        return [(path, split) for path, split in sources if path not in texts]
    if layouts.spans == "recognised":
        remarks.add(
            "Left out {} of brat's annotations. --task span reads those", "file", count=len(annotations)
        )
    return [(path, split) for path, split in sources if path not in annotations]


def _check_running_text(files: list[SourceFile], remarks: Remarks) -> None:
    """Fail if rows that would serve as running text are more likely examples whose label was not found."""
    to_build = f"give --task {', '.join(BUILT_TASKS[:-1])} or {BUILT_TASKS[-1]}"
    tables = [file for file in files if file.contents.from_rows]
    texts = []
    for file in tables:
        column = file.contents.label_column
        if column:
            raise DprobeError(
                f"{file.path} has single texts with {column!r} beside them. To probe for that, add --column "
                f"{shlex.quote(f'label={column}')}. To ignore it and build examples from the texts, {to_build}."
            )
        if file.contents.documents:
            texts += [document.text for document in islice(file.contents.documents(), 200)]
            is_json = ".json" in file.path.name or ".ndjson" in file.path.name
            text = "Found no labels in {}, and took the texts for documents. --column label=NAME names the labels"
            remarks.add(text, "table", file.path, int(not is_json), warn=True)
    if are_too_short(texts):
        raise DprobeError(
            f"{tables[0].path} has no column of labels, and too little running text in a row for a document. Name the "
            f"labels with --column label=NAME. To build examples from the texts all the same, {to_build}."
        )


def _read_tables(tables: Rows, reading: Reading, remarks: Remarks, layouts: Layouts) -> list[SourceFile]:
    files = []
    for name, rows in tables.by_split.items():
        split = None
        if len(tables.by_split) > 1:
            split = SPLIT_VALUES.get((name or "").lower())
            if split not in SPLITS:
                remarks.add(
                    "Left out the rows of what is not train, dev or test", names=[str(name)], warn=True
                )
                continue
        place = Path(f"The {name} data" if name else "The data")
        files += _by_split(place, split, read_rows(place, rows, reading, remarks, layouts))
    return files


def _read_or_twin(path: Path, reading: Reading, remarks: Remarks, layouts: Layouts) -> Contents:
    """A file's contents. The .tok file beside a malformed .conllu file stands in for it."""
    try:
        return read_file(path, reading, remarks, layouts)
    except DprobeError as error:
        twin = path.with_suffix(".tok")
        if path.suffix != ".conllu" or not twin.is_file():
            raise
        contents = read_file(twin, reading, remarks, layouts)
        remarks.add(f"Read {twin} in place of {str(error).rstrip('.')}", warn=True)
        return contents


def _by_split(path: Path, split: str | None, contents: Contents) -> list[SourceFile]:
    """A file, or the parts that its split column makes of it."""
    if split or not contents.parts:
        return [SourceFile(path, split, contents)]
    for value in contents.parts:
        if SPLIT_VALUES.get(value.lower()) not in SPLITS:
            raise DprobeError(
                f"{path}: its split column has {value!r}, which is not train, dev or test. "
                f"Correct that, or rename the column to have the rows divided afresh."
            )
    return [SourceFile(path, SPLIT_VALUES[value.lower()], part) for value, part in contents.parts.items()]
