"""A table of surprisals: a row for each word of a text, or for each target in its context."""

import math
import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

from discourse_probe.config.objects import Row
from discourse_probe.config.options import Options
from discourse_probe.errors import DprobeError, unknown
from discourse_probe.extraction.pipeline import model_specs, resolve_checkpoints
from discourse_probe.likelihood.requests import Request, Scoring, running_text
from discourse_probe.likelihood.scorer import Scorer
from discourse_probe.log import counted, log
from discourse_probe.store.logprobs import TokenScores
from discourse_probe.tasks.fields import MISSING_MARKS
from discourse_probe.tasks.spacing import separator

_LAYOUTS = {"target": ("target", "context", "after"), "word": ("word", "doc"), "text": ("text",)}
"""The fields of each kind of table. The first kind that fits is taken."""
FIELDS = [field for fields in _LAYOUTS.values() for field in fields]
_NEW_COLUMNS = ("surprisal", "surprisal_plain", "context_tokens")


@dataclass(frozen=True)
class _Question:
    """A request, and the rows of the output that it answers."""

    request: Request
    rows: list[Row]
    word_ends: list[int]
    """Where each row's word ends in the target, but for the last row's."""


def surprisal_table(rows: Sequence[Row], columns: Mapping[str, str], options: Options) -> list[Row]:
    """``columns`` has the user's names for some of the ``FIELDS``."""
    if not rows:
        raise DprobeError("There are no rows to score. A table needs a header, and rows below it.")
    layout, columns = _find_layout(rows, columns)
    if options.features.chat and "context" not in columns:
        raise DprobeError("--chat needs rows with a context, the user's turn, and a target, the answer.")
    table = _with_room_for(rows, [*_NEW_COLUMNS, *(["word"] if layout == "text" else [])])
    questions = {"target": _targets, "word": _documents, "text": _texts}[layout](rows, table, columns)
    scores = _scorer(options).score([question.request for question in questions])
    unit = math.log(2) if options.likelihood.bits else 1.0
    for question, token_scores in zip(questions, scores, strict=True):
        token_ends = list(accumulate(token_scores.ends, max))
        borders = [0, *(bisect_left(token_ends, end + 1) for end in question.word_ends), len(token_ends)]
        for row, start, stop in zip(question.rows, borders, borders[1:], strict=False):
            row.update(zip(_NEW_COLUMNS, _measures(token_scores, start, stop, unit), strict=True))
    if layout == "text":
        table = [row for question in questions for row in question.rows]
    if empty := sum(row["surprisal"] is None for row in table):
        cause = "the model has no token of their own for them, or does not know one of their characters"
        if options.likelihood.no_bos:
            cause = f"nothing predicts a text's first token under --no-bos, or {cause}"
        log.warning(f"Left {counted(empty, 'row')} without a surprisal: {cause}.")
    return table


def _measures(scores: TokenScores, start: int, stop: int, unit: float) -> tuple[float | None, ...]:
    """The ``_NEW_COLUMNS`` for a run of tokens."""
    logprobs = [logprob for logprob in scores.logprobs[start:stop] if logprob is not None]
    context_tokens = scores.context_tokens[start] if start < stop else None
    has_unknown = bisect_left(scores.unknown, start) < bisect_left(scores.unknown, stop)
    if not logprobs or len(logprobs) < stop - start or has_unknown:
        return None, None, context_tokens
    plain = -math.fsum(logprobs)
    return (plain + scores.boundaries[start] - scores.boundaries[stop]) / unit, plain / unit, context_tokens


def _scorer(options: Options) -> Scorer:
    models, cache = options.models, options.cache
    specs = model_specs(models)
    if len(specs) != 1:
        raise DprobeError("Give one model or checkpoint. To compare several, make a table with each.")
    scoring = Scoring.of(options)
    model, tokenizer = resolve_checkpoints(specs[0], models, cache)
    return Scorer(model, tokenizer, scoring, cache, options.compute)


def _find_layout(rows: Sequence[Row], named: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """The kind of table, and the column of each of its fields that it has."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    for name in named.values():
        if name not in names:
            raise unknown("column", name, names)
    # Of Word and word, the second sorts last and so is taken.
    available = {name.lower(): name for name in sorted(names) if name not in named.values()} | dict(named)
    for layout, fields in _LAYOUTS.items():
        required = fields[:1] if layout == "target" else fields
        if set(required) <= available.keys() and named.keys() <= set(fields):
            columns = {field: available[field] for field in fields if field in available}
            unread = [available[field] for field in FIELDS if field in available and field not in fields]
            if set(unread) - {available.get("doc")}:
                log.warning(
                    f"The model reads only {', '.join(columns.values())}, and not {', '.join(unread)}."
                )
            elif list(columns) == ["target"]:
                log.info("There is no column context, so each target is read alone.")
            return layout, columns
    raise DprobeError(
        f"The rows need the column text; or doc and word; or target, perhaps with context and after. They have: "
        f"{', '.join(names)[:200]}. Name yours for one of these three, as in --column text=sentence."
    )


def _with_room_for(rows: Sequence[Row], new_columns: Sequence[str]) -> list[Row]:
    """Copies of the rows, in which a column with one of the new names has another."""
    names = {name for row in rows for name in row}
    renamed = {}
    for name in filter(names.__contains__, new_columns):
        renamed[name] = f"{name}_input"
        while renamed[name] in names:
            renamed[name] += "_input"
        log.warning(f"The rows have a column {name} already. It is kept as {renamed[name]}.")
    return [{renamed.get(name, name): value for name, value in row.items()} for row in rows]


def _targets(rows: Sequence[Row], table: Sequence[Row], columns: Mapping[str, str]) -> list[_Question]:
    questions = []
    for index, row in enumerate(table):
        context = _cell(rows, index, columns.get("context"), may_be_empty=True)
        after = _cell(rows, index, columns.get("after"), may_be_empty=True)
        questions.append(_Question(Request(context, _cell(rows, index, columns["target"]), after), [row], []))
    return questions


def _documents(rows: Sequence[Row], table: Sequence[Row], columns: Mapping[str, str]) -> list[_Question]:
    by_document: dict[str, list[int]] = {}
    for index in range(len(rows)):
        by_document.setdefault(_cell(rows, index, columns["doc"]).strip(), []).append(index)
    questions = []
    for indices in by_document.values():
        text, ends = running_text([_cell(rows, index, columns["word"]).strip() for index in indices])
        questions.append(_Question(Request("", text), [table[index] for index in indices], ends[:-1]))
    return questions


def _texts(rows: Sequence[Row], table: Sequence[Row], columns: Mapping[str, str]) -> list[_Question]:
    questions, unspaced = [], 0
    for index, row in enumerate(table):
        text = _cell(rows, index, columns["text"])
        words = list(re.finditer(r"\S+", text))
        word_rows = [{**row, "word": word[0]} for word in words]
        questions.append(_Question(Request("", text), word_rows, [word.end() for word in words[:-1]]))
        unspaced += not separator([text])
    if unspaced:
        log.warning(
            f"Words are parted at spaces, and the language of {counted(unspaced, 'text')} has none. Give rows "
            f"with doc and word."
        )
    return questions


def _cell(rows: Sequence[Row], index: int, column: str | None, may_be_empty: bool = False) -> str:
    value = None if column is None else rows[index].get(column)
    if isinstance(value, list | dict):
        raise DprobeError(f"Row {index + 1} has a list or an object as its {column}. Give one text.")
    text = "" if value is None else str(value)
    if not (may_be_empty or text.strip()):
        hint = " pandas reads NA and null as missing, unless keep_default_na=False." if value is None else ""
        raise DprobeError(f"Row {index + 1} has no {column}. Fill it in, or remove the row.{hint}")
    if re.search("[\ud800-\udfff]", text):
        raise DprobeError(f"The {column} of row {index + 1} is not valid Unicode. Check how it was decoded.")
    return "" if may_be_empty and text.strip() in MISSING_MARKS else text
