"""A tree as a dendrogram, with its units down the left side."""

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from discourse_probe.exhibits.charts import TreePanel
from discourse_probe.exhibits.fonts import Fonts

_INCHES_FOR_A_UNIT = 0.115
_MOST_LABELLED = 80
"""A larger tree is squeezed into the height of this many units, and has no labels."""


def tree_height(panel: TreePanel) -> float:
    return 1.0 + _INCHES_FOR_A_UNIT * min(len(panel.constituents) + 1, _MOST_LABELLED)


def draw_tree(axes: Axes, panel: TreePanel, fonts: Fonts) -> None:
    """A constituent stands at the height of the gap that divides it, and so each label has a line of its own."""
    nodes, units = panel.constituents, len(panel.constituents) + 1
    points = {(unit, unit + 1): (0, unit + 1.0) for unit in range(units)}
    brackets, colours = [], []
    for gap in sorted(range(len(nodes)), key=lambda gap: nodes[gap][1] - nodes[gap][0]):
        start, end, _, style = nodes[gap]
        upper, lower = points[start, gap + 1], points[gap + 1, end]
        depth = max(upper[0], lower[0]) + 1
        points[start, end] = depth, gap + 1.5
        brackets.append([upper, (depth, upper[1]), (depth, lower[1]), lower])
        colours.append(style.colour)
    axes.add_collection(LineCollection(brackets, colors=colours, linewidths=0.9))
    axes.set(xlim=(0, points[0, units][0] + 0.5), ylim=(units + 0.7, 0.3), xticks=[])
    axes.spines["bottom"].set_visible(False)
    axes.yaxis.set_major_locator(MaxNLocator(min(units, 20), integer=True))
    for gap, (_, _, label, style) in enumerate(nodes if units <= _MOST_LABELLED else ()):
        place = axes.get_yaxis_transform()
        axes.text(
            1.02, gap + 1.5, fonts.text(label)[:32], transform=place, va="center", size=6, color=style.colour
        )
