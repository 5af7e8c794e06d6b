"""Standardising each feature by its mean and deviation in train."""

from dataclasses import dataclass

import numpy as np

from discourse_probe.probing.transforms import Transform
from discourse_probe.store.shards import Floats


@dataclass(frozen=True, eq=False)
class Scaling(Transform):
    """Both arrays are ``[layers, width]``."""

    name = "scaling"
    stage = 20

    mean: Floats
    scale: Floats

    def apply(self, values: Floats) -> Floats:
        """Several layers keep their type, and so are rounded as they were in training."""
        dtype = values.dtype if len(values) > 1 else np.dtype(np.float32)
        scaled = (values.astype(np.float32) - self.mean[:, None]) / self.scale[:, None]
        if dtype == np.float16:
            scaled = scaled.clip(np.finfo(dtype).min, np.finfo(dtype).max)
        return np.asarray(scaled, dtype)


TRANSFORM = Scaling
