"""Which declared name some atoms spell: by its own `latex` or `symbol`, or by its plain name."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache

from derive.errors import InputError
from derive.language.latex.spelling import typed
from derive.language.latex.syntax import (
    Atom,
    Row,
    Shape,
    Unreadable,
    pieces,
    read_atoms,
    walk,
)
from derive.language.scope import Declaration, Kind, Scope

_VALUES = (Kind.PARAMETER, Kind.INDEX)


@dataclass(frozen=True)
class Use:
    """A declared name at some place in a row."""

    known: Declaration
    end: int  # the first atom after it
    slots: dict[str, Row] = field(default_factory=dict)
    operand: str = ""  # the slot that the next factor fills, as in `Q_1 p`
    index: Row | None = None  # a subscript that is no part of the name
    exponent: Row | None = None
    own: bool = False  # found by the user's own notation


@dataclass(frozen=True)
class Pattern:
    known: Declaration
    row: Row
    slots: dict[Atom, str]


def spelled(atom: Atom) -> str:
    r"""The plain name that an atom prints: `\beta_1'` is `beta_1_prime`."""
    if atom.shape not in (Shape.LETTER, Shape.WORD):
        return ""
    name = atom.text
    if atom.below is not None:
        items = pieces(atom.below, ",")
        name += "".join("_" + "".join(spelled(a) or a.text for a in item) for item in items)
    return name + "_prime" * atom.primes + ("^" if atom.above else "")


def listed(row: Row, count: int = 0) -> list[Row]:
    """The items of a list. Where so many are wanted, `V_{mn}` needs no comma."""
    if 1 < len(row) == count and all(atom.shape in (Shape.LETTER, Shape.DIGIT) for atom in row):
        return [(atom,) for atom in row]
    return pieces(row, ",", ";")


def patterns(scope: Scope) -> list[Pattern]:
    """The notation of each name that has its own."""
    found = []
    for known in scope.declarations.values():
        if row := _row(known.latex):
            if known.kind is Kind.RESULT:
                free = [other.name for other in scope.of_kind(*_VALUES, Kind.STATE)]
            else:
                free = [argument.name for argument in known.arguments]
                free = free or [scope.time.name] * (known.kind not in _VALUES)
            notations = {
                _row(scope.declarations[n].latex): n for n in free if n in scope.declarations
            }
            slots = {
                atom: name
                for atom in list(walk(row))[1:]
                if (name := notations.get((atom,), spelled(atom))) in free
            }
            found.append(Pattern(known, row, slots))
    return found


@lru_cache(1024)
def _row(latex: str) -> Row:
    try:
        return read_atoms(typed(latex))
    except InputError:
        return ()  # notation that only prints; a claim that uses it is refused at that place


def find(row: Row, start: int, scope: Scope, notation: list[Pattern]) -> Use | None:
    """The longest and most literal reading of the atoms from `start` on."""
    ranked = [*_by_name(row, start, scope)]
    for pattern in notation:
        if scope.declarations[pattern.known.name] is pattern.known:
            ranked += _by_pattern(pattern, row, start)
    if not ranked:
        return _by_letters(row, start, scope)
    ranks = [(use.end + bool(use.operand), *rank, use.own) for rank, use in ranked]
    best = [use for rank, (_, use) in zip(ranks, ranked) if rank == max(ranks)]
    if len(names := sorted({use.known.name for use in best})) > 1:
        raise Unreadable(f"this could be {' or '.join(names)}", row[start].at)
    return best[0]


Ranked = tuple[tuple[int, bool], Use]  # how many atoms matched literally, and if the fonts agree


def _by_name(row: Row, start: int, scope: Scope) -> Iterator[Ranked]:
    atom = row[start]
    starred = atom.above and all(part.is_("*") for part in atom.above)
    suffix = "_star" * len(atom.above or ()) if starred else ""
    for stem, index in _stems(replace(atom, above=None)):
        name = spelled(stem) + suffix
        known = scope.declarations.get(name) or scope.declarations.get(name.replace("_", "", 1))
        # The slots of a result's own `symbol` say what its subscripts mean.
        fixed = known and (known.kind in _VALUES or (known.kind is Kind.RESULT and known.latex))
        if known and (index is None or not fixed):
            use = Use(known, start + 1, index=index, exponent=None if starred else atom.above)
            literal = len(list(walk((stem,)))) + bool(starred) + bool(index and stem.below)
            yield (literal, not atom.bold), use


def _stems(atom: Atom) -> Iterator[tuple[Atom, Row | None]]:
    """The ways to part a subscript between the name and an index, as in `V_{A,n}`."""
    yield atom, None
    if atom.below:
        yield replace(atom, below=None), atom.below
        for i, part in enumerate(atom.below):
            if part.is_(","):
                yield replace(atom, below=atom.below[:i]), atom.below[i + 1 :]


def _by_letters(row: Row, start: int, scope: Scope) -> Use | None:
    """A name of several letters, written without `\\mathrm`."""
    word, found = "", None
    for end, atom in enumerate(row[start : start + 12], start + 1):
        if atom.shape is not Shape.LETTER:
            break
        joined = replace(atom, text=word + atom.text)
        for _, use in _by_name((joined,), 0, scope):
            found = replace(use, end=end)
        if atom.below or atom.above or atom.primes:
            break
        word = joined.text
    return found


def _by_pattern(pattern: Pattern, row: Row, start: int) -> Iterator[Ranked]:
    wanted, operand = pattern.row, ""
    if wanted[0].text != row[start].text:
        return
    if len(wanted) > 1 and wanted[-1] in pattern.slots:
        wanted, operand = wanted[:-1], pattern.slots[wanted[-1]]
    end = start + len(wanted)
    if end > len(row) or (operand and (end == len(row) or row[end].shape is Shape.SIGN)):
        return
    last, exponent = row[end - 1], None
    if wanted[-1].above is None and not operand:
        last, exponent = replace(last, above=None), last.above
    literal = len(list(walk(wanted)))
    literal -= sum(len(list(walk((atom,)))) for atom in walk(wanted) if atom in pattern.slots)
    indexable = not pattern.slots and pattern.known.kind not in _VALUES
    for stem, index in _stems(last) if indexable else [(last, None)]:
        slots: dict[str, Row] = {}
        atoms = (*row[start : end - 1], stem)
        if all(_same(a, b, pattern, slots) for a, b in zip(wanted, atoms)):
            use = Use(pattern.known, end, slots, operand, index, exponent, own=True)
            yield (literal, wanted[0].bold == row[start].bold), use


def _same(wanted: Atom, atom: Atom, pattern: Pattern, slots: dict[str, Row]) -> bool:
    alike = wanted.text == atom.text or {wanted.text, atom.text} <= {"(", "[", "{"}
    if not alike or (wanted.primes, len(wanted.parts)) != (atom.primes, len(atom.parts)):
        return False
    pairs = [*zip(wanted.parts, atom.parts), (wanted.below, atom.below), (wanted.above, atom.above)]
    for inner, given in pairs:
        items = pieces(inner or (), ",", ";")
        found = listed(given or (), len(items) if inner is wanted.below else 0)
        if len(items) != len(found):
            return False
        if not all(_fills(a, b, pattern, slots) for a, b in zip(items, found)):
            return False
    return True


def _fills(wanted: Row, row: Row, pattern: Pattern, slots: dict[str, Row]) -> bool:
    if len(wanted) == 1 and wanted[0] in pattern.slots:
        return bool(row) and slots.setdefault(pattern.slots[wanted[0]], row) == row
    return len(wanted) == len(row) and all(
        _fills((a,), (b,), pattern, slots) if a in pattern.slots else _same(a, b, pattern, slots)
        for a, b in zip(wanted, row)
    )
