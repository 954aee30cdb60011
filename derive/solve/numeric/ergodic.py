"""When the law of the state has a limit: Norman's distance-diminishing models."""

import sympy as sp

from derive.algebra.sign import holds
from derive.algebra.space import Range
from derive.solve.numeric.line import Line, Mode
from derive.solve.numeric.transfer import Term, terms_into

# A mode, and an end of the interval or x itself for all that lies between the ends.
Place = tuple[Mode, sp.Expr]


def never_expands(line: Line) -> bool:
    slopes = (sp.diff(term.image, line.x) for term in _moves(line))
    return all(holds(sp.And(slope >= -1, slope <= 1), line.space) for slope in slopes)


def is_regular(line: Line) -> bool:
    """Whether the law of the state converges, to a limit that does not depend on the start.

    No operator may expand distances. One must contract them, and every state must be able to
    reach a place from which it can be repeated for ever.
    """
    x, ends, moves = line.x, (line.low, line.high), _moves(line)
    closed = line.space.including({x: Range(*ends)})
    places = [(mode, where) for mode in line.modes for where in (x, *ends)]

    def after(place: Place, move: Term) -> Place | None:
        """Where a move leads, if it is certainly possible."""
        mode, where = place
        if move.source.mode != mode or not holds(line.at(move.chance, where) > 0, line.space):
            return None
        image = line.at(move.image, where)
        if image in ends:
            return move.target.mode, image
        inside = holds(sp.And(image > line.low, image < line.high), line.space)
        return (move.target.mode, x) if inside else None

    leads = {(place, move): after(place, move) for place in places for move in moves}

    def draws_together(move: Term) -> bool:
        if not holds(sp.diff(move.image, x) ** 2 < 1, closed):
            return False
        if len(line.modes) == 1 and holds(move.chance > 0, closed):
            return True
        good = {place for place in places if leads[place, move]}
        # A move that lands on an end need not be repeated, if the state can wait there.
        waits = {p for p in places if p[1] != x and any(leads[p, m] == p for m in moves)}
        while lost := {p for p in good if leads[p, move] not in good | waits}:
            good -= lost
        good = {place for place in good if place[0] == move.target.mode}
        while more := {place for (place, _), to in leads.items() if to in good} - good:
            good |= more
        return len(good) == len(places)

    return never_expands(line) and any(map(draws_together, moves))


def _moves(line: Line) -> list[Term]:
    return list(terms_into(line, line.chain.moves, sp.S.One))
