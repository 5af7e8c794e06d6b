"""The interface of workers, wherever they are."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

from discourse_probe.parallel.devices import Gpu

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Place:
    """What a task has to work with."""

    devices: tuple[str, ...]
    threads: int | None
    slots: int = 1
    """How many tasks the process may be given at once."""

    @property
    def all_threads(self) -> int | None:
        """The threads of all the slots, for a task that keeps the others waiting."""
        return self.threads and self.threads * self.slots


class Executor(ABC):
    count: int
    """How many tasks can run at once."""
    processes: int
    """How many models can run at once."""
    gpu: Gpu | None
    sharing: int
    """The most tasks that share a device."""
    name: str
    """What messages call the workers, after "on"."""
    in_this_process = False
    tidy: Callable[[], None] | None = None
    """Frees, at the end, what tasks have kept in a process that lives on."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def run(self, tasks: Sequence[Callable[[Place], Answer]], most: int | None = None) -> Iterator[Answer]:
        """Each task's answer as it ends. ``most`` limits the tasks that run at once on this machine."""

    def memory_per_task(self) -> int | None:
        """The bytes that one task may take, or None where all share this machine's memory."""
        return None

    def check_sight(self, path: Path) -> None:
        """Fail unless every worker sees this file of the cache, as those on this machine do."""
        return

    @abstractmethod
    def close(self) -> None: ...
