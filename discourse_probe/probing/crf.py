"""Conditional random fields: a chain over a document's places, and one over an example's permutations.

One dynamic programme serves each field here. With ``logsumexp`` it gives the normaliser. With ``max`` it gives the
best score, whose gradient marks the best path, as Viterbi's back-pointers would.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cache
from itertools import combinations

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from discourse_probe.parallel.devices import send, with_float64
from discourse_probe.probing.crf_sizes import ADJACENCY_RANK
from discourse_probe.probing.fields import Field, Weights
from discourse_probe.tasks.items import Ints

Combine = Callable[[Tensor, int], Tensor]

ADJACENCY_SCALE = 1 / 64
"""A product of two learned vectors grows much faster than a score by place, and would overfit before it."""
_NEVER = -1e100  # -inf would make NaN of the gradient
_EDGES_AT_ONCE = 2**23


def _largest(values: Tensor, dim: int) -> Tensor:
    return values.max(dim).values  # unlike amax, it gives all the gradient to one of several equals


class Crf(Field):
    """A field over the labels of whole examples."""

    @abstractmethod
    def losses(self, logits: Tensor, weights: Weights, targets: Tensor, sizes: Ints) -> Iterator[Tensor]:
        """Each probe's negative log-likelihood, in parts that fit in memory and add up to it."""

    @abstractmethod
    def best(self, logits: Tensor, weights: Weights, sizes: Ints) -> Tensor:
        """The label of each item on its example's best path."""

    @abstractmethod
    def best_as_logits(self, logits: Tensor, weights: Weights, sizes: Ints) -> NDArray[np.float32]:
        """The best path as ``[probes, items, outputs]``, which the shape decodes to just that path."""

    def gradients(
        self, logits: Tensor, weights: Weights, targets: Tensor, sizes: Ints
    ) -> tuple[Tensor, dict[str, Tensor]]:
        names = self.field_weights(logits.shape[1])
        field_weights = {name: weights[name].detach().requires_grad_() for name in names}
        leaves = [logits.detach().requires_grad_(), *field_weights.values()]
        totals = [torch.zeros_like(leaf) for leaf in leaves]
        for part in self.losses(leaves[0], field_weights, targets, sizes):
            for total, gradient in zip(totals, torch.autograd.grad(part.sum(), leaves), strict=True):
                total.add_(gradient)
        return totals[0], dict(zip(names, totals[1:], strict=True))


class Chain(Crf):
    """A place is a boundary or not. A document's start counts as a boundary before its first place.

    That start forgets the label before it, so all of a probe's documents can be one chain.
    """

    def field_weights(self, outputs: int) -> dict[str, tuple[int, int]]:
        return {"transitions": (2, 2)}

    def losses(self, logits: Tensor, weights: Weights, targets: Tensor, sizes: Ints) -> Iterator[Tensor]:
        steps, real = self._steps(logits, weights, sizes)
        labels = targets.to(real.device) * real
        taken = 2 * labels.roll(1, dims=1) + labels
        gold = steps.flatten(1, 2).gather(1, taken[:, None]).sum(dim=(1, 2))
        yield self._total(steps, torch.logsumexp) - gold

    def best(self, logits: Tensor, weights: Weights, sizes: Ints) -> Tensor:
        steps = self._steps(logits, weights, sizes)[0].requires_grad_()
        [marks] = torch.autograd.grad(self._total(steps, _largest).sum(), steps)
        return marks[:, :, 1].sum(dim=1).long()

    def best_as_logits(self, logits: Tensor, weights: Weights, sizes: Ints) -> NDArray[np.float32]:
        return np.asarray(self.best(logits, weights, sizes).cpu().numpy()[..., None], dtype=np.float32)

    def _steps(self, logits: Tensor, weights: Weights, sizes: Ints) -> tuple[Tensor, Tensor]:
        """``[probes, label before, label, items]``, and which items are not padding.

        It is float64 because the score of a long chain is far larger than the differences that matter.
        """
        device = with_float64(logits.device)
        logits, ends = logits.to(device), sizes.cumsum(axis=1)
        first = np.zeros((len(sizes), logits.shape[2] + 1), dtype=bool)
        np.put_along_axis(first, ends - sizes, True, axis=1)
        starts = send(first[:, :-1], logits.device)
        real = send(np.arange(logits.shape[2]) < ends[:, -1:], logits.device)
        transitions = weights["transitions"].to(device).double()[..., None]
        labels = torch.cat([torch.zeros_like(logits), logits], dim=1).double()
        steps = torch.where(starts[:, None, None], transitions[:, 1:], transitions) + labels[:, None]
        return torch.where(real[:, None, None], steps, self._filler(steps)), real

    def _total(self, steps: Tensor, combine: Combine) -> Tensor:
        """Join neighbouring steps until one is left: log2(items) rounds, where a scan would take ``items``."""
        filler = self._filler(steps)
        while steps.shape[3] != 1:
            if steps.shape[3] % 2 or not steps.shape[3]:
                steps = torch.cat([steps, filler], dim=3)
                continue
            first, second = steps.unflatten(3, (-1, 2)).unbind(4)
            steps = combine(first[:, :, :, None] + second[:, None], 2)
        return combine(steps[:, 1, :, 0], 1)

    @staticmethod
    def _filler(steps: Tensor) -> Tensor:
        """A step that has one way to go, and scores nothing."""
        filler = steps.new_zeros((len(steps), 2, 2, 1))
        filler[:, :, 1] = _NEVER
        return filler


class Permutations(Crf):
    """An order scores each sentence at its place, and each sentence with the one after it.

    The linear map gives a sentence its scores by place, and then two vectors. The score of j directly after i
    is the product of i's first vector and j's second.
    """

    def losses(self, logits: Tensor, weights: Weights, targets: Tensor, sizes: Ints) -> Iterator[Tensor]:
        for probes, items in self._groups(sizes, logits.device):
            size = items.shape[1]
            placed, adjacent = self._scores(logits, probes, items)
            places = targets[probes[:, None], items].T
            sentences = places.argsort(dim=0)
            gold = placed.gather(0, sentences * size + torch.arange(size, device=places.device)[:, None])
            links = adjacent.gather(0, sentences[:-1] * size + sentences[1:])
            losses = self._total(placed, adjacent, size, torch.logsumexp) - gold.sum(dim=0) - links.sum(dim=0)
            yield logits.new_zeros(len(logits)).index_add(0, probes, losses)

    def best(self, logits: Tensor, weights: Weights, sizes: Ints) -> Tensor:
        labels = torch.zeros((len(logits), logits.shape[2]), dtype=torch.int64, device=logits.device)
        for probes, items in self._groups(sizes, logits.device):
            size = items.shape[1]
            placed, adjacent = self._scores(logits, probes, items)
            total = self._total(placed.requires_grad_(), adjacent, size, _largest)
            [marks] = torch.autograd.grad(total.sum(), placed)
            labels[probes[:, None], items] = marks.view(size, size, -1).argmax(dim=1).T
        return labels

    def best_as_logits(self, logits: Tensor, weights: Weights, sizes: Ints) -> NDArray[np.float32]:
        places = self.best(logits, weights, sizes).cpu().numpy()[..., None]
        return np.asarray(places == np.arange(sizes.max()), dtype=np.float32)

    @staticmethod
    def _groups(sizes: Ints, device: torch.device) -> Iterator[tuple[Tensor, Tensor]]:
        """Examples of one size: the probe of each, and its items ``[examples, size]``."""
        starts = sizes.cumsum(axis=1) - sizes
        for size in np.unique(sizes).tolist():
            probes, examples = np.nonzero(sizes == size)
            items = starts[probes, examples, None] + np.arange(size)
            most = max(1, _EDGES_AT_ONCE // (size * size * 2 ** (size - 2)))
            for at in range(0, len(probes), most):
                yield send(probes[at : at + most], device), send(items[at : at + most], device)

    @staticmethod
    def _scores(logits: Tensor, probes: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        """``[sentence * size + place, examples]`` and ``[sentence * size + next sentence, examples]``."""
        lines = (probes[:, None] * logits.shape[2] + items).flatten()
        outputs = logits.mT.flatten(0, 1).index_select(0, lines).unflatten(0, items.shape)
        widths = [outputs.shape[2] - 2 * ADJACENCY_RANK, ADJACENCY_RANK, ADJACENCY_RANK]
        places, first, second = outputs.split(widths, dim=2)
        adjacent = ADJACENCY_SCALE * (first @ second.mT)
        # This cuts off the places that the size lacks, or adds neutral ones that no training example had.
        places = torch.nn.functional.pad(places, (0, items.shape[1] - places.shape[2]))
        return places.flatten(1).T.contiguous(), adjacent.flatten(1).T.contiguous()

    @staticmethod
    def _total(placed: Tensor, adjacent: Tensor, size: int, combine: Combine) -> Tensor:
        so_far = placed[::size]
        for place, (before, links, ends) in enumerate(_lattice(size, placed.device), 1):
            ways = so_far.index_select(0, before) + adjacent.index_select(0, links)
            so_far = combine(ways.unflatten(0, (-1, place)), 1) + placed.index_select(0, ends)
        return combine(so_far, 0)


@cache
def _lattice(size: int, device: torch.device) -> list[tuple[Tensor, ...]]:
    """A state is a set of sentences and the last of them. For each place after the first: the states that
    lead to each state, the adjacency scores that they take to get there, and each state's score by place."""
    steps = []
    index: dict[tuple[tuple[int, ...], int], int] = {((last,), last): last for last in range(size)}
    for place in range(1, size):
        states = [(chosen, last) for chosen in combinations(range(size), place + 1) for last in chosen]
        rests = [(tuple(other for other in chosen if other != last), last) for chosen, last in states]
        before = [index[rest, other] for rest, _ in rests for other in rest]
        links = [other * size + last for rest, last in rests for other in rest]
        ends = [last * size + place for _, last in states]
        steps.append(tuple(torch.tensor(indices, device=device) for indices in (before, links, ends)))
        index = {state: number for number, state in enumerate(states)}
    return steps
