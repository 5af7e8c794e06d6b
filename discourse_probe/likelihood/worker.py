"""What a worker does: load a model once, and turn blocks of passages into their tokens' scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from discourse_probe.likelihood.objectives import Objective, objective_for
from discourse_probe.likelihood.requests import Passage, Scoring
from discourse_probe.likelihood.runner import Runner
from discourse_probe.models.checkpoints import Checkpoint
from discourse_probe.models.families import Family, describe
from discourse_probe.models.loading import load_config, load_tokenizer
from discourse_probe.parallel.executor import Place
from discourse_probe.parallel.resident import resident_model
from discourse_probe.parallel.torch_state import running_model
from discourse_probe.store.logprobs import TokenScores

ScoresByLayer = dict[int | None, dict[str, TokenScores]]
"""By layer, and then by a passage's key. The output layer is None."""


@dataclass(frozen=True)
class LanguageModel:
    """All that a worker needs to load a model. Its properties load no weights."""

    checkpoint: Checkpoint
    tokenizer: Checkpoint
    scoring: Scoring
    settings_digest: str
    """Tells loaded models apart that differ only in their heads, as their checkpoints do not."""

    @cached_property
    def config(self) -> Any:
        return load_config(self.checkpoint)

    @cached_property
    def family(self) -> Family:
        return describe(self.checkpoint, self.config)

    @cached_property
    def objective(self) -> Objective:
        name, tokenizer = self.checkpoint.spec.name, load_tokenizer(self.tokenizer)
        return objective_for(name, tokenizer, self.config, self.family, self.scoring)

    def runner(self, devices: tuple[str, ...]) -> Runner:
        """This process's one copy of the model. The caller must be within ``running_model``."""

        def load() -> Runner:
            precision = self.scoring.precision
            return Runner(self.checkpoint, self.config, self.family, self.objective, precision, devices)

        return resident_model(self, devices, load)


def score_block(
    model: LanguageModel,
    passages: Sequence[Passage],
    layers: Sequence[int | None],
    advance: Callable[[int], None] | None,
    place: Place,
) -> tuple[ScoresByLayer, int]:
    """Returns the scores, and the characters that they are of. ``advance`` counts those as the work goes on."""
    characters, done = sum(passage.size for passage in passages), 0
    with running_model(place.all_threads):
        runner = model.runner(place.devices)
        numbers = {layer: runner.model.layers[-1] if layer is None else layer for layer in layers}
        plans = list(map(runner.objective.plan, passages))
        passes = [member for plan in plans for member in plan.passes]
        for count in runner.run(passes, sorted(set(numbers.values()))):
            if advance:
                advance(characters * (done + count) // len(passes) - characters * done // len(passes))
            done += count
    scores: ScoresByLayer = {}
    for layer, number in numbers.items():
        scores[layer] = {plan.passage.key: runner.objective.scores(plan, number) for plan in plans}
    return scores, characters
