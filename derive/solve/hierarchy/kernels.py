"""What the powers and the resolvent of an operator do to u^k, with the identities that prove it.

Throughout, W u^k = d(k) u^k + e(k) u^(k+1), and a kernel is the coefficient of u^(k+r).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import sympy as sp

from derive.algebra.nodes import QBinomial
from derive.algebra.obligation import Identity, Obligation
from derive.algebra.powers import gathered, neat, power, product
from derive.algebra.scoped import Sum
from derive.algebra.sign import holds
from derive.algebra.space import Range, Space
from derive.algebra.tree import substitute
from derive.solve.hierarchy.chain import Operator

# The symbols in which each kernel is stated and checked: exponent, rise, trials, running index.
K, R, L, J = (sp.Dummy(name) for name in "krLj")


@dataclass(frozen=True, eq=False)
class Kernel:
    operator: Operator
    space: Space  # has K, the least exponent that the operator will meet and all above it

    @cached_property
    def diagonals(self) -> tuple[sp.Expr, sp.Expr]:
        return self.operator.diagonals(K, self.space)

    def d(self, k: sp.Expr) -> sp.Expr:
        return self.diagonals[0].xreplace({K: k})

    def e(self, k: sp.Expr) -> sp.Expr:
        return self.diagonals[1].xreplace({K: k})

    @property
    def is_monomial(self) -> bool:
        """Whether a power of u goes to a single power of u."""
        return 0 in self.diagonals

    @cached_property
    def ratio(self) -> sp.Expr | None:
        """The q of d(k) = c q^k, if d is geometric."""
        _, varying = self.diagonals[0].as_independent(K, as_Add=False)
        parts = [factor.as_base_exp() for factor in sp.Mul.make_args(varying) if factor != 1]
        if any(base.has(K) or (exponent / K).has(K) for base, exponent in parts):
            return None
        return sp.Mul(*(base ** (exponent / K) for base, exponent in parts))

    @cached_property
    def general(self) -> "Kernel":
        """With symbols for rates such as 1 - theta and 1/2, which makes the proofs simpler."""
        factors = (f for _, rate in self.operator.rows for f in sp.Mul.make_args(rate))
        bases = dict.fromkeys(f.base if f.is_Pow else f for f in factors)
        awkward = [b for b in bases if not b.is_Symbol and b != 1]
        awkward = [b for b in awkward if b != 0 or not holds(K > 0, self.space)]
        names = {base: sp.Dummy() for base in awkward if holds(base >= 0, self.space)}
        if self.operator.laws or not names:
            return self

        def renamed(factor: sp.Expr) -> sp.Expr:
            base, exponent = factor.args if factor.is_Pow else (factor, 1)
            return names.get(base, base) ** exponent

        rows = tuple((s, sp.Mul(*map(renamed, sp.Mul.make_args(a)))) for s, a in self.operator.rows)
        space = self.space.including(dict.fromkeys(names.values(), Range(sp.S.Zero)))
        return Kernel(Operator(rows, ()), space)

    def rises(self, k: sp.Expr, r: sp.Expr) -> sp.Expr:
        return product(self.e(J), J, k, k + r - 1)

    # W^L

    def monomial(self, k: sp.Expr, length: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """The one coefficient of W^length u^k, and its rise."""
        if self.e(K) == 0:
            return power(self.d(k), length), sp.S.Zero
        return self.rises(k, length), length

    def geometric(self, k: sp.Expr, r: sp.Expr, length: sp.Expr) -> sp.Expr:
        """Of W^length, where d is geometric."""
        ways = sp.binomial(length, r) if self.ratio == 1 else QBinomial(length, r, self.ratio)
        return gathered(power(self.d(k), length - r) * ways * self.rises(k, r))

    def partial_fraction(self, k: sp.Expr, r: sp.Expr, length: sp.Expr, i: sp.Expr) -> sp.Expr:
        """The i-th term, of 0..r, of the divided difference of z^length at d(k), ..., d(k + r)."""
        gap = neat(self.d(k + i) - self.d(J), self.space)
        others = product(gap, J, k, k + i - 1) * product(gap, J, k + i + 1, k + r)
        return power(self.d(k + i), length) / others

    def power_obligations(self) -> list[Obligation]:
        d, e = self.diagonals
        claim = "the coefficients satisfy their recurrence over the trials"
        start = "the coefficients have their first values"
        space = self.space.including({L: Range(sp.S.One, integer=True)})
        inside = space.including({R: Range(sp.S.One, L, integer=True)})
        if self.is_monomial:
            (now, _), (later, _) = self.monomial(K, L), self.monomial(K, L + 1)
            last = d if e == 0 else self.e(K + L)
            return [
                Identity(claim, later, last * now, space),
                Identity(start, self.monomial(K, sp.S.One)[0], d + e, space),
            ]
        if self.ratio is None:
            i = sp.Dummy("i")
            inside = inside.including({i: Range(sp.S.One, R, integer=True)})
            term = self.partial_fraction
            step = d * term(K, R, L, i) + term(K + 1, R - 1, L, i - 1)
            return [Identity(claim, term(K, R, L + 1, i), step, inside)]
        c, zero = self.geometric, sp.S.Zero
        return [
            Identity(claim, c(K, R, L + 1), d * c(K, R, L) + e * c(K + 1, R - 1, L), inside),
            Identity(start, c(K, zero, L), power(d, L), space),
            Identity(start, c(K, L + 1, L + 1), e * self.rises(K + 1, L), space),
        ]

    # The sum of z^L W^L over all L

    def resolvent(self, k: sp.Expr, r: sp.Expr, z: sp.Expr) -> sp.Expr:
        stay = self.stay(z)
        ratio = neat(z * self.e(J) / stay(J), self.space)
        if r == 0 or not ratio.has(J):
            return power(ratio, r) / stay(k + r)
        return power(z, r) * self.rises(k, r) / product(stay(J), J, k, k + r)

    def stay(self, z: sp.Expr) -> Callable[[sp.Expr], sp.Expr]:
        form = neat(1 - z * self.d(K), self.space)
        return lambda k: form.xreplace({K: k})

    def timed(self, weight: sp.Poly, k: sp.Expr, r: sp.Expr, z: sp.Expr) -> sp.Expr:
        """The factor that a polynomial in L puts on the resolvent's coefficient.

        L^t z^L is (z d/dz)^t z^L, and the logarithm of the coefficient is a sum over its factors.
        """
        x = sp.Dummy("x")
        part, cumulants, moments = x / (1 - x), [], [sp.S.One]
        for order in range(weight.degree()):
            term = neat(part.xreplace({x: z * self.d(J)}), self.space)
            total = term.xreplace({J: k}) if r == 0 else Sum(term, (J, k, k + r))
            cumulants.append((total if term != 0 else term) + (0 if order else r))
            terms = (
                sp.binomial(order, i) * c * moments[order - i] for i, c in enumerate(cumulants)
            )
            moments.append(sp.Add(*terms))
            part = sp.factor(x * part.diff(x))
        mean = sp.Add(*(c * moments[order] for (order,), c in weight.terms()))
        return mean if mean.has(sp.Sum) else neat(mean, self.space)

    def resolvent_obligations(self, z: sp.Expr) -> list[Obligation]:
        space = self.space.including({R: Range(sp.S.Zero, integer=True)})
        first = (1 - z * self.d(K)) * self.resolvent(K, sp.S.Zero, z)
        claim = "the coefficients of the power series satisfy the first-step equation"
        if self.e(K) == 0:
            return [Identity(claim, first, sp.S.One, space)]
        later = (1 - z * self.d(K + R + 1)) * self.resolvent(K, R + 1, z)
        return [
            Identity(claim, first, sp.S.One, space),
            Identity(claim, later, z * self.e(K + R) * self.resolvent(K, R, z), space),
        ]

    # The limit of W^L 1, where d(0) = 1

    def limit(self, r: sp.Expr) -> sp.Expr:
        rises = product(self.operator.diagonals(J, self.space)[1], J, sp.S.Zero, r - 1)
        return rises / product(self.stay(sp.S.One)(J), J, sp.S.One, r)

    def limit_obligations(self) -> list[Obligation]:
        space = self.space.including({R: Range(sp.S.Zero, integer=True)})
        rise = substitute(self.operator.diagonals(J, self.space)[1], {J: R})
        claim = "one trial leaves the power series of the limit as it is"
        later = (1 - self.d(R + 1)) * self.limit(R + 1)
        return [Identity(claim, later, rise * self.limit(R), space)]
