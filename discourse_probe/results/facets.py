"""Facets: all that can tell one experiment from another, each in words for a label."""

from discourse_probe.config.framing import FRAMING_OPTIONS
from discourse_probe.config.training import GRID_AXES, TRAINING_OPTIONS, USUAL_HIDDEN, training_for
from discourse_probe.config.validation import VALIDATION_OPTIONS
from discourse_probe.config.values import format_max_tokens
from discourse_probe.files.digests import digest
from discourse_probe.results.experiment import FINETUNE, OF_THE_PROTOCOL, Experiment
from discourse_probe.results.grids import Grid
from discourse_probe.tasks.protocols import PROTOCOLS, STANDARD, finetuning_recipe

MODEL = ("model", "commit", "tokenizer", "precision", "trainer")
DATA = ("data", "limit", "labels", "where", "eval_data", "version")
RECIPE = (
    *(name for name in TRAINING_OPTIONS if name not in GRID_AXES),
    *("max_tokens", "other_settings", *VALIDATION_OPTIONS, *FRAMING_OPTIONS),
)
METHOD = ("protocol", "probe", *GRID_AXES, *RECIPE)

_PROBE_TITLES = {FINETUNE: "fine-tuned", "mlp": "MLP probe", "crf": "CRF probe"}
_VALIDATION_IN_WORDS = {
    "folds": "{} folds",
    "test_folds": "{} test folds",
    "train_size": "{:,} to train",
    "select": "chosen by {}",
    "class_weight": "{} classes",
    "erase": "{} erased",
}


def facets_of(grid: Grid) -> dict[str, str]:
    """A setting that is left to the recipe has no words, so that it reads the same in every task."""
    experiment = grid[0].experiment
    changed = {"lr"}.union(*(departures(folder.experiment) for folder in grid))
    per_token = experiment.shape and experiment.shape.reading.per_token
    key = grid[0].id if len(grid) == 1 else digest([folder.path.name for folder in grid])[:8]
    facets = {
        "model": experiment.model,
        "commit": f"#{experiment.commit[:8]}",
        "tokenizer": f"tokenizer #{experiment.tokenizer[:8]}" if experiment.tokenizer else "",
        "precision": experiment.precision,
        "trainer": f"trainer {experiment.trainer}",
        "corrections": ", ".join(experiment.corrections),
        "task": experiment.task,
        "data": experiment.data,
        "limit": f"limit {experiment.limit}" if experiment.limit else "",
        "labels": f"{experiment.labels} labels" if experiment.labels else "",
        "where": ", ".join(experiment.where or ()),
        "eval_data": f"tested on {experiment.eval_data}" if experiment.eval_data else "",
        "contents": f"data #{experiment.data_digest[:8]}",
        "protocol": f"{experiment.protocol} protocol",
        "pooling": "every token" if per_token else f"{experiment.pooling} pooling",
        "probe": _PROBE_TITLES.get(experiment.probe, f"{experiment.probe} probe"),
        "max_tokens": f"tokens {format_max_tokens(experiment.max_tokens)}" if "max_tokens" in changed else "",
        "context": "in context" if experiment.framing.in_context else "",
        "template": f"template #{experiment.subject['template']}" if experiment.template else "",
        "chat": "as a chat" if experiment.chat else "",
        "other_settings": _other_settings(experiment),
        "key": f"result {key}",
    }
    for name, value in vars(experiment.validation).items():
        facets[name] = _VALIDATION_IN_WORDS[name].format(value) if value else ""
    for name in TRAINING_OPTIONS:
        facets[name] = _setting_in_words(grid, name) if name in changed else ""
    return facets


def departures(experiment: Experiment) -> list[str]:
    """The settings that are not what the protocol would have chosen."""
    shape, settings = experiment.shape, experiment.settings
    given = {name: settings[name] for name in TRAINING_OPTIONS if settings.get(name) is not None}
    if not shape:
        return list(given)
    protocol = PROTOCOLS.get(experiment.protocol, STANDARD)
    recipe = finetuning_recipe(shape) if experiment.is_finetuned else protocol.recipe(experiment.task, shape)
    size = sum(outline.get("candidates", 1) for outline in experiment.outlines("train"))
    usual = vars(training_for(recipe, size, {"hidden": USUAL_HIDDEN})).copy()
    # The recipe's epochs follow from the batch size, and its patience from both.
    for name, causes in (("epochs", ["batch_size"]), ("patience", ["batch_size", "epochs"])):
        chosen = {cause: given[cause] for cause in causes if cause in given}
        usual[name] = getattr(training_for(recipe, size, chosen), name)
    changed = [name for name, value in given.items() if value != usual[name]]
    if tuple(experiment.max_tokens) != protocol.max_tokens(
        experiment.task, shape, experiment.framing.in_context
    ):
        changed.append("max_tokens")
    return changed


def _setting_in_words(grid: Grid, name: str) -> str:
    first = grid[0].experiment.settings.get(name)
    if first is None:
        return ""
    values = (
        first
        if isinstance(first, list)
        else sorted({folder.experiment.settings.get(name) or 0 for folder in grid})
    )
    shown = "/".join(value if isinstance(value, str) else f"{value:g}" for value in values)
    return f"{name.replace('_', ' ')} {shown}" + (" by dev" if len(values) > 1 else "")


def _other_settings(experiment: Experiment) -> str:
    """Those that are no option of this dprobe, such as the digest of a user's own probe."""
    words = []
    for name, value in experiment.settings.items():
        if value is not None and name not in ("probe", "solver", *TRAINING_OPTIONS, *OF_THE_PROTOCOL):
            words.append(f"{name.replace('_', ' ')} {value}")
    return ", ".join(words)
