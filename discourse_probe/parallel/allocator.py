"""Tuning the C allocator. A setting holds for a whole process, so only dprobe's own processes are tuned."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3
_THREAD_HEAP_BYTES = 2**26
"""Whatever the thresholds, a thread gives back each heap that it empties, unless the pad is this large."""
_SIZES = {_M_MMAP_THRESHOLD: 2**25, _M_TRIM_THRESHOLD: 2**29, _M_TOP_PAD: _THREAD_HEAP_BYTES}


def reuse_memory() -> None:
    """glibc hands each large activation back to the system, and faulting it in again takes a tenth of the time."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in _SIZES.items():
            ctypes.CDLL(None).mallopt(option, size)
