"""Narrowing an enclosure by ever larger attempts."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache

from flint import arb, ctx

from derive.algebra.evaluate import NoValue

SIZES = (12, 18, 28, 42, 64, 96, 144, 210, 290)

# The size of a Chebyshev basis, and what gives a ball with it, or None if it proves nothing.
Attempt = tuple[int, Callable[[int], arb | None]]


@dataclass
class _Progress:
    ball: arb
    done: int = 0


@lru_cache(32)
def _progress(_: Hashable) -> _Progress:
    """Kept, so that asking for more digits repeats no work."""
    return _Progress(arb(0, arb.pos_inf()))


_enclosed: ContextVar[list[Hashable]] = ContextVar("enclosed")


@contextmanager
def truncations() -> Iterator[list[Hashable]]:
    """Collects the numbers that, inside the block, could only be enclosed."""
    token = _enclosed.set([])
    try:
        yield _enclosed.get()
    finally:
        _enclosed.reset(token)


def refined(number: Hashable, attempts: Sequence[Attempt], failure: str) -> arb:
    """Go on until the ball fills the working precision, or no attempt is left."""
    _enclosed.get([]).append(number)
    best = _progress(number)
    while best.done < len(attempts) and best.ball.rel_accuracy_bits() < ctx.prec - 12:
        (size, attempt), known = attempts[best.done], abs(best.ball).upper()
        # A small number needs digits before its first, and the recurrence for T_j loses 1.3 j bits.
        hidden = -int(float(known.log()) * 1.45) if 0 < known < 1 else 0
        with ctx.workprec(min(ctx.prec + hidden, 12 * size + 100) + 4 * size // 3 + 40):
            ball = attempt(size)
            if ball is not None and ball.is_finite():
                best.ball = ball.intersection(best.ball) if best.ball.is_finite() else ball
        best.done += 1
    if not best.ball.is_finite():
        raise NoValue(failure)
    return best.ball
