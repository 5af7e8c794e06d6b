"""Each model's colour and marker."""

from collections.abc import Iterable
from pathlib import Path

from discourse_probe.exhibits.charts import Style
from discourse_probe.files.names import slug
from discourse_probe.results.folders import model_folders

# Okabe and Ito's colours without their yellow, and then some of Paul Tol's.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"),
    *("#882255", "#332288", "#999933", "#777777"),
)
# One more than the colours, so that a colour comes round again with another marker.
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*", "<", ">", "h", "p")
_DASHES = ((), (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2), (2.5, 2.5))


class Palette:
    """Gives each model a style. The folder's other models keep their places, so a filter changes no colour."""

    def __init__(self, models: Iterable[str], results: Path) -> None:
        drawn = {(slug(model), model) for model in models}
        drawn_folders = {folder for folder, _ in drawn}
        others = {(folder, "") for folder in model_folders(results) - drawn_folders}
        places = drawn | others if len(drawn | others) <= len(COLOURS) else drawn
        self._places = {model: place for place, (_, model) in enumerate(sorted(places))}

    def style(self, model: str, variant: int = 0, is_alone: bool = False) -> Style:
        """The curves of one model differ in their dashes and markers, and in colour too where it ``is_alone``."""
        place = self._places[model]
        return Style(
            COLOURS[(place + variant * is_alone) % len(COLOURS)],
            _MARKERS[(place + variant) % len(_MARKERS)],
            _DASHES[variant % len(_DASHES)],
        )


def nth_style(place: int) -> Style:
    """For lines that do not stand for models."""
    return Style(COLOURS[place % len(COLOURS)], _MARKERS[place % len(_MARKERS)])
