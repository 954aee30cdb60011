"""The notation that needs no declaration: functions, sums, means, limits and derivatives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import sympy as sp
from sympy.core.function import AppliedUndef

from derive.algebra.nodes import At, Expectation, Question
from derive.algebra.scoped import Integral, Product, Sum
from derive.algebra.tree import fresh, outermost, substitute
from derive.errors import InputError
from derive.language import builtins
from derive.language.builtins import fold, number, power, relation
from derive.language.latex.names import is_bracket
from derive.language.latex.notation import find, spelled
from derive.language.latex.syntax import RELATIONS, Atom, Row, Shape, Unreadable, has, pieces, split
from derive.language.scope import Kind
from derive.model.model import at_trial

if TYPE_CHECKING:
    from derive.language.latex.reader import Reader

Read = tuple[sp.Basic, int]

_FUNCTIONS = {
    **{name: name for name in ("exp", "log", "logit", "expit", "erf", "min", "max")},
    **{"ln": "log", "Gamma": "gammafn", "sign": "sgn"},
    **{name: name for name in ("sinh", "cosh", "tanh", "sgn")},
}
_COMPOSED: dict[str, Callable[[sp.Expr], sp.Expr]] = {
    "sinh": lambda x: (sp.exp(x) - sp.exp(-x)) / 2,
    "cosh": lambda x: (sp.exp(x) + sp.exp(-x)) / 2,
    "tanh": lambda x: (sp.exp(2 * x) - 1) / (sp.exp(2 * x) + 1),
    "sgn": lambda x: number(relation(x, ">", sp.S.Zero)) - number(relation(x, "<", sp.S.Zero)),
}
_QUESTIONS = {
    **{name: name for name in ("E", "P", "Var", "Cov")},
    **{"Pr": "P", "Prob": "P", "var": "Var", "cov": "Cov"},
}
_APPROACHES = {"to": 0, "downarrow": 1, "searrow": 1, "uparrow": -1, "nearrow": -1}
_FOLDS = {"sum": Sum, "prod": Product}


def read(reader: Reader, row: Row, start: int) -> Read:
    """An undeclared letter or word, with all that it governs."""
    atom = row[start]
    for end in (start + 5, start + 4, start + 3, start + 2):  # a word whose backslash was left out
        word = "".join(a.text for a in row[start:end] if a.shape is Shape.LETTER)
        plain = len(word) == end - start and not any(a.has_scripts for a in row[start : end - 1])
        if end <= len(row) and plain and word in _FUNCTIONS | _QUESTIONS:
            atom, start = replace(row[end - 1], text=word), end - 1
            break
    if atom.primes and (atom.shape is Shape.WORD or atom.text in _QUESTIONS):
        raise InputError("a prime has no meaning here")
    if atom.text in _FUNCTIONS:
        return _function(reader, atom, row, start + 1)
    if atom.text in _QUESTIONS and (is_bracket(row, start + 1) or _is_mean(row, start + 1)):
        return _question(reader, atom, row, start + 1)
    if atom.text == "E" and start + 1 < len(row) and not (atom.below or atom.above):
        return _bare_mean(reader, row, start + 1)
    if atom.is_(*_FOLDS):
        return _fold(reader, atom, row, start + 1)
    if atom.is_("int"):
        return _integral(reader, atom, row, start + 1)
    if atom.is_("lim") and not atom.above:
        return _limit(reader, atom.below or (), _rest(row, start + 1)), len(row)
    if atom.is_("infty"):
        return reader.raised(sp.oo, atom), start + 1
    if spelled(replace(atom, above=None)) == "e":
        exponent = reader.quantity(atom.above) if atom.above else sp.S.One
        return builtins.exponential(exponent), start + 1
    if spelled(atom) == "Delta" and start + 1 < len(row):
        value, end = reader.factor(row, start + 1)
        time = reader.scope.time
        if row[end - 1].above:
            raise InputError("this could be the change of a power or a power of the change")
        if time.name == "n" and time in value.free_symbols:
            return substitute(value, {time: time + 1}) - value, end
    if atom.shape is Shape.WORD:
        raise InputError(f"`{atom.text}` is neither declared nor notation that can be read")
    name = spelled(replace(atom, above=None))
    name = name if name.isidentifier() else atom.text
    if name in builtins.BUILTINS and name not in reader.scope.declarations:
        raise InputError(f"{name} is not declared, and no bracket follows it")
    known = reader.scope.lookup(name)
    raise InputError(f"{known.name} is {known.kind.value}, and is not written like this")


def _rest(row: Row, start: int) -> Row:
    if start == len(row):
        raise InputError("nothing follows this operator")
    return row[start:]


def _name(reader: Reader, row: Row) -> str:
    """The name of a variable that is being bound."""
    if len(row) != 1 or not spelled(row[0]).isidentifier():
        raise InputError("the name of one variable is needed here")
    use = find(row, 0, reader.scope, reader.notation)
    return use.known.name if use and use.known.kind is Kind.PARAMETER else spelled(row[0])


def _limit(reader: Reader, approach: Row, row: Row) -> sp.Basic:
    r"""From one side, as for `x \to 0^+`, it is a limit at infinity in the inverse distance."""
    parts, arrows = split(approach, lambda atom: atom.is_(*_APPROACHES))
    if len(parts) != 2 or not parts[1]:
        raise InputError(r"a limit is written \lim_{x \to a}")
    name, (*ahead, last), way = _name(reader, parts[0]), parts[1], _APPROACHES[arrows[0].text]
    if last.above and len(last.above) == 1 and last.above[0].is_("+", "-"):
        way, last = int(f"{last.above[0].text}1"), replace(last, above=None)
    variable, point = sp.Symbol(name), reader.quantity((*ahead, last))
    body = number(reader.binding(name).term(row))
    if way and not point.is_infinite:
        far = fresh([body, point, *reader.ranges])
        body, variable, point = substitute(body, {variable: point + way / far}), far, sp.oo
    return reader.builtin("limit", body, variable, point)


def _applied(reader: Reader, name: str, *arguments: sp.Basic) -> sp.Basic:
    if name in _COMPOSED:
        return _COMPOSED[name](*map(number, arguments))
    return reader.builtin(name, *arguments)


def _function(reader: Reader, atom: Atom, row: Row, start: int) -> Read:
    name = _FUNCTIONS[atom.text]
    if is_bracket(row, start):
        arguments = map(reader.value, pieces(row[start].parts[0], ","))
        value, end = _applied(reader, name, *arguments), start + 1
    else:
        argument, end = reader.factor(row, start)
        follows = [a for a in row[end : end + 2] if not a.is_("*", "/")][:1]
        if follows and not row[end].is_("*") and not follows[0].is_(*_FUNCTIONS, *_FOLDS):
            raise InputError(f"it is not clear where the argument of {name} ends; add brackets")
        value = _applied(reader, name, argument)
    if atom.below and name == "log":
        value, atom = value / sp.log(reader.quantity(atom.below)), replace(atom, below=None)
    if atom.above and not reader.quantity(atom.above).is_positive:
        if name != "logit" or reader.quantity(atom.above) != -1 or not is_bracket(row, start):
            raise InputError(f"this could be a power of {name} or its inverse")
        value = reader.builtin("expit", reader.value(row[start].parts[0]))
        atom = replace(atom, above=None)
    value = reader.raised(value, atom)
    return (reader.raised(value, row[start]) if is_bracket(row, start) else value), end


def _is_mean(row: Row, position: int) -> bool:
    return position < len(row) and row[position].text == "E"


def _bare_mean(reader: Reader, row: Row, start: int) -> Read:
    """`E X^2` is the mean of the square. A second factor could be inside the mean or outside."""
    body, end = reader.factor(row, start)
    if not body.has(At):
        raise InputError("E is not declared, and no bracket follows it")
    if end < len(row) and not (row[end].is_("/") or _is_mean(row, end)):
        raise InputError("it is not clear where the mean ends; add brackets")
    return reader.builtin("E", body), end


def _question(reader: Reader, atom: Atom, row: Row, start: int) -> Read:
    """`E(a | b)`, `\\Pr\\{a | b\\}` and the like. `E_p E_x(...)` averages in two stages."""
    name, stages = _QUESTIONS[atom.text], [atom]
    while _is_mean(row, start) and name == "E":
        stages, start = [*stages, row[start]], start + 1
    if not is_bracket(row, start):
        raise InputError(f"{name} needs its argument in brackets")
    body, given = row[start].parts[0], None
    if cut := [i for i, part in enumerate(body) if part.is_("mid")] or _lone_bar(body):
        if body[cut[0]].has_scripts:
            raise InputError("a script has no meaning here")
        body, given = body[: cut[0]], _given(reader, body[cut[0] + 1 :])
    items = [body] if name == "P" and has(body, *RELATIONS, "in") else pieces(body, ",")
    arguments = [reader.value(item) for item in items]
    if name == "E" and row[start].above and given is None and has(body[1:], "+", "-"):
        raise InputError("this could be the mean of a power or a power of the mean; add brackets")
    if name == "P":
        if any(isinstance(argument, sp.Expr) for argument in arguments):
            raise InputError("a probability needs an event, such as x_n = 1; is P not declared?")
        arguments = [sp.And(*arguments)]
    value = reader.builtin(name, *arguments, given=given)
    _check_stages(reader, stages, value)
    if len(stages) > 1 and given is not None:
        value = Expectation(value, True)
    if atom.above:
        if not (exponent := reader.exponent(atom.above, atom)).is_Integer or exponent < 2:
            raise InputError(f"this could be a power of {name} or a label")
        value = power(value, exponent)
    return reader.raised(value, row[start]), start + 1


def _given(reader: Reader, row: Row) -> sp.Basic:
    """After the bar: events, and quantities that are known. A number is one of a list of values."""
    items = pieces(row, ",", "and")
    values = [None if has(item, *RELATIONS, "in") else reader.value(item) for item in items]
    varying = (At, AppliedUndef, *reader.scope.variables)
    known = [v for v in values if isinstance(v, sp.Expr) and v.has(*varying)]
    if not known:
        return reader.condition(row)
    if any(isinstance(value, sp.Expr) and value.is_number for value in values):
        raise InputError(r"write a list of values as x \in \{1, 2\} here")
    return builtins.given([*map(reader.value, items)])


def _check_stages(reader: Reader, stages: list[Atom], mean: sp.Basic) -> None:
    """A subscript may only label a mean. One that would make it a partial mean is refused."""
    scope, (*body, given) = reader.scope, mean.args
    labels = {spelled(atom) for stage in stages for atom in stage.below or () if not atom.is_(",")}
    if labels & {symbol.name for symbol in sp.Tuple(*body).free_symbols - scope.variables}:
        raise InputError("a mean can be taken over a state or a draw only; write a sum")
    values = {k.name for k in scope.of_kind(Kind.PARAMETER, Kind.INDEX) if given is sp.true}
    if labels & {"", *values} or any(stage.above or stage.primes for stage in stages[1:]):
        raise InputError("this could set a start or a time; say what is given, after |")
    marked = (scope.declarations[name] for name in labels & scope.declarations.keys())
    symbols = sp.Tuple(*(known.symbol if known.body is None else known.body for known in marked))
    averaged = {symbol.name for symbol in symbols.free_symbols & scope.variables}
    if averaged and given is sp.true and all(stage.below for stage in stages):
        states = {known.name for known in scope.of_kind(Kind.STATE)}
        parts = outermost(sp.Tuple(*body), (At, Question))
        present = {part.name for part in parts if isinstance(part, At)}
        if not present <= averaged | (states if averaged & states else set()):
            raise InputError("this mean leaves a random quantity out; say what is given, after |")


def _lone_bar(row: Row) -> list[int]:
    """Of an odd number of bars, the one that stands between two complete formulas."""
    bars = [i for i, part in enumerate(row) if part.is_("|")]
    fits = [
        i for i in bars[::2] if 0 < i < len(row) - 1 and not row[i - 1].is_("+", "-", *RELATIONS)
    ]
    return fits[:1] if len(bars) % 2 else []


def _fold(reader: Reader, atom: Atom, row: Row, start: int) -> Read:
    if stacked := _stacked(atom):
        value, end = _fold(reader, stacked[0], (stacked[1], *row[start:]), 0)
        return value, start + end - 1
    name, low, high = _limits(reader, atom)
    inner, index = reader.binding(name), sp.Symbol(name)
    # A later sum or product is part of the body only if it uses this index.
    later = (i for i in range(start + 1, len(row)) if row[i].is_(*_FOLDS))
    end = next((i for i in later if not _uses(inner, row[i:], index)), len(row))
    end -= row[end - 1].is_("*", "/")
    body = _rest(row[:end], start)
    if atom.text == "prod":
        position, last = 0, 0
        while position < len(body):
            last = position + body[position].is_("*", "/")
            _, position = inner.factor(body, last)
        if last and not _uses(inner, body[last:], index):
            raise InputError("it is not clear where the product ends; add brackets")
    return fold(_FOLDS[atom.text], inner.term(body), index, low, high), end


def check_ends(reader: Reader, terms: list[Row], values: list[sp.Expr]) -> None:
    """A sum or a limit ends at the next + or -, which is in doubt if a later term has its index."""
    for place, term in enumerate(terms[:-1]):
        for atom in (atom for atom in term if atom.is_(*_FOLDS, "lim") and atom.below):
            named, *rest = pieces(atom.below or (), "==", "to", ">", ">=")
            if rest and len(named) == 1:
                index = sp.Symbol(_name(reader, named))
                if any(index in value.free_symbols for value in values[place + 1 :]):
                    cause = f"a later term has {index} too, so it is not clear where this ends"
                    raise Unreadable(f"{cause}; add brackets", atom.at)


def _stacked(atom: Atom) -> tuple[Atom, Atom] | None:
    r"""A sum over `i, j = 1` or over `1 \le i < j \le n`, as an outer and an inner one."""
    below = atom.below or ()
    cuts = [i for i, part in enumerate(below) if part.is_(*RELATIONS)]
    if len(cuts) == 3 and not has(below, ","):
        outer, inner = below[: cuts[1]] + below[cuts[2] :], below[cuts[0] + 1 :]
    elif cuts == [3] and below[1].is_(","):
        outer, inner = below[:1] + below[3:], below[2:]
    else:
        return None
    return replace(atom, below=outer), replace(atom, below=inner)


def _uses(reader: Reader, row: Row, index: sp.Symbol) -> bool:
    return index in reader.term(row).free_symbols


def _limits(reader: Reader, atom: Atom) -> tuple[str, sp.Expr, sp.Expr]:
    sides, signs = split(atom.below or (), lambda part: part.is_(*RELATIONS))
    form = " ".join(sign.text for sign in signs)
    if form == "==" and atom.above:
        return _name(reader, sides[0]), reader.quantity(sides[1]), reader.quantity(atom.above)
    if form in (">", ">=") and not atom.above:
        return _name(reader, sides[0]), reader.quantity(sides[1]) + int(form == ">"), sp.oo
    if form in ("<= <=", "<= <", "< <=", "< <") and not atom.above:
        low, high = (int(sign.text == "<") for sign in signs)
        ends = reader.quantity(sides[0]) + low, reader.quantity(sides[2]) - high
        return _name(reader, sides[1]), *ends
    if atom.below and not form and not atom.above:
        known = reader.ranges.get(sp.Symbol(name := _name(reader, atom.below)))
        if known and known.integer:
            return name, known.low, known.high
    raise InputError(f"this \\{atom.text} needs both limits, or an index with an integer domain")


def _integral(reader: Reader, atom: Atom, row: Row, start: int) -> Read:
    if start == len(row) - 1 and row[start].parts[1:] and row[start].text == "frac":
        top, bottom = row[start].parts  # the differential is above the line
        share = replace(row[start], parts=(top[:-2] or (Atom(Shape.DIGIT, "1"),), bottom))
        if len(top) > 1 and not share.above:
            return _integral(reader, atom, (share, *top[-2:]), 0)[0], len(row)
    ends = [i for i in range(start, len(row) - 1) if row[i].text == "d" and not row[i].below]
    if not (ends and atom.below and atom.above):
        raise InputError(r"an integral is written \int_a^b f(x) dx, with a sum in brackets")
    if (
        len(ends) > 1 + sum(part.is_("int") for part in row[start:])
        and "d" in reader.scope.declarations
    ):
        raise InputError("d is declared, so it is not clear which is the differential")
    if atom.primes or any(row[i].has_scripts for i in ends[-1:]):
        raise InputError("a script has no meaning here")
    end = ends[min(sum(part.is_("int") for part in row[start : ends[0]]), len(ends) - 1)]
    name = _name(reader, row[end + 1 : end + 2])
    # Physicists put the integrand after the differential.
    inside, end = (row[start:end], end + 2) if end > start else (row[end + 2 :], len(row))
    body = reader.binding(name).term(inside) if inside else sp.S.One
    low, high = reader.value(atom.below), reader.value(atom.above)
    return fold(Integral, body, sp.Symbol(name), low, high), end


def derivative(reader: Reader, row: Row, start: int) -> Read | None:
    r"""`\frac{dw}{dn}` or `\frac{d^2}{dx^2} f(x)`, if that is what stands here."""
    atom, scope = row[start], reader.scope
    marked = all(p and p[0].text in ("d", "partial") and not p[0].below for p in atom.parts)
    if atom.text != "frac" or not marked or [a.shape for a in atom.parts[1][1:]] != [Shape.LETTER]:
        return None
    (d, *top), (_, bottom) = atom.parts
    if d.text in (known.name for known in scope.of_kind(Kind.PARAMETER)):
        raise InputError(r"d is a parameter, so this could be a fraction; write \partial")
    if d.above != bottom.above or d.primes or atom.parts[1][0].has_scripts:
        raise InputError("a derivative has the same order above and below")
    variable = reader.value((replace(bottom, above=None),))
    use = find(tuple(top), 0, scope, reader.notation) if len(top) == 1 else None
    if use and len(use.known.arguments) == 1 and not (use.index or use.exponent or use.slots):
        body = scope.call(use.known.name, [variable])
    else:
        body = number(reader.value(tuple(top)) if top else reader.term(_rest(row, start + 1)))
    if variable == scope.time:
        body = at_trial(body, scope.variables, variable)
    order = reader.value(d.above) if d.above else sp.S.One
    value = reader.raised(reader.builtin("diff", body, variable, order), atom)
    return value, start + 1 if top else len(row)
