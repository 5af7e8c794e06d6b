"""Where work runs."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata

from discourse_probe.errors import DprobeError


def resolve_device(name: str | None) -> str:
    """The torch device to use. Importing torch takes seconds, so it happens only where a GPU is possible."""
    if name == "cpu":
        return name
    if name is None:
        return "cuda" if _gpus() else "cpu"
    match = re.fullmatch(r"cuda(?::(0|[1-9]\d*))?", name)
    if not match:
        raise DprobeError(f"Unknown device {name!r}. Choose cpu, cuda, or cuda:N for one GPU of several.")
    count = _gpus()
    if not count:
        cause = "the installed torch is a CPU build" if _cpu_build() else "torch finds no GPU"
        raise DprobeError(f"Cannot use --device {name}: {cause}. Use --device cpu, or leave it out.")
    if int(match[1] or 0) >= count:
        raise DprobeError(f"Cannot use --device {name}: the last GPU here is cuda:{count - 1}.")
    return name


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


def _cpu_build() -> bool:
    return metadata.version("torch").endswith("+cpu")


def _gpus() -> int:
    if _cpu_build():
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0
