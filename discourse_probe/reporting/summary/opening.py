"""The claims as an opening, with the caveats that they need."""

from collections.abc import Sequence
from dataclasses import replace

from discourse_probe.data.built_in import BUILT_IN
from discourse_probe.evidence import EVIDENCE
from discourse_probe.exhibits.charts import Chart
from discourse_probe.exhibits.citing import listed
from discourse_probe.exhibits.labels import notes_on
from discourse_probe.reporting.opening import Opening
from discourse_probe.reporting.summary.claims import Claims
from discourse_probe.reporting.summary.sentences import sentences_of
from discourse_probe.statistics.notes import notes_of

_MOST_MODELS_NAMED = 3
_MOST_CAVEATS = 3


def summary_opening(claims: Claims, chart: Chart) -> Opening:
    models = claims.models
    subject = listed(models) if len(models) <= _MOST_MODELS_NAMED else f"{len(models)} models"
    return Opening(f"Discourse in {subject}", chart, sentences_of(claims), notes=_caveats(claims))


def _caveats(claims: Claims) -> list[str]:
    """What holds for every score of a result. The notes on single layers and settings stand further down."""
    noted: list[Sequence[str]] = [curve.notes for curve in claims.curves]
    noted += [use.sites[0].notes for use in claims.used]
    on_built_in_data = []
    for note in dict.fromkeys(dataset.note for dataset in BUILT_IN.values()):
        if any(note in notes for notes in noted):
            on_built_in_data.append(note)

    narrowed = []
    for curve in claims.curves:
        notes = [note for note in notes_of(curve.grid[0].unread()) if note not in on_built_in_data]
        narrowed.append(replace(curve, notes=notes))
    caveats = notes_on(narrowed)
    for evidence in EVIDENCE:
        caveats += evidence.doubts([score.curve for score in claims.read if score.is_shown])
    if len(caveats) > _MOST_CAVEATS + 1:
        further = f"{len(caveats) - _MOST_CAVEATS} further caveats stand beside their results."
        caveats = [*caveats[:_MOST_CAVEATS], further]
    if claims.count > 1:
        caveats.append(
            f"These findings are picked from {claims.count} results, and their tests (0.05) are corrected for that. "
            f"What is not shown may still be true."
        )
    return [*on_built_in_data, *caveats]
