"""A product of linear maps, and its generating function."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import sympy as sp

from derive.algebra.field import Field, Fraction
from derive.algebra.graphs import blocks
from derive.algebra.nodes import Dot, MatrixExp, MatrixPower
from derive.algebra.space import Space
from derive.algebra.tidy import factored
from derive.errors import NotApplicable

Row = Mapping[int, Fraction]  # the entries that are not zero

_MOST_TERMS = 3000
_MOST_ENTRIES = 300  # of one block; a denser one is slow to solve, and stays a matrix anyway


class TooLarge(NotApplicable):
    """A generating function whose closed form nobody could read."""


@dataclass(frozen=True)
class Stage:
    """A matrix, applied once, or `length` times, or as a flow for the time `length`."""

    rows: Sequence[Row]
    length: sp.Expr | None = None
    variable: sp.Symbol | None = None  # stands for the length in the generating function


@dataclass(frozen=True)
class Chain:
    """`readout` times the stages, the last first, times `start`."""

    field: Field  # holds the stages' variables and the symbols of their lengths
    start: Sequence[Fraction]
    stages: Sequence[Stage]
    readout: Row
    continuous: bool

    @property
    def repeated(self) -> list[Stage]:
        return [stage for stage in self.stages if stage.length is not None]

    @property
    def divisors(self) -> list[Fraction]:
        """The factors of its entries' denominators."""
        rows = [self.readout, *(row for stage in self.stages for row in stage.rows)]
        entries = [*self.start, *(entry for row in rows for entry in row.values())]
        below = dict.fromkeys(factor for entry in entries for factor in entry.bottom)
        return [self.field.polynomial(self.field.factors[factor]) for factor in below]

    def product(self, row: Row, vector: Sequence[Fraction] | Row) -> Fraction:
        return self.field.sum(entry * vector[j] for j, entry in row.items())


def generating_function(chain: Chain) -> Fraction:
    """The sum of value/z^(length + 1) over each stage's length, or the Laplace transform."""
    vector = list(chain.start)
    for stage in chain.stages:
        if stage.length is None:
            vector = [chain.product(row, vector).reduced() for row in stage.rows]
        else:
            vector = _resolve(chain, stage, vector)
    return chain.product(chain.readout, vector).reduced()


def specialised(function: Fraction, values: Mapping[sp.Symbol, sp.Expr]) -> Fraction:
    """With values for some of the field's symbols."""
    for symbol, value in values.items():
        if symbol in function.field.position:
            function = function.at(function.field.position[symbol], function.field(value))
    return function.reduced()


def _resolve(chain: Chain, stage: Stage, given: Sequence[Fraction]) -> list[Fraction]:
    """Solve (z - A) x = v block by block. No pivot vanishes, as each minor is monic in z."""
    field, z = chain.field, chain.field(stage.variable)
    found: dict[int, Fraction] = {}
    for block in blocks(stage.rows):
        entries = sum(j in block for i in block for j in stage.rows[i])
        if entries > _MOST_ENTRIES and stage.length is not sp.oo:
            raise TooLarge(f"{len(block)} of its moments all depend on each other")
        rows, sides = {}, {}
        for i in block:
            known = {j: entry for j, entry in stage.rows[i].items() if j in found}
            sides[i] = given[i] + chain.product(known, found)
            rows[i] = {j: -entry for j, entry in stage.rows[i].items() if j not in found}
            rows[i][i] = z + rows[i].get(i, field.zero)
        inverses = {}
        for position, i in enumerate(block):
            inverses[i] = rows[i].pop(i).inverse()
            for k in block[position + 1 :]:
                if i in rows[k]:
                    ratio = rows[k].pop(i) * inverses[i]
                    sides[k] = _small(sides[k] - ratio * sides[i])
                    for j, entry in rows[i].items():
                        rows[k][j] = _small(rows[k].get(j, field.zero) - ratio * entry)
        for i in reversed(block):
            found[i] = _small((sides[i] - chain.product(rows[i], found)) * inverses[i])
    return [found[i] for i in range(len(given))]


def _small(fraction: Fraction) -> Fraction:
    lowest = fraction.reduced()
    if len(lowest.top) > _MOST_TERMS:
        raise TooLarge(f"its generating function has more than {_MOST_TERMS} terms")
    return lowest


def reduced_chain(chain: Chain) -> Chain:
    """The same chain, with single steps at either end taken into the start and the readout."""
    column, row, stages = list(chain.start), chain.readout, list(chain.stages)
    while stages and stages[0].length is None:
        column = [chain.product(line, column) for line in stages.pop(0).rows]
    while stages and stages[-1].length is None:
        lines = stages.pop().rows
        used = sorted({j for i in row for j in lines[i]})
        row = {j: chain.field.sum(row[i] * lines[i][j] for i in row if j in lines[i]) for j in used}
    return replace(chain, start=column, stages=stages, readout=row)


def matrix_form(whole: Chain, space: Space) -> sp.Expr:
    """The chain as it stands. It has no special cases, so it serves where the formula fails."""

    def entries(row: Row, width: int) -> sp.Tuple:
        return sp.Tuple(*(factored(row[j], space) if j in row else 0 for j in range(width)))

    chain = reduced_chain(whole)
    width, factors = len(chain.start), []
    first = entries(dict(enumerate(chain.start)), width)
    for stage in chain.stages:
        if stage.length is sp.oo:
            raise NotApplicable("its limit has no closed form")
        matrix = sp.Tuple(*(entries(line, width) for line in stage.rows))
        repeat = MatrixExp if chain.continuous else MatrixPower
        factors.append(matrix if stage.length is None else repeat(matrix, stage.length))
        width = len(stage.rows)
    return Dot(entries(chain.readout, width), *reversed(factors), first)


def single(
    row: Sequence[sp.Expr],
    matrix: Sequence[Sequence[sp.Expr]],
    column: Sequence[sp.Expr],
    length: sp.Expr,
    continuous: bool,
) -> Chain:
    """The chain of one matrix, from SymPy entries."""
    z = sp.Dummy("z")
    entries = [*row, *column, *(entry for line in matrix for entry in line)]
    field = Field([z, *entries, *([] if length is sp.oo else [length])])

    def sparse(line: Sequence[sp.Expr]) -> Row:
        return {j: value for j, entry in enumerate(line) if (value := field(sp.S(entry)))}

    stage = Stage(list(map(sparse, matrix)), length, z)
    return Chain(field, [field(sp.S(entry)) for entry in column], [stage], sparse(row), continuous)
