"""The functions of the language, and checked constructors that both grammars share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import sympy as sp
from sympy.core.symbol import Str
from sympy.logic.boolalg import Boolean

from derive import limits
from derive.algebra import nodes
from derive.algebra.field import generators
from derive.algebra.scoped import Integral, Product, Sum
from derive.algebra.tree import absolute, fresh, indicator, piecewise
from derive.errors import InputError
from derive.model.distribution import LAWS, Distribution


def number(value: Any) -> sp.Expr:
    """A quantity. A condition counts as 1 where it holds, and as 0 elsewhere."""
    if isinstance(value, Distribution):
        raise InputError(f"{value.name}(...) must stand alone, as a draw or a first value")
    if isinstance(value, sp.Expr):
        return value
    if isinstance(value, Boolean):
        return indicator(value)
    raise InputError("a number is needed here, not a list")


def condition(value: Any) -> sp.Basic:
    """A truth value. A quantity counts as true where it is not 0."""
    if isinstance(value, Boolean) and not isinstance(value, sp.Expr):
        return value
    return relation(number(value), "!=", sp.S.Zero)


def given(items: Sequence[Any]) -> sp.Basic:
    """What follows the bar: one condition, or a `Tuple` if it also names known quantities."""
    if any(isinstance(item, sp.Expr | sp.Tuple) for item in items):
        return sp.Tuple(*items)
    return sp.And(*items)


def relation(left: Any, operator: str, right: Any) -> sp.Basic:
    if operator == "~=":
        raise InputError("~= can only join the sides of a claim")
    left, right = number(left), number(right)
    settled = bool(left.is_Rational and right.is_Rational)
    return sp.Rel(left, right, "==" if operator == "=" else operator, evaluate=settled)


def power(base: Any, exponent: Any) -> sp.Expr:
    base, exponent = number(base), number(exponent)
    if exponent.is_Rational:
        bits = max((r.p * r.q).bit_length() for r in base.atoms(sp.Rational) | {sp.S.One})
        most = limits.NUMBER_BITS // max(bits, 1) if base.is_Rational else limits.EXPONENT
        if abs(exponent) > min(most, limits.NUMBER_BITS // max(bits, 1)) and base not in (0, 1, -1):
            raise InputError(f"a power is too large: its exponent may be at most {most}")
        if base.is_Rational and exponent.q > 1 and bits > limits.ROOT_BITS:
            raise InputError(f"a number under a root may have at most {limits.ROOT_BITS} bits")
    if base == 0 and exponent.is_negative:
        raise InputError("division by zero")
    return base**exponent


def exponential(x: sp.Expr) -> sp.Expr:
    """SymPy turns exp(k log(b)) into b^k at once, so that power must be within the limits."""
    for times, rest in (term.as_coeff_Mul() for term in sp.Add.make_args(x)):
        if isinstance(rest, sp.log):
            power(rest.args[0], times)
    return sp.exp(x)


def conditional(cases: Sequence[tuple[Any, Any]]) -> sp.Expr:
    """The first value whose condition holds."""
    pairs: list[tuple[sp.Expr, sp.Basic]] = []
    for value, test in cases:
        if (test := condition(test)) is sp.true and isinstance(value, sp.Piecewise):
            pairs += map(tuple, value.args)
        elif test is not sp.false:
            pairs.append((number(value), test))
        if test is sp.true:
            break
    return piecewise(pairs)


def fold(kind: type, body: Any, index: sp.Symbol, low: Any, high: Any) -> sp.Expr:
    """A sum, a product or an integral."""
    return kind(number(body), (_variable(index), number(low), number(high)))


def _variable(value: Any) -> sp.Symbol:
    if not isinstance(value, sp.Symbol):
        raise InputError("the name of a variable is needed here")
    return value


def _logit(p: sp.Expr) -> sp.Expr:
    """Infinite at 0 and 1, which a probability with a threshold reaches in one of its cases."""
    if cased := next((part for part in generators(p) if part.is_Piecewise), None):
        return conditional([(_logit(p.xreplace({cased: v})), test) for v, test in cased.args])
    return sp.oo if p == 1 else -sp.oo if p == 0 else sp.log(p / (1 - p))


def _bounded(function: Callable[..., sp.Expr]) -> Callable[..., sp.Expr]:
    """SymPy computes these at once for numbers, however large."""

    def guarded(*args: sp.Expr) -> sp.Expr:
        if any(arg.is_Rational and abs(arg) > limits.EXPONENT // 2 for arg in args):
            raise InputError(f"{function.__name__} takes at most {limits.EXPONENT // 2}")
        return function(*args)

    return guarded


def _passage(kind: type) -> Callable[..., sp.Expr]:
    def build(test: sp.Basic, trial: sp.Symbol | None = None) -> sp.Expr:
        return kind(condition(test), fresh([test]) if trial is None else _variable(trial))

    return build


def _rows(value: Any) -> sp.Tuple:
    square = isinstance(value, sp.Tuple) and all(
        isinstance(row, sp.Tuple) and len(row) == len(value[0]) for row in value
    )
    if not square:
        raise InputError("a matrix is a list of rows of equal length, as in [[a, b], [c, d]]")
    return sp.Tuple(*(sp.Tuple(*map(number, row)) for row in value))


def _dot(row: Any, *rest: Any) -> sp.Expr:
    *middle, column = rest
    (row,), (column,) = _rows(sp.Tuple(row)), _rows(sp.Tuple(column))
    width = len(row)
    for factor in middle:
        powered = isinstance(factor, nodes.MatrixPower | nodes.MatrixExp)
        rows = factor.args[0] if powered else _rows(factor)
        if len(rows) != width or (powered and len(rows[0]) != width):
            raise InputError("the sizes of the factors of dot(...) do not match")
        width = len(rows[0])
    if width != len(column):
        raise InputError("the sizes of the factors of dot(...) do not match")
    return nodes.Dot(row, *middle, column)


def _derivative(body: Any, variable: Any, order: sp.Expr = sp.S.One) -> sp.Expr:
    if not (order.is_Integer and 0 < order <= 100):
        raise InputError("the order of a derivative is a whole number from 1 to 100")
    return sp.Derivative(number(body), (_variable(variable), order), evaluate=False)


@dataclass(frozen=True)
class Builtin:
    usage: str  # its arguments; those after a `[` are optional
    build: Callable[..., sp.Basic]
    numeric: bool = True  # every argument is a quantity
    conditional: bool = False  # it takes `| condition`
    binds: bool = False  # its second argument names a variable of the first

    def accepts(self, count: int) -> bool:
        least = self.usage.split("[")[0].replace(", ...", "").count(",") + 1
        return least <= count and ("..." in self.usage or count <= self.usage.count(",") + 1)


def _request(name: str, usage: str) -> Builtin:
    return Builtin(usage, lambda *args: nodes.Request(name, *args))


def _folding(kind: type) -> Builtin:
    return Builtin("body, j, low, high", lambda *args: fold(kind, *args), binds=True)


def _law(name: str) -> Builtin:
    usage = ", ".join(LAWS[name].parameters or ("p0", "..."))
    return Builtin(usage, lambda *args: Distribution(name, *args))


BUILTINS = {
    "exp": Builtin("x", exponential),
    "log": Builtin("x", sp.log),
    "sqrt": Builtin("x", lambda x: power(x, sp.S.Half)),
    "abs": Builtin("x", absolute),
    "erf": Builtin("x", sp.erf),
    "floor": Builtin("x", sp.floor),
    "ceil": Builtin("x", sp.ceiling),
    "mod": Builtin("a, b", sp.Mod),
    "min": Builtin("a, b, ...", sp.Min),
    "max": Builtin("a, b, ...", sp.Max),
    "logit": Builtin("p", _logit),
    "expit": Builtin("x", lambda x: 1 / (1 + sp.exp(-x))),
    "factorial": Builtin("n", _bounded(sp.factorial)),
    "gammafn": Builtin("x", _bounded(sp.gamma)),
    "binomial": Builtin("n, k", _bounded(sp.binomial)),
    "rising": Builtin("a, k", _bounded(sp.RisingFactorial)),
    "qbinomial": Builtin("n, k, q", nodes.QBinomial),
    "qpochhammer": Builtin("a, q, n", nodes.QPochhammer),
    "hyp1f1": Builtin("a, b, z", nodes.Kummer),
    "sum": _folding(Sum),
    "prod": _folding(Product),
    "integral": _folding(Integral),
    "limit": Builtin(
        "body, x, point", lambda body, x, to: nodes.LimitOf(body, _variable(x), to), binds=True
    ),
    "diff": Builtin("body, x[, order]", _derivative),
    "dot": Builtin("row, column, ...", _dot, numeric=False),
    "matpow": Builtin("rows, k", lambda m, k: nodes.MatrixPower(_rows(m), number(k)), False),
    "matexp": Builtin("rows, t", lambda m, t: nodes.MatrixExp(_rows(m), number(t)), False),
    "E": Builtin("a", nodes.Expectation, conditional=True),
    "Var": Builtin("a", nodes.Variance, conditional=True),
    "Cov": Builtin("a, b", nodes.Covariance, conditional=True),
    "P": Builtin("condition", lambda a, b: nodes.Probability(condition(a), b), False, True),
    "first": Builtin("condition[, j]", _passage(nodes.First), numeric=False, binds=True),
    "last": Builtin("condition[, j]", _passage(nodes.Last), numeric=False, binds=True),
    "changes": Builtin("quantity, from, to", nodes.Changes),
    "count": Builtin("clock, from, to", lambda c, *ts: nodes.Count(_variable(c).name, *ts)),
    "before": Builtin("quantity", nodes.Before),
    "recurrence": _request("recurrence", "question"),
    "first_step": _request("first_step", "question"),
    "average": _request("average", "question"),
    "ode": _request("ode", "question"),
    "series": _request("series", "question, x, point, order"),
    "coefficient": _request("coefficient", "question, k[, x]"),
    "root": _request("root", "question, k"),
    **{name: _law(name) for name in LAWS},
}
CONSTANTS = {"oo": sp.oo, "Pi": sp.pi, "undefined": nodes.Undefined()}


def named(name: str, bindings: dict[sp.Symbol, sp.Expr]) -> nodes.Named:
    pairs = (sp.Tuple(Str(symbol.name), value) for symbol, value in bindings.items())
    return nodes.Named(name, sp.Tuple(*pairs))
