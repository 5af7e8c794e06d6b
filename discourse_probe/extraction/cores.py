"""Running batches side by side on a CPU's cores.

Cores that share each operation wait for one another hundreds of times in a batch, and all but one idle while
Python runs. With a batch each, they never wait.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

from discourse_probe.parallel.devices import torch_threads

Job = TypeVar("Job")
Answer = TypeVar("Answer")

_LARGE_BLOCK_BYTES = 31 * 2**20


def map_on_cores(function: Callable[[Job], Answer], jobs: Iterable[Job], at_once: int) -> Iterator[Answer]:
    """Like ``map``, in threads that divide torch's cores among them. It works only a few jobs ahead."""
    # glibc keeps freed memory for reuse up to twice the largest block that it has seen freed. Without this one,
    # every batch would give its activations back to the system, and the next would fault them in again.
    torch.empty(_LARGE_BLOCK_BYTES, dtype=torch.uint8)
    cores_per_job = torch.get_num_threads() // at_once
    pool = ThreadPoolExecutor(at_once, initializer=_take_cores, initargs=(cores_per_job,))
    started: deque[Future[Answer]] = deque()
    with torch_threads(None):  # a thread's setting also becomes the default of later threads
        try:
            for job in jobs:
                started.append(pool.submit(function, job))
                if len(started) >= 2 * at_once:
                    yield started.popleft().result()
            while started:
                yield started.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def _take_cores(count: int) -> None:
    torch.get_num_threads()  # a thread takes the default at its first call, which must not come after this
    torch.set_num_threads(count)
