"""How solvers read features through torch: held in memory, or where that is too small, from the shards at each step."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from discourse_probe.parallel.devices import limited_threads, send, torch_threads
from discourse_probe.probing.feature_source import FeatureSource
from discourse_probe.probing.feature_table import MeanAndSpread, Moments, Table, scale
from discourse_probe.probing.solvers import Solver
from discourse_probe.store.layers import Layer
from discourse_probe.tasks.problem import Problem


class TensorSolver(Solver[Table]):
    thread_pools: str | None = None
    """The one kind of thread pool that it uses besides torch's, if that is known."""

    def needs_autograd(self, problem: Problem) -> bool:
        """A user's estimator may train a torch module within its ``fit``."""
        return True

    @contextmanager
    def working(self, problem: Problem, threads: int | None) -> Iterator[None]:
        with (
            limited_threads(threads, self.thread_pools),
            torch_threads(threads),
            torch.inference_mode(not self.needs_autograd(problem)),
            torch.enable_grad(),
        ):
            yield

    def table(self, source: FeatureSource, problem: Problem) -> Table:
        return StreamedTable(source, problem) if source.streamed else held_table(source, problem)


def held_table(source: FeatureSource, problem: Problem) -> Table:
    """Read the layers into memory: in float32, or for a mix in float16 unless the cache itself needed more."""
    layers, device = list(source.layers(problem).values()), torch.device(source.device)
    (vectors, width), sides, dtype = layers[0].shape, problem.vectors_per_line, _dtype(layers, source.mixes)
    shape = (vectors // sides, len(layers), sides, width)
    if device.type == "cpu":
        # NumPy asks the system for huge pages, which makes both filling the table and gathering from it faster.
        values = torch.from_numpy(np.empty(shape, np.float16 if dtype == torch.float16 else np.float32))
    else:
        values = torch.empty(shape, dtype=dtype, device=device)
    scaling = _read(layers, problem, device, source.standardise, values.view(-1, width))
    return Table(values.flatten(2).transpose(0, 1), list(source.stored), problem.reach, scaling)


class StreamedTable(Table):
    """Gives what ``held_table`` would. The system's file cache keeps what it has room for."""

    def __init__(self, source: FeatureSource, problem: Problem) -> None:
        layers, device = list(source.layers(problem).values()), torch.device(source.device)
        self._stored, self._per_line = layers, problem.vectors_per_line
        shape = (len(layers), 0, layers[0].shape[1] * self._per_line)
        scaling = _read(layers, problem, device, source.standardise, None)
        no_lines = torch.empty(shape, dtype=_dtype(layers, source.mixes), device=device)
        super().__init__(no_lines, list(source.stored), problem.reach, scaling)

    def check(self) -> None:
        for layer in self._stored:
            layer.check()

    def _select(self, index: Tensor, out: Tensor) -> Tensor:
        wanted, back = np.unique(index.cpu().numpy(), return_inverse=True)
        distinct = out.new_empty((len(wanted), out.shape[1]))
        lines, layers = np.divmod(wanted, len(self.layers))
        for number in np.unique(layers).tolist():
            in_layer = np.flatnonzero(layers == number)
            stored = self._stored[number].take_lines(lines[in_layer], self._per_line)
            read = send(stored, self.device).to(out.dtype)
            if self.scaling:
                scale(read, self.scaling[0][number], self.scaling[1][number])
            distinct.index_copy_(0, send(in_layer, self.device), read)
        return torch.index_select(distinct, 0, send(back, self.device), out=out)


def _dtype(layers: Sequence[Layer], compact: bool) -> torch.dtype:
    return torch.float16 if compact and all(layer.dtype == np.float16 for layer in layers) else torch.float32


def _read(
    layers: Sequence[Layer], problem: Problem, device: torch.device, standardise: bool, values: Tensor | None
) -> MeanAndSpread | None:
    """One pass that checks the layers, measures their training lines, and fills ``values`` if it is given."""
    per_line, is_training_line = problem.vectors_per_line, problem.is_training_line()
    moments = Moments(len(layers), per_line, layers[0].shape[1], device)
    for number, layer in enumerate(layers):
        for places, block in layer.blocks():
            vectors = send(block, device)
            if values is not None:
                targets = (places // per_line * len(layers) + number) * per_line + places % per_line
                values.index_copy_(0, send(targets, device), vectors.to(values.dtype))
            if standardise:
                in_train = is_training_line[places // per_line]
                for side in range(per_line):
                    on_side = np.flatnonzero(in_train & (places % per_line == side))
                    moments.add(number, side, vectors[send(on_side, device)])
    return moments.scaling(int(is_training_line.sum())) if standardise else None
