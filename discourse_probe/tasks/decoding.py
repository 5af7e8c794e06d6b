"""The third part of a shape: how a probe's logits become predictions."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from discourse_probe.tasks.examples import to_json
from discourse_probe.tasks.heads import Head
from discourse_probe.tasks.items import Address, Doubles, Ints, Items, Logits


class Decoder(ABC):
    answer_key = "label"
    """The key of a row that a prediction takes the place of."""

    @abstractmethod
    def decode(self, head: Head, items: Items, logits: Logits) -> list[Any]:
        """A prediction for each example."""

    def nats(self, items: Items, logits: Doubles) -> float:
        """The negative log-probability of all the right answers, among those that their examples allow."""
        return cross_entropy(logits, items.targets)

    def head_for_pooling(self, head: Head, common: Head) -> Head:
        """The head that decodes one fold's logits, so that its predictions can be scored with other folds'."""
        return head

    def readable(self, example: Any, address: Address | None, answer: Any) -> Any:
        """An answer or prediction as a person would want it."""
        return answer

    def obstacle(self, head: Head, example: Any) -> str | None:
        """Why a probe with this head cannot answer an example, if it cannot."""
        return None

    def prediction_record(
        self, head: Head, example: Any, address: Address, prediction: Any, logits: Doubles
    ) -> dict[str, Any]:
        """What ``predict`` gives for an example. ``logits`` are those of its items."""
        record = to_json(example)
        del record[self.answer_key]
        record["prediction"] = self.readable(example, address, prediction)
        probabilities = self._probabilities(head, logits)
        return record if probabilities is None else {**record, "probabilities": probabilities}

    def _probabilities(self, head: Head, logits: Doubles) -> object:
        """One example's probabilities as a JSON value, where they can be listed."""
        return None


def softmax(logits: Doubles) -> list[float]:
    return list(np.exp(logits - np.logaddexp.reduce(logits)).tolist())


def cross_entropy(logits: Doubles, targets: Ints) -> float:
    """The summed loss of a softmax, in nats. A target of -1 is a label that train lacks, and does not count."""
    logits, targets = logits[targets >= 0], targets[targets >= 0]
    return float((np.logaddexp.reduce(logits, axis=1) - logits[np.arange(len(targets)), targets]).sum())


def tie_breakers(count: int) -> Doubles:
    """Fixed noise. Without it, a probe that knows nothing is right whenever the answer comes first."""
    return (np.random.PCG64(0).random_raw(count) >> np.uint64(11)) / 2.0**53
