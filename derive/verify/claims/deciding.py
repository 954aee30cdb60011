"""One link's verdict: by the model's step where that proves it, and otherwise from solved forms."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import product

import sympy as sp

from derive.algebra import nodes
from derive.algebra.sign import decide
from derive.algebra.tree import outermost, rewrite, substitute
from derive.errors import InputError, NoMethod, NotApplicable
from derive.language.derivation import Derivation, Query
from derive.language.printer import to_text
from derive.solve.approximate.orbit import unfolded
from derive.verify.claims import means, paths, steps
from derive.verify.claims.forms import Answers, Tests
from derive.verify.claims.reading import Link
from derive.verify.claims.restart import restarted
from derive.verify.claims.setting import Setting
from derive.verify.claims.updates import by_induction, from_any_state, with_functions
from derive.verify.claims.uses import free_states, inlined, is_given_state, is_pathwise, needs
from derive.verify.proof import Finding, Outcome, judge, quickly_refuted

_UNKNOWN = "a result is not known elsewhere; add that to `given`"
_INVALID = "the model is not shown to meet that on every trial; narrow the domains or add `assume`"


@dataclass
class Checker:
    """Decides the links of one file's claims, and keeps what they share."""

    answers: Answers
    settings: dict[object, Setting] = field(default_factory=dict)
    findings: dict[tuple[Link, Setting], Finding] = field(default_factory=dict)

    @property
    def file(self) -> Derivation:
        return self.answers.workbook.derivation

    def placed(self, links: list[Link], under: str, given: Tests) -> list[tuple[Link, Setting]]:
        """Each link with its setting. A case that the domains rule out says nothing."""
        space = self.file.space.assuming(*given)
        live = [link for link in links if all(decide(t, space) is not False for t in link.when)]
        return [(link, self.setting(link, under, given)) for link in live or links]

    def setting(self, link: Link, under: str, given: Tests) -> Setting:
        """Raises `InputError` if the link has a meaning nowhere."""
        tests = (*given, *link.when)
        whole = sp.Tuple(link.left, link.right, *tests)
        free = free_states(whole, self.file)

        def narrowed(tests: Tests) -> Setting:
            key = (under, tests, tuple(free))
            if key not in self.settings:
                self.settings[key] = Setting.of(self.file, under, tests, free)
            return self.settings[key]

        setting = narrowed(tests)
        while True:
            known = setting.whole.assuming(*setting.given)
            open_ = (t for t in needs(whole, self.file, known) if t not in tests)
            test = next((t for t in open_ if not decide(setting.fixed(t), setting.space)), None)
            if test is None:
                return setting
            setting = narrowed(tests := (*tests, test))

    def decide(self, link: Link, setting: Setting) -> Finding:
        """A repair is often the file's own correction, so findings are remembered."""
        finding = self.findings.get((link, setting)) or self._decide(link, setting)
        if finding.verdict is not Outcome.UNDECIDED:
            self.findings[link, setting] = finding
        return finding

    def _decide(self, link: Link, setting: Setting) -> Finding:
        """With what every way of deciding rests on: the model's validity, and results' notes."""
        self.answers.notes.clear()
        whole = setting.fixed(inlined(sp.Tuple(link.left, link.right), self.file))
        try:
            doubts = self.answers.workbook.doubts(setting.model, whole) if setting.model else ()
        except InputError as invalid:
            return Finding(Outcome.UNDECIDED, invalid.cause)
        finding = _unless(doubts, self._attempt(link, setting))
        return replace(
            finding,
            reason=". ".join([finding.reason, *(n.rstrip(".") for n in self.answers.notes)]),
        )

    def _attempt(self, link: Link, setting: Setting) -> Finding:
        try:
            link = self._conditioned(link, setting)
            if self._is_pathwise(link, setting):
                finding = self._pathwise(link, setting)
                open_ = finding.verdict is Outcome.UNDECIDED
                return (open_ and self._almost_surely(link, setting)) or finding
            return self._by_step(link, setting) or self._by_forms(link, setting)
        except (NoMethod, NotApplicable) as refusal:
            return Finding(Outcome.UNDECIDED, str(refusal))

    def surely_fails(self, link: Link, setting: Setting) -> bool:
        """A cheap test, for discarding repairs."""
        link = self._conditioned(link, setting)
        if self._is_pathwise(link, setting):
            solved = self._averaged(link, setting)[0]
            finding = paths.tried(solved, setting, briefly=True, simplify=False)
            return finding.verdict is not Outcome.SUPPORTED
        (left, right), _ = self.solved(sp.Tuple(link.left, link.right), setting)
        if setting.model and sp.Tuple(left, right).has(nodes.Computed):
            return self._by_step(link, setting) is None  # slow to evaluate, and no proof uses it
        return quickly_refuted(left, link.operator, right, setting.space)

    def solved(self, exprs: sp.Tuple, setting: Setting) -> tuple[sp.Tuple, Tests]:
        """The forms, and those of their conditions that the setting does not ensure."""
        found = [self._form(expr, setting) for expr in exprs]
        forms = setting.fixed(sp.Tuple(*(form for form, _ in found)))
        tests = (setting.fixed(test) for _, tests in found for test in tests)
        open_ = tuple(dict.fromkeys(test for test in tests if not decide(test, setting.space)))
        return unfolded(forms, setting.space) if forms.has(nodes.Computed) else forms, open_

    def _conditioned(self, link: Link, setting: Setting) -> Link:
        """With explicit formulas as their states, and rates and known states taken out."""

        def rule(node: sp.Basic) -> sp.Basic:
            question = inlined(node, self.file)
            return question if is_pathwise(question, self.file) else node

        sides = rewrite(sp.Tuple(link.left, link.right), nodes.Named, rule)
        sides = means.differentiated(sides, setting, self.answers)
        sides = restarted(_with_whole_lags(sides, setting), setting)
        left, right = (self._inner_results(steps.conditioned(s, setting), setting) for s in sides)
        return replace(link, left=left, right=right, when=setting.events)

    def _is_pathwise(self, link: Link, setting: Setting) -> bool:
        whole = sp.Tuple(link.left, link.right, *link.when)
        return setting.model is not None and is_pathwise(whole, self.file)

    def _by_step(self, link: Link, setting: Setting) -> Finding | None:
        difference = link.left - link.right
        if link.operator in ("!=", "~=") or not difference.has(nodes.Question):
            return None
        if means.follows_from_any_state(difference, link.operator, setting):
            return Finding(Outcome.PROVED, "by the one-step operator, from any state")
        with suppress(NoMethod):
            if link.operator == "==" and means.is_first_step(difference, setting, self.answers):
                return Finding(Outcome.PROVED, "by conditioning on the first trial")
        return None

    def _by_forms(self, link: Link, setting: Setting) -> Finding:
        (left, right), needed = self.solved(sp.Tuple(link.left, link.right), setting)
        if is_pathwise(sp.Tuple(left, right), self.file):
            raise NoMethod("under an approximation, a draw must stand inside E(...)")
        if link.operator == "==" and left == right and left.has(nodes.Computed):
            return _unless(needed, Finding(Outcome.PROVED, "both sides are the same quantity"))
        usable = (test for test in needed if not test.has(nodes.At))
        space = with_functions(setting.space, left, right).assuming(*usable)
        return _unless(needed, judge(left, link.operator, right, space, link.tolerance))

    def _form(self, expr: sp.Basic, setting: Setting) -> tuple[sp.Basic, Tests]:
        """The first way of asking that gives a formula, or else the plain way.

        A total or an asymptote often has a better formula than the mean on each trial. Fractions
        are first kept from the methods, so that claims at many values share one derivation.
        """
        general = tuple(t for t in setting.given if not _sets_fraction(t))
        ways = product([means.interchanged(expr, setting), expr], [general, setting.given])
        for question, given in list(dict.fromkeys(ways))[:-1]:
            with suppress(NoMethod):
                form, tests = self.answers.form(question, self.file, setting.under, given)
                met = all(decide(setting.fixed(test), setting.space) for test in tests)
                if met and not form.has(nodes.Undefined, nodes.Computed):
                    return form, tests
        return self.answers.form(expr, self.file, setting.under, setting.given)

    def _inner_results(self, expr: sp.Basic, setting: Setting) -> sp.Basic:
        """With each result at a random argument as its formula, so that its mean is plain."""

        def rule(node: sp.Basic) -> sp.Basic:
            if not any(is_pathwise(value, self.file) for value in node.bindings.values()):
                return node
            form, tests = self.answers.form(node, self.file, setting.under, ())
            return form if set(tests) <= {sp.true} and not form.has(nodes.Computed) else node

        return rewrite(expr, nodes.Named, rule)

    def _averaged(self, link: Link, setting: Setting) -> tuple[Link, Tests]:
        """With its questions answered and its states and draws left as they are."""
        whole = sp.Tuple(link.left, link.right, *link.when)
        questions = sp.Tuple(*outermost(whole, nodes.Question))
        forms, needed = self.solved(questions, setting)
        answered = rewrite(whole, nodes.Question, dict(zip(questions, forms)).__getitem__)
        left, right, *when = setting.fixed(answered)
        return replace(link, left=left, right=right, when=tuple(when)), needed

    def _pathwise(self, link: Link, setting: Setting) -> Finding:
        """The two proofs range over more than is possible, so their failures are only suspects."""
        link, needed = self._averaged(link, setting)
        space = with_functions(setting.space, link.left, link.right).assuming(*needed)
        known = replace(setting, space=space)
        for briefly, attempt in ((True, from_any_state), (False, self._from_explicit_formula)):
            finding = paths.tried(link, known, briefly)
            if finding.verdict is Outcome.REFUTED:
                break
            with suppress(NotApplicable, NoMethod):
                general = attempt(link, setting) if link.tolerance is None else finding
                if general.verdict is Outcome.PROVED:
                    return _unless(needed, general)
                suspect = general.witness if general.verdict is Outcome.REFUTED else None
                if suspect and (failure := paths.confirmed(link, known, suspect)):
                    return failure
        if finding.verdict is Outcome.SUPPORTED and by_induction(link, setting):
            finding = Finding(Outcome.PROVED, "by induction on the trial")
        if finding.verdict is not Outcome.PROVED and finding.verdict is not Outcome.REFUTED:
            finding = paths.cornered(link, known) or finding
        return _unless(needed, finding)

    def _almost_surely(self, link: Link, setting: Setting) -> Finding | None:
        """What no finite path shows, such as a limit, is decided by the chance that it holds."""
        if (
            link.when
            or link.tolerance is not None
            or sp.Tuple(link.left, link.right).has(nodes.Question)
        ):
            return None
        event = sp.Rel(link.left, link.right, link.operator, evaluate=False)
        sure = replace(link, left=nodes.Probability(event, sp.true), operator="==", right=sp.S.One)
        with suppress(NoMethod, NotApplicable):
            finding = self._by_forms(sure, setting)
            if finding.verdict is Outcome.REFUTED:
                return replace(finding, reason="its probability, on the left, is not 1")
            if finding.verdict is not Outcome.UNDECIDED:
                return replace(finding, reason=f"with probability 1; {finding.reason}")
        return None

    def explicit(self, expr: sp.Basic, setting: Setting) -> tuple[sp.Basic, Tests]:
        """With each state as its formula in the draws."""
        assert setting.model
        time, tests = setting.model.time, list[sp.Basic]()
        given = tuple(t for t in setting.given if t.free_symbols <= set(self.file.order) - {time})

        def rule(node: nodes.At) -> sp.Basic:
            if node.variable not in self.file.model.start:  # type: ignore[union-attr]
                return node
            query = Query(nodes.At(node.name, time), under=setting.under, given=given)
            result = self.answers.ask(self.file, query)
            tests.extend(substitute(test, {time: node.index}) for test in result.conditions)
            return substitute(result.form, {time: node.index})

        form = setting.fixed(rewrite(expr, nodes.At, rule))
        return form, tuple(t for t in map(setting.fixed, tests) if not decide(t, setting.space))

    def _from_explicit_formula(self, link: Link, setting: Setting) -> Finding:
        whole = sp.Tuple(link.left, link.right, *link.when)
        (left, right, *when), needed = self.explicit(whole, setting)
        finding = judge(left, link.operator, right, setting.histories.assuming(*when, *needed))
        return _unless(
            needed, replace(finding, reason=f"from the explicit formula, {finding.reason}")
        )


def _with_whole_lags(sides: sp.Basic, setting: Setting) -> sp.Basic:
    """A mean given the state, or one inside another, is worked out only at a fixed lag."""
    model, questions = setting.file.model, sides.atoms(nodes.Question)
    nested = any(is_given_state(q) or q.args[0].has(nodes.Question) for q in questions)
    if model is None or not nested:
        return sides
    whole = {symbol: value for symbol, value in setting.values.items() if value.is_Integer}
    return substitute(sides, {s: v for s, v in whole.items() if s not in model.parameters})


def _sets_fraction(test: sp.Basic) -> bool:
    return isinstance(test, sp.Eq) and test.rhs.is_Rational and not test.rhs.is_Integer


def _unless(needed: Tests, finding: Finding) -> Finding:
    """A claim that holds where a result is known says nothing yet of the rest of its domain."""
    if not needed or finding.verdict in (Outcome.REFUTED, Outcome.UNDECIDED):
        return finding
    where = " and ".join(map(to_text, needed))
    remedy = _INVALID if any(test.has(nodes.At) for test in needed) else _UNKNOWN
    return Finding(Outcome.UNDECIDED, f"it is {finding.verdict} where {where}, but {remedy}")
