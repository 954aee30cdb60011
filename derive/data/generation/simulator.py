"""The source of a model's simulator: a function for its start, and one for each kind of event."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from inspect import getsource
from itertools import accumulate

import sympy as sp

from derive.algebra.tree import rebuilt, rewrite, substitute
from derive.data.generation import runtime
from derive.data.generation.densities import loosened
from derive.data.generation.kernels import Kernel, assigning, kernel, names, packed, render
from derive.data.generation.rounding import DOUBT, Rounding, guarded
from derive.errors import NoMethod
from derive.language.printer import to_text
from derive.model.distribution import Distribution
from derive.model.model import Event, Model
from derive.model.reach import finite_values
from derive.model.validity import unproved

# Each law from its parameters, a uniform number `u`, and the generator with its `size`.
_SAMPLERS = {
    "Bernoulli": "({u} < {0}) * 1.0",
    "Uniform": "{0} + ({1} - {0}) * {u}",
    "Binomial": "_rng.binomial(np.int64({0}), np.minimum({1}, 1.0){size}) * 1.0",
    "Poisson": "_rng.poisson({0}{size}) * 1.0",
    "Normal": "{0} + {1} * _rng.normal(0.0, 1.0{size})",
    "Beta": "_rng.beta({0}, {1}{size})",
}


_DRAWN = sp.Symbol("_drawn")  # the moment after an event's last draw


@dataclass(frozen=True)
class Check:
    event: str | None  # None for the start
    subject: sp.Symbol | None  # the draw before which it is made; None for a clock's rate
    condition: sp.Basic
    failure: str


@dataclass(frozen=True, eq=False)
class Simulator:
    """Every function takes the states and then the model's parameters; see `runtime`."""

    model: Model  # with the blurs among its states
    checks: Sequence[Check]  # what could not be proved of the model is tested as it runs
    switches: Sequence[sp.Symbol]  # the states that are always 0 or 1

    @classmethod
    def of(
        cls, model: Model, questions: Sequence[sp.Basic] = (), watched: Sequence[sp.Basic] = ()
    ) -> "Simulator":
        """The `questions` will be asked of its paths. What is `watched` may never be in doubt."""
        events = {event.name: event for event in model.all_events()}
        if any(model.time in event.rate.free_symbols for event in events.values()):
            raise NoMethod(f"a clock whose rate depends on {model.time} cannot be simulated")
        switches = [state for state, values in finite_values(model).items() if {*values} <= {0, 1}]
        rounding = Rounding.of(model)
        checks = [
            Check(
                doubt.event.name if doubt.event else None,
                doubt.subject,
                loosened(
                    rebuilt(doubt.condition, tuple(map(rounding.decided, doubt.condition.args)))
                ),
                f"the model reached a state that breaks {to_text(doubt.condition)}",
            )
            for doubt in unproved(replace(model, events=tuple(events.values())))
        ]
        for name, event in events.items():
            for draw, law in event.draws.items():
                if (test := _overflow(law)) is not None:
                    checks.append(
                        Check(name, draw, test, f"the law of {draw} overflows, or is 0/0")
                    )
        moments = [(name, [*event.expressions, *watched]) for name, event in events.items()]
        for moment, parts in [(None, [*model.start.values()]), *moments]:
            if (doubt := rounding.doubt(parts)) != 0:
                checks.append(Check(moment, _DRAWN, sp.Eq(doubt, 0, evaluate=False), DOUBT))
        return cls(guarded(model, [*questions, *watched]), checks, switches)

    def first_state(self) -> Kernel:
        lines = self._drawing(None, self.model.start, "array", {})
        arguments = ["_rng", "_size", *names(self.model.parameters)]
        return kernel("_first_state", arguments, lines, packed(names(self.model.states)))

    def step(self, event: Event, replayed: Collection[str] = ()) -> Kernel:
        """It returns the draws and the next states. A trial also takes a row for each draw."""
        model = self.model
        rows = [] if model.continuous else [f"_row_{name}" for name in names(event.draws)]
        lines = self._event(event, "array", dict(zip(event.draws, rows)), replayed)
        arguments = names([model.time, *model.states, *model.parameters])
        after = packed(f"_next{k}" for k in range(len(model.states)))
        result = f"{packed(names(event.draws))}, {after}"
        return kernel(f"_on_{event.name}", ["_rng", "_size", *arguments, *rows], lines, result)

    def rates(self, clocks: Sequence[Event]) -> Kernel:
        rates = {f"_rate{k}": clock.rate for k, clock in enumerate(clocks)}
        checks = [line for clock in clocks for line in self._checks(clock, None, "array")]
        arguments = names([*self.model.states, *self.model.parameters])
        return kernel("_rates", arguments, [*checks, *assigning(rates)], packed(rates))

    def trials(self, target: str, replayed: Collection[str] = ()) -> Kernel:
        """`_fill`, which is `runtime._run_trials` without its first argument."""
        model, trial = self.model, self.model.trial
        if target == "numpy":
            step = self.step(trial, replayed)
            fill = kernel("_fill", ["*arguments"], [], f"_run_trials({step.name}, *arguments)")
            return Kernel(
                "_fill", "\n".join([copied(runtime._run_trials), step.source, fill.source])
            )
        states, draws = names(model.states), names(trial.draws)
        rows = {draw: f"_all_{name}[_n, _i]" for draw, name in zip(trial.draws, draws)}
        lines = self._event(trial, "numba", rows, replayed)
        source = render(
            "compiled_trials",
            split_mix=f"@_compiled\n{copied(runtime._split_mix)}",
            arguments=[
                *("_rng", "_key", "_trials", "_size"),
                *(f"_now_{state}" for state in states),
                *names(model.parameters),
                *(f"_all_{draw}" for draw in draws),
                *(f"_history_{state}" for state in states),
            ],
            time=names([model.time])[0],
            states=states,
            draws=draws,
            lines=lines,
            read=re.findall(r"\w+", " ".join(lines)),
        )
        return Kernel("_fill", source)

    def _event(
        self, event: Event, dialect: str, rows: Mapping[sp.Symbol, str], replayed: Collection[str]
    ) -> list[str]:
        given = {draw: row for draw, row in rows.items() if draw.name in replayed}
        plain = event
        if dialect == "array":
            coins = [draw for draw, law in event.draws.items() if law.name == "Bernoulli"]
            plain = event.mapped(lambda expr: _blended(expr, [*coins, *self.switches]))
        after = {f"_next{k}": plain.update[state] for k, state in enumerate(self.model.states)}
        return [*self._drawing(event, plain.draws, dialect, given), *assigning(after, dialect)]

    def _drawing(
        self,
        event: Event | None,
        laws: Mapping[sp.Symbol, sp.Expr],
        dialect: str,
        given: Mapping[sp.Symbol, str],
    ) -> list[str]:
        lines = []
        for k, ((symbol, law), name) in enumerate(zip(laws.items(), names(laws))):
            if symbol in given:
                lines.append(f"{name} = {given[symbol]} * 1.0")
            elif isinstance(law, Distribution):
                lines += self._checks(event, symbol, dialect) + _sampling(name, law, k, dialect)
            else:
                lines += assigning({name: law}, dialect)
        return lines + self._checks(event, _DRAWN, dialect)

    def _checks(self, event: Event | None, subject: sp.Symbol | None, dialect: str) -> list[str]:
        lines = []
        for check in self.checks:
            if (check.event, check.subject) == (event and event.name, subject):
                told = repr(check.failure)
                lines += assigning({"_valid": check.condition}, dialect)
                scalar = ["if not _valid:", f"    raise ValueError({told})"]
                lines += [f"_require(_valid, {told})"] if dialect == "array" else scalar
        return lines


def helpers() -> str:
    """What a simulator's functions call."""
    return copied(runtime._generator, runtime._require, runtime._coin, runtime._by_subject)


def storage(law: Distribution) -> str:
    """The NumPy type that holds a draw."""
    if law.range.integer:
        return "int8" if law.range.high.is_Integer and law.range.high < 128 else "int64"
    return "float64"


def copied(*functions: Callable) -> str:
    return "\n\n".join(map(getsource, functions))


def _overflow(law: Distribution) -> sp.Basic | None:
    """A test that its parameters are numbers, unless they hold no quotient of two that can grow."""
    total = sp.Add(*law.parameters, evaluate=False)
    for product in total.atoms(sp.Mul):
        divided = any(f.is_Pow and f.exp.is_negative and f.base.is_Add for f in product.args)
        if divided and sum(not factor.is_number for factor in product.args) > 1:
            return sp.Lt(sp.Abs(total, evaluate=False), sp.oo, evaluate=False)
    return None


def _sampling(name: str, law: Distribution, position: int, dialect: str) -> list[str]:
    array = dialect == "array"
    uniform = "_rng.random(_size)" if array else f"_split_mix(_counter + np.uint64({position}))"
    if law.name == "Bernoulli" and array:
        return [*assigning({"_law0": law.parameters[0]}), f"{name} = _coin(_rng, _size, _law0)"]
    if law.name == "Categorical":
        edges = {f"_edge{k}": edge for k, edge in enumerate(accumulate(law.parameters[:-1]))}
        passed = " + ".join(f"(_uniform >= {edge}) * 1.0" for edge in edges) or "0.0"
        return [*assigning(edges, dialect), f"_uniform = {uniform}", f"{name} = {passed}"]
    arguments = {f"_law{k}": value for k, value in enumerate(law.parameters)}
    sample = _SAMPLERS[law.name].format(*arguments, u=uniform, size=", _size" * array)
    return [*assigning(arguments, dialect), f"{name} = {sample}"]


def _blended(value: sp.Basic, bits: Sequence[sp.Symbol]) -> sp.Basic:
    """Choices by a 0 or a 1 as sums: NumPy is slow to choose by a mask with no pattern."""

    def blend(node: sp.Piecewise) -> sp.Expr:
        bit = next((bit for bit in bits if node.args[0][1].free_symbols == {bit}), None)
        if bit is None:
            return node
        off, on = (_blended(substitute(node, {bit: side}), bits) for side in (0, 1))
        # The side not taken is multiplied by 0, so it must be finite.
        if not (off.is_polynomial() and on.is_polynomial()):
            return node
        if isinstance(value, Distribution):  # a probability need not be exact to its last bit
            return off + bit * (on - off)
        shared = sp.Mul(*(f for f in sp.Mul.make_args(on) if f in sp.Mul.make_args(off) and f != 0))
        return shared * (bit * (on / shared) + (1 - bit) * (off / shared))

    return rewrite(value, sp.Piecewise, blend)
