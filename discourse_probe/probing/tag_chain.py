"""A linear-chain CRF over any number of tags.

``crf.Chain`` joins steps in pairs, which costs the cube of the labels. Here the forward algorithm takes one word at a
time, in all examples at once, and works on probabilities so that a step is one matrix product.
"""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from discourse_probe.parallel.devices import send, with_float64
from discourse_probe.probing.crf import Crf
from discourse_probe.probing.fields import Weights
from discourse_probe.tasks.items import Ints

_VALUES_AT_ONCE = 2**21
_WIDEST_RANGE = 300.0
"""No transition counts as further below the highest, so that what underflows in float64 has no part in a sum."""


class TagChain(Crf):
    """The transitions' last row is from an example's start, and their last column is to its end."""

    def field_weights(self, outputs: int) -> dict[str, tuple[int, int]]:
        return {"tag_transitions": (outputs + 1, outputs + 1)}

    def losses(self, logits: Tensor, weights: Weights, targets: Tensor, sizes: Ints) -> Iterator[Tensor]:
        for probes, trellis in _trellises(logits, weights, sizes):
            losses = trellis.log_partition() - trellis.path_score(targets[probes])
            yield torch.nn.functional.pad(losses, (probes.start, len(logits) - probes.stop))

    def best(self, logits: Tensor, weights: Weights, sizes: Ints) -> Tensor:
        trellises = _trellises(logits, weights, sizes)
        return torch.cat([trellis.viterbi(logits.shape[2]) for _, trellis in trellises])

    def best_as_logits(self, logits: Tensor, weights: Weights, sizes: Ints) -> NDArray[np.float32]:
        tags = self.best(logits, weights, sizes).cpu().numpy()[..., None]
        return np.asarray(tags == np.arange(logits.shape[1]), dtype=np.float32)

    def log_marginals(self, logits: Tensor, weights: Weights, sizes: Ints) -> Tensor:
        """``[probes, tags, items]``. The marginals are the gradient of the log of the partition function."""
        logits = logits.detach().requires_grad_()
        totals = torch.cat([trellis.log_partition() for _, trellis in _trellises(logits, weights, sizes)])
        return torch.autograd.grad(totals.sum(), logits)[0].clamp_min(1e-30).log()


class _Trellis:
    """Each probe's words in *slots*: all first words, then all second words, with the longest examples first."""

    def __init__(self, logits: Tensor, transitions: Tensor, sizes: Ints) -> None:
        longest_first = np.argsort(-sizes, axis=1, kind="stable")
        lengths = np.take_along_axis(sizes, longest_first, axis=1)
        starts = np.take_along_axis(sizes.cumsum(axis=1) - sizes, longest_first, axis=1)
        slot_counts = lengths.max(axis=0, initial=1)
        positions, examples = np.nonzero(np.arange(slot_counts[0])[:, None] < slot_counts)
        self._counts = np.bincount(positions).tolist()  # of the examples that reach each position
        remaining = send(lengths[:, examples] - positions, logits.device)  # [probes, slots], as are the next
        self._is_word, self._has_next = remaining > 0, remaining > 1
        self._items = send(starts[:, examples] + positions, logits.device) * self._is_word
        highest = transitions.detach().amax((1, 2), keepdim=True)
        transitions = (transitions - highest).clamp_min(-_WIDEST_RANGE)
        self._transitions = transitions[:, :-1, :-1]  # [probes, tag before, tag]
        scores = logits.mT.take_along_dim(self._items[..., None], dim=1).double()  # [probes, slots, tags]
        is_first = send(positions == 0, logits.device)[:, None]
        scores = scores.addcmul(is_first.double(), transitions[:, None, -1, :-1])
        self._scores = scores.addcmul((remaining == 1)[..., None].double(), transitions[:, None, :-1, -1])

    def log_partition(self) -> Tensor:
        """``[probes]``, summed over the examples."""
        highest, factors = self._scores.detach().amax(2, keepdim=True), self._transitions.exp()
        forward, totals = None, []
        for emissions in (self._scores - highest).exp().split(self._counts, dim=1):
            forward = (
                emissions if forward is None else emissions * (forward[:, : emissions.shape[1]] @ factors)
            )
            totals.append(forward.sum(2, keepdim=True))
            forward = forward / totals[-1]
        return ((torch.cat(totals, dim=1).log() + highest)[..., 0] * self._is_word).sum(1)

    def path_score(self, targets: Tensor) -> Tensor:
        targets = targets.to(self._items.device)
        tags, next_tags = targets.gather(1, self._items), targets.gather(1, self._items + self._has_next)
        steps = self._transitions.flatten(1).gather(1, tags * self._scores.shape[2] + next_tags)
        emissions = self._scores.gather(2, tags[..., None])[..., 0]
        return (emissions * self._is_word + steps * self._has_next).sum(1)

    def viterbi(self, item_count: int) -> Tensor:
        """The tag of each item. Only the back-pointers on the best path are worked out, which is much quicker."""
        best, most = list[Tensor](), max(1, _VALUES_AT_ONCE // 8 // self._transitions.numel())
        transitions = self._transitions[:, None].contiguous()
        for scores in self._scores.split(self._counts, dim=1):
            blocks = best[-1][:, : scores.shape[1], :, None].split(most, dim=1) if best else ()
            arrivals = [(block + transitions).amax(2) for block in blocks]
            best.append(scores + torch.cat(arrivals, dim=1) if arrivals else scores)
        tags, path = torch.zeros_like(self._items[:, : self._counts[0]]), []
        for scores, has_next in zip(best[::-1], self._has_next.split(self._counts, dim=1)[::-1], strict=True):
            onward = self._transitions.mT.take_along_dim(tags[:, : scores.shape[1], None], dim=1)
            path.append((scores + onward * has_next[..., None]).argmax(2))
            tags[:, : scores.shape[1]] = path[-1]
        by_slot = torch.cat(path[::-1], dim=1) * self._is_word
        return tags.new_zeros((len(tags), item_count)).scatter_add_(1, self._items, by_slot)


def _trellises(logits: Tensor, weights: Weights, sizes: Ints) -> Iterator[tuple[slice, _Trellis]]:
    """A trellis for as many probes at a time as fit in memory."""
    device, most = with_float64(logits.device), max(1, _VALUES_AT_ONCE // logits[0].numel())
    transitions = weights["tag_transitions"].to(device).double()
    for start in range(0, len(logits), most):
        probes = slice(start, min(start + most, len(logits)))
        yield probes, _Trellis(logits[probes].to(device), transitions[probes], sizes[probes])
