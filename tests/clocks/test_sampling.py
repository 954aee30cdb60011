"""Models I and II against the generator oracle, a table of rates typed here, and simulation."""

import inspect
from fractions import Fraction
from functools import partial

import mpmath
import numpy as np
import pytest
import sympy as sp
from flint import fmpq

from derive.algebra.evaluate import enclose
from derive.algebra.nodes import Request
from derive.verify import generator, oracle

AT = {"c": "1/2", "pi": "2/5", "lambda": "5/4", "mu": "3/2", "U": "4/5", "t": "7/5", "z": "1/3"}


def value(study, name, **at):
    return float(study.ask(name).value(**at))


def test_the_values_that_the_paper_discusses(sampling):
    model, study = sampling
    at = {"N": 4, "c": "1/2", "pi": "2/5", "lambda_": 1, "U": 1}
    switch = value(study, "immediate_switch", X_0=1, y_0=0, **at)
    assert switch == pytest.approx([0.5, 0.575][model - 1], rel=1e-15)
    two = value(study, "switches_in_window", j=2, X_0=1, k_0=1, **at)
    assert two == pytest.approx(0.0526882154699, abs=1e-13)
    none = value(study, "switches_after_reinforcement", j=0, X_0=1, y_0=1, **at)
    expected, digits = [(0.6523, 4), (0.388739385489, 12)][model - 1]
    assert round(none, digits) == round(value(study, "no_switch", **at), digits) == expected
    assert study.ask("no_switch").status == "proved" and not study.ask("no_switch").expr.has(sp.Sum)


@pytest.mark.parametrize("size", range(1, 7))
def test_every_mean_agrees_with_the_generator_matrix(sampling, size):
    _, study = sampling
    first, reinforced = size % 2, size // 2 % 2
    counts = {"N": size, "X_0": first, "y_0": reinforced, "k_0": (size - 1) // 2 + first}
    counts |= {"j": size // 2, "h": 3}
    compared = 0
    for name in study.results:
        result = study.workbook.result(name)
        if result.query.question.has(Request, sp.Derivative):
            continue
        point = {sp.Symbol(symbol): fmpq(number) for symbol, number in (AT | counts).items()}
        for given in result.query.given:
            point[given.lhs] = enclose(given.rhs, point)
        point[sp.Symbol("k_0")] = max(point[sp.Symbol("k_0")], point[sp.Symbol("X_0")])
        truth = oracle.value(result.model, result.query.question, point, generator.mean)
        assert float(enclose(result.form, point)) == pytest.approx(float(truth), abs=1e-9), name
        compared += 1
    assert compared >= 14


def rates(model, N, c, pi, lam, mu):
    """The generator on the states (1, 1..N) and (0, 0..N-1), from the models' table of rates."""
    states = [(x, k) for x in (0, 1) for k in range(x, N + x)]
    matrix = mpmath.zeros(len(states))
    for i, (x, k) in enumerate(states):
        step, learn = 1 - 2 * x, mu * c * (1 - pi if x else pi)

        def other(k, x=x):
            return mpmath.mpf(N - k if x else k) / N

        moves = {(1 - x, k): lam * other(k), (1 - x, k + step): learn}
        if model == 2:
            moves = {
                (1 - x, k): (lam + mu - learn) * other(k),
                (1 - x, k + step): learn * other(k + step),
                (x, k + step): learn * (1 - other(k + step)),
            }
        for state, rate in moves.items():
            if rate:
                matrix[i, states.index(state)] += rate
                matrix[i, i] -= rate
    return states, matrix


@pytest.mark.parametrize("size", range(1, 7))
def test_roots_and_rates_belong_to_the_table_of_rates(sampling, size):
    model, study = sampling
    at = {"N": size, "c": 0.5, "pi": 0.375, "lambda_": 1.25, "mu": 1.5}
    states, matrix = rates(model, *at.values())
    matrix = np.array(matrix.tolist(), float)
    values, vectors = np.linalg.eig(matrix.T)
    law = np.real(vectors[:, np.argmax(values.real)])
    law, on = law / law.sum(), np.array([x for x, _ in states])
    leaving = (law * on) @ matrix @ (1 - on)
    assert value(study, "switching_rate", **at) == pytest.approx(2 * leaving)
    assert value(study, "rate_from_1", **at) == pytest.approx(leaving / (law @ on))
    assert value(study, "rate_from_0", **at) == pytest.approx(leaving / (1 - law @ on))
    curve = 0.375
    for speed in ("slow", "fast"):
        root = value(study, f"{speed}_root", **at)
        weight = value(study, f"{speed}_coefficient", X_0=1, k_0=1, **at)
        assert size == 1 or np.abs(values - root).min() < 1e-7
        curve += weight * np.exp(root * 0.7)
    later = mpmath.expm(mpmath.matrix(matrix) * 0.7)[states.index((1, 1)), :]
    assert curve == pytest.approx(float(sum(p * x for p, x in zip(later, on))))


def switches(j, x, k, N, expected):
    """The law of the switches in a window, as a Poisson mixture of draws. No term is negative."""
    leave = [mpmath.mpf(k) / N, mpmath.mpf(N - k) / N]
    leave = [leave[(x + i) % 2] for i in range(j + 1)]
    law, weight, total = [1] + [0] * j, mpmath.exp(-expected), 0
    for draws in range(1, int(expected + 12 * expected**0.5) + j + 40):
        total += weight * law[j]
        law = [p * (1 - leave[i]) + (i and law[i - 1] * leave[i - 1]) for i, p in enumerate(law)]
        weight *= mpmath.mpf(expected) / draws
    return total


@pytest.mark.parametrize(
    ("j", "x", "k", "N", "U"),
    [(3, 1, 2, 4, 1), (10, 0, 49, 100, 1), (0, 1, 1, 1, 1000), (1, 0, 0, 1, 2), (2, 0, 1, 4, 1e-9)]
    + [(4, 1, 1, 1000, 1000), (9, 0, 2, 4, 1000), (0, 1, 999, 1000, 1000)],
)
def test_the_generated_law_of_switches_has_twelve_digits(sampling, j, x, k, N, U):
    found = sampling[1].ask("switches_in_window").function()(j, x, k, N, 1.0, U)
    with mpmath.workdps(30):
        assert found == pytest.approx(float(switches(j, x, k, N, U)), rel=1e-12, abs=0)


def test_the_generated_functions_have_their_arguments_and_twelve_digits(sampling):
    model, study = sampling
    functions = {
        name: study.ask(name).function()
        for name in ("mean_curve", "state_law", "switches_after_reinforcement")
    }
    listed = [" ".join(inspect.signature(f).parameters) for f in functions.values()]
    assert listed[::2] == ["t X_0 k_0 N c pi lambda_ mu", "j X_0 y_0 N c pi lambda_ U"]
    with mpmath.workdps(100):  # its error is absolute, and one probability is 1e-56
        for N, t in [(1, 0.5), (4, 1e-7), (4, 1000)]:
            at = {"N": N, "c": 0.5, "pi": 0.375, "lambda_": 1.0, "mu": 2.0}
            states, matrix = rates(model, *at.values())
            law = dict(zip(states, mpmath.expm(matrix * t)[0, :]))
            curve = functions["mean_curve"](t=t, X_0=0, k_0=0, **at)
            close = partial(pytest.approx, rel=1e-12, abs=0)
            assert curve == close(float(sum(p * x for (x, _), p in law.items())))
            top = functions["state_law"](j=N, y_0=1, X_0=0, k_0=0, t=t, **at)
            assert top == close(float(law[1, N]))
        # Response 1 is made and reinforced, so k is unchanged and k - 1 is binomial.
        total = 0
        for k in range(1, 5):
            keeps = mpmath.mpf(k) / 4 if model == 2 else 1
            after = keeps * switches(3, 1, k, 4, 1000) + (1 - keeps) * switches(2, 0, k, 4, 1000)
            total += mpmath.binomial(3, k - 1) * 0.375 ** (k - 1) * 0.625 ** (4 - k) * after
        found = functions["switches_after_reinforcement"](3, 1, 1, 4, 0.5, 0.375, 1.0, 1000)
        assert found == close(float(total))


class Subjects:
    """Many subjects, followed event by event from the models' description in words."""

    size, c, pi, lam, mu = 4, 0.5, 0.4, 1.25, 1.5

    def __init__(self, model, count):
        self.model, self.random = model, np.random.default_rng(model)
        self.x, self.k = np.ones(count, int), np.ones(count, int)

    def chance(self, p):
        return (self.random.random(len(self.x)) < p).astype(int)

    def reinforced(self, y):
        step = self.chance(self.c) * (y - self.x)
        k = self.k + step
        return self.chance(k / self.size) if self.model == 2 else self.x + step, k

    def run(self, time, mu):
        switched, clock = np.zeros(len(self.x), int), np.zeros(len(self.x))
        while (
            live := (clock := clock + self.random.exponential(1 / (self.lam + mu), len(clock)))
            < time
        ).any():
            learning = live & self.chance(mu / (self.lam + mu))
            x, k = self.reinforced(self.chance(self.pi))
            x = np.where(learning, x, np.where(live, self.chance(self.k / self.size), self.x))
            switched += x != self.x
            self.x, self.k = x, np.where(learning, k, self.k)
        return switched


def test_results_agree_with_a_simulation_of_events(sampling):
    model, study = sampling
    subjects = Subjects(model, 20_000)

    def check(sample, name, **at):
        at = {"N": 4, "c": "1/2", "pi": "2/5", "lambda_": "5/4", "mu": "3/2", "U": "4/5"} | at
        error = max(np.std(sample) / len(sample) ** 0.5, 1e-12)
        assert abs(np.mean(sample) - value(study, name, **at)) <= 4.5 * error, (name, at)

    check(subjects.run(0.8, 0) == 1, "switches_in_window", j=1, X_0=1, k_0=1)
    subjects = Subjects(model, 20_000)
    subjects.run(1.5, 1.5)
    check(subjects.x, "mean_curve", t=1.5, X_0=1, k_0=1)
    check(subjects.x * (subjects.k == 2), "state_law", t=1.5, X_0=1, k_0=1, y_0=1, j=2)
    subjects.run(70, 1.5)
    check(subjects.x * (subjects.k == 2), "stationary_law", X_0=1, k_0=2)
    earlier = subjects.x
    check(subjects.run(0.5, 1.5) / 0.5, "switching_rate")
    check(1 - subjects.x[earlier == 1], "transition_from_1", t=0.5)
    check(subjects.x[earlier == 0], "transition_from_0", t=0.5)
    settled = subjects.x, subjects.k
    for y, mu in [(0, 0), (1, 0), (0, 1.5), (1, 1.5)]:
        subjects.x, subjects.k = settled
        subjects.x, subjects.k = subjects.reinforced(y)
        at_once = (subjects.x != settled[0]).astype(int)
        total = at_once + subjects.run(0.8, mu)
        for x in (0, 1):
            own, case = total[settled[0] == x], {"X_0": x, "y_0": y}
            check(at_once[settled[0] == x], "immediate_switch", **case)
            law = "switches_with_reinforcements" if mu else "switches_after_reinforcement"
            for j in range(3):
                check(own == j, law, j=j, **case)
            if not mu:
                check(own, "mean_switches", **case)
                check((own - own.mean()) ** 2, "variance_of_switches", **case)


def test_a_thousand_elements_are_enclosed_around_a_closed_form(sampling):
    """A factor that is always 1 takes the question from closed moments to uniformisation."""
    _, study = sampling
    at = AT | {"N": 1000, "X_0": 1, "k_0": 300, "t": 20}
    numeric = study.ask("P(X[t] == 1 and k[t] != N + 1 + j)")
    low, high = numeric.bounds(20, j=0, **at)
    assert numeric.status == "enclosed" and Fraction(high - low) < Fraction(1, 10**13)
    assert low <= study.ask("mean_curve").value(30, **at) <= high
