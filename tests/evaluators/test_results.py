"""Every result of the project, and of random models, at random and boundary points."""

from random import Random

import pytest
import sympy as sp
from evaluators import textbook
from evaluators.accuracy import faults, known_cases
from moments import test_random_models as models
from support import ROOT

import derive
from derive.algebra.tree import substitute
from derive.emit import python
from derive.emit.python import routes
from derive.emit.python.domains import of_result
from derive.emit.python.printers import ScalarPrinter, indented
from derive.errors import NoMethod

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FILES = sorted((ROOT / "derivations").glob("*/*.toml"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_every_formula_of_the_project(path):
    workbook = derive.load(path).workbook
    for result in map(workbook.result, workbook.derivation.results):
        if isinstance(result.form, sp.Expr) and result.formula is not None:
            try:
                function = python.function(result)
            except NoMethod:
                assert result.form.has(sp.core.function.AppliedUndef, sp.oo)
                continue
            # Ball arithmetic needs too long for a double series whose rates are near 1.
            nested = any(
                part.function.has(sp.Sum) or len(part.limits) > 1
                for part in result.form.atoms(sp.Sum)
            )
            cases = known_cases(result, 3 if nested else 6, most=0.6 if nested else 1, closest=1e-2)
            assert cases and faults(function, cases) == [], result.query.name


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "kind", ["linear", "chain", "coupled", "perseveration", "varying", "reversal"]
)
def test_random_models(kind, seed):
    random = Random(f"evaluators {kind} {seed}")
    state, tables = getattr(models, kind)(random)
    study = derive.define(parameters={**models.UNIT, "k": "0..oo"}, **tables)
    answer = study.ask(random.choice(models.QUESTIONS).format(state))
    cases = known_cases(answer.result, 12, seed, closest=1e-9)
    assert cases
    assert faults(answer.function(), cases) == []


def lattice_alone(result):
    """The last route as a function, without the formula before it or the net after it."""
    domain = of_result(result, result.form)
    route = routes.for_value(result, result.form, domain).routes[-1]
    assert route.name == "lattice"
    printed = ScalarPrinter(route.program.blocks[0], route.outputs)
    lines = indented([*printed.lines, f"return {printed.outputs[0]}"])
    return python.load("\n".join([f"def walk({', '.join(domain.locals)}):", *lines]), "walk")


@pytest.mark.parametrize(
    "name",
    ["moment", "total_errors", "error_runs", "error_tuples", "runs_of_length", "autocovariance"]
    + ["total_errors_variance", "last_error"],
)
def test_the_lattice_agrees_with_the_formula(name):
    result = derive.load(textbook.STERNBERG / "commuting_operators.toml").workbook.result(name)
    at = {"alpha_1": 0.625, "alpha_2": 0.25, "p_1": 0.875, "m": 2, "n": 70, "k": 3}
    arguments = [at[symbol.name] for symbol in result.arguments]
    true = float(derive.load(textbook.STERNBERG / "commuting_operators.toml").ask(name).value(**at))
    assert lattice_alone(result)(*arguments) == pytest.approx(true, rel=1e-12, abs=0)


@pytest.mark.parametrize("name", ["mean_curve", "summed_curve", "total_errors", "switch_pmf"])
def test_gradients_agree_with_a_difference_quotient_in_ball_arithmetic(name):
    result = textbook.result(name)
    gradient = python.function(result, gradient=True)
    reals = [symbol for symbol in result.arguments if not result.space.is_integer(symbol)]
    for i, symbol in enumerate(reals):
        step = symbol / 2**120
        quotient = (substitute(result.form, {symbol: symbol - step}) - result.form) / -step
        cases = known_cases(result, 8, form=quotient, most=0.9, ends=False)
        assert cases
        assert faults(lambda *args, i=i: gradient(*args)[i], cases) == []
