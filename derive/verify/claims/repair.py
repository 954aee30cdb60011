"""Help with a failed claim: the smallest edit that makes it hold, and what was derived."""

from dataclasses import replace

import sympy as sp

from derive.algebra import nodes
from derive.algebra.tidy import tidy
from derive.algebra.tree import outermost, substitute
from derive.errors import DeriveError, InputError, NoMethod, NotApplicable
from derive.language.derivation import Query
from derive.language.scope import Kind
from derive.solve.result import equation
from derive.verify.claims import reading
from derive.verify.claims.deciding import Checker
from derive.verify.claims.edits import edits, reorderings
from derive.verify.claims.entries import Claim
from derive.verify.claims.reading import Link
from derive.verify.claims.setting import Setting
from derive.verify.claims.support import needs_proof
from derive.verify.claims.uses import inlined, is_pathwise
from derive.verify.claims.verdict import Repair
from derive.verify.proof.finding import Outcome

# Counts, not seconds, bound the search, so that every machine finds the same repair.
_EDITS = 500
_NEW_QUESTIONS = 6
_JUDGED, _JUDGED_IN_VAIN = 4, 12  # edits judged in full: once one holds, and while none does


def repaired(
    checker: Checker, claim: Claim, assumed: set[sp.Basic], culprit: str, broken: Link | None
) -> Repair | None:
    """The first edit after which the claim is proved, or failing that, an equation is supported.

    An edit may not narrow the domain beyond what was `assumed`, or make both sides the same.
    """
    declared = [known.name for known in claim.scope.of_kind(Kind.PARAMETER, Kind.INDEX, Kind.STATE)]
    if broken and broken.operator != "==":
        candidates = reorderings(claim.text, claim.form == "latex")
    else:
        candidates = edits(claim.text, claim.form == "latex", declared, culprit)[:_EDITS]
    given, seen, judged, best = reading.conditions(claim), set(), 0, None
    checker.answers.most = len(checker.answers.known) + _NEW_QUESTIONS
    try:
        for edit in candidates:
            edited = replace(claim, text=edit.applied(claim.text))
            try:
                statements = reading.statements(edited, checker.file.space)
                links = reading.links(edited, statements)
                if statements in seen or any(_is_empty(link, checker) for link in links):
                    continue
                seen.add(statements)
                pairs = checker.placed(links, claim.under, given)
                if not culprit and any({*setting.given} - assumed for _, setting in pairs):
                    continue
                if any(checker.surely_fails(*pair) for pair in pairs):
                    continue
                found = [(link, checker.decide(link, setting)) for link, setting in pairs]
            except (DeriveError, NotApplicable, RecursionError):
                continue
            judged += 1
            outcome = max((finding.verdict for _, finding in found), key=list(Outcome).index)
            holds = outcome.holds and not any(needs_proof(*pair, checker.file) for pair in found)
            if outcome is Outcome.PROVED or (holds and not best):
                best = Repair(*edit.shown(claim.text), edited.text, statements, outcome)
            if outcome is Outcome.PROVED or judged >= (_JUDGED if best else _JUDGED_IN_VAIN):
                break
    finally:
        checker.answers.most = None
    return best


def _is_empty(link: Link, checker: Checker) -> bool:
    return bool(inlined(link.left, checker.file) == inlined(link.right, checker.file))


def derived(checker: Checker, link: Link, setting: Setting) -> sp.Basic | None:
    """An equation for the link's left-hand side, of the same kind as the link."""
    file = checker.file
    left, right = inlined(link.left, file), inlined(link.right, file)
    try:
        if is_pathwise(left, file) and setting.model and not left.has(nodes.Question):
            stepped = _stepped(left, right, setting)
            form = checker.explicit(left, setting)[0] if stepped is None else stepped
        elif (recurrence := _recurrence(checker, left, right, setting)) is not None:
            form = recurrence
        else:
            (form,), _ = checker.solved(sp.Tuple(link.left), setting)
            if not link.left.has(nodes.Question, nodes.LimitOf, sp.Derivative):
                form = form if link.left.is_Atom else tidy(form, setting.space)
    except (InputError, NoMethod, NotApplicable):
        return None
    return None if form == link.left or form.has(nodes.Computed) else equation(link.left, form)


def _stepped(left: sp.Expr, right: sp.Expr, setting: Setting) -> sp.Expr | None:
    """Where the right side has a state, the left by the update from the trial before."""
    model = setting.model
    assert model
    later = [at for at in outermost(left, nodes.At) if at.variable in model.start]
    earlier = [at for at in outermost(right, nodes.At) if at.variable in model.start]
    if model.continuous or not earlier or right.has(nodes.Question):
        return None
    values = {}
    for at in later:
        before = {name: nodes.At(name.name, at.index - 1) for name in model.variables}
        update = model.trial.update[at.variable]
        values[at] = substitute(update, before | {model.time: at.index - 1})
    return substitute(left, values)


def _recurrence(
    checker: Checker, left: sp.Expr, right: sp.Expr, setting: Setting
) -> sp.Expr | None:
    """Where a mean on the next trial is set against means, its recurrence."""
    time = checker.file.scope.time
    trials = {at.index for at in left.atoms(nodes.At)}
    between_means = isinstance(left, nodes.Expectation) and right.has(nodes.Question)
    if not between_means or trials != {time + 1}:
        return None
    request = nodes.Request("recurrence", substitute(left, {time: time - 1}))
    try:
        form = checker.answers.ask(checker.file, Query(request, under=setting.under)).form
    except NoMethod:
        return None
    return setting.fixed(form.rhs)
