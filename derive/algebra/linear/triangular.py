"""Long triangular systems, by back-substitution that is left unexpanded.

Each weight is written in terms of earlier ones, so the formula stays short once they are named.
"""

from dataclasses import dataclass

import sympy as sp

from derive.algebra.field import Field, Fraction
from derive.algebra.graphs import blocks
from derive.algebra.linear.chain import Chain, Row, reduced_chain
from derive.algebra.linear.modes import exponential
from derive.algebra.space import Space
from derive.algebra.tidy import factored
from derive.errors import NotApplicable


@dataclass(frozen=True)
class Eigenvectors:
    """The obligation that each root's weights form an eigenvector, and that they start right.

    Earlier weights stay as names, so each identity is small however long the weights are.
    """

    chain: Chain
    names: dict[int, dict[int, sp.Dummy]]  # by row, then by the row that gives the root
    values: dict[sp.Dummy, sp.Expr]
    statement: str = "each exponential satisfies the recurrences, and together they start right"

    def check(self) -> bool:
        rows = [{j: a.to_sympy() for j, a in row.items()} for row in self.chain.stages[0].rows]
        gaps = []
        for i, own in self.names.items():
            gaps.append(sp.Add(*own.values()).xreplace({own[i]: self.values[own[i]]}))
            gaps[-1] -= self.chain.start[i].to_sympy()
            for j, name in own.items():
                image = sp.Add(*(a * self.names[k].get(j, 0) for k, a in rows[i].items()))
                gaps.append((image - rows[j][j] * name).xreplace({name: self.values[name]}))
        field = Field(gaps)
        return not any(map(field, gaps))


def by_substitution(whole: Chain, space: Space) -> tuple[sp.Expr, list[Fraction], Eigenvectors]:
    """The formula, the differences of roots that it divides by, and its obligation."""
    chain = reduced_chain(whole)
    if len(chain.stages) != 1:
        raise NotApplicable("it is not one system")
    (stage,) = chain.stages
    order = blocks(stage.rows)
    if any(len(block) > 1 or block[0] not in stage.rows[block[0]] for block in order):
        raise NotApplicable("the system is not triangular")

    def shown(row: Row) -> dict[int, sp.Expr]:
        return {j: factored(entry, space) for j, entry in row.items()}

    names: dict[int, dict[int, sp.Dummy]] = {}
    values: dict[sp.Dummy, sp.Expr] = {}
    gaps = []
    for (i,) in order:
        row = {k: entry for k, entry in shown(stage.rows[i]).items() if k != i}
        own = {j: sp.Dummy() for k in row for j in names[k]}
        for j, name in own.items():
            gaps.append(stage.rows[j][j] - stage.rows[i][i])
            if not gaps[-1]:
                raise NotApplicable("two of its roots are equal")
            pushed = sp.Add(*(a * names[k].get(j, 0) for k, a in row.items()))
            values[name] = factored(gaps[-1].inverse(), space, pushed)
        names[i] = own | {i: sp.Dummy()}
        values[names[i][i]] = factored(chain.start[i], space) - sp.Add(*own.values())
    weights: dict[sp.Dummy, sp.Expr] = {}
    for name, value in values.items():
        weights[name] = value.xreplace(weights)
    form = sp.Add(
        *(
            a * weights[name] * exponential(stage.rows[j][j], stage.length, chain.continuous, space)
            for i, a in shown(chain.readout).items()
            for j, name in names[i].items()
        )
    )
    return form, gaps, Eigenvectors(chain, names, values)
