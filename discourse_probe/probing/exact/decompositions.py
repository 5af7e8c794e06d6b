"""One decomposition of a Gram matrix, after which a system with any penalty is cheap to solve."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_banded

from discourse_probe.probing.exact.backends import Backend
from discourse_probe.tasks.items import Doubles


class Decomposition:
    def __init__(self, backend: Backend, gram: NDArray[Any], often_used: bool = False) -> None:
        """The matrix is overwritten."""
        diagonal, beside, self._rotate = backend.tridiagonal(gram, often_used)
        self._bands = np.array([np.append(0, beside), diagonal, np.append(beside, 0)], dtype=float)
        # Below this a penalty is lost in the rounding of the matrix, which might then seem not to be positive.
        self._least_penalty = 10 * float(np.finfo(gram.dtype).eps) * self._bands[1].max()

    def solve(self, targets: Doubles, penalties: Doubles) -> Doubles:
        """The x with ``(gram + penalty * I) x = row``, for each row of ``targets`` ``[rows, width]``.

        ``penalties`` is ``[cases, rows]`` or ``[cases, 1]``, and the solutions are ``[cases, rows, width]``.
        """
        rotated, solved = self._rotate(targets, False).astype(float), []
        for row_penalties in np.maximum(penalties, self._least_penalty):
            if len(row_penalties) == 1:
                solved.append(self._solve_tridiagonal(row_penalties, rotated.T).T)
            else:  # all rows' systems as one
                solved.append(self._solve_tridiagonal(row_penalties, rotated.ravel()).reshape(targets.shape))
        return (
            self._rotate(np.concatenate(solved), True).astype(float).reshape(len(penalties), *targets.shape)
        )

    def _solve_tridiagonal(self, penalties: Doubles, right_side: Doubles) -> Doubles:
        bands = np.tile(self._bands, len(penalties))
        bands[1] += np.repeat(penalties, self._bands.shape[1])
        return np.asarray(solve_banded((1, 1), bands, right_side, overwrite_ab=True, check_finite=False))
