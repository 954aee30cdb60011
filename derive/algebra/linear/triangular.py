"""Long triangular systems, by back-substitution that is left unexpanded.

Each weight is written in terms of earlier ones, so the formula stays short once they are named.
"""

from dataclasses import dataclass

import sympy as sp

from derive.algebra.field import Fraction
from derive.algebra.linear.chain import Chain, Row, blocks, reduced_chain
from derive.algebra.linear.modes import exponential
from derive.algebra.space import Space
from derive.algebra.tidy import factored
from derive.errors import NotApplicable


@dataclass(frozen=True)
class Eigenvectors:
    """The obligation that each weight vector is an eigenvector, and that they sum to the start."""

    chain: Chain
    weights: dict[int, dict[int, sp.Expr]]  # by row, then by the row that gives the root
    statement: str = "each exponential satisfies the recurrences, and together they start right"

    def check(self) -> bool:
        field, (stage,) = self.chain.field, self.chain.stages
        for i, own in self.weights.items():
            row = stage.rows[i]
            if field.sum(map(field, own.values())) - self.chain.start[i]:
                return False
            for j, weight in own.items():
                used = {k: field(self.weights[k][j]) for k in row if j in self.weights[k]}
                image = field.sum(row[k] * value for k, value in used.items())
                if image - stage.rows[j][j] * field(weight):
                    return False
        return True


def by_substitution(whole: Chain, space: Space) -> tuple[sp.Expr, list[Fraction], Eigenvectors]:
    """The formula, the differences of roots that it divides by, and its obligation."""
    chain = reduced_chain(whole)
    stage, *others = chain.stages
    order = list(blocks(stage.rows))
    if others or any(len(block) > 1 or block[0] not in stage.rows[block[0]] for block in order):
        raise NotApplicable("the system is not triangular")

    def shown(row: Row) -> dict[int, sp.Expr]:
        return {j: factored(entry, space) for j, entry in row.items()}

    weights: dict[int, dict[int, sp.Expr]] = {}
    gaps = []
    for (i,) in order:
        row, own = shown(stage.rows[i]), {}
        for j in dict.fromkeys(j for k in row if k != i for j in weights[k]):
            gaps.append(stage.rows[j][j] - stage.rows[i][i])
            if not gaps[-1]:
                raise NotApplicable("two of its roots are equal")
            pushed = sp.Add(*(a * weights[k].get(j, 0) for k, a in row.items() if k != i))
            own[j] = factored(gaps[-1].inverse(), space, pushed)
        weights[i] = own | {i: factored(chain.start[i], space) - sp.Add(*own.values())}
    form = sp.Add(
        *(
            entry * weight * exponential(stage.rows[j][j], stage.length, chain.continuous, space)
            for i, entry in shown(chain.readout).items()
            for j, weight in weights[i].items()
        )
    )
    return form, gaps, Eigenvectors(chain, weights)
