"""What the solvers that read their features through torch have in common."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from discourse_probe.parallel.devices import limited_threads, torch_threads
from discourse_probe.probing.feature_source import FeatureSource
from discourse_probe.probing.feature_table import Table
from discourse_probe.probing.loader import StreamedTable, held_table
from discourse_probe.probing.solvers import Solver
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
        load, device = StreamedTable if source.streamed else held_table, torch.device(source.device)
        return load(source.layers(problem), problem, device, source.standardise, source.mixes)
