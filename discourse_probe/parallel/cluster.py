"""The workers of a Dask cluster that shares the cache folder."""

import logging
import os
import socket
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from discourse_probe.errors import DprobeError, first_line
from discourse_probe.files.versions import VERSION
from discourse_probe.log import counted, log
from discourse_probe.parallel.devices import Gpu, gpu_identity, host_memory, resolve_devices, weakest_gpu
from discourse_probe.parallel.executor import Answer, Executor, Place

CONNECT_SECONDS = 10
SIGHT_SECONDS = 10
"""How long a worker waits to see the cache. A network file system may be slow to show a new file."""
_AT_ONCE = 512
"""The tasks that the scheduler holds, which leaves some for workers that join later."""


class Cluster(Executor):
    """Runs tasks on Dask workers, one at a time on each thread. ``device`` is looked for on the workers."""

    def __init__(self, address: str, device: str | None, threads: int | None) -> None:
        self._address, self._device, self._threads = address, device, threads or 1
        self._witness: Path | None = None
        self._client = _connect(address)
        try:
            if not self._client.nthreads():
                log.info(f"The scheduler at {address} has no worker yet. Waiting for one.")
                self._client.wait_for_workers(1)
            self._check_versions()
            thread_counts = self._client.nthreads()
            surveys = self._on_every_worker(_survey, device)
        except BaseException:
            self._client.close()
            raise
        self.count, self.processes = sum(thread_counts.values()), len(surveys)
        self.name = counted(len(surveys), "worker")
        memory_per_thread = []
        tasks_by_card: Counter[str] = Counter()
        for worker, survey in surveys.items():
            worker_threads = thread_counts.get(worker, 1)
            memory_per_thread.append(survey.memory // worker_threads)
            tasks_by_card[survey.card or worker] += worker_threads
        self._memory: int = min(memory_per_thread)
        self.sharing = max(tasks_by_card.values())
        if len(tasks_by_card) < len(surveys):
            log.warning("Several workers use the same GPU. Give each its own, with CUDA_VISIBLE_DEVICES.")
        gpus = [survey.gpu for survey in surveys.values()]
        self.gpu = None
        if all(gpus):
            self.gpu = Gpu(min(gpu.memory for gpu in gpus), all(gpu.bf16 for gpu in gpus))

    def run(self, tasks: Sequence[Callable[[Place], Answer]], most: int | None = None) -> Iterator[Answer]:
        from distributed import KilledWorker, as_completed

        waiting = iter(tasks)
        running = as_completed(loop=self._client.loop)

        def submit(count: int) -> None:
            for task in islice(waiting, count):
                # Bound to the function, a task's arguments are not searched for Dask's own objects.
                call = partial(_on_worker, task, self._device, self._threads, self._witness)
                running.add(self._client.submit(call, key=f"dprobe-{uuid.uuid4().hex}"))

        try:
            submit(_AT_ONCE)
            for future in running:
                yield future.result()
                submit(1)
        except KilledWorker as error:
            raise DprobeError(
                "One task killed several workers, most likely for lack of memory. Give the workers more. "
                "Finished work is kept."
            ) from error
        except (CancelledError, OSError) as error:
            raise self._lost(error) from error

    def memory_per_task(self) -> int:
        return self._memory

    def check_sight(self, path: Path) -> None:
        """Fail unless every worker sees this path. Workers that join later are checked as they get their tasks."""
        self._witness = path.absolute()
        self._on_every_worker(_check_sight, self._witness, SIGHT_SECONDS)

    def close(self) -> None:
        with suppress(Exception):  # a cluster that is gone has nothing to free
            if self.tidy and self._client.status == "running":
                self._client.run(self.tidy, on_error="ignore")
        self._client.close()

    def _check_versions(self) -> None:
        """Fail unless every worker has this version of dprobe."""

        def version() -> str:  # a local function travels whole, so it runs where dprobe is not installed
            return str(__import__("discourse_probe").__version__)

        for worker, answer in self._client.run(version, on_error="return").items():
            if answer != VERSION and not isinstance(answer, OSError):
                state = f"has dprobe {answer}" if isinstance(answer, str) else "cannot import dprobe"
                raise DprobeError(f"The worker {worker} {state}. Start the workers with dprobe {VERSION}.")

    def _on_every_worker(self, function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
        """Call a function on every worker, and return their answers. A worker that has just died is left out."""
        try:
            answers = self._client.run(function, *arguments, on_error="return")
        except OSError as error:
            raise self._lost(error) from error
        living = {}
        for worker, answer in answers.items():
            if not isinstance(answer, Exception):
                living[worker] = answer
            elif not isinstance(answer, OSError):
                raise DprobeError(f"The worker {worker} cannot take part. {answer}") from answer
        if not living:
            raise DprobeError(f"No worker of {self._address} answers. Start some, and run this again.")
        return living

    def _lost(self, error: BaseException) -> DprobeError:
        return DprobeError(
            f"Lost the scheduler at {self._address} ({first_line(error)}). Finished work is kept, and the same "
            f"command goes on from there."
        )


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise DprobeError(
            "--scheduler needs Dask. Install dprobe with its extra `cluster`: pip install '.[cluster]' in a clone."
        ) from error
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, AssertionError) as error:
        raise DprobeError(
            f"Cannot reach a Dask scheduler at {address}: {first_line(error)}. Give the address that "
            f"`dask scheduler` printed, as tcp://HOST:PORT."
        ) from error


class _Survey(NamedTuple):
    """What one worker has to compute with."""

    memory: int
    gpu: Gpu | None
    card: str | None
    """Identifies the GPU across processes and machines."""


def _survey(device: str | None, dask_worker: Any) -> _Survey:
    devices = resolve_devices(device)
    memory = dask_worker.memory_manager.memory_limit or host_memory()
    return _Survey(memory, weakest_gpu(devices), gpu_identity(devices[0]))


def _check_sight(path: Path, seconds: float) -> None:
    """Wait for a path to appear on this machine, and fail if it does not."""
    deadline = time.monotonic() + seconds
    while not os.path.exists(path):
        if time.monotonic() > deadline:
            raise DprobeError(
                f"{socket.gethostname()} cannot see the cache: {path} is not there. Put --cache on a file system "
                f"that all workers share, under the same path."
            )
        time.sleep(0.2)


def _on_worker(
    task: Callable[[Place], Answer], device: str | None, threads: int, path: Path | None
) -> Answer:
    """Run a task, once this worker can see ``path``."""
    from distributed import get_worker

    if path:
        _check_sight(path, SIGHT_SECONDS)
    try:
        return task(Place(resolve_devices(device), threads, get_worker().state.nthreads))
    except OSError as error:  # not to be confused with the one that Dask raises on losing a connection
        raise DprobeError(
            f"A task failed on {socket.gethostname()}: {first_line(error)}. Finished work is kept."
        ) from error
