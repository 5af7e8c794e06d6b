"""The protocols. Every difference between them is a field here; docs/methods.md gives the reasons."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from discourse_probe.files.keys import key_fields
from discourse_probe.tasks.heads import HeadSettings

if TYPE_CHECKING:
    from discourse_probe.tasks.shape import Shape


BOUNDARY_LEAK = (
    "Boundary leak: each unit is tokenised on its own, so this tokenizer's ids give the boundaries away. "
    "--protocol standard closes it."
)
"""The first release recorded a leak by this note alone, so it must not change."""
DOCUMENT_WINDOW = 2048
"""The longest window over a document, unless the user asks for more. Attention's work grows with its square."""


@dataclass(frozen=True)
class InputSettings:
    """How an example becomes token sequences."""

    lower_case: bool
    running_text: bool
    """Tokenise texts as they run on, with the tokenizer's special tokens. Otherwise each alone, with none."""
    cls_families: tuple[str, ...]
    """The model types that get the pair template all the same, and are read at [CLS]."""
    units_apart: bool = False
    """Tokenise a document unit by unit, which can give its boundaries away."""


@dataclass(frozen=True)
class StateSettings:
    """Which hidden states stand for a layer."""

    norm_every_layer: bool
    """Put each layer through the model's final norm, as a model cut off there would."""
    aligned_decoder: bool
    """Take a token's decoder state where the decoder has read that token, not at the encoder's position."""

    def key(self) -> dict[str, Any]:
        return key_fields(self, always=("norm_every_layer", "aligned_decoder"))


@dataclass(frozen=True)
class Recipe:
    """How a probe is trained."""

    batch_size: int
    epochs: int
    patience: int
    """Epochs without a better dev score before training stops."""
    lr: float = 1e-3
    dropout: float = 0.2
    standardise: bool = False
    min_steps: int = 0
    """Small data gets more epochs, and more patience in proportion, to reach this many steps."""
    warmup: float = 0.1
    clip: float = 1.0
    weight_decay: float = 0.0


@dataclass(frozen=True)
class Protocol:
    """One way to turn examples into features and train probes on them."""

    name: str
    inputs: InputSettings
    states: StateSettings
    heads: HeadSettings
    limits: Mapping[str, tuple[int, ...]]
    """The token limits of the tasks that do not take their shape's."""
    usual_recipe: Recipe
    """The recipe of every shape, but for the batch size, which is the shape's."""
    recipes: Mapping[str, Recipe]
    """The exceptions, by the name of a task or else of a shape."""

    def max_tokens(self, task: str, shape: "Shape", in_context: bool = False) -> tuple[int, ...]:
        return (DOCUMENT_WINDOW,) if in_context else self.limits.get(task, shape.reading.max_tokens)

    def recipe(self, task: str, shape: "Shape") -> Recipe:
        exception = self.recipes.get(task) or self.recipes.get(shape.name)
        return exception or replace(self.usual_recipe, batch_size=shape.items.batch_size)


def finetuning_recipe(shape: "Shape") -> Recipe:
    """The usual recipe for BERT, under both protocols: the paper gives none."""
    return Recipe(shape.items.finetuning_batch_size, epochs=3, patience=3, lr=2e-5, weight_decay=0.01)


_LINKS = Recipe(batch_size=8, epochs=6, patience=3, lr=3e-3, standardise=True, min_steps=300)
"""An example is a whole document, so a step sees hundreds of spans, and few epochs suffice."""

STANDARD = Protocol(
    name="standard",
    inputs=InputSettings(lower_case=False, running_text=True, cls_families=()),
    states=StateSettings(norm_every_layer=False, aligned_decoder=True),
    heads=HeadSettings(both_sides=True, order_likelihood=True),
    limits={"connective": (50, 50)},
    usual_recipe=Recipe(batch_size=64, epochs=20, patience=5, standardise=True, min_steps=2000),
    recipes={
        "link": _LINKS,
        **dict.fromkeys(("coreference", "bridging"), replace(_LINKS, batch_size=2, lr=6e-3)),
    },
)

PAPER = Protocol(
    name="paper",
    inputs=InputSettings(
        lower_case=True, running_text=False, cls_families=("bert", "albert"), units_apart=True
    ),
    states=StateSettings(norm_every_layer=True, aligned_decoder=False),
    heads=HeadSettings(both_sides=False, order_likelihood=False),
    limits={"connective": (25, 25)},
    usual_recipe=Recipe(batch_size=64, epochs=20, patience=5),
    recipes={
        "choice": Recipe(batch_size=40, epochs=20, patience=5),
        "order": Recipe(batch_size=80, epochs=20, patience=10),
        "connective": Recipe(batch_size=1000, epochs=100, patience=10),
        "units": Recipe(batch_size=64, epochs=100, patience=25),
    },
)

PAPER_NO_LEAK = replace(PAPER, name="paper-no-leak", inputs=replace(PAPER.inputs, units_apart=False))

PROTOCOLS = {protocol.name: protocol for protocol in (STANDARD, PAPER, PAPER_NO_LEAK)}
