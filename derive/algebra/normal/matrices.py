"""Scalar products whose matrix powers are known numbers, multiplied out."""

import sympy as sp

from derive.algebra.field import Field
from derive.algebra.nodes import Dot, MatrixExp, MatrixPower
from derive.algebra.normal.form import Form

_LONGEST = 200


def dot(node: Dot, form: Form) -> sp.Expr:
    row, *middle, column = (kept := form.opaque(node)).args
    matrices = []
    for factor in middle:
        rows, times = factor.args if isinstance(factor, MatrixPower | MatrixExp) else (factor, 1)
        if times not in range(1 if isinstance(factor, MatrixExp) else _LONGEST):
            return kept
        matrices += [rows] * int(times)
    matrices.append([[entry] for entry in column])
    field = Field([*row, *(entry for rows in matrices for line in rows for entry in line)])
    vector = list(map(field, row))
    for rows in matrices:
        vector = [field.sum(v * field(e) for v, e in zip(vector, line)) for line in zip(*rows)]
    return form.rewrite(vector[0].to_sympy())
