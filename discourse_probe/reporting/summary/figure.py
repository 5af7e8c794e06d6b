"""One figure with a panel for each question: what can be read, what the model prefers, and what it uses."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from discourse_probe.data.suites import SUITES
from discourse_probe.exhibits.charts import GREY, Chart, Dots, DotSeries, Line, Lines, Panel, Style
from discourse_probe.exhibits.labels import by_data, settings_sentence, words
from discourse_probe.exhibits.palette import Palette, nth_style
from discourse_probe.exhibits.panels import Panels, key_to, level
from discourse_probe.exhibits.tables import identities_of
from discourse_probe.grouping import grouped
from discourse_probe.reporting import edit_words
from discourse_probe.reporting.contrast_curves import CONTRAST_DATA
from discourse_probe.reporting.summary.claims import Claims, Score, Use
from discourse_probe.reporting.summary.sentences import (
    SUITE_EXPECTATION,
    edit_topic,
    region_in_words,
    topic_of,
)
from discourse_probe.results.edit_records import EditResult
from discourse_probe.statistics.baselines import baseline_title
from discourse_probe.statistics.table import Estimate

_READ, _PREFERRED, _USED = "What can be read", "What it prefers", "What it uses"
_MOST_PANELS, _MOST_ROWS, _MOST_LINES = 6, 6, 3
_EXAMPLES = {"suite-causality": "to pick he or she after “Mary feared John because”"}
_RANDOM = Style(GREY, dashes=(1, 1.5))


def summary_chart(claims: Claims, palette: Palette) -> Chart | None:
    """None where the results answer just one question, or are too many for one figure."""
    questions = sum(map(bool, (claims.read, claims.preferred, claims.used)))
    contrasts = [score for score in claims.preferred if score.row]
    is_by_head = any(use.sites[0].head is not None for use in claims.used)
    if questions < 2 or is_by_head or len(set(map(_category, contrasts))) > _MOST_ROWS:
        return None
    by_layer = [
        *_by_layer(_READ, claims.read, palette),
        *_by_layer(_PREFERRED, [score for score in claims.preferred if not score.row], palette),
    ]
    panels: list[Panel] = [*by_layer, *([_shares(contrasts, palette)] if contrasts else [])]
    panels += [_by_site(use, len(claims.models)) for use in claims.used]
    is_crowded = len(claims.models) > _MOST_LINES or any(len(panel.lines) > _MOST_LINES for panel in by_layer)
    if is_crowded or len(panels) > _MOST_PANELS:
        return None
    caption = " ".join(filter(None, _caption(claims, by_layer)))
    return Chart(
        "Summary",
        ["summary"],
        "What is read, preferred and used",
        caption,
        panels=panels,
        has_panel_legends=True,
    )


def _by_layer(title: str, scores: Sequence[Score], palette: Palette) -> Iterator[Lines]:
    """A panel for each task and dataset, with only the strongest baselines."""
    topics = {score.curve: topic_of(score) for score in scores}
    panels = Panels(by_data(topics), palette)
    for curves, panel in zip(panels.groups, panels.by_layer(), strict=True):
        levels = []
        for name, baseline in dict.fromkeys((curve.baseline_name, curve.baseline) for curve in curves):
            levels.append(replace(level(name, baseline or 0.0), label=f"{baseline_title(name)} baseline"))
        lines = []
        for curve, line in zip(curves, panel.lines, strict=True):
            # Where the test folds chose different layers, none of them has the score that is quoted.
            lines.append(replace(line, best=None) if len(set(curve.chosen_layers)) > 1 else line)
        yield replace(panel, title=title, subtitle=topics[curves[0]], lines=lines, baselines=levels, scale="")


def _category(score: Score) -> str:
    assert score.row
    data = words(score.curve, CONTRAST_DATA)
    if data in SUITES and score.row.title == SUITE_EXPECTATION:
        return data.removeprefix("suite-")
    return f"{data}: {score.row.title}"


def _shares(contrasts: Sequence[Score], palette: Palette) -> Dots:
    identities = identities_of([score.curve for score in contrasts])
    by_subject = grouped(
        contrasts, lambda score: (score.curve.experiment.model, str(identities[score.curve]["settings"]))
    )
    chance, series = {}, []
    for (model, settings), scores in by_subject.items():
        shares, baselines = {}, {}
        for score in scores:
            assert score.row
            category = _category(score)
            chance[category], shares[category] = score.row.chance, score.row.point.test
            if score.row.no_context is not None and score.row.no_context > score.row.chance:
                baselines[category] = score.row.no_context
        variant = [other for name, other in by_subject if name == model].index(settings)
        label = ", ".join(filter(None, [model, settings]))
        series.append(DotSeries(label, palette.style(model, variant), shares, baselines))
    return Dots(
        _PREFERRED,
        "how often the expected answer is likelier",
        "share of items",
        chance=chance,
        series=series,
        baseline_label="no context",
    )


def _by_site(use: Use, models: int) -> Lines:
    """A line for each region, in colours that no model has."""
    first, lines = use.sites[0], []
    measure = "shift" if first.effect is None else "effect"
    for number, (region, sites) in enumerate(grouped(use.sites, lambda site: site.region).items()):
        layers = [site.layer or 0 for site in sites]
        label = region_in_words(region)
        marked = [site.layer or 0 for site in use.shown if site.region == region]
        lines.append(Line(label, nth_style(models + number), layers, list(map(_size, sites)), marked=marked))
        controls = [Estimate(edit_words.control_of(site)[measure]) for site in sites]
        lines.append(Line("random edits", _RANDOM, layers, controls))
    noun, topic = edit_words.noun_of(first), _EXAMPLES.get(first.data) or edit_topic(first)
    return Lines(
        _USED,
        f"{first.model}: {topic}" if models > 1 else topic,
        y_label=f"effect of the {noun}" + (f", {edit_words.unit(first)}" if first.effect is None else ""),
        lines=lines,
        warning="" if first.untouched["shows"] else "The behaviour itself is not shown",
    )


def _size(site: EditResult) -> Estimate:
    if site.effect is None:
        return Estimate(site.shift, interval=site.shift_interval)
    return Estimate(site.effect, interval=site.effect_interval)


def _caption(claims: Claims, by_layer: Sequence[Lines]) -> Iterator[str]:
    if claims.read:
        yield f"{_READ}: the test score of a probe on each layer, and the strongest baseline."
        yield key_to(by_layer)
        yield settings_sentence([score.curve for score in claims.read])
    if claims.preferred:
        yield f"{_PREFERRED}: the score of the model's own likelihoods, with 95% intervals."
    if not claims.used:
        return
    edits = "; ".join(dict.fromkeys(edit_words.description(use.sites) for use in claims.used))
    yield f"{_USED}: how far the answer moves after an edit at one layer ({edits})."
    if any(use.sites[0].effect is not None for use in claims.used):
        yield "An effect of 1 is the whole difference between the two texts."
    yield "A star marks where that is shown to exceed random edits of the same size."
    if any(edit_words.is_by_construction(site) for use in claims.used for site in use.sites):
        yield "Layer 0 and the last layer get none, since a swap there only copies the word or the answer."
