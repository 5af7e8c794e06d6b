"""The bare matrix product, which bounds the speed of extraction."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import numpy as np
import torch

from discourse_probe.models import onednn

TOKENS, INPUTS, OUTPUTS = 1024, 768, 3072
CORES = torch.get_num_threads()
Product = Callable[[], object]
PEAK_RATES: dict[str, float] = {}
"""The highest rate so far in each precision. On a shared machine, a slow moment may give half of it."""


def product_rate(precision: str, seconds: float = 0.5) -> float:
    """GFLOP/s on all cores, in the library and the arrangement that are fastest on this processor."""
    rate = _rate(*_fastest(precision), seconds)
    PEAK_RATES[precision] = max(rate, PEAK_RATES.get(precision, 0))
    return rate


@cache
def _fastest(precision: str) -> tuple[Product, int]:
    """A product, and how many of it run side by side."""
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    values, weight = torch.rand(TOKENS, INPUTS).to(dtype), torch.rand(OUTPUTS, INPUTS).to(dtype)
    products: list[Product] = [partial(torch.mm, values, weight.T)]
    if torch.backends.mkldnn.is_available():
        products.append(partial(onednn.linear, onednn.reordered(weight), None, None, values))
    ways = [(product, at_once) for product in products for at_once in (1, CORES)]
    if precision == "fp32":
        ways.append((partial(np.matmul, values.numpy(), weight.numpy().T), 1))
    return max(ways, key=lambda way: max(_rate(*way, 0.1) for _ in range(2)))


def _rate(product: Product, at_once: int, seconds: float) -> float:
    def repeat(_: int) -> float:
        torch.get_num_threads()  # a thread takes the default at its first call
        torch.set_num_threads(CORES // at_once)
        product()
        start, count = time.perf_counter(), 0
        while time.perf_counter() - start < seconds:
            product()
            count += 1
        return count / (time.perf_counter() - start)

    with ThreadPoolExecutor(at_once) as pool:
        per_second = sum(pool.map(repeat, range(at_once)))
    torch.set_num_threads(CORES)
    time.sleep(0.1)  # a library's threads spin for a while after its last call
    return per_second * 2 * TOKENS * INPUTS * OUTPUTS / 1e9
