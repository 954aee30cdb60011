"""What the words of one statistic rest on: kernels, obligations and conditions."""

from dataclasses import dataclass, field

import sympy as sp

from derive.algebra.cases import Values, zeros
from derive.algebra.obligation import Identity, Inequality, Obligation
from derive.algebra.sign import decide, holds
from derive.algebra.space import Range, Space
from derive.errors import NotApplicable
from derive.solve.hierarchy import convergence
from derive.solve.hierarchy.chain import Chain, Operator, U
from derive.solve.hierarchy.kernels import K, Kernel
from derive.solve.hierarchy.order import Word
from derive.solve.result import Step

ONE = sp.S.One


@dataclass(eq=False)
class Ledger:
    chain: Chain
    space: Space  # narrows as conditions are stated
    obligations: list[Obligation] = field(default_factory=list)
    conditions: list[sp.Basic] = field(default_factory=list)
    # For some conditions, the parameter values that are all they rule out.
    excluded: dict[sp.Basic, list[Values]] = field(default_factory=dict)
    words: list[Word] = field(default_factory=list)  # those that are not zero
    weights: dict[Operator, sp.Expr] = field(default_factory=dict)
    # What was done with each kernel: "power", "limit", or the z of a resolvent.
    uses: dict[tuple[Kernel, str | sp.Expr], None] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)  # of arguments that use no kernel; in U
    # Whether the answer takes for granted that the state does not stay at its start for ever.
    moving: bool = False
    _kernels: dict[tuple[Operator, bool], Kernel] = field(default_factory=dict)

    def __post_init__(self) -> None:
        chain = self.chain
        claim = "each outcome multiplies the distance to the fixed point by a rate"
        for row, rate in chain.moves:
            moved = chain.distance(row.update[chain.state])
            self.obligations.append(
                Identity(claim, moved, rate * chain.distance(chain.state), self.space)
            )

    def require(self, statement: str, *conditions: sp.Basic) -> None:
        """Prove each condition, or else make it a condition of the answer."""
        for condition in conditions:
            verdict = decide(condition, self.space)
            if verdict is False or not condition.free_symbols <= self.space.ranges.keys():
                raise NotApplicable(f"it could not be shown that {statement}")
            if verdict is None:
                self.conditions.append(condition)
                self.space = self.space.assuming(condition)
            self.obligations.append(Inequality(statement, condition, self.space))

    def positive(self, statement: str, value: sp.Expr) -> None:
        test, stated = convergence.positive(value, self.space), len(self.conditions)
        faces = zeros(value, self.space) if holds(value >= 0, self.space) else None
        self.require(statement, test)
        if faces and len(self.conditions) > stated:
            self.excluded[test] = faces

    def operator(self, weight: sp.Expr, space: Space) -> Operator:
        operator = self.chain.operator(weight, space)
        self.weights.setdefault(operator, weight)
        return operator

    def kernel(self, operator: Operator, k: sp.Expr, space: Space, use: str | sp.Expr) -> Kernel:
        """The operator's kernel for exponents from k up, with the obligations of this use."""
        positive = holds(k > 0, space)
        if (operator, positive) not in self._kernels:
            outer = {s: known for s, known in space.ranges.items() if s not in self.space.ranges}
            ranges = {**outer, K: Range(sp.S.Zero, low_open=positive, integer=True)}
            self._kernels[operator, positive] = Kernel(operator, self.space.including(ranges))
        kernel = self._kernels[operator, positive]
        if (kernel, use) not in self.uses:
            self.uses[kernel, use] = None
            if use == "power":
                self.obligations += kernel.general.power_obligations()
            elif use == "limit":
                self.obligations += kernel.general.limit_obligations()
            else:
                self.obligations += kernel.general.resolvent_obligations(use)
        return kernel

    def converges(self, operator: Operator, z: sp.Expr, k: sp.Expr, closed: bool = False) -> None:
        """Require that the sum of z^L W^L u^k over L converge absolutely, as a power series.

        Where it is `closed`, the series has one term.
        """
        self.require("every rate lies between zero and one", *convergence.rates_contract(operator))
        claim = "the series converges"
        self.positive(claim, convergence.room(operator, z, k, self.space))
        tests = () if closed else convergence.ratio_test(self.chain, operator, z, self.space)
        for test, by_motion in tests:
            if by_motion and self.chain.start is not None:
                self.moving = True
            else:
                self.require(claim, test)

    def settles(self) -> None:
        """Require that the state tend to the fixed point, unless it never moves."""
        plain = self.chain.operator(ONE, self.space)
        claim = "the state tends to the fixed point"
        self.require("every rate lies between zero and one", *convergence.rates_contract(plain))
        if sp.expand(plain.drift(U).diff(U, 2)) != 0:
            raise NotApplicable(f"it could not be shown that {claim}")
        self.require(claim, sp.Ge(plain.drift(sp.S.Zero), 0))
        if self.chain.start is not None:
            self.moving = True
        else:
            for u in self.chain.extremes:
                self.positive(claim, plain.drift(u))
