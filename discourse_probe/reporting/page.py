"""The files of a report: each figure and table, and the page that holds them all."""

import base64
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import resources

from jinja2 import StrictUndefined, Template

from discourse_probe.exhibits.charts import Chart, Dots
from discourse_probe.exhibits.drawing import draw
from discourse_probe.exhibits.fonts import warn_of_missing
from discourse_probe.exhibits.latex import as_latex
from discourse_probe.exhibits.sheets import COLUMN_WIDTH, Sheet, as_csv, shown
from discourse_probe.grouping import grouped
from discourse_probe.reporting.confusions import BY_LABEL, CONFUSIONS, DISTRIBUTIONS
from discourse_probe.reporting.findings import Finding
from discourse_probe.reporting.opening import Opening

PAGE = "report.html"
SCORES = "tables/scores.csv"
_LONGEST_NAME = 130
_PIXELS_PER_INCH = 150
_NOTES_IN_VIEW = 3
FIRST_IN_VIEW = (CONFUSIONS, BY_LABEL)
"""The sections with a figure for each dataset and model, of which the page opens just the first."""
FOLDED = ("Tables by layer", DISTRIBUTIONS)
"""The sections that the page opens only on a click."""


@dataclass(frozen=True)
class Exhibit:
    """A figure or table with its files."""

    item: Chart | Sheet
    files: dict[str, bytes]
    """The contents by path within the report's folder."""
    image: str = ""
    width: int = 0

    @property
    def fits_column(self) -> bool:
        return self.width <= round(COLUMN_WIDTH * _PIXELS_PER_INCH)


def render(items: Sequence[Chart | Sheet], advance: Callable[[int], None]) -> tuple[list[Exhibit], list[str]]:
    """Draw or write out each item. Returns the exhibits, and the notices for the page."""
    exhibits: list[Exhibit] = []
    taken: set[str] = set()
    missing: set[str] = set()
    for item in items:
        stem = _stem(item, taken)
        if isinstance(item, Sheet):
            files = {f"{stem}.csv": as_csv(item).encode(), f"{stem}.tex": as_latex(item).encode()}
            exhibits.append(Exhibit(item, files))
            continue
        figure = draw(item)
        png = figure.as_bytes("png")
        figure.set_layout_engine("none")
        files = {f"{stem}.pdf": figure.as_bytes("pdf"), f"{stem}.png": png}
        width = round(figure.get_figwidth() * _PIXELS_PER_INCH)
        exhibits.append(Exhibit(item, files, base64.b64encode(png).decode(), width))
        missing |= figure.fonts.missing
        advance(1)
    return exhibits, warn_of_missing(missing)


def _for_phones(exhibit: Exhibit, is_opening: bool) -> str:
    """A narrow image of a wide figure: of the opening's panels, or of dots. Any other scrolls sideways."""
    assert isinstance(exhibit.item, Chart)
    first, *others = exhibit.item.panels
    if exhibit.fits_column or not (isinstance(first, Dots) or (is_opening and others)):
        return ""
    figure = draw(exhibit.item, COLUMN_WIDTH)
    if is_opening:
        figure.as_bytes("png")  # The layout takes a second drawing to make room for insets beside a panel.
    return base64.b64encode(figure.as_bytes("png")).decode()


def _stem(item: Chart | Sheet, taken: set[str]) -> str:
    """A new file name without its suffix, plain enough for LaTeX, a link and any file system."""
    text = re.sub(r"(?<= )(protocol|probe)\b", "", " ".join(item.name).lower())
    words = re.sub(r"[\W_]+", "-", re.sub(r"(?<=\d)\.(?=\d)", "p", text))
    plain = words.encode()[:_LONGEST_NAME].decode(errors="ignore").strip("-")
    stem = first = f"{'tables' if isinstance(item, Sheet) else 'figures'}/{plain}"
    number = 1
    while stem in taken:
        number += 1
        stem = f"{first}-{number}"
    taken.add(stem)
    return stem


def as_html(
    opening: Opening | None,
    exhibits: Sequence[Exhibit],
    findings: Sequence[Finding],
    heading: str,
    summary: str,
    notices: Sequence[str],
    links: Mapping[str, str],
) -> bytes:
    """The page, with its images embedded. The ``heading`` is that of the findings.

    The ``exhibits`` start with those of the opening.
    The ``notices`` hold for everything, and ``links`` has files by title.
    """
    opening_count = len(opening.items) if opening else 0
    if opening:
        notices = list(dict.fromkeys([*opening.notes, *notices]))
    said = set(notices)

    def split_notes(notes: Sequence[str]) -> tuple[list[str], list[str]]:
        """The notes to show, which are the first few that are new, and those to fold away."""
        particular = [note for note in notes if not note.endswith(tuple(notices))]
        new = [
            note for note in particular if not any(note.endswith(old) or old.endswith(note) for old in said)
        ]
        said.update(new)
        return new[:_NOTES_IN_VIEW], [note for note in particular if note not in new[:_NOTES_IN_VIEW]]

    source = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    page: Template = Template(
        source, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page.globals.update(shown=shown, split_notes=split_notes, folded=FOLDED, first_in_view=FIRST_IN_VIEW)
    page.globals.update(for_phones=_for_phones)
    sections = grouped(exhibits[opening_count:], lambda exhibit: exhibit.item.section)
    text = page.render(
        opening=opening,
        opening_exhibits=exhibits[:opening_count],
        sections=sections,
        findings=findings,
        heading=heading,
        summary=summary,
        notices=notices,
        links=links,
    )
    return text.encode(errors="replace")
