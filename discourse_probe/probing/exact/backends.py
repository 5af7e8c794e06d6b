"""Where the large products and the decompositions run: in NumPy on a CPU, and in torch on a GPU."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import get_lapack_funcs, solve_banded

from discourse_probe.tasks.items import Doubles

Matrix = Any
"""An array of a backend. Only what NumPy and torch both have is done to it."""


_LAPACK_WORK = 65 * 64
"""Besides a block of columns, LAPACK's blocked routines need room for a block's own triangle."""

Tridiagonal = tuple[NDArray[Any], NDArray[Any], Callable[[NDArray[Any], bool], NDArray[Any]]]
"""A matrix as ``Q T Q'``: T's diagonal, the values beside that, and some rows times Q, or with True times Q'."""


class Backend:
    """NumPy."""

    block_values = 2**18
    """The features that go into one product. They should stay in the processor's cache."""

    def put(self, array: NDArray[Any]) -> Matrix:
        return array

    def get(self, matrix: Matrix) -> NDArray[Any]:
        return np.asarray(matrix)

    def empty(self, rows: int, columns: int) -> Matrix:
        return np.empty((rows, columns), dtype=np.float32)

    def double(self, matrix: Matrix) -> Matrix:
        return matrix.astype(np.float64)

    def centred(self, stored: NDArray[Any], centre: NDArray[np.float32]) -> Matrix:
        """Finite float16 or float32 vectors less a centre, in float32."""
        if stored.dtype != np.float16:
            return stored - centre
        # NumPy converts float16 one value at a time. Moving its bits into place is three times as fast.
        bits = np.left_shift(stored.view(np.int16), 13, dtype=np.int32)
        bits &= ~0x70000000  # the copies of the sign
        values = bits.view(np.float32)
        values *= np.float32(2.0 ** (127 - 15))  # the difference between the exponents' biases
        values -= centre
        return values

    def product(self, left: Matrix, right: Matrix) -> Matrix:
        """With one or two rows, BLAS's product with a vector is a third faster: it does not copy the matrix."""
        return np.matmul(left[:, None], right)[:, 0] if len(left) <= 2 else left @ right

    def tridiagonal(self, matrix: NDArray[Any], often_used: bool) -> Tridiagonal:
        """Reduce a symmetric matrix, which is overwritten. Forming Q pays only if it will be ``often_used``.

        This is the first third of an eigendecomposition, and serves as well to solve for any penalty.
        """
        size, work = len(matrix), 64 * len(matrix) + _LAPACK_WORK
        if size == 1:
            return matrix[0], matrix[0, :0], lambda rows, back: rows
        sytrd, orgqr, ormqr = get_lapack_funcs(("sytrd", "orgqr", "ormqr"), (matrix,))
        packed, diagonal, beside, factors, _ = sytrd(matrix.T, lower=1, lwork=work, overwrite_a=1)
        reflectors = np.asfortranarray(packed[1:, :-1])
        basis = orgqr(reflectors, factors, lwork=work, overwrite_a=1)[0] if often_used else None

        def rotate(rows: NDArray[Any], back: bool) -> NDArray[Any]:
            rotated = rows.astype(matrix.dtype)  # Q leaves the first coordinate as it is
            if basis is not None:
                rotated[:, 1:] = rotated[:, 1:] @ (basis.T if back else basis)
            else:
                columns, most = rotated[:, 1:].T, work + 64 * len(rows)
                rotated[:, 1:] = ormqr("L", "N" if back else "T", reflectors, factors, columns, most)[0].T
            return rotated

        return diagonal, beside, rotate


class TorchBackend(Backend):
    block_values = 2**27

    def __init__(self, device: str) -> None:
        import torch

        self._torch, self._device = torch, torch.device(device)

    def put(self, array: NDArray[Any]) -> Matrix:
        return self._torch.from_numpy(np.ascontiguousarray(array)).to(self._device)

    def get(self, matrix: Matrix) -> NDArray[Any]:
        return np.asarray(matrix.cpu().numpy())

    def empty(self, rows: int, columns: int) -> Matrix:
        return self._torch.empty((rows, columns), dtype=self._torch.float32, device=self._device)

    def double(self, matrix: Matrix) -> Matrix:
        return matrix.double()

    def centred(self, stored: NDArray[Any], centre: NDArray[np.float32]) -> Matrix:
        return self.put(stored).float() - self.put(centre)

    def product(self, left: Matrix, right: Matrix) -> Matrix:
        return left @ right

    def tridiagonal(self, matrix: NDArray[Any], often_used: bool) -> Tridiagonal:
        """torch has only the whole eigendecomposition."""
        values, basis = self._torch.linalg.eigh(self.put(matrix).double())

        def rotate(rows: NDArray[Any], back: bool) -> NDArray[Any]:
            return self.get(self.put(rows).double() @ (basis.T if back else basis))

        return self.get(values), np.zeros(len(matrix) - 1), rotate


def backend_for(device: str) -> Backend:
    """Apple's GPUs have neither float64 nor an eigensolver, so their CPU does the work."""
    return TorchBackend(device) if device.startswith("cuda") else Backend()


class Decomposition:
    """One decomposition of a Gram matrix, after which a system with any penalty is cheap to solve."""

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
        solutions = self._rotate(np.concatenate(solved), True).astype(float)
        return solutions.reshape(len(penalties), *targets.shape)

    def _solve_tridiagonal(self, penalties: Doubles, right_side: Doubles) -> Doubles:
        bands = np.tile(self._bands, len(penalties))
        bands[1] += np.repeat(penalties, self._bands.shape[1])
        return np.asarray(solve_banded((1, 1), bands, right_side, overwrite_ab=True, check_finite=False))
