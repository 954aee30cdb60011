"""Hard points of a result's domain, and its true values there from ball arithmetic."""

import math
from itertools import islice
from random import Random

import numpy as np
import sympy as sp
from flint import arb, ctx

from derive.algebra.evaluate import NoValue, enclose, evaluate, exact
from derive.algebra.space import Range

TRIALS = 40
COUNTS = [0, 0, 1, 1, 2, 3, 5, 8, 13, 30]


def _real(random, low, high, earlier, closest):
    """Often an end, near an end, or at or near an earlier argument."""
    kind, small = random.random(), 10 ** random.uniform(math.log10(closest), -1)
    if math.isinf(low) and math.isinf(high):
        return random.choice([-1, 1]) * 10 ** random.uniform(-3, 1)
    if kind < 0.12:
        return random.choice([low, high])
    if kind < 0.24 and earlier:
        return random.choice(earlier) * random.choice([1, 1 + 1e-9, 1 - small])
    if math.isinf(low) or math.isinf(high):
        size = 10 ** random.uniform(-3, 1.3)
        return high - size if math.isinf(low) else low + size
    share = random.choice([small**2, 1 - small, 0.5]) if kind < 0.5 else random.random()
    return low + (high - low) * share


def _number(random, known, point, earlier, closest):
    low, high = (float(evaluate(end, point)) for end in (known.low, known.high))
    if known.integer:
        return int(min(max(low, -3) + random.choice(COUNTS), high))
    return _real(random, low, high, earlier, closest)


def hard_points(result, count, seed=0, closest=1e-3, most=1, ends=True):
    """Pairs of a function's arguments and the same point for `enclose`.

    A rate comes within `closest` of 1, unless it is kept below `most`. `ends` allows 0 and 1.
    """
    random, space = Random(seed), result.space
    histories = dict(space.families)
    for event in result.model.events if result.model else ():
        histories |= {draw.name: law.range for draw, law in event.draws.items()}
    symbols = space.needed(s for s in result.arguments if s.name not in histories)

    def attempt():
        floats, point = {}, {}
        for symbol in symbols:
            known = space.ranges.get(symbol, Range())
            reals = [x for x in floats.values() if isinstance(x, float)]
            floats[symbol] = _number(random, known, point, reals, closest)
            value = floats[symbol]
            excluded = isinstance(value, float) and (
                most < value <= 1 or (value in (0, 1) and not ends)
            )
            if excluded or not math.isfinite(value):
                return None
            point[symbol] = exact(floats[symbol])
            if not all(evaluate(test, point) for test in known.bounds(symbol)):
                return None
        for symbol in (s for s in result.arguments if s.name in histories):
            known = histories[symbol.name]
            low = float(known.low) if known.low.is_Rational else 0
            high = float(known.high) if known.high.is_Rational else low + 2
            draw = random.randint if known.integer else random.uniform
            span = (int(low), int(high)) if known.integer else (low, high)
            floats[symbol] = row = [draw(*span) for _ in range(TRIALS)]
            point[symbol.name] = lambda trial, row=row: exact(row[int(trial) - 1])
        facts = (fact for fact in space.facts if fact.free_symbols <= point.keys())
        if all(evaluate(fact, point) for fact in facts):
            return [floats[symbol] for symbol in result.arguments], point
        return None

    def attempts():
        for _ in range(60 * count):
            try:
                yield attempt()
            except (NoValue, KeyError):
                yield None

    return list(islice(filter(None, attempts()), count))


def truth(form, point):
    """The value as a float, or None where ball arithmetic does not settle it."""
    try:
        value = enclose(form, point, 17)
    except NoValue:
        return None
    with ctx.workprec(200):
        value = arb(value)
    sharp = value.is_exact() or value.rel_accuracy_bits() > 47 or abs(value).upper() < 1e-310
    return float(value.mid()) if sharp else None


def is_close(found, true):
    return found == true or (true != 0 and abs(found - true) <= 1e-12 * max(abs(true), 1e-300))


def faults(function, cases):
    """The cases that a scalar call, or one call on arrays of all of them, gets wrong."""
    copies = 30 // len(cases) + 1  # a few points would be taken one by one
    columns = [np.array(column) for column in zip(*(args for args, _ in cases * copies))]
    together = np.broadcast_to(function(*columns), len(cases) * copies)
    return [
        (args, true, alone, float(among))
        for (args, true), among in zip(cases, together)
        for alone in [function(*args)]
        if not (is_close(alone, true) and is_close(among, true))
    ]


def known_cases(result, count, seed=0, form=None, **options):
    form = result.form if form is None else sp.S(form)
    pairs = hard_points(result, count if result.arguments else 1, seed, **options)
    return [(args, true) for args, point in pairs if (true := truth(form, point)) is not None]
