"""The cells of a .rels file that hold more than their value: CSV's quoting, and a relation's second sense."""

import re
from collections.abc import Sequence

from discourse_probe.data.formats.delimited import QUOTED, has_doubled_quote

_BETWEEN_SENSES = re.compile(r"\s*[;|]\s*")


def unquoted(cell: str) -> str:
    """The value of a cell that is one quoted CSV field. Any other cell is its own value."""
    return cell[1:-1].replace('""', '"').strip() if QUOTED.fullmatch(cell) else cell


def without_csv_quoting(column: Sequence[str], is_header_quoted: bool) -> list[str]:
    """The values of a column's cells.

    The format has no quoting, and a unit may well open and close with a quotation mark. But some corpora were
    written by a CSV library, in some columns only. So a cell is unquoted only where something shows such a writer.
    """
    if _is_written_as_csv(column, is_header_quoted):
        return list(map(unquoted, column))
    return [unquoted(cell) if has_doubled_quote(cell) else cell for cell in column]


def _is_written_as_csv(column: Sequence[str], is_header_quoted: bool) -> bool:
    quoted = [cell for cell in column if '"' in cell]
    if not all(map(QUOTED.fullmatch, quoted)):
        return False
    if is_header_quoted or any(map(has_doubled_quote, quoted)):
        return True
    if any(cell.startswith('" ') for cell in quoted):  # a quotation mark that is a token
        return False
    # A spreadsheet also quotes just those cells that hold its list separator.
    return any(quoted == [cell for cell in column if separator in cell] for separator in ",;")


def senses(cell: str) -> list[str]:
    """The senses in a cell of labels. Corpora in PDTB's style give some relations two, as ``A;B``."""
    return [sense for sense in _BETWEEN_SENSES.split(cell) if sense]


def sense_named_by(label: str, original_label: str) -> str:
    """The sense in ``orig_label`` that is ``label`` or a subtype of it; the whole cell if none is."""
    candidates = senses(original_label)
    for sense in candidates:
        if sense.casefold() == label.casefold():
            return sense
    for sense in candidates:
        if sense.casefold().startswith(f"{label.casefold()}."):
            return sense
    return original_label
