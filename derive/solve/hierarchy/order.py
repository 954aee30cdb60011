"""Putting the stretches of a term in order of time.

The indices and the whole parameters are written in variables that run over 0, 1, 2, ... Where the
order of two trials is open, Elliott's reduction splits this cone into cones on which it is not.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cmp_to_key
from itertools import combinations, pairwise
from math import inf

import sympy as sp

from derive.algebra.graphs import maximal
from derive.algebra.sign import decide, holds
from derive.algebra.space import Range, Space
from derive.algebra.tree import substitute
from derive.errors import NotApplicable
from derive.solve.hierarchy.terms import Term

Limit = tuple[sp.Symbol, sp.Expr, sp.Expr]
Cone = Mapping[sp.Symbol, sp.Expr]  # each index and parameter, in the cone's variables

_MOST_SPLITS = 3000
_LONG = 6  # a sum of more terms is treated as if its length were a symbol


@dataclass(frozen=True)
class Word:
    """Weights that follow one another from the first trial, each for some number of trials.

    It is summed over its limits, and over 0, 1, 2, ... for each endless variable.
    """

    coefficient: sp.Expr
    segments: tuple[tuple[sp.Expr, sp.Expr], ...]  # (weight, length); the last may be infinite
    limits: tuple[Limit, ...]  # the outermost first
    endless: tuple[sp.Symbol, ...]
    test: sp.Basic  # on the parameters; the word is absent where it fails

    def renamed(self, names: list[sp.Symbol]) -> "Word":
        """With its variables named in order, so that like words are equal. Adds to `names`."""
        own = [*(index for index, _, _ in self.limits), *self.endless]
        names += [sp.Dummy("g") for _ in own[len(names) :]]
        new = dict(zip(own, names))
        return Word(
            self.coefficient.xreplace(new),
            tuple((weight.xreplace(new), length.xreplace(new)) for weight, length in self.segments),
            tuple(tuple(part.xreplace(new) for part in limit) for limit in self.limits),
            tuple(new[count] for count in self.endless),
            self.test,
        )

    def without(self, count: sp.Symbol) -> "Word":
        """The part in which an endless variable is 0."""
        zero = {count: sp.S.Zero}
        segments = ((weight, length.xreplace(zero)) for weight, length in self.segments)
        return Word(
            substitute(self.coefficient, zero),
            tuple(segment for segment in segments if segment[1] != 0),
            self.limits,
            tuple(other for other in self.endless if other != count),
            self.test,
        )


def including(space: Space, limits: tuple[Limit, ...]) -> Space:
    return space.including({index: Range(low, high, integer=True) for index, low, high in limits})


def words(term: Term, space: Space) -> Iterator[Word]:
    """Words that add up to the term."""
    if any(stretch.low.has(sp.oo) for stretch in term.stretches):
        raise NotApplicable("the statistic joins a value at the limit with other trials")
    marks = [sp.S.One, *(end for s in term.stretches for end in (s.low, s.high + 1))]
    marks = [sp.expand(mark) for mark in dict.fromkeys(marks) if mark is not sp.oo]
    lengths: dict[sp.Expr, sp.Symbol] = {}
    bounds = [_with_named_length(sp.expand(bound), term, lengths) for bound in term.bounds]
    known = {symbol: length for length, symbol in lengths.items()}
    symbols = set().union(*(form.free_symbols for form in [*marks, *bounds])) - {*term.indices}
    parameters = [symbol for symbol in space.ranges if symbol in symbols] + list(known)
    cone = {index: index for index in term.indices}
    cone |= {s: sp.Dummy(s.name) + (0 if s in known else _least(s, space)) for s in parameters}
    for form in [*marks, *bounds]:
        if not all(c.is_Integer and (v == 1 or v in cone) for v, c in _parts(form).items()):
            raise NotApplicable("a trial's number is not linear in whole numbers")
    gaps = [a - b for a, b in combinations(marks, 2)]
    gaps.sort(key=lambda gap: (len(gap.free_symbols), abs(gap.as_coeff_Add()[0])))
    for piece in _pieces(cone, bounds, gaps):
        equations = [known.get(symbol, symbol) - piece[symbol] for symbol in parameters]
        word = _word(term, piece, marks, equations, space)
        if word.test is not sp.false:
            yield word


def _with_named_length(bound: sp.Expr, term: Term, lengths: dict[sp.Expr, sp.Symbol]) -> sp.Expr:
    length, rest = bound.as_coeff_Add()
    if length < _LONG or not rest.free_symbols <= {*term.indices}:
        return bound
    return lengths.setdefault(length, sp.Dummy("N")) + rest


def _least(symbol: sp.Symbol, space: Space) -> int:
    """A lower bound on a whole parameter: its own, or one that a fact improves."""
    low = space.ranges[symbol].low
    if not space.is_integer(symbol) or not (low.is_Integer or holds(symbol >= 0, space)):
        raise NotApplicable(f"{symbol} is not a whole number with a lower bound")
    least = int(low) if low.is_Integer else 0
    while least < 50 and holds(symbol > least, space):
        least += 1
    return least


def _parts(form: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    return {variable: c for variable, c in form.as_coefficients_dict().items() if c}


def _nonnegative(form: sp.Expr) -> bool:
    return all(c > 0 for c in _parts(form).values())


def _pieces(cone: Cone, bounds: list[sp.Expr], gaps: list[sp.Expr]) -> Iterator[Cone]:
    """Cones on which every bound is >= 0, and every gap is >= 0 or <= 0."""
    stack = [cone]
    for _ in range(_MOST_SPLITS):
        if not stack:
            return
        cone = stack.pop()
        limits = [bound.xreplace(cone) for bound in bounds]
        if any(_nonnegative(-1 - form) for form in limits):
            continue
        forms = (gap.xreplace(cone) for gap in gaps)
        unordered = [form for form in forms if not (_nonnegative(form) or _nonnegative(-form))]
        unmet = [form for form in limits if not _nonnegative(form)]
        unsettled = unmet or sorted(unordered, key=lambda form: len(form.free_symbols) < 2)
        if not unsettled:
            yield cone
            continue
        for change in reversed(_split(unsettled[0], cone)):
            stack.append({symbol: sp.S(form.xreplace(change)) for symbol, form in cone.items()})
    raise NotApplicable("the trials of the statistic can be ordered in too many ways")


def _split(form: sp.Expr, cone: Cone) -> list[dict[sp.Symbol, sp.Expr]]:
    """Two changes of variables that part the cone and bring the form nearer to one sign.

    A variable that many trials share is an early gap. Comparing those first keeps each a gap.
    """

    def earliness(variable: sp.Dummy) -> tuple[int, int]:
        return -sum(other.has(variable) for other in cone.values()), variable.dummy_index

    parts, variables = _parts(form), sorted(form.free_symbols, key=earliness)
    up, down = ([v for v in variables if side * parts[v] > 0] for side in (1, -1))
    if up and down:
        a, b = sorted([up[0], down[0]], key=variables.index)
        if parts.get(sp.S.One, 0) * parts[a] > 0:  # the strict case uses up a constant
            a, b = b, a
        return [{b: a + b}, {a: a + b + 1}]
    return [{variables[0]: sp.S.Zero}, {variables[0]: variables[0] + 1}]


def _word(
    term: Term, cone: Cone, marks: list[sp.Expr], equations: list[sp.Expr], space: Space
) -> Word:
    def compare(a: sp.Expr, b: sp.Expr) -> int:
        return -1 if _nonnegative(b - a) else 1

    def placed(mark: sp.Expr) -> sp.Expr:
        return sp.expand(mark).xreplace(cone)

    times = sorted(dict.fromkeys(map(placed, marks)), key=cmp_to_key(compare))
    rank = {time: i for i, time in enumerate([*times, sp.oo])}
    spans = [(rank[placed(s.low)], rank[placed(s.high + 1)], s.weight) for s in term.stretches]
    if any(low < min(high, rank[sp.S.One]) for low, high, _ in spans):
        raise NotApplicable("the statistic reaches back before the first trial")
    segments = [
        (sp.Mul(*(weight for low, high, weight in spans if low <= i < high)), end - begin)
        for i, (begin, end) in enumerate(pairwise([*times, sp.oo]))
        if i >= rank[sp.S.One]
    ]
    while segments and segments[-1][0] == 1:
        segments.pop()
    used = {v: i for i, (_, length) in enumerate(segments) for v in length.free_symbols}
    solved, limits, test = _solved(equations, used, space)
    values = {index: cone[index].xreplace(solved) for index in term.indices}
    variables = set().union(*(form.free_symbols for form in cone.values()))
    endless = variables - set().union(*(equation.free_symbols for equation in equations))
    return Word(
        substitute(term.coefficient, values),
        tuple(
            (substitute(weight, values), sp.oo if length.has(sp.oo) else length.xreplace(solved))
            for weight, length in segments
        ),
        limits,
        tuple(
            sorted(endless, key=lambda variable: (used.get(variable, inf), variable.dummy_index))
        ),
        test,
    )


def _solved(
    equations: list[sp.Expr], used: Mapping[sp.Symbol, int], space: Space
) -> tuple[dict[sp.Symbol, sp.Expr], tuple[Limit, ...], sp.Basic]:
    """The solutions of parameter - form = 0: values for some variables, limits for the rest."""
    found = set().union(*(equation.free_symbols for equation in equations)) - space.ranges.keys()
    variables = sorted(found, key=lambda variable: (used.get(variable, inf), variable.dummy_index))
    solved: dict[sp.Symbol, sp.Expr] = {}
    tests = []
    for equation in equations:
        form = equation.xreplace(solved)
        parts = _parts(form)
        pivot = next((v for v in reversed(variables) if parts.get(v) in (1, -1)), None)
        if pivot is not None:
            value = pivot - form * parts[pivot]
            solved = {v: old.xreplace({pivot: value}) for v, old in solved.items()} | {pivot: value}
        elif form.has(*variables):
            raise NotApplicable("the trials of the statistic advance at different speeds")
        else:
            number, rest = form.as_coeff_Add()
            tests.append(sp.Eq(rest, -number))
    free = [variable for variable in variables if variable not in solved]
    forms, limits = list(solved.values()), list[Limit]()
    for i, variable in enumerate(free):
        later = dict.fromkeys([*solved, *free[i + 1 :]], sp.S.Zero)
        own = [form for form in forms if form.has(variable) and not form.has(*free[i + 1 :])]
        own += [equation.xreplace(later) for equation in equations if equation.has(variable)]
        limits.append(_limit(variable, own, including(space, tuple(limits))))
    for form in forms:
        if not form.has(*free):
            number, rest = form.as_coeff_Add()
            tests.append(sp.Ge(rest, -number))
    verdicts = [(test, decide(test, space)) for test in tests]
    return solved, tuple(limits), sp.And(*(t if known is None else known for t, known in verdicts))


def _limit(variable: sp.Symbol, forms: list[sp.Expr], space: Space) -> Limit:
    """The range of a variable >= 0 on which the forms are >= 0."""
    lows, highs = [sp.S.Zero], []
    for form in forms:
        slope = _parts(form)[variable]
        end = variable - form / slope
        if slope > 0:
            lows.append(end if slope == 1 else sp.ceiling(end))
        else:
            highs.append(end if slope == -1 else sp.floor(end))

    def tightest(ends: list[sp.Expr], side: int) -> list[sp.Expr]:
        return maximal(ends, lambda a, b: holds(side * (a - b) >= 0, space))

    return variable, sp.Max(*tightest(lows, 1)), sp.Min(*tightest(highs, -1))
