"""Data as observations of one model."""

from collections.abc import Sequence
from math import inf, nextafter
from typing import Any

import numpy as np

from derive.algebra.space import Range
from derive.data.generation.runtime import _outside
from derive.data.reading.layouts import Layout, check_draws, read_sequences
from derive.data.reading.sequences import Sequences
from derive.errors import InputError
from derive.language.printer import range_text
from derive.model.model import Model


def observe(
    model: Model, data: Any, layout: Layout, given: Sequence[str] = (), needed: Sequence[str] = ()
) -> Sequences:
    """The draws that the data hold. Each value is one that its distribution can take."""
    if model.continuous:
        raise InputError("a model with clocks is fitted to summaries, with --counts or --equate")
    laws = {draw.name: law for draw, law in model.trial.draws.items()}
    check_draws([*given, *needed], list(laws))
    own = [name for name in laws if name not in given]
    responses = [[name for name in own if laws[name].has(*model.states)], own]
    sequences = read_sequences(data, list(laws), layout, [*given, *needed], responses)
    for name, column in sequences.values.items():
        known = laws[name].range
        ends = support(known)
        extremes = np.array([column.min(), column.max()])
        if column.dtype.kind == "f" or _outside(extremes, *ends).any():
            for row in np.flatnonzero(_outside(column, *ends))[:1]:
                raise InputError(
                    f"{name} is {column[row]:g}, which the model cannot produce: "
                    f"its values are {range_text(known)}; if that is a code, map it with --code",
                    sequences.place(row),
                )
    return sequences


def support(known: Range) -> tuple[float, float, bool]:
    """The least and greatest floats that any parameters allow, and whether they must be whole."""
    low = float(known.low) if known.low.is_number else -inf
    high = float(known.high) if known.high.is_number else inf
    least = nextafter(low, inf) if known.low_open else low
    return least, nextafter(high, -inf) if known.high_open else high, known.integer
