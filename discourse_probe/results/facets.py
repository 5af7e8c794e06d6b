"""Facets: all that can tell one experiment from another, each in words for a label."""

from discourse_probe.config.declaring import settings_in
from discourse_probe.config.framing import FRAMING_OPTIONS
from discourse_probe.config.methods import METHOD_OPTIONS
from discourse_probe.config.spec import (
    FILTERS,
    PROTOCOL_SETTINGS,
    SETTINGS,
    DatasetNames,
    DataSettings,
    values_tried,
)
from discourse_probe.config.training import (
    GRID_AXES,
    TRAINING_OPTIONS,
    USUAL_HIDDEN,
    USUAL_RANK,
    training_for,
)
from discourse_probe.config.validation import VALIDATION_OPTIONS
from discourse_probe.files.digests import digest
from discourse_probe.results.experiment import Experiment
from discourse_probe.results.grids import Grid
from discourse_probe.tasks.protocols import PROTOCOLS, STANDARD

MODEL = ("model", "commit", "tokenizer", "precision", "trainer")
_CHOOSING_DATA = FILTERS.keys() - {"task", *settings_in(DatasetNames)}
NARROWING = tuple(name for name in settings_in(DataSettings) if name in _CHOOSING_DATA)
"""The settings that choose among a dataset's examples or labels."""
TESTED_ON = "eval_data"
DATA = ("data", *NARROWING, TESTED_ON, "version")
RECIPE = (
    *(name for name in TRAINING_OPTIONS if name not in GRID_AXES),
    *("max_tokens", "other_settings", *VALIDATION_OPTIONS, *FRAMING_OPTIONS, *METHOD_OPTIONS),
)
METHOD = ("protocol", "probe", *GRID_AXES, *RECIPE)


def facets_of(grid: Grid) -> dict[str, str]:
    """A setting that is left to the recipe has no words, so that it reads the same in every task."""
    experiment = grid[0].experiment
    changed = set[str]().union(*(departures(folder.experiment) for folder in grid))
    if not (experiment.shape and experiment.shape.items.has_links):  # whose recipes differ in their rate
        changed.add("lr")
    key = grid[0].id if len(grid) == 1 else digest([folder.path.name for folder in grid])[:8]
    facets = dict.fromkeys([*SETTINGS, *METHOD_OPTIONS], "") | experiment.words("label")
    facets["max_tokens"] = facets["max_tokens"] if "max_tokens" in changed else ""
    if experiment.shape and experiment.shape.variant:
        facets["task"] += f" {experiment.shape.variant}"
    for name in TRAINING_OPTIONS:
        facets[name] = _setting_in_words(grid, name) if name in changed else ""
    others = {"trainer": f"trainer {experiment.trainer}", "other_settings": _other_settings(experiment)}
    return {**facets, **others, "key": f"result {key}"}


def departures(experiment: Experiment) -> list[str]:
    """The settings that are not what the protocol would have chosen."""
    shape, settings = experiment.shape, experiment.settings
    stored = {name: settings[name] for name in TRAINING_OPTIONS if settings.get(name) is not None}
    if not shape:
        return list(stored)
    if not experiment.profile.recipe:
        return ["max_tokens"] if experiment.max_tokens else []
    protocol = PROTOCOLS.get(experiment.protocol, STANDARD)
    recipe = experiment.profile.recipe(protocol, experiment.task, shape)
    size = sum(outline.get("candidates", 1) for outline in experiment.outlines("train"))
    hidden = USUAL_RANK if shape.items.has_links else USUAL_HIDDEN
    usual = vars(training_for(recipe, size, {"hidden": hidden})).copy()
    # The recipe's epochs follow from the batch size, and its patience from both.
    for name, causes in (("epochs", ["batch_size"]), ("patience", ["batch_size", "epochs"])):
        chosen = {cause: stored[cause] for cause in causes if cause in stored}
        usual[name] = getattr(training_for(recipe, size, chosen), name)
    changed = [name for name, value in stored.items() if value != usual[name]]
    usual_tokens = protocol.max_tokens(experiment.task, shape, experiment.framing.in_context)
    return changed if tuple(experiment.max_tokens) == usual_tokens else [*changed, "max_tokens"]


def _setting_in_words(grid: Grid, name: str) -> str:
    values = values_tried([folder.experiment for folder in grid], name)
    shown = "/".join(value if isinstance(value, str) else f"{value:g}" for value in values)
    return shown and f"{name.replace('_', ' ')} {shown}{' by dev' if len(values) > 1 else ''}"


def _other_settings(experiment: Experiment) -> str:
    """The settings that are no option of this dprobe, such as the digest of a user's own probe."""
    words, known = [], ("probe", "solver", *TRAINING_OPTIONS, *PROTOCOL_SETTINGS, *experiment.profile.options)
    for name, value in experiment.settings.items():
        if value is not None and name not in known:
            if isinstance(value, list):
                value = "/".join(map(str, value)) + (" by dev" if value[1:] else "")
            words.append(f"{name.replace('_', ' ')} {value}")
    return ", ".join(words)
