"""Predicted trees on one page, which has no script and fetches nothing."""

from collections.abc import Mapping, Sequence
from importlib import resources
from typing import Any

from jinja2 import StrictUndefined, Template

from discourse_probe.config.metric_titles import metric_title
from discourse_probe.log import counted
from discourse_probe.prediction.parseval import BOUNDARY_F1, has_gold, parseval, scores_in_words
from discourse_probe.prediction.records import Predictions, check_trees
from discourse_probe.reporting.tree_diagrams import diagram_of

_OPEN_UNITS = 1000
"""Documents are folded away once the page shows so many units."""


def tree_page(records: Sequence[Mapping[str, Any]]) -> bytes:
    check_trees(records, ".html")
    documents, units_before = [], 0
    for number, record in enumerate(records, 1):
        documents.append(
            {
                "name": record.get("doc") or f"Document {number}",
                "diagram": diagram_of(record),
                "scores": parseval([record]) if has_gold(record) else {},
                "is_open": units_before < _OPEN_UNITS,
            }
        )
        units_before += len(record["units"])
    scored = list(filter(has_gold, records))
    source = resources.files(__package__).joinpath("tree_page.html").read_text("utf-8")
    page: Template = Template(
        source, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page.globals.update(counted=counted, metric_title=metric_title, scores_in_words=scores_in_words)
    text = page.render(
        documents=documents,
        gold_trees=len(scored),
        scores=parseval(scored) if scored else {},
        boundary_f1=BOUNDARY_F1,
        notes=records.notes if isinstance(records, Predictions) else [],
    )
    return text.encode(errors="replace")
