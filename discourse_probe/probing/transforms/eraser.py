"""A fitted concept eraser. ``probing.erasure`` fits it."""

from dataclasses import dataclass

import numpy as np

from discourse_probe.probing.transforms import Transform
from discourse_probe.store.shards import Floats
from discourse_probe.tasks.items import Doubles


@dataclass(frozen=True, eq=False)
class Eraser(Transform):
    """Turns a line x into ``x - (x - mean) @ reader @ writer``."""

    name = "erasure"
    stage = 10
    prefix = "eraser_"

    mean: Doubles
    """``[layers, width]``"""
    reader: Doubles
    """``[layers, width, rank]``"""
    writer: Doubles
    """``[layers, rank, width]``"""

    def apply(self, values: Floats) -> Floats:
        concept = ((values - self.mean[:, None]) @ self.reader).astype(np.float32)
        return np.asarray(values.astype(np.float32) - concept @ self.writer.astype(np.float32))


TRANSFORM = Eraser
