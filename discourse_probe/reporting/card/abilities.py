"""What the card measures, and how its results are told from others."""

from dataclasses import dataclass

from discourse_probe.config.spec import ExperimentSpec, signature_line, signature_parts

VERSION = 1
"""Raise this when ``card.toml`` or an ability changes, and measure the reference models again."""
READ, PREFERS, USES = "read", "prefers", "uses"
WINDOW = 512
"""The tokens of a document that a model reads at once, if it can."""

_OF_THE_MODEL = ("model", "tokenizer", "precision", "corrections")
_OF_THE_CODE = ("trainer", "solver", "scoring", "editing")


@dataclass(frozen=True)
class Ability:
    name: str
    question: str
    """Whether it is read by a probe, preferred by the model's own likelihood, or used under an edit."""
    metric: str
    """As a reader calls it."""
    recipe: str
    """The ``recipe_of`` its experiment."""


def _probed(name: str, metric: str, data: str, task: str, settings: str) -> Ability:
    return Ability(name, READ, metric, f"data:{data}|task:{task}|protocol:standard|{settings}")


def _on_suite(suite: str, settings: str) -> str:
    return f"data:{suite}|expectation:good>bad|task:contrast|protocol:standard|{settings}"


def _preferred(name: str, suite: str) -> Ability:
    return Ability(name, PREFERS, "share", _on_suite(suite, "probe:likelihood|normalize:sum"))


_RIDGE = "tokens:512|pooling:mean|probe:ridge"
_BILINEAR = "probe:bilinear|hidden:64|lr:0.006|weight_decay:0.0|batch:2|epochs:10|patience:3|dropout:0.2"
_SWAP = (
    "probe:intervention|normalize:sum|edit:swap|component:residual|from:flipped_good|into:good|random_edits:3"
)

ABILITIES = (
    _probed("units", "span F1", "gum-card", "segmentation", "tokens:512|pooling:tokens|probe:logistic"),
    _probed(
        "relations",
        "accuracy",
        "gum-card",
        "relation",
        "tokens:512|pooling:mean|context:document|probe:ridge",
    ),
    _probed("trees", "span F1", "gum-card", "tree", "tokens:512|pooling:edges|probe:ridge"),
    _probed("information status", "accuracy", "gum-card", "infstat", _RIDGE),
    _probed(
        "coreference",
        "antecedent accuracy",
        "gum-card",
        "coreference",
        f"tokens:512|pooling:mean|{_BILINEAR}",
    ),
    _probed(
        "order",
        "Spearman's rho",
        "koto-card|limit:300",
        "ordering",
        "tokens:50|pooling:mean|probe:ridge|folds:5",
    ),
    _probed(
        "next sentence",
        "accuracy",
        "koto-card|limit:150",
        "nsp",
        "tokens:64+32|pooling:mean|probe:ridge|folds:5",
    ),
    _preferred("connectives", "suite-connectives"),
    _preferred("new entities", "suite-entities"),
    _preferred("implicit causality", "suite-causality"),
    _preferred("entity tracking", "suite-tracking"),
    Ability("cause at the object", USES, "effect", _on_suite("suite-causality", _SWAP)),
)


def recipe_of(experiment: ExperimentSpec) -> str:
    """A signature without what depends on the model, or on the version of the data or the code."""
    parts = signature_parts([experiment]) | {"data": experiment.data}
    if parts.get("pll") == "word":  # the default, which only a masked model has
        del parts["pll"]
    left_out = (*_OF_THE_MODEL, *_OF_THE_CODE)
    return signature_line({name: value for name, value in parts.items() if name not in left_out})


def basis_of(experiment: ExperimentSpec) -> str:
    """The versions of the data and the code. Two scores of an ability compare only if they share these."""
    parts = signature_parts([experiment])
    return signature_line({name: parts[name] for name in ("data", *_OF_THE_CODE) if name in parts})
