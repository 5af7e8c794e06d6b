"""The one model that a worker's process keeps loaded from task to task."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from discourse_probe.parallel.devices import TORCH_LOCK, release_gpu_memory

Loaded = TypeVar("Loaded")

_loaded: dict[tuple[Hashable, tuple[str, ...]], Any] = {}


def resident_model(key: Hashable, devices: tuple[str, ...], load: Callable[[], Loaded]) -> Loaded:
    """What ``load`` gave for this key, in place of any other model. The caller must be within ``running_model``."""
    if (key, devices) not in _loaded:
        unload()
        _loaded[key, devices] = load()
    model: Loaded = _loaded[key, devices]
    return model


def unload() -> None:
    """Free the model, unless another thread is at work. Waiting for that one would stall a Dask worker."""
    if not TORCH_LOCK.acquire(blocking=False):
        return
    try:
        if _loaded:
            [(_, devices)] = _loaded
            _loaded.clear()
            release_gpu_memory(devices[0])
    finally:
        TORCH_LOCK.release()
