"""Results in a notebook: as a DataFrame, and as a figure."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import TYPE_CHECKING, Any

from discourse_probe.config.options import Options
from discourse_probe.config.values import Names
from discourse_probe.reporting.frames import data_frame, to_pandas
from discourse_probe.results.edit_records import EditResult
from discourse_probe.results.records import Result

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Results(list[Result]):
    """A list of results, which displays as a table of scores by layer.

    For a part of one, or several together, use ``Results(...)`` or the functions ``to_pandas`` and ``plot``.
    """

    def to_pandas(self, by: str | None = None) -> "pandas.DataFrame":
        """A row for each result, or for each of its groups ``by`` an attribute."""
        return to_pandas(self, by)

    def plot(self, **options: Any) -> "Figure":
        """The test scores by layer. It takes the options of the function ``plot``."""
        return plot(self, **options)

    def __repr__(self) -> str:
        from rich.cells import cell_len, set_cell_size

        if not self:
            return "Results([])"
        titles, rows, notes = self._table()
        widths = [max(map(cell_len, column)) for column in zip(titles, *rows, strict=True)]
        lines = ["  ".join(map(set_cell_size, row, widths)).rstrip() for row in (titles, *rows)]
        return "\n".join([*lines, *notes])

    def _repr_html_(self) -> str:
        titles, rows, notes = self._table()
        head = "".join(f"<th>{escape(title)}</th>" for title in titles)
        body = "".join(f"<tr><td>{'</td><td>'.join(map(escape, row))}</td></tr>" for row in rows)
        below = "".join(f"<p>{escape(note)}</p>" for note in notes)
        table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
        # Without these classes, a notebook sets what stands between two dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}{below}</div>'

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """Show the table in IPython, which would print a subclass of list item by item."""
        printer.text(repr(self))

    def _table(self) -> tuple[list[str], list[list[str]], list[str]]:
        from discourse_probe.reporting.edit_terminal import every_site
        from discourse_probe.reporting.overviews import every_layer

        unedited = [result for result in self if not isinstance(result, EditResult)]
        if self and not unedited:
            return every_site(self)
        overview = every_layer(unedited)
        if edited := len(self) - len(unedited):
            overview.notes.append(
                f"Not shown: {edited:,} records of interventions. to_pandas() has them too."
            )
        return [*overview.names, *overview.numbers], overview.rows, overview.notes


class Errors(list[dict[str, Any]]):
    """What ``list_errors`` returns: a dict for each example.

    Args:
        heading: One sentence that says whose examples these are, and how many.
        attributes: The keys that are attributes of the examples.
    """

    def __init__(
        self, rows: Iterable[dict[str, Any]] = (), heading: str = "", attributes: Iterable[str] = ()
    ) -> None:
        super().__init__(rows)
        self.heading = heading
        self.attributes = list(attributes)

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each example."""
        return data_frame(self)


def plot(
    results: Iterable[Result],
    *,
    ax: "Axes | Iterable[Axes] | None" = None,
    metric: str | None = None,
    by: str | None = None,
    rename: Mapping[str, str] | None = None,
    order: Names | None = None,
) -> "Figure":
    """Draw the test scores by layer, with a panel for each task and dataset, as the report does.

    The results of several training sizes give their learning curve, those of over three checkpoints are drawn
    against the training step, and an intervention's give its own figure.

    >>> plot(load_results(task="relation"), metric="macro_f1", rename={"roberta-base": "RoBERTa"})

    Args:
        results: What ``probe``, ``finetune`` or ``load_results`` returned, or some of it.
        ax: Your own matplotlib axes to draw on, one for each panel. Their figure is returned.
        metric: A test metric other than the main one, such as macro_f1.
        by: An attribute, for a curve of each of its values.
        rename: New names for models, datasets, tasks or curves.
        order: The names of those that come first.
    """
    from discourse_probe.reporting.edit_plots import plotted_edits
    from discourse_probe.reporting.plots import plotted

    options = Options.parse({"metric": metric, "by": by, "rename": rename, "order": order})
    records = list(results)
    if any(isinstance(record, EditResult) for record in records):
        return plotted_edits(records, ax, options)
    return plotted(records, ax, options)
