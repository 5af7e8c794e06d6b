"""Which curves belong in one figure."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

from discourse_probe.config.training import GRID_AXES
from discourse_probe.data.datasets import SAMPLE
from discourse_probe.exhibits.labels import by_data, by_facets, differing
from discourse_probe.grouping import Item, grouped
from discourse_probe.results.facets import DATA, METHOD, MODEL, RECIPE, TESTED_ON
from discourse_probe.statistics.curves import Curve

View = list[Curve]

MOST_PANELS = 12
_LARGEST_GRID = 4
"""The settings of a larger grid do not get a figure each."""


def views_of(curves: Sequence[Curve]) -> Iterator[tuple[str, View]]:
    """The curves of each method, one for each model, task and dataset. Each view comes with its pooling."""
    for real_or_sample in grouped(curves, is_demonstration).values():
        for family in by_facets(real_or_sample, "protocol", "probe", *RECIPE):
            by_setting = by_facets((curve for curve in family if not curve.tuned), *GRID_AXES)
            if len(by_setting) != 1:
                chosen = [max(grid, key=lambda curve: curve.tuned) for grid in _grids(family)]
                yield from _by_pooling(chosen)
            if len(by_setting) <= _LARGEST_GRID:
                for view in by_setting:
                    yield from _by_pooling(view)


def is_demonstration(curve: Curve) -> bool:
    """Whether a curve is of the built-in sample. Such curves never share a figure with real ones."""
    return SAMPLE in (curve.experiment.data, curve.experiment.tested_on)


def _grids(family: Sequence[Curve]) -> list[list[Curve]]:
    """Put each curve of dev's choices together with those that it chose among."""
    grids = {folder.path: curve for curve in family if curve.tuned for folder in curve.grid}
    return list(grouped(family, lambda curve: grids.get(curve.grid[0].path, curve)).values())


def _by_pooling(curves: View) -> Iterator[tuple[str, View]]:
    """A view for each pooling that some model has beside another. A model that lacks it keeps its own."""
    groups = by_facets(curves, *MODEL, "task", *DATA, *METHOD)
    choices: set[str] = set()
    for group in groups:
        if differing(group, ["pooling"]):
            choices.update(curve.experiment.pooling for curve in group)
    for pooling in sorted(choices) or [""]:
        view: View = []
        for group in groups:
            held = [curve.experiment.pooling for curve in group]
            usual = [curve.experiment.pooling for curve in group if curve.experiment.has_usual_pooling]
            kept = pooling if pooling in held else (usual or held)[0]
            view += [curve for curve in group if curve.experiment.pooling == kept]
        yield f"{pooling} pooling" if pooling else "", view


def suites_of(view: View) -> Iterator[View]:
    """Parts with one dataset for each task, or with one task. Datasets go together where they have models in common."""
    datasets: dict[tuple[object, ...], View] = {}
    versions: Counter[tuple[str, ...]] = Counter()
    for panel in by_data(view):
        key = tuple(panel[0].facets[name] for name in ("task", *DATA[:-1]))
        datasets.setdefault((*key[1:], versions[key]), []).extend(panel)
        versions[key] += 1
    suites: list[View] = []
    for dataset in sorted(datasets.values(), key=lambda view: (bool(view[0].experiment.limit), -len(view))):
        suite = next((suite for suite in suites if _completes(suite, dataset)), None)
        if suite:
            suite += dataset
        else:
            suites.append(dataset)
    for alike in grouped(suites, _comparable).values():
        for in_one_figure in in_figures(alike):
            yield list(chain(*in_one_figure))


def in_figures(panels: Sequence[Item]) -> list[Sequence[Item]]:
    """What is to have a panel each, in parts that fit one figure."""
    return [panels[start : start + MOST_PANELS] for start in range(0, len(panels), MOST_PANELS)]


def _comparable(suite: View) -> object:
    """Datasets of just one task go side by side, where they have the same models."""
    tasks, models = ({curve.facets[name] for curve in suite} for name in ("task", "model"))
    is_plain = len(tasks) == 1 and not any(curve.edited for curve in suite)
    return (*tasks, frozenset(models), bool(suite[0].experiment.limit)) if is_plain else id(suite)


def _completes(suite: View, dataset: View) -> bool:
    """Whether a dataset adds other tasks to a suite, for a model that the suite has."""

    def common(name: str) -> set[str]:
        return {curve.facets[name] for curve in suite} & {curve.facets[name] for curve in dataset}

    return bool(common("model") and common(TESTED_ON)) and not common("task")


def commonest_depth(suite: View) -> View:
    """The curves of the commonest depth, where a few deeper models stretch the axis. Otherwise none."""
    models = {(curve.experiment.model, curve.experiment.depth) for curve in suite}
    depths = Counter(depth for _, depth in models)
    depth, count = depths.most_common(1)[0]
    if max(depths) == depth or count < max(3, len(models) / 2):
        return []
    return [curve for curve in suite if curve.experiment.depth == depth]
