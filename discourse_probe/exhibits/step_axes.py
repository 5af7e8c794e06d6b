"""Axes of training steps."""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from discourse_probe.exhibits.charts import StepMap

_LEAST_LOGARITHMIC = 50
"""The ratio of the last step to the first after 0, from which the axis is logarithmic."""
_INCHES_FOR_A_LABEL = 0.27
_MOST_LAYER_LABELS = 7


def step_label(step: float) -> str:
    """A step in few letters, and never rounded: 512, 1,024, 143k, 2M."""
    for size, letter in ((10**6, "M"), (10**3, "k")):
        if step >= size and step % (size // 10) == 0:
            return f"{step / size:g}{letter}"
    return f"{step:,.0f}"


def set_step_axis(axes: Axes, steps: Sequence[int], width: float) -> None:
    """Where the steps, which ascend, span orders of magnitude, x is logarithmic from the first after 0."""
    first, last = steps[0] or steps[1], steps[-1]
    most_labels = max(3, int((width - 0.5) / _INCHES_FOR_A_LABEL))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda step, _: step_label(step)))
    if last < _LEAST_LOGARITHMIC * first:
        axes.xaxis.set_major_locator(MaxNLocator(min(most_labels - 1, 5), steps=[1, 2, 5, 10], integer=True))
        return
    decades = math.log10(last / first)
    # The stretch from 0 is linear, and has room for its label.
    axes.set_xscale("symlog", linthresh=first, linscale=decades / (most_labels - 1))
    axes.set_xlim(steps[0] / 1.3 or -first / 4, last * 1.3)
    powers = [10**power for power in range(len(str(last)) + 1)]
    ticks = [
        step for step in sorted([*powers, *(3 * power for power in powers)]) if first <= step <= last * 1.3
    ]
    if len(ticks) >= most_labels:
        ticks = [step for step in ticks if step in powers]
        ticks = ticks[:: math.ceil(len(ticks) / (most_labels - 1))]
    ticks = [0, *ticks] if steps[0] == 0 else ticks
    axes.set_xticks(ticks, list(map(step_label, ticks)))
    axes.minorticks_off()
    axes.set_xlabel(f"{axes.get_xlabel()} (log)")


def set_step_cells(axes: Axes, panel: StepMap, width: float) -> None:
    """Label a heat map's steps and layers as far as there is room, and mark the cells that dev chose."""
    labels = [step_label(int(step)) for step in panel.columns]
    room = int((width - 1.2) / (0.06 * max(map(len, labels)) + 0.05))
    count = min(len(labels), max(2, room))
    every = math.ceil((len(labels) - 1) / (count - 1))
    columns = [*range(0, len(labels) - 1 - every * 2 // 3, every), len(labels) - 1]
    axes.set_xticks(columns, [labels[column] for column in columns])
    every = math.ceil(len(panel.rows) / _MOST_LAYER_LABELS)
    axes.set_yticks(range(0, len(panel.rows), every), panel.rows[::every])
    axes.set_ylim(-0.5, len(panel.rows) - 0.5)
    if panel.reach:
        axes.collections[0].set_clim(-panel.reach, panel.reach)
    size = min(3.5, 100 / len(labels))
    for row, column in panel.chosen:
        axes.plot(column, row, marker="o", markersize=size, markerfacecolor="white", markeredgecolor="black")
