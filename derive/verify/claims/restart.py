"""A limit, given the first trial's draws, as the same limit from the state that they lead to."""

from collections.abc import Callable

import sympy as sp

from derive.algebra import nodes
from derive.algebra.tree import FOLDS, outermost, rewrite, substitute
from derive.language.derivation import Query
from derive.model.model import Model
from derive.model.operator import Branch, branches
from derive.verify.claims.setting import Setting
from derive.verify.claims.uses import Use, use_of

_MEANS = (nodes.Expectation, nodes.Probability)


def restarted(expr: sp.Basic, setting: Setting) -> sp.Basic:
    """By the Markov property. The chances of those draws are then worked out as well."""
    file, model = setting.file, setting.file.model
    if model is None or setting.under or not expr.has(sp.oo) or not _starts_anywhere(model):
        return expr

    def afresh(node: sp.Basic) -> sp.Basic:
        use = use_of(node, file) or Use(file, Query(node), {})
        body, given = use.query.question.args
        rows = _rows(given, model)
        if not rows or any(row.update != rows[0].update for row in rows):
            return node
        if not _is_of_the_limit(body, model):
            return node
        now = use.bindings | {s: substitute(v, use.bindings) for s, v in model.start.items()}
        moved = {model.start[s]: substitute(new, now) for s, new in rows[0].update.items()}
        tests = (sp.Eq(*pair, evaluate=False) for pair in (use.bindings | moved).items())
        return node.func(body, sp.And(*tests))

    def chance(node: sp.Basic) -> sp.Basic:
        event, given = node.args
        rows = _rows(event, model) if isinstance(node, nodes.Probability) else []
        total = sp.Add(*(row.probability for row in rows))
        return substitute(total, model.start) if rows and given is sp.true else node

    later = _each_mean(expr, afresh)
    return expr if later == expr else _each_mean(later, chance)


def _each_mean(expr: sp.Basic, rule: Callable[[sp.Basic], sp.Basic]) -> sp.Basic:
    """Sums, limits and derivatives are left alone, since they may bind a first value."""
    kinds = (nodes.Question, nodes.LimitOf, sp.Derivative, *FOLDS)
    return rewrite(expr, kinds, lambda node: rule(node) if isinstance(node, _MEANS) else node)


def _starts_anywhere(model: Model) -> bool:
    """Whether each first value is a parameter of its own, and every trial is like the first."""
    starts = {start for start in model.start.values() if start in model.space.ranges}
    if model.continuous or len(starts) < len(model.start):
        return False
    listed = all(law.outcomes is not None for law in model.trial.draws.values())
    return listed and not sp.Tuple(*model.trial.expressions).has(model.time, *starts)


def _is_of_the_limit(body: sp.Basic, model: Model) -> bool:
    trials = {at.index for at in outermost(body, nodes.At)}
    return trials == {sp.oo} and not body.has(nodes.Question, *model.start.values())


def _rows(test: sp.Basic, model: Model) -> list[Branch]:
    """The outcomes of the first trial that meet a test, if it is about their draws alone."""
    draws = {nodes.At(draw.name, 1): draw for draw in model.trial.draws}
    if isinstance(test, sp.Tuple) or not test.has(*draws):
        return []
    rows = branches(model.trial)
    met = [substitute(test, {at: row.drawn[draw] for at, draw in draws.items()}) for row in rows]
    decided = set(met) <= {sp.true, sp.false}
    return [row for row, holds in zip(rows, met) if decided and holds is sp.true]
