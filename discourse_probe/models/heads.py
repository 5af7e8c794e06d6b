"""Running a model's body and its language-model head apart, so that the head runs only where it is read."""

from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Any

import transformers
from torch import Tensor

from discourse_probe.models.states import agree

Inputs = Mapping[str, Tensor]


class _BodyFinished(Exception):
    """Ends a model's ``forward`` before its head."""


class SplitModel:
    """Both halves go through the model's own ``forward``, so any scaling or soft-capping of logits is its own."""

    def __init__(self, model: Any, trial: Inputs) -> None:
        self._model = model
        self._one_token = {name: values[:1, :1] for name, values in trial.items()}
        finished: list[tuple[Any, Any]] = []
        with ExitStack() as hooks:
            for module in model.modules():
                if isinstance(module, transformers.PreTrainedModel) and module is not model:
                    hook = module.register_forward_hook(
                        lambda body, _, output: finished.append((body, output))
                    )
                    hooks.enter_context(hook)
            expected = self._forward(trial).logits[0]
        self._body, self._body_output = finished[-1]
        self.vocabulary: int = expected.shape[-1]
        backwards = self.logits(self.states(trial)[0].flip(0))
        if not agree([expected.log_softmax(-1)], [backwards.flip(0).log_softmax(-1)]):
            raise ValueError("its head does not read each token's last state alone")

    def states(self, inputs: Inputs) -> Tensor:
        """``[sequences, length, width]``: what the head would read."""
        states = []

        def stop(_body: Any, _args: Any, output: Any) -> None:
            states.append(output[0])
            raise _BodyFinished

        with self._body.register_forward_hook(stop), suppress(_BodyFinished):
            self._forward(inputs)
        last: Tensor = states[0]
        return last

    def logits(self, states: Tensor) -> Tensor:
        """From ``[tokens, width]`` to ``[tokens, vocabulary]``."""
        fields = dict(self._body_output)
        fields[next(iter(fields))] = states[None]
        usual_forward = vars(self._body).get("forward")  # accelerate sets one
        self._body.forward = lambda *_, **__: type(self._body_output)(**fields)
        try:
            logits: Tensor = self._forward(self._one_token).logits[0]
        finally:
            del self._body.forward
            if usual_forward:
                self._body.forward = usual_forward
        return logits

    def _forward(self, inputs: Inputs) -> Any:
        keeps_cache = hasattr(self._model.config.get_text_config(), "use_cache")
        return self._model(**inputs, **({"use_cache": False} if keeps_cache else {}), return_dict=True)
