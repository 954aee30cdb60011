"""The rules of differentiation. A formula's cases are differentiated one by one."""

import sympy as sp
from sympy.core.function import AppliedUndef

from derive.algebra import nodes
from derive.algebra.scoped import Integral, Product, Sum
from derive.algebra.tree import FOLDS, fresh, piecewise, substitute, unfold
from derive.errors import NotApplicable


def derivative(expr: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """Valid wherever no condition of a case changes. A series is taken term by term."""
    done: dict[sp.Expr, sp.Expr] = {}

    def of(node: sp.Expr) -> sp.Expr:
        if node not in done:
            done[node] = rule(node) if x in node.free_symbols else sp.S.Zero
        return done[node]

    def rule(node: sp.Expr) -> sp.Expr:
        args = node.args
        if node == x or node.is_Add:
            return sp.Add(*map(of, args)) if args else sp.S.One
        if node.is_Mul:
            return sp.Add(*(sp.Mul(*args[:i], of(a), *args[i + 1 :]) for i, a in enumerate(args)))
        if node.is_Pow:
            base, exponent = args
            growth = node * sp.log(base) * of(exponent) if of(exponent) != 0 else 0
            return exponent * base ** (exponent - 1) * of(base) + growth
        if isinstance(node, sp.Piecewise):
            return piecewise((nodes.Undefined() if v.is_infinite else of(v), t) for v, t in args)
        if isinstance(node, FOLDS):
            return _of_fold(node, x)
        if isinstance(node, nodes.Dot):
            return _of_dot(node, x)
        if isinstance(node, nodes.Kummer) and of(args[0]) == of(args[1]) == 0:
            a, b, z = args
            return a / b * nodes.Kummer(a + 1, b + 1, z) * of(z)
        if isinstance(node, sp.exp | sp.log | sp.erf):
            return node.fdiff() * of(args[0])
        if isinstance(node, AppliedUndef | sp.Derivative | sp.Subs):
            return sp.diff(node, x)
        if isinstance(node, nodes.Undefined):
            return node
        return of(spelled_out(node, x))

    return of(expr)


def spelled_out(node: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """A function as the product or the cases that define it."""
    i, args = fresh([node, x], "ijl"), node.args
    counted = len(args) > 1 and x not in args[1].free_symbols
    if isinstance(node, sp.Abs):
        return piecewise([(args[0], sp.Ge(args[0], 0, evaluate=False)), (-args[0], sp.true)])
    if isinstance(node, sp.Min | sp.Max):
        first, rest = args[0], node.func(*args[1:])
        test = sp.Rel(first, rest, "<=" if isinstance(node, sp.Min) else ">=", evaluate=False)
        return piecewise([(first, test), (rest, sp.true)])
    if isinstance(node, sp.RisingFactorial) and counted:
        return Product(args[0] + i, (i, 0, args[1] - 1))
    if isinstance(node, sp.binomial) and counted:
        return Product(args[0] - i, (i, 0, args[1] - 1)) / sp.factorial(args[1])
    if isinstance(node, nodes.QPochhammer) and x not in args[2].free_symbols:
        return Product(1 - args[0] * args[1] ** i, (i, 0, args[2] - 1))
    if isinstance(node, nodes.QBinomial) and counted and x not in args[0].free_symbols:
        # As quotients of geometric sums, the factors have no pole at q = 1.
        n, k, q = args
        j = fresh([node, x, i], "jil")
        factor = Sum(q**j, (j, 0, n - k + i - 1)) / Sum(q**j, (j, 0, i - 1))
        inside = sp.And(sp.Ge(k, 0), sp.Le(k, n))
        return piecewise([(Product(factor, (i, 1, k)), inside), (sp.S.Zero, sp.true)])
    raise NotApplicable(f"the derivative of {type(node).__name__} by {x} is not known")


def _of_fold(node: sp.Expr, x: sp.Symbol) -> sp.Expr:
    body, index, low, high = unfold(node)
    if index == x:
        index = fresh([node])
        body = substitute(body, {x: index})
    slope = derivative(body, x)
    if isinstance(node, sp.Integral):
        ends = [(end, side) for end, side in ((high, 1), (low, -1)) if x in end.free_symbols]
        moved = (side * substitute(body, {index: end}) * derivative(end, x) for end, side in ends)
        return sp.Add(*moved) + (Integral(slope, (index, low, high)) if slope != 0 else 0)
    if x in low.free_symbols | high.free_symbols:
        raise NotApplicable(f"{x} is in the limits of a sum or a product")
    if isinstance(node, sp.Product):
        # Leave one factor out, rather than divide by it: it may be zero.
        k = fresh([node, x], "klij")
        before = Product(body, (index, low, k - 1))
        slope = before * substitute(slope, {index: k}) * Product(body, (index, k + 1, high))
        index = k
    return Sum(slope, (index, low, high)) if slope != 0 else sp.S.Zero


def _of_dot(node: nodes.Dot, x: sp.Symbol) -> sp.Expr:
    terms = []
    for place, factor in enumerate(node.args):
        if x in factor.free_symbols:
            before, after = node.args[:place], node.args[place + 1 :]
            terms += [s * nodes.Dot(*before, *new, *after) for s, new in _of_factor(factor, x)]
    return sp.Add(*terms)


def _of_factor(factor: sp.Basic, x: sp.Symbol) -> list[tuple[sp.Expr, list[sp.Basic]]]:
    """Scales and factors to put in the place of one factor of a `Dot`."""

    def entries(part: sp.Basic) -> sp.Basic:
        return sp.Tuple(*map(entries, part)) if isinstance(part, sp.Tuple) else derivative(part, x)

    def as_rows(matrix: sp.Matrix) -> sp.Tuple:
        return sp.Tuple(*(sp.Tuple(*row) for row in matrix.tolist()))

    if isinstance(factor, sp.Tuple):
        return [(sp.S.One, [entries(factor)])]
    rows, time = factor.args
    found = []
    if x in time.free_symbols:
        if isinstance(factor, nodes.MatrixPower):
            raise NotApplicable(f"{x} is the exponent of a matrix")
        found.append((derivative(time, x), [rows, factor]))
    if x in rows.free_symbols:
        # A function of [[A, A'], [0, A]] has the derivative of that function of A in its corner.
        a, slope = sp.Matrix(rows), sp.Matrix(entries(rows))
        one, zero = sp.eye(a.rows), sp.zeros(a.rows)
        block = as_rows(a.row_join(slope).col_join(zero.row_join(a)))
        ends = as_rows(one.row_join(zero)), as_rows(zero.col_join(one))
        found.append((sp.S.One, [ends[0], factor.func(block, time), ends[1]]))
    return found
