"""Workers on this machine."""

import multiprocessing
import os
import queue
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import joblib
from joblib.externals import loky
from joblib.externals.loky.process_executor import TerminatedWorkerError

from discourse_probe.errors import DprobeError
from discourse_probe.parallel.allocator import reuse_memory
from discourse_probe.parallel.devices import weakest_gpu
from discourse_probe.parallel.executor import Answer, Executor, Place


class _Local(Executor):
    def __init__(self, devices: tuple[str, ...], count: int, cores: int | None) -> None:
        self.count, self.gpu, self.name = count, weakest_gpu(devices), ",".join(devices)
        self.processes, self.sharing = count, max(1, count // len(devices))
        self._devices, self._cores, self.in_this_process = devices, cores, count == 1

    def _threads(self, processes: int) -> int:
        return max(1, int(self._cores or joblib.cpu_count()) // processes)


class Processes(_Local):
    """Workers that all use the same devices. A single worker is this process itself."""

    def run(self, tasks: Sequence[Callable[[Place], Answer]], most: int | None = None) -> Iterator[Answer]:
        count = min(self.count, most or self.count, len(tasks))
        if count <= 1:
            return (task(Place(self._devices, self._cores)) for task in tasks)
        place = Place(self._devices, self._threads(count))
        return _in_parallel(partial(_in_worker, place=place), tasks, count, "loky")

    def close(self) -> None:
        if self.tidy:
            self.tidy()
        if self.gpu and self.count > 1:  # idle workers would keep their share of the card for five minutes
            loky.get_reusable_executor(reuse=True).shutdown(kill_workers=True)


class OnePerDevice(_Local):
    """Each process keeps to its own device, and so to the model that it has loaded there."""

    def __init__(self, devices: tuple[str, ...], cores: int | None) -> None:
        super().__init__(devices, len(devices), cores)
        self._executors = [loky.ProcessPoolExecutor(1, initializer=reuse_memory) for _ in devices]

    def run(self, tasks: Sequence[Callable[[Place], Answer]], most: int | None = None) -> Iterator[Answer]:
        count = min(self.count, most or self.count)
        idle: queue.SimpleQueue[int] = queue.SimpleQueue()
        for number in range(count):
            idle.put(number)

        def call(task: Callable[[Place], Answer]) -> Any:
            number = idle.get()
            try:
                place = Place((self._devices[number],), self._threads(count))
                return self._executors[number].submit(_in_worker, task, place).result()
            finally:
                idle.put(number)

        return _in_parallel(call, tasks, count, "threading")

    def close(self) -> None:
        for executor in self._executors:
            executor.shutdown(kill_workers=True)


def _in_parallel(call: Callable[[Any], Any], tasks: Sequence[Any], count: int, backend: str) -> Iterator[Any]:
    """What ``call`` gives for each task, as it ends."""
    # loky replaces a worker whose memory has grown, between its tasks. Nothing is lost, and nothing is to be done.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs", module="joblib.externals.loky")
    parallel = joblib.Parallel(count, backend, return_as="generator_unordered", batch_size=1, max_nbytes=None)
    try:
        yield from parallel(map(joblib.delayed(call), tasks))
    except TerminatedWorkerError as error:
        raise DprobeError(
            "A worker was killed, most likely for lack of memory. Try fewer --jobs or devices, or a lower "
            "--max-memory. Finished work is kept."
        ) from error


def _in_worker(task: Callable[[Place], Answer], place: Place) -> Answer:
    parent = multiprocessing.parent_process()
    if parent and not any(thread.name == "orphan" for thread in threading.enumerate()):
        threading.Thread(target=_end_with, args=(parent.pid,), name="orphan", daemon=True).start()
    return task(place)


def _end_with(parent: int) -> None:
    """A command that is killed cannot stop its workers, which would keep their cores and memory."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
