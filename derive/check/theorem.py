"""The one way to a theorem."""

from dataclasses import dataclass, replace

import sympy as sp

from derive.algebra import nodes
from derive.algebra.sign import decide
from derive.algebra.tree import FOLDS, outermost, rewrite
from derive.check.formulas import Rejected, follows, require, require_same
from derive.check.rules import backward, exchange, induction, linear, one_step
from derive.check.witness import Backward, Exchange, Induction, Late, Lemma, OneStep, Parts, Witness
from derive.language.printer import to_text
from derive.model.model import Model
from derive.question.growth import Growth
from derive.question.means import in_means, is_plain_mean, joint_mean, quotient, where_not_zero

_OUTSIDE = (nodes.Question, nodes.Passage, *FOLDS)


class NoRule(Rejected):
    """A question, or a part of one, that nothing in the witness speaks of."""


@dataclass(frozen=True, eq=False)
class Theorem:
    """Wherever the model is valid and the conditions hold, the question equals the formula."""

    model: Model
    question: sp.Basic
    formula: sp.Expr
    conditions: tuple[sp.Basic, ...]
    witness: Witness
    statements: tuple[str, ...]  # what was checked

    def covers(self, model: Model) -> bool:
        """Whether it is about this model, on a space that is no smaller."""
        own, space = self.model.space, model.space
        alike = (own.ranges, own.families) == (space.ranges, space.families)
        return (
            alike
            and replace(self.model, space=space) == model
            and all(follows(fact, space) for fact in own.facts)
        )

    @property
    def lemma(self) -> Lemma:
        assert not isinstance(self.witness, Parts)
        return Lemma(self.question, self.formula, list(self.conditions), self.witness)


def prove(
    model: Model,
    question: sp.Basic,
    formula: sp.Expr,
    conditions: tuple[sp.Basic, ...],
    witness: Witness,
    known: tuple[Theorem, ...] = (),
) -> Theorem:
    """Raises `Rejected` at the first step that fails. A lemma that is `known` is not redone."""
    conditions = tuple(dict.fromkeys(test for test in conditions if test is not sp.true))
    equation = isinstance(question, nodes.Request)  # whose sides are means
    stated = sp.Tuple(*conditions, *([] if equation else [formula]))
    require(not stated.has(nodes.Question, nodes.Computed), "the answer is a formula")
    random = sp.Tuple(*conditions, *([formula] if is_plain_mean(question) else []))
    require(not model.is_random(random), "a mean and its conditions are of the parameters alone")
    within = replace(model, space=model.space.assuming(*conditions))
    if isinstance(witness, Parts):
        statements = _by_parts(within, question, formula, witness, known)
    elif isinstance(witness, OneStep):
        one_step.require_recurrence(within, question, formula)
        statements = (one_step.STATEMENT,)
    elif isinstance(witness, Induction):
        induction.require_state(within, question, formula, witness)
        statements = induction.STATEMENTS
    else:
        require(is_plain_mean(question), "the question is a plain mean")
        statements = _of_mean(within, question.args[0], formula, witness)
    return Theorem(model, question, formula, conditions, witness, statements)


def _of_mean(
    model: Model, body: sp.Expr, formula: sp.Expr, witness: Late | Exchange | Backward
) -> tuple[str, ...]:
    require(
        not body.has(nodes.Question, nodes.LimitOf, sp.Derivative), "the mean is of a statistic"
    )
    if isinstance(witness, Backward):
        backward.require_mean(model, body, formula, witness)
        return (backward.STATEMENT,)
    if isinstance(witness, Exchange):
        return (*linear.STATEMENTS, *exchange.require_mean_of_limit(model, body, formula, witness))
    require(not Growth(model).endless(body), "the limit and the mean may be exchanged")
    linear.require_late_mean(model, body, formula, witness)
    return linear.STATEMENTS


def _by_parts(
    model: Model, question: sp.Basic, formula: sp.Expr, parts: Parts, known: tuple[Theorem, ...]
) -> tuple[str, ...]:
    """Put each lemma's formula for its mean or its state, in the definition of the question."""
    statements: list[str] = []
    divisors: list[sp.Expr] = []
    used: dict[sp.Basic, Lemma] = {}

    def mean(node: nodes.Expectation) -> sp.Expr:
        body = value(node.args[0], inside=True)
        if not model.is_random(body) and not body.has(nodes.Changes, nodes.Count, nodes.Before):
            return body
        return given(nodes.Expectation(body, True))

    def given(node: sp.Expr) -> sp.Expr:
        lemma = next((lemma for lemma in parts.lemmas if lemma.question == node), None)
        if lemma is None:
            raise NoRule(f"no lemma gives {to_text(node)}")
        return used.setdefault(node, lemma).formula

    def meaning(node: sp.Expr) -> sp.Expr:
        if isinstance(node, nodes.At):
            return given(node) if node.variable in model.start else node
        if is_plain_mean(node):
            return mean(node)
        if isinstance(node, nodes.Request) and node == question:
            return given(node)
        if isinstance(node, nodes.Named | nodes.Request):
            raise NoRule(f"no rule covers {to_text(node)}")
        if not isinstance(node, nodes.Expectation):
            return value(in_means(node, model))
        divisors.append(value(nodes.Probability(node.args[1], True)))
        return quotient(mean(joint_mean(node, model)), divisors[-1])

    def value(expr: sp.Basic, inside: bool = False) -> sp.Expr:
        folds = any(fold.has(nodes.Question) for fold in expr.atoms(*FOLDS))
        if folds or expr.has(nodes.LimitOf, sp.Derivative):
            raise NoRule("no rule covers a sum, a limit or a derivative of means")
        if not inside and any(
            model.is_random(p)
            for p in outermost(expr, _OUTSIDE)
            if not isinstance(p, nodes.Question)
        ):
            raise NoRule("no rule covers a statistic of the path outside a mean")
        return rewrite(expr, nodes.Question if inside else (nodes.Question, nodes.At), meaning)

    expected = value(question)
    for lemma in used.values():
        theorem = next((old for old in known if old.lemma == lemma and old.covers(model)), None)
        theorem = theorem or prove(
            model, lemma.question, lemma.formula, tuple(lemma.conditions), lemma.witness
        )
        for test in lemma.conditions:
            require(follows(test, model.space), f"{to_text(test)}, which a lemma needs")
        statements += theorem.statements
    possible = [test for chance in divisors for test in where_not_zero(chance, model.space)]
    if any(decide(test, model.space) is False for test in possible):
        expected = nodes.Undefined()
    elif not isinstance(formula, nodes.Undefined):
        happens = all(follows(test, model.space) for test in possible)
        require(happens, "what the question conditions on can happen")
    require_same(formula, expected, model.space, "the formula is what its parts give")
    return tuple(dict.fromkeys(statements))
