"""The devices of one machine, and what they can hold."""

import gc
import multiprocessing
import os
import re
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from discourse_probe.errors import DprobeError, first_line

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from torch import Tensor, device

WEIGHTS_SHARE = 0.8
"""The most of a GPU's memory that a model's weights may take. Its activations need the rest."""
TORCH_LOCK = threading.RLock()
"""Held while a thread loads or runs a model, or draws from torch's generator.

The threads of a process share a model's hooks and buffers, the generator, and the default dtype, which transformers
changes as it loads.
"""
_DRIVER_FILES = ("/dev/nvidiactl", "/proc/driver/nvidia", "/dev/nvmap", "/dev/dxg", "/dev/kfd")
"""The device files of NVIDIA's cards and Jetsons, of WSL and of ROCm."""
_OUT_OF_MEMORY = re.compile(r"out of memory|_STATUS_ALLOC_FAILED|can't allocate memory|not enough memory")
_CUDA_ERROR = re.compile(r"CUDA|CUBLAS|CUDNN|cuDNN|NVIDIA|no kernel image")
_WRONG_BUILD = re.compile(r"no kernel image|ARCH_MISMATCH|not compatible|PTX|no cuDNN kernel|too old")


@dataclass(frozen=True)
class Gpu:
    memory: int
    bf16: bool


def parse_devices(names: str | None) -> list[str]:
    """What ``--device`` lists, wherever those devices are."""
    devices = [] if names is None else [name.strip() for name in names.split(",")]
    for name in devices:
        if not re.fullmatch(r"cpu|mps|cuda(:(0|[1-9]\d*))?", name):
            raise DprobeError(
                f"Unknown device {name!r}. Choose cpu, cuda, mps, or GPUs by number, as cuda:0,cuda:1."
            )
    if 0 < devices.count("cpu") < len(devices):
        raise DprobeError(f"--device {names} mixes the CPU with GPUs. Choose one kind.")
    if "mps" in devices and len(devices) > 1:
        raise DprobeError(f"--device {names} lists others beside mps, which works alone.")
    return devices


def resolve_devices(names: str | None) -> tuple[str, ...]:
    """The torch devices to use. Importing torch takes seconds, so it happens only where a GPU is possible."""
    devices = parse_devices(names) or ["cuda" if _gpus() else "cpu"]
    if devices == ["mps"] and not _has_mps():
        raise DprobeError(
            "Cannot use --device mps: torch finds no Apple GPU. Use --device cpu, or leave it out."
        )
    for name in (name for name in devices if name.startswith("cuda")):
        if not (count := _gpus()):
            cause = "the installed torch is a CPU build" if _cpu_build() else "torch finds no GPU"
            raise DprobeError(f"Cannot use --device {name}: {cause}. Use --device cpu, or leave it out.")
        if int(name.partition(":")[2] or 0) >= count:
            raise DprobeError(f"Cannot use --device {name}: the last GPU here is cuda:{count - 1}.")
    return tuple(devices)


def resolve_device(name: str | None) -> str:
    if len(parse_devices(name)) > 1:
        raise DprobeError(f"This command runs on one device, and --device {name} lists several.")
    return resolve_devices(name)[0]


def weakest_gpu(devices: Sequence[str]) -> Gpu | None:
    """What all the devices have at least, or None on a CPU. Asking takes none of a GPU's memory."""
    if devices[0] == "cpu":
        return None
    import torch

    if devices[0] == "mps":
        return Gpu(torch.mps.recommended_max_memory(), bf16=False)
    cards = [torch.cuda.get_device_properties(name) for name in devices]
    return Gpu(min(card.total_memory for card in cards), all(card.major >= 8 for card in cards))


def gpu_identity(device: str) -> str | None:
    """What tells a CUDA card from every other. None for any other device."""
    if not device.startswith("cuda"):
        return None
    import torch

    return str(torch.cuda.get_device_properties(device).uuid)


def free_gpu_memory(gpu: "device") -> int:
    """The free bytes, with those that torch has reserved in this process and does not use."""
    import torch

    spare = torch.cuda.memory_reserved(gpu) - torch.cuda.memory_allocated(gpu)
    return torch.cuda.mem_get_info(gpu)[0] + spare


def is_out_of_memory(error: BaseException) -> bool:
    """Only torch's own GPU allocator raises its ``OutOfMemoryError``. cuBLAS, the driver and a CPU do not."""
    torch = sys.modules.get("torch")
    if isinstance(error, MemoryError) or (torch and isinstance(error, torch.OutOfMemoryError)):
        return True
    return isinstance(error, RuntimeError) and _OUT_OF_MEMORY.search(str(error)) is not None


def gpu_failure(error: BaseException, device: object) -> DprobeError | None:
    """The message for an error that comes from the card or its driver, and not from the model."""
    torch, text = sys.modules.get("torch"), str(error)
    if not (
        (torch and isinstance(error, torch.AcceleratorError))
        or (isinstance(error, RuntimeError) and _CUDA_ERROR.search(text))
    ):
        return None
    fix = "Check the driver with nvidia-smi"
    if _WRONG_BUILD.search(text):
        fix = "This build of torch has no kernels for that card: install one that does"
    return DprobeError(f"torch cannot compute on {device} ({first_line(error)}). {fix}, or use --device cpu.")


@contextmanager
def explaining_gpu_failures(device: object) -> Iterator[None]:
    """Running out of memory is left to the caller, who knows what would help."""
    try:
        yield
    except RuntimeError as error:
        failure = None if is_out_of_memory(error) else gpu_failure(error, device)
        if failure:
            raise failure from error
        raise


def release_gpu_memory(device: str) -> None:
    """Python's collector does not see a GPU's memory, and torch keeps what was freed until it is told."""
    if device != "cpu":
        import torch

        gc.collect()
        (torch.mps if device == "mps" else torch.cuda).empty_cache()


def host_memory(root: Path = Path("/")) -> int:
    """The machine's memory, or the limit of the container or batch job that this process runs in."""
    import psutil

    limits = [psutil.virtual_memory().total]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            name = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller)
            for folder in (Path(group), *Path(group).parents) if name else ():
                with suppress(OSError, ValueError):
                    path = os.path.join(root, f"sys/fs/cgroup/{controller}{folder}/{name}")
                    limits.append(int(Path(path).read_text()))
    return int(min(limits))


def import_torch_quickly() -> None:
    """In a worker, keep the collector off the objects that torch makes as it loads. That saves a second."""
    if "torch" not in sys.modules and multiprocessing.parent_process():
        gc.disable()
        try:
            import torch  # noqa: F401
        finally:
            gc.freeze()
            gc.enable()


def send(array: "NDArray[Any]", target: "device") -> "Tensor":
    """From pinned memory, a copy to a GPU does not wait for the work that is queued there."""
    import torch

    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(target, non_blocking=True) if target.type == "cuda" else tensor.to(target)


def limited_threads(count: int | None, kind: str | None = None) -> AbstractContextManager[object]:
    """Limit the thread pools of native libraries for a while. ``kind`` is blas or openmp, or None for both."""
    limits: AbstractContextManager[object] = _thread_pools(len(sys.modules)).limit(
        limits=count, user_api=kind
    )
    return limits


@lru_cache(1)
def _thread_pools(module_count: int) -> Any:
    """Finding them takes longer than a small probe does, so it is done again only after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def torch_threads(count: int | None) -> Iterator[None]:
    """Give torch this many threads for a while, or with None leave it its own number."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def seeded(seed: int, target: "device") -> Iterator[None]:
    """Seed torch for a while on the CPU and one device, and then leave their generators as they were."""
    import torch

    on_cpu = target.type == "cpu"
    devices, device_type = ([], "cuda") if on_cpu else ([target], target.type)
    with TORCH_LOCK, torch.random.fork_rng(devices=devices, device_type=device_type):
        torch.default_generator.manual_seed(seed) if on_cpu else torch.manual_seed(seed)
        yield


def with_float64(target: "device") -> "device":
    """Where to compute in float64, which Apple's GPUs lack."""
    import torch

    return torch.device("cpu") if target.type == "mps" else target


def _has_mps() -> bool:
    import torch

    return torch.backends.mps.is_available()


@cache
def _cpu_build() -> bool:
    return metadata.version("torch").endswith("+cpu")


def _may_have_driver() -> bool:
    """Whether this machine could have a CUDA or ROCm card, as far as can be told without torch."""
    if sys.platform == "linux":
        return any(map(os.path.exists, _DRIVER_FILES))
    return sys.platform != "darwin"


def _gpus() -> int:
    if _cpu_build() or not _may_have_driver():
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0
