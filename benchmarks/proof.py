"""Series by rigorous enclosure beside mpmath's estimates, and limits beside SymPy's.

Run `python benchmarks/proof.py`. Times are CPU seconds of one run in this process.
"""

import time
from collections.abc import Callable
from typing import Any

import mpmath as mp
import sympy as sp

from derive.algebra.calculus import limit
from derive.algebra.evaluate import enclose
from derive.algebra.space import TRIALS, Range, Space
from derive.language.printer import to_text

DIGITS = 50
a, g, k, n = sp.symbols("a g k n")
SERIES = [
    1 / k**2,
    k**5 * 50**k / sp.factorial(k),
    sp.Rational(99, 100) ** (k * (k + 1) / 2),
    sp.Rational(9999, 10000) ** k / (1 - 2**-k),
    sp.exp(-((k - 300) ** 2)),
]
LIMITS = [a**n, n * a**n, (2 * a - 1) ** n, (1 + g / n) ** n, sp.sqrt(n**2 + n) - n]
SPACE = Space({a: Range(sp.S.Zero, sp.S.One), g: Range(), n: TRIALS})


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    began = time.process_time()
    try:
        result = work(*arguments)
    except NotImplementedError:
        result = "refused"
    return result, time.process_time() - began


def main() -> None:
    mp.mp.dps = DIGITS
    for term in SERIES:
        ball, ours = timed(enclose, sp.Sum(term, (k, 1, sp.oo)), {}, DIGITS)
        guess, theirs = timed(mp.nsum, sp.lambdify(k, term, "mpmath"), [1, mp.inf])
        error = abs(guess / mp.mpf(ball.mid().str(DIGITS + 5, radius=False)) - 1)
        print(f"{to_text(term):32} {ours:.3f} s; nsum {theirs:.3f} s, off by {float(error):.0e}")
    assumed = {a: sp.Symbol("a", nonnegative=True), g: sp.Symbol("g", real=True)}
    for expr in LIMITS:
        found, ours = timed(limit, expr, n, sp.oo, SPACE)
        other, theirs = timed(sp.limit, expr.xreplace(assumed), n, sp.oo)
        print(f"{to_text(expr):18} {ours:.3f} s: {to_text(found)}; SymPy {theirs:.3f} s: {other}")


if __name__ == "__main__":
    main()
