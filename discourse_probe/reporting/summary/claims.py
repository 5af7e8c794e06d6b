"""What an opening may claim. It picks from all of a report's results, so each test is corrected for them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from discourse_probe.exhibits.labels import task_order
from discourse_probe.exhibits.views import is_demonstration
from discourse_probe.reporting.contents import in_every_section
from discourse_probe.reporting.contrast_curves import Family, Row, is_contrast
from discourse_probe.reporting.edit_words import Sites, is_by_construction
from discourse_probe.results.edit_records import STEERS, USED
from discourse_probe.statistics.curves import Curve, without_grid_members
from discourse_probe.statistics.differences import Difference
from discourse_probe.statistics.jackknife import LEVEL
from discourse_probe.statistics.permutation import holm


@dataclass(frozen=True)
class Score:
    """One result against its strongest baseline."""

    curve: Curve
    gain: Difference
    """As the rest of the report tests it."""
    row: Row | None = None
    """For a contrast, its expectation."""
    is_shown: bool = False
    """Whether the gain is significant after the correction for all results."""


@dataclass(frozen=True)
class Use:
    """One intervention, with the sites at which it is shown to change the answers."""

    sites: Sites
    shown: Sites


@dataclass(frozen=True)
class Claims:
    read: Sequence[Score]
    preferred: Sequence[Score]
    used: Sequence[Use]

    @property
    def count(self) -> int:
        return len(self.read) + len(self.preferred) + len(self.used)

    @property
    def curves(self) -> list[Curve]:
        return [score.curve for score in (*self.read, *self.preferred)]

    @property
    def models(self) -> list[str]:
        models = [curve.experiment.model for curve in self.curves]
        return list(dict.fromkeys([*models, *(use.sites[0].model for use in self.used)]))


def claims_of(curves: Sequence[Curve], families: Sequence[Family], edits: Sequence[Sites]) -> Claims:
    """The ``curves`` are in their main metrics, and not those of interventions.

    Each result has an equal share of the level. The scores pool theirs, by Holm's method. An intervention keeps its
    own, since its sites are corrected for one another and may hold true claims beside false ones.
    """
    scores = [Score(curve, curve.verdict.gain) for curve in _frozen_tasks(curves) if curve.verdict]
    for family in families:
        scores += [Score(row.curve, row.tested.gain, row) for row in family.rows]
    share = LEVEL / max(1, len(scores) + len(edits))
    read, preferred = list[Score](), list[Score]()
    for score, p in zip(scores, holm([score.gain.p for score in scores]) if scores else [], strict=True):
        tested = replace(score, is_shown=score.gain.is_gain and p < share * len(scores))
        (read if score.curve.experiment.profile.is_trained else preferred).append(tested)
    return Claims(read, preferred, [Use(sites, _shown_sites(sites, share)) for sites in edits])


def _frozen_tasks(curves: Sequence[Curve]) -> list[Curve]:
    """The tested results of probes and likelihood, but for contrasts. Beside real data, the sample is left out."""
    tested = []
    for curve in without_grid_members(
        in_every_section([curve for curve in curves if not is_contrast(curve)])
    ):
        if curve.verdict and not curve.experiment.profile.trains_model:
            tested.append(curve)
    real = [curve for curve in tested if not is_demonstration(curve)]
    return sorted(real or tested, key=task_order)


def _shown_sites(sites: Sites, level: float) -> Sites:
    untouched = sites[0].untouched
    if untouched.get("gap", untouched["gain"])["p"] >= level:
        return []
    shown = []
    for site in sites:
        if site.verdict in (USED, STEERS) and site.p_corrected < level and not is_by_construction(site):
            shown.append(site)
    return shown
