"""How often each label occurs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from discourse_probe.exhibits.charts import Bars, Chart, Style
from discourse_probe.exhibits.labels import by_data, data_title, task_title
from discourse_probe.exhibits.sheets import Sheet
from discourse_probe.statistics.curves import Curve
from discourse_probe.tasks import SPLITS

_SECTION = "Label distributions"
_MOST_BARS = 35
# Greys, because the colours stand for models.
_GREYS = ("#333333", "#8C8C8C", "#C8C8C8")


def distributions(curves: Sequence[Curve]) -> Iterator[Chart | Sheet]:
    """The paper's Figures 5, 7 and 8, each with its counts."""
    labelled = [curve for curve in curves if curve.experiment.label_counts("train")]
    for curve, *_ in by_data(labelled):
        counts = {split: curve.experiment.label_counts(split) for split in SPLITS}
        labels = sorted(set().union(*counts.values()), key=lambda label: (-counts["train"][label], label))
        name = ["labels", curve.experiment.task, data_title(curve)]
        title = f"{task_title(curve)} · {data_title(curve)}"
        caption = "Each label's share."
        if len(labels) > _MOST_BARS:
            caption += f" These are the commonest {_MOST_BARS} of {len(labels)}."
        bars = _bars(curve, labels[:_MOST_BARS], counts)
        yield Chart(section=_SECTION, name=name, title=title, caption=caption, panels=[bars])
        yield Sheet(
            section=_SECTION,
            name=name,
            title=f"Counts · {title}",
            caption="How often each label occurs.",
            columns=["label", *SPLITS],
            rows=[[label, *(counts[split][label] for split in SPLITS)] for label in labels],
        )


def _bars(curve: Curve, labels: Sequence[str], counts: Mapping[str, Counter[str]]) -> Bars:
    series = []
    for split, grey in zip(SPLITS, _GREYS, strict=True):
        total = counts[split].total()
        shares = [100 * counts[split][label] / total for label in labels]
        series.append((f"{split} ({total:,})", Style(grey), shares))
    return Bars(
        title=task_title(curve),
        subtitle=data_title(curve),
        x_label="% of the split",
        categories=labels,
        series=series,
    )
