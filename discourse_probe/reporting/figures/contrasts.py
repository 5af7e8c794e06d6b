"""The figures that set one model's results side by side."""

from collections.abc import Iterator, Sequence

from discourse_probe.exhibits.charts import Chart
from discourse_probe.exhibits.labels import (
    by_data,
    by_facets,
    differing,
    notes_on,
    settings_sentence,
    shared_method,
)
from discourse_probe.exhibits.palette import Palette
from discourse_probe.exhibits.panels import ERRORS, Panels, key_to
from discourse_probe.results.facets import DATA, METHOD, MODEL
from discourse_probe.statistics.curves import Curve


def contrasts(curves: Sequence[Curve], palette: Palette) -> Iterator[Chart]:
    """The paper's Figures 9 and 11, and the like for every other setting."""
    for model_curves in by_facets(curves, "model", "commit"):
        plain = [curve for curve in model_curves if not curve.tuned]
        alike = by_facets(plain, "task", *DATA, "protocol", "pooling")
        mixed = [group for group in alike if len(set(map(_is_frozen, group))) > 1]
        yield from _chart("Frozen against fine-tuned", "finetuning", mixed, palette)

        alike = by_facets(plain, *MODEL, "task", *DATA, *METHOD)
        mixed = [group for group in alike if differing(group, ["pooling"])]
        are_the_papers = all(
            curve.experiment.pooling in ("cls", "mean") for group in mixed for curve in group
        )
        yield from _chart(
            "[CLS] against mean pooling" if are_the_papers else "Poolings", "pooling", mixed, palette
        )

        alike = by_data(filter(_is_frozen, plain))
        mixed = [group for group in alike if differing(group, (*MODEL, *METHOD))]
        yield from _chart("Probes and settings", "settings", mixed, palette)


def _is_frozen(curve: Curve) -> bool:
    return not curve.experiment.profile.trains_model


def _chart(section: str, name: str, groups: Sequence[Sequence[Curve]], palette: Palette) -> Iterator[Chart]:
    curves = [curve for group in groups for curve in group]
    if curves:
        model = curves[0].experiment.model
        title = ", ".join(filter(None, [model, shared_method(curves)]))
        panels = Panels(by_data(curves), palette, named=False).by_layer()
        yield Chart(
            section=section,
            name=[name, model],
            title=title,
            caption=" ".join(filter(None, [ERRORS, key_to(panels), settings_sentence(curves)])),
            notes=notes_on(curves),
            panels=panels,
        )
