"""Deciding a relation between two solved forms on a space.

A few points are tried first. An equation's proof is usually cheaper than the long search for a
counterexample, and so comes before it; an inequality's comes after. `search` chooses the
points, `roots` finds irrational ones, `trial` tries the `statement` at one, and `argue` proves it.
The outcome is a `finding`.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import reduce

import sympy as sp
from flint import arb, ctx
from sympy.core.function import AppliedUndef

from derive.algebra.calculus import differentiate, limit
from derive.algebra.domain import unmet_needs
from derive.algebra.evaluate import WORK, NoValue, Point, Value, Work, evaluate
from derive.algebra.nodes import LimitOf
from derive.algebra.normal import UNREADABLE, normal_form
from derive.algebra.sign import Sign
from derive.algebra.space import Space
from derive.algebra.tree import FOLDS, rewrite, substitute, unfold
from derive.errors import NotApplicable
from derive.language.printer import to_text
from derive.verify.proof import roots, search
from derive.verify.proof.argue import argue
from derive.verify.proof.finding import Finding, Outcome, Witness
from derive.verify.proof.statement import MOST_BITS, Statement
from derive.verify.proof.trial import Trial, try_at, witness_of

__all__ = ["Finding", "Outcome", "Witness", "compare", "judge", "prove", "quickly_refuted"]

_BUDGET = 1_500_000  # of one search, in the units of `Trial.cost`
_PATIENCE = 6  # points without an answer, beyond a quarter of those tried


def judge(
    left: sp.Expr, operator: str, right: sp.Expr, space: Space, tolerance: sp.Expr | None = None
) -> Finding:
    """The operator is one of == != < <= > >=, or ~= with an absolute tolerance."""
    try:
        left, right = _resolved(left, space), _resolved(right, space)
    except NotApplicable as reason:
        return Finding(Outcome.UNDECIDED, str(reason))
    statement = Statement(left, operator, right, space, sp.S(tolerance or 0))
    trials = _tried(statement, search.typical(statement), least=2)
    if not _failed(trials) and not statement.is_constant:
        trials += _tried(statement, search.delicate(statement), least=12)
    if operator == "==" and not _failed(trials) and (proof := _proved(statement, trials)):
        return proof
    if not _failed(trials) and not statement.is_constant:
        trials += _tried(statement, search.thorough(statement), least=5)
    measured = [trial for trial in trials if trial.gap is not None and not trial.doubtful]
    if not _failed(trials) and measured:
        trials.append(_closest_look(statement, measured))
    if _failed(trials):
        return _refuted(statement, trials[-1])
    proof = _proved(statement, trials) if operator not in ("==", "~=") else None
    return proof or _last_search(statement) or _unproved(statement, trials)


def prove(left: sp.Expr, operator: str, right: sp.Expr, space: Space) -> str | None:
    """How the relation is proved wherever both sides have a value, or None. No point is tried."""
    methods = argue(Statement(left, operator, right, space))
    return _listed(methods) if methods else None


def quickly_refuted(left: sp.Expr, operator: str, right: sp.Expr, space: Space) -> bool:
    """Whether the relation surely fails at one of a few points."""
    statement = Statement(left, operator, right, space)
    return any(try_at(statement, p, limits=False).holds is False for p in search.typical(statement))


def compare(
    left: sp.Expr,
    operator: str,
    right: sp.Expr,
    point: Point,
    space: Space,
    tolerance: sp.Expr | None = None,
) -> tuple[bool | None, Witness]:
    """Whether the relation holds at one point, or None if that is not known; and the values."""
    statement = Statement(left, operator, right, space, sp.S(tolerance or 0))
    trial = try_at(statement, point)
    return trial.holds, witness_of(trial, statement)


def _resolved(side: sp.Expr, space: Space) -> sp.Expr:
    """With its limits, derivatives and improper integrals worked out."""

    def rule(node: sp.Expr) -> sp.Expr:
        if isinstance(node, sp.Subs) and node.has(AppliedUndef):
            return node
        if isinstance(node, sp.Subs):
            # Its variables are its own, whatever the space says of symbols with those names.
            own = {x: sp.Dummy(x.name) for x in node.variables}
            body = _resolved(node.expr.xreplace(own), space)
            return substitute(body, {own[x]: _resolved(v, space) for x, v in zip(own, node.point)})
        body = _resolved(node.args[0], space)
        if isinstance(node, LimitOf):
            return limit(body, node.args[1], node.args[2], space)
        return reduce(lambda form, x: differentiate(form, x, space), node.variables, body)

    side = rewrite(side, (LimitOf, sp.Derivative, sp.Subs), rule)
    return rewrite(side, FOLDS, lambda node: _integrated(_between_whole_ends(node, space), space))


def _between_whole_ends(node: sp.Expr, space: Space) -> sp.Expr:
    """A sum up to n/2 runs over the whole numbers up to there."""
    body, index, *ends = unfold(node)

    def is_fractional(end: sp.Expr) -> bool:
        return (
            end.is_finite is not False and end.is_rational_function() and not space.is_integer(end)
        )

    if isinstance(node, sp.Integral) or not any(map(is_fractional, ends)):
        return node
    low, high = (f(e) if is_fractional(e) else e for f, e in zip((sp.ceiling, sp.floor), ends))
    return node.func(body, (index, low, high))


def _integrated(node: sp.Expr, space: Space) -> sp.Expr:
    """An improper integral has no numerical value, but it may have a closed form."""
    if isinstance(node, sp.Integral) and node.limits[-1].has(sp.oo, -sp.oo):
        with suppress(UNREADABLE):
            form = normal_form(space)
            value = form.plain(form.canonical(node))
            if form.is_sound and not value.has(sp.Integral):
                return value
    return node


def _tried(statement: Statement, points: Iterable[Point], least: int) -> list[Trial]:
    """Up to the first failure. Past `least` points, a search that is dear or fruitless ends."""
    trials = []
    for point in points:
        trials.append(try_at(statement, point))
        unknown = sum(trial.holds is None for trial in trials)
        spent = (
            sum(trial.cost for trial in trials) > _BUDGET or unknown > _PATIENCE + len(trials) // 4
        )
        if _failed(trials) or statement.is_constant or (spent and len(trials) >= least):
            break
    return trials


def _last_search(statement: Statement) -> Finding | None:
    """What is too dear to try before a proof: points of equality, borders, and long horizons."""
    if statement.is_constant or statement.operator == "~=":
        return None
    if statement.operator != "==":
        if _failed(trials := _tried(statement, search.touching(statement), least=1)):
            return _refuted(statement, trials[-1])
        if statement.operator in ("<", ">", "!=") and (witness := roots.meeting(statement)):
            return Finding(Outcome.REFUTED, "the sides are equal at a point of the domain", witness)
    if not statement.is_costly and (witness := roots.failing_case(statement)):
        return Finding(Outcome.REFUTED, "it fails at a point where a case changes", witness)
    patient = replace(statement, terms=_BUDGET // statement.size)
    for point in search.distant(patient):
        trial = try_at(patient, point, limits=False)
        if trial.holds is False:
            # The least such number is looked for only where that is cheap.
            return _refuted(patient if trial.cost < _BUDGET // 8 else statement, trial)
        if trial.holds is None or trial.cost > _BUDGET // 2:
            break
    return None


def _failed(trials: list[Trial]) -> bool:
    return bool(trials) and trials[-1].holds is False


def _proved(statement: Statement, trials: list[Trial]) -> Finding | None:
    if not trials or any(trial.doubtful for trial in trials) or not (methods := argue(statement)):
        return None
    needs = [need for side in statement.sides for need in unmet_needs(side, statement.space)]
    if needs and not any(trial.holds for trial in trials):
        return None  # the sides may have no value anywhere
    partial = any(need.allowed is not Sign.NONZERO for need in needs)
    reason = _listed(methods) + (", wherever both sides are defined" if partial else "")
    return Finding(Outcome.PROVED, reason, singularities=_singularities(statement))


def _listed(methods: tuple[str, ...]) -> str:
    *others, last = methods
    return f"by {', '.join(others)} and {last}" if others else f"by {last}"


def _singularities(statement: Statement) -> tuple[str, ...]:
    found = []
    for need in (need for side in statement.sides for need in unmet_needs(side, statement.space)):
        if need.allowed is Sign.NONZERO:
            first, rest = need.quantity.as_independent(*need.quantity.free_symbols, as_Add=True)
            if rest.is_Add and len(rest.args) == 2 and first == 0:
                first, rest = sorted(
                    rest.args, key=lambda term: not term.could_extract_minus_sign()
                )
            turn = -1 if rest.could_extract_minus_sign() else 1
            named = {index: sp.Symbol(index.name) for index in need.quantity.atoms(sp.Dummy)}
            found.append(to_text(sp.Eq(turn * rest, -turn * first, evaluate=False).xreplace(named)))
    return tuple(dict.fromkeys(found))


def _closest_look(statement: Statement, measured: list[Trial]) -> Trial:
    """Follow the error uphill, or an inequality towards its edge, or an equation's residue down."""
    if statement.operator == "~=":
        return search.climbed(max(measured, key=search.error_of), statement, search.error_of)
    if statement.operator != "==":
        nearest = min(measured, key=lambda trial: search.error_of(trial) or arb.pos_inf())
        return search.climbed(nearest, statement, lambda trial: -search.error_of(trial))
    for trial in measured:
        if (size := _residue(statement, trial.point)) is not None:
            bits = statement.bits + min(int(float(abs(size.log()).upper()) * 1.5), MOST_BITS)
            closer = try_at(statement, trial.point, bits)
            return closer if closer.holds is False else Trial(trial.point, None, doubtful=True)
    return measured[0]


def _residue(statement: Statement, point: Point) -> arb | None:
    """The size of the normal form of the difference, where it is surely not zero.

    What the sides share has cancelled in it, so it shows differences too small to see in them.
    """
    key = ("residue", statement)
    try:
        if key not in statement.space.memo:
            form = normal_form(statement.space)
            statement.space.memo[key] = form.plain(form.canonical(statement.left - statement.right))
        with ctx.workprec(statement.bits):
            value = abs(arb(evaluate(statement.space.memo[key], {**point, WORK: Work(terms=2000)})))
    except (NoValue, UNREADABLE):
        return None
    return value if value > 0 and value.is_finite() else None


def _refuted(statement: Statement, trial: Trial) -> Finding:
    trial = search.simplified(trial, statement)
    witness = witness_of(trial, statement)
    if trial.left is None or trial.right is None:
        side = "left" if trial.left is None else "right"
        return Finding(
            Outcome.REFUTED, f"the {side} side has no value at a point of the domain", witness
        )
    if statement.operator == "~=" and trial.gap is not None:
        error = float(search.error_of(trial))
        return Finding(Outcome.REFUTED, "the error exceeds the tolerance", witness, error)
    return Finding(Outcome.REFUTED, "it fails at a point of the domain", witness)


def _unproved(statement: Statement, trials: list[Trial]) -> Finding:
    agreeing = [trial for trial in trials if trial.holds]
    if not trials:
        return Finding(Outcome.UNDECIDED, "no point was found that meets all the conditions")
    if any(trial.doubtful for trial in trials):
        return Finding(
            Outcome.UNDECIDED, "the sides seem to differ, but could not be told apart rigorously"
        )
    sides = {bool(trial.gap > 0) for trial in agreeing if trial.gap is not None}
    if statement.operator == "!=" and len(sides) > 1:
        return Finding(Outcome.UNDECIDED, "each side is the larger somewhere, so they may meet")
    if 3 * len(agreeing) < len(trials):
        return Finding(
            Outcome.UNDECIDED,
            "no proof was found, and the sides could be compared at too few points",
        )
    places = set(map(_place, agreeing))
    count = f"{len(places)} points" if len(places) > 1 else "one point"
    singularities = _singularities(statement)
    if statement.operator == "~=":
        measured = [trial for trial in agreeing if trial.gap is not None]
        worst = max(measured, key=search.error_of, default=agreeing[0])
        error = float(search.error_of(worst)) if measured else 0.0
        reason = "within the tolerance" + (f" at {count}" if statement.symbols else "")
        return Finding(
            Outcome.APPROXIMATE, reason, witness_of(worst, statement), error, singularities
        )
    digits = min(trial.digits for trial in agreeing)
    closely = "exactly" if digits == float("inf") else f"to {int(digits)} digits or more"
    reason = f"no proof was found; it holds at {count}"
    if statement.operator == "==":
        reason += f", {closely}"
    if skipped := len({_place(trial) for trial in trials} - places):
        reason += f"; at {skipped} more the sides could not be compared"
    return Finding(Outcome.SUPPORTED, reason, singularities=singularities)


def _place(trial: Trial) -> tuple[Value, ...]:
    return tuple(value for key, value in trial.point.items() if isinstance(key, sp.Symbol))
