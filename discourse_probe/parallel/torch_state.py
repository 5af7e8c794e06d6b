"""torch's settings belong to a process or a thread. These guards keep a caller's, and other threads', out of a run."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from discourse_probe.parallel.devices import TORCH_LOCK, torch_threads


class _FullFloat32:
    """Keeps the process's default dtype and matrix products at float32 for as long as any thread is inside."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._threads_inside = 0
        self._undo = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._threads_inside:
                self._set()
            self._threads_inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._threads_inside -= 1
            if not self._threads_inside:
                self._undo.close()

    def _set(self) -> None:
        import torch

        if torch.get_default_dtype() != torch.float32:
            self._undo.callback(torch.set_default_dtype, torch.get_default_dtype())
            torch.set_default_dtype(torch.float32)
        overall = "highest"
        with suppress(RuntimeError):  # torch refuses to tell once the operations have been set one by one
            overall = torch.get_float32_matmul_precision()
        backends: Any = torch.backends
        operations = (backends.cuda.matmul, backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn)
        # From the general to the particular, so that a switch that only inherits its value is left alone.
        for switch in (backends, backends.cudnn, backends.mkldnn, *operations):
            if switch.fp32_precision not in ("none", "ieee"):
                self._undo.callback(setattr, switch, "fp32_precision", switch.fp32_precision)
                switch.fp32_precision = "ieee"
        if overall != "highest":
            self._undo.callback(torch.set_float32_matmul_precision, overall)
            torch.set_float32_matmul_precision("highest")


_FULL_FLOAT32 = _FullFloat32()


@contextmanager
def torch_defaults() -> Iterator[None]:
    """Compute as a fresh process does, whatever autocast, precision, dtype, device or grad mode the caller has set."""
    import torch

    with _FULL_FLOAT32, torch.inference_mode(False), torch.enable_grad(), ExitStack() as guards:
        for device_type in ("cpu", "cuda", "mps"):
            if torch.is_autocast_enabled(device_type):
                guards.enter_context(torch.autocast(device_type, enabled=False))
        if torch.get_default_device().type != "cpu":
            guards.enter_context(torch.device("cpu"))
        yield


@contextmanager
def running_model(threads: int | None) -> Iterator[None]:
    """Keep other threads from loading or running a model, and give torch its defaults and that many threads."""
    with TORCH_LOCK, torch_defaults(), torch_threads(threads):
        yield
