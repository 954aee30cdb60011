"""Powers and exponentials of matrices, with a running error, in any type of number."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class _Matrix(NamedTuple):
    """A matrix at each point, on the last two axes, and the error of each entry."""

    value: Any
    error: Any

    @staticmethod
    def of(values: list[list[Any]], errors: list[list[Any]], one: Any) -> "_Matrix":
        def stacked(rows: list[list[Any]]) -> Any:
            entries = np.broadcast_arrays(*(one * entry for row in rows for entry in row))
            return np.stack(entries, -1).reshape(*entries[0].shape, len(rows), -1)

        return _Matrix(*np.broadcast_arrays(stacked(values), stacked(errors)))

    def __matmul__(self, other: "_Matrix") -> "_Matrix":
        left, right = abs(self.value), abs(other.value)
        error = left @ (other.error + 2 * right) + self.error @ right
        return _Matrix(self.value @ other.value, error)

    def unless(self, test: Any, other: "_Matrix") -> "_Matrix":
        test = np.asarray(test)[..., None, None]
        return _Matrix(*(np.where(test, b, a) for a, b in zip(self, other)))

    def identity(self) -> "_Matrix":
        zero = np.zeros(self.value.shape[-2:], self.value.dtype)
        return _Matrix(zero + np.eye(len(zero), dtype=int), zero)

    def power(self, exponent: Any) -> "_Matrix":
        left = np.asarray(exponent).astype(float)
        result, square = self.identity(), self
        result = result.unless(left < 0, _Matrix(result.value * np.nan, result.error))
        while (left >= 1).any():
            if (odd := (left >= 1) & (left % 2 == 1)).any():
                result = result.unless(odd, result @ square)
            left = left // 2
            square = square @ square if (left >= 1).any() else square
        return result

    def exp(self, unit: Any) -> "_Matrix":
        """Taylor's series of a scaled matrix, squared back. Small entries keep their digits."""
        norm = np.nan_to_num(abs(self.value).sum(-1).max(-1, keepdims=True).astype(float))
        halvings = np.maximum(np.frexp(norm[..., 0])[1] + 1, 0)
        scale = np.asarray(0.5**halvings)[..., None, None]
        small = _Matrix(self.value * scale, self.error * scale)
        total, term, order = self.identity(), self.identity(), 0
        while (abs(term.value) > unit * (abs(total.value) + unit * total.error)).any():
            order += 1
            term = _Matrix(*(part / order for part in term @ small))
            total = _Matrix(total.value + term.value, total.error + term.error)
        total = _Matrix(total.value, total.error + 3 * abs(total.value))
        for done in range(int(np.max(halvings))):
            total = total.unless(done < halvings, total @ total)
        return total

    def entry(self) -> tuple[Any, Any]:
        return self.value[..., 0, 0][()], self.error[..., 0, 0][()]


def _plain_entry(product: Callable[[], _Matrix]) -> tuple[Any, Any]:
    with np.errstate(all="ignore"):
        value, error = product()
    return value.item(), error.item()
