"""Finding a model's draws in the user's data: a file, a data frame or arrays; long or wide."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from os import PathLike
from typing import Any

import numpy as np

from derive.data.reading import suspects
from derive.data.reading.cells import Column, is_missing, readings
from derive.data.reading.headers import SUBJECT, Runs, folded, numbered_columns
from derive.data.reading.sequences import Rows, Sequences, counting, from_rows
from derive.data.reading.sheets import text_of
from derive.data.reading.tables import Table, from_frame, read_table, unmasked
from derive.errors import InputError
from derive.language.names import plain

_SKIP = "; if such a trial did not take place, pass --missing skip, or else give it a --code"


@dataclass(frozen=True)
class Layout:
    """Where things are in a table, and what its codes mean."""

    columns: Mapping[str, str] = field(default_factory=dict)  # a draw's, if not of its own name
    subject: str | int | Sequence[str | int] = ()  # together they name a sequence
    trial: str = "trial"
    in_order: bool = False  # there is no column of trials: each subject's rows are in order
    codes: Mapping[Any, Any] = field(default_factory=dict)  # `S` or `draw:S`, to its value
    wide: str = ""  # the draw that a table with a column for each trial holds
    hidden: Sequence[str] = ()  # draws to sum out even if they have a column
    sheet: str = ""
    missing: str = "error"  # or "skip": a trial whose response is missing did not take place
    no_header: bool | None = None  # None: there is one, unless that is in doubt

    def __post_init__(self) -> None:
        if self.missing not in ("error", "skip"):
            raise InputError(f"missing is 'error' or 'skip', not {self.missing!r}")

    @property
    def subjects(self) -> list[str]:
        names = [self.subject] if isinstance(self.subject, str | int) else self.subject
        return list(dict.fromkeys(map(str, names)))

    def codes_of(self, draw: str) -> dict[str, Any]:
        pairs = [(*text_of(code).rpartition(":"), value) for code, value in self.codes.items()]
        pairs.sort(key=lambda pair: bool(pair[0]))  # a draw's own code comes last, and wins
        return {code: value for owner, _, code, value in pairs if plain(owner) in ("", draw)}


def read_sequences(
    data: Any,
    draws: Sequence[str],
    layout: Layout,
    needed: Sequence[str] = (),
    responses: Sequence[Sequence[str]] = (),
) -> Sequences:
    """The sequences of those draws that the data hold, which must include the `needed`.

    The responses are the first of those lists of which the data hold any, or else all the draws.
    """
    columns = {plain(draw): column for draw, column in layout.columns.items()}
    layout = replace(layout, columns=columns, hidden=draw_names(layout.hidden))
    owners = map(code_owner, layout.codes)
    check_draws(filter(None, [*columns, *layout.hidden, layout.wide, *owners]), draws)
    wanted = {draw: columns.get(draw, draw) for draw in draws if draw not in layout.hidden}
    sequences = _Reader(layout, wanted, [*responses, draws]).read(data)
    for draw in (draw for draw in [*needed, *columns] if draw not in sequences.values):
        found = ", ".join([*sequences.values, *sequences.ignored[:30]])
        raise InputError(
            f"columns wanted: {columns.get(draw, draw)}; columns found: {found}; name another "
            f"with --column {draw}=COLUMN"
        )
    return sequences


def code_owner(code: Any) -> str:
    return plain(text_of(code).rpartition(":")[0])


def draw_names(names: str | Iterable[str]) -> list[str]:
    return [plain(name) for name in ([names] if isinstance(names, str) else names)]


def check_draws(names: Iterable[str], draws: Sequence[str]) -> None:
    for name in names:
        if plain(name) not in draws:
            raise InputError(f"{name} is not a draw of the model; its draws are {', '.join(draws)}")


@dataclass(frozen=True)
class _Reader:
    layout: Layout
    wanted: Mapping[str, str]  # each draw's column
    responses: Sequence[Sequence[str]]

    def read(self, data: Any) -> Sequences:
        layout, wanted = self.layout, self.wanted
        if isinstance(getattr(data, "columns", None), Mapping):  # a simulation
            data = data.columns
        if isinstance(data, str | PathLike):
            names = [*wanted.values(), layout.trial, *(layout.subjects or ["subject"])]
            table = read_table(data, names, layout.sheet, layout.no_header)
        elif not hasattr(data, "columns") and not isinstance(data, Mapping):
            return self._arrays({self._only_draw(wanted): data})
        elif not isinstance(data, Mapping) or all(map(_is_column, data.values())):
            table = from_frame(data)
            positions = [str(k + 1) for k in range(len(table.names))]
            table = replace(table, names=positions) if layout.no_header else table
        elif found := {draw: data[name] for draw, name in wanted.items() if name in data}:
            return self._arrays(found)
        else:
            raise InputError(f"arrays wanted: {', '.join(wanted.values())}")
        if layout.no_header:
            return self._headless(table)
        long = any(map(table.find, wanted.values())) and not layout.wide
        named = {column.name for column in self._subjects(table)}
        runs = {} if long else numbered_columns([n * (n not in named) for n in table.names])
        held = self._held(table, runs)
        return self._wide(table, held) if held else self._long(table)

    def _only_draw(self, among: Iterable[str]) -> str:
        first, *others = list(among) or [""]
        if not self.layout.wide and (others or not first):
            raise InputError(f"say with --wide which draw the table holds: {' or '.join(among)}")
        return plain(self.layout.wide) or first

    def _subjects(self, table: Table) -> list[Column]:
        return [*map(table.need, self.layout.subjects)] or [*filter(None, [table.find("subject")])]

    def _values(self, columns: Mapping[str, Column]) -> dict[str, np.ndarray]:
        return {draw: readings(c, self.layout.codes_of(draw)) for draw, c in columns.items()}

    def _absent(
        self, columns: Mapping[str, Column], values: Mapping[str, np.ndarray]
    ) -> np.ndarray | None:
        """The trials that did not take place. Any other value that is missing is an error."""
        gaps = {draw: np.isnan(v) for draw, v in values.items() if v.dtype.kind == "f"}
        if not any(gap.any() for gap in gaps.values()):
            return None
        responses = next(filter(None, ([d for d in r if d in values] for r in self.responses)))
        lacking = {draw: gaps[draw] for draw in responses if draw in gaps}
        for draw, gap in lacking.items() if self.layout.missing != "skip" else ():
            columns[draw].refuse(gap, "which is missing", _SKIP)
        absent = np.any([np.zeros_like(next(iter(gaps.values()))), *lacking.values()], axis=0)
        for draw, gap in gaps.items():
            code = f"{draw}:{text_of(columns[draw].cells[(gap & ~absent).argmax()])}=0"
            advice = (
                f"; --missing skip is for trials with no {responses[0]}, so give this a value, "
                f"as in --code {code}"
            )
            columns[draw].refuse(gap & ~absent, "which is missing", advice)
        if absent.all():
            raise InputError("every response is missing", columns[responses[0]].place(0))
        return absent

    def _long(self, table: Table) -> Sequences:
        layout, wanted = self.layout, self.wanted
        found = {
            draw: column
            for draw, name in wanted.items()
            if (column := table.find(name, [*wanted.values(), *layout.hidden]))
        }
        if not found:
            raise table.missing(
                " or ".join(wanted.values()), "name another with --column DRAW=COLUMN"
            )
        subjects = self._subjects(table)
        hint = "name another with --trial, or pass --in-order"
        trial = None if layout.in_order else table.need(layout.trial, hint)
        used = {column.name for column in filter(None, [*found.values(), *subjects, trial])}
        ignored = tuple(name for name in table.names if name and name not in used)
        if not subjects and trial is None and ignored:
            raise table.missing("subject", "name another with --subject")
        for k, row in enumerate(table.rows if table.delimiter == " " else ()):
            if len(row) < len(table.names):  # nothing shows which of its cells is empty
                cause = f"the row has {len(row)} cells, the header {len(table.names)}"
                raise InputError(cause, table.place(k))
        values, place = self._values(found), table.place
        absent = self._absent(found, values)
        keys = [*subjects, *filter(None, [trial])]
        if absent is not None:  # a row with no response need not say whose trial it would be
            stray = [k for k in np.flatnonzero(absent) if any(is_missing(c.cells[k]) for c in keys)]
            kept = np.delete(np.arange(len(absent)), stray)
            keys, absent = [column.taking(kept) for column in keys], absent[kept]
            values = {draw: column[kept] for draw, column in values.items()}
            place = next(iter(found.values())).taking(kept).place
            subjects, trial = keys[: len(subjects)], trial and keys[-1]
        hint = (
            f"; columns wanted: subject (name others with --subject); columns found: {table.listed}"
        )
        hint *= bool(ignored or not subjects)
        rows = Rows.of(subjects, trial, place, len(next(iter(values.values()))))
        sequences = from_rows(values, rows, absent, hint)
        for name in () if subjects else filter(lambda n: SUBJECT.fullmatch(folded(n)), ignored):
            if 1 < len(set(table.need(name).cells)) <= len(rows.owner) / 2:
                cause = f"{name} seems to name subjects; pass --subject {name}, or remove it"
                raise InputError(cause, table.source)
        suspects.check(values, rows)
        return replace(sequences, ignored=ignored)

    def _held(self, table: Table, runs: Runs) -> Runs:
        """The columns of each draw, if the table is wide."""
        layout, wanted = self.layout, self.wanted
        held = {draw: runs[folded(name)] for draw, name in wanted.items() if folded(name) in runs}
        draws = {*map(folded, [*wanted.values(), *layout.hidden])}
        spare = {stem: run for stem, run in runs.items() if stem not in draws}
        most = 2 * sum(map(len, spare.values())) > sum(map(bool, table.names))
        wide = (most or "" in spare) and not held
        if not spare or not (wide or layout.wide) or plain(layout.wide) in held:
            return held
        draw = self._only_draw(wanted)
        if len(spare) > 1 or draw in layout.columns:
            listed = " or ".join(
                ", ".join(table.names[k] for k in islice(run.values(), 2)) + ", ..."
                for run in spare.values()
            )
            example = f"--column {draw}={[*spare][-1]}"
            raise InputError(
                f"which columns hold {draw}: {listed}? Say so, as in {example}", table.source
            )
        return held | {draw: [*spare.values()][0]}

    def _headless(self, table: Table) -> Sequences:
        for name in (name for name in self.layout.subjects if name not in table.names):
            cause = f"with --no-header, --subject is a position from 1 to {len(table.names)}"
            raise InputError(f"{cause}, not {name}", table.source)
        rest = [k for k, name in enumerate(table.names) if name not in self.layout.subjects]
        if not rest:
            raise InputError("there are no columns but the subjects'", table.source)
        return self._wide(table, {self._only_draw(self.wanted): dict(enumerate(rest, 1))})

    def _wide(self, table: Table, held: Runs) -> Sequences:
        """A row a sequence."""
        trials = list(next(iter(held.values())))
        if any(list(run) != trials for run in held.values()):
            cause = f"the columns of {' and '.join(held)} are of different trials"
            raise InputError(cause, table.source)
        rows: Sequence[Any] = table.rows or list(zip(*table.arrays))
        named = self._subjects(table)
        used = {k for run in held.values() for k in run.values()}
        suspects.check_wide(table, used, trials, self.layout.trial)

        def picked(run: Mapping[int, int]) -> list[list[Any]]:
            positions = list(run.values())
            least = np.minimum.accumulate(positions[::-1])[::-1]  # of those still to come
            return [
                [row[k] if k < len(row) else "" for k in positions[: least.searchsorted(len(row))]]
                for row in rows
            ]

        def place(row: int, step: int) -> str:
            return f"{table.place(row)}, trial {trials[step]}"

        cells = {draw: picked(run) for draw, run in held.items()}
        words = None if named or not min(used) else table.column(0)
        sequences = self._ragged(cells, trials, place, table.delimiter == ";", named, words)
        if self.layout.no_header and len(set(sequences.lengths)) == 1:
            for values in sequences.values.values():
                grid = values.reshape(len(sequences.lengths), -1)[: suspects.TRIALS].T
                suspects.check_summaries(grid, lambda _: "", lambda k: place(0, k), "column")
        taken = {"", *(table.names[k] for k in used), *(column.name for column in named)}
        return replace(sequences, ignored=tuple(n for n in table.names if n not in taken))

    def _arrays(self, arrays: Mapping[str, Any]) -> Sequences:
        """Subjects by trials."""

        def listed(rows: Any) -> Any:
            rows = unmasked(rows) if hasattr(rows, "__array__") else rows
            rows = rows if isinstance(rows, np.ndarray) else list(rows) if np.iterable(rows) else []
            return rows if np.iterable(rows) and any(map(_is_row, islice(rows, 1))) else [rows]

        def place(row: int, step: int) -> str:
            return f"subject {row + 1}, trial {step + 1}"

        grids = {draw: listed(rows) for draw, rows in arrays.items()}
        first, *_ = every = list(grids.values())
        if len({*map(len, every)}) > 1 or not all(
            _is_row(g[0]) and _is_column(g[0]) for g in every
        ):
            raise InputError("the arrays must have one shape, subjects by trials, and not be empty")
        if not self.layout.codes and all(_is_full(g) and g.shape == first.shape for g in every):
            count, length = first.shape
            return Sequences(
                {draw: grid.ravel() for draw, grid in grids.items()},
                np.full(count, length),
                lambda row: place(*divmod(row, length)),
                {"subject": [str(k + 1) for k in range(count)]},
            )
        longest = max(len(row) for grid in every for row in grid)
        if not longest:
            raise InputError("the arrays are empty")
        return self._ragged(grids, range(1, longest + 1), place)

    def _ragged(
        self,
        cells: Mapping[str, Sequence[Sequence[Any]]],
        trials: Sequence[int],
        place: Callable[[int, int], str],
        decimal_comma: bool = False,
        named: Sequence[Column] | None = None,
        words: Column | None = None,
    ) -> Sequences:
        """From a list of cells for each sequence, where those missing at its end are padding."""
        widths = np.max([[max(len(row), 1) for row in rows] for rows in cells.values()], axis=0)
        row, step = np.arange(len(widths)).repeat(widths), counting(widths)

        def flat(rows: Sequence[Sequence[Any]]) -> Any:
            if isinstance(rows, np.ndarray) and rows.ndim == 2 and rows.size == len(row):
                return rows.ravel()
            return [c for own, n in zip(rows, widths) for c in [*own, *[""] * (n - len(own))]]

        columns = {
            draw: Column(draw, flat(rows), lambda k: place(row[k], step[k]), decimal_comma)
            for draw, rows in cells.items()
        }
        values = self._values(columns)
        filled = np.any([column == column for column in values.values()], axis=0)
        begins = np.cumsum(widths) - widths
        last = np.maximum.reduceat(step * filled, begins)
        for k in np.flatnonzero((last == 0) & ~filled[begins])[
            : int(self.layout.missing != "skip")
        ]:
            raise InputError(
                "the row has no values; remove it, or pass --missing skip", place(k, 0)
            )
        kept = np.flatnonzero(step <= last[row])
        columns = {draw: column.taking(kept) for draw, column in columns.items()}
        values = {draw: column[kept] for draw, column in values.items()}
        where = next(iter(columns.values())).place
        subjects = [column.taking(row[kept]) for column in named or ()]
        trial = Column("trial", np.array(trials)[step[kept]], where)
        rows = Rows.of(
            subjects or [Column("subject", row[kept] + 1, where)], trial, where, len(kept)
        )
        sequences = from_rows(values, rows, self._absent(columns, values))
        if named is not None:  # a table, and not bare arrays
            suspects.check(values, rows, words and words.taking(row[kept]))
        return sequences


def _is_row(cells: Any) -> bool:
    return np.iterable(cells) and not isinstance(cells, str)


def _is_column(cells: Any) -> bool:
    return _is_row(cells) and not any(map(_is_row, islice(cells, 1)))


def _is_full(grid: Any) -> bool:
    if not isinstance(grid, np.ndarray) or grid.ndim != 2 or not grid.size:
        return False
    return grid.dtype.kind in "biu" or (grid.dtype.kind == "f" and bool(np.isfinite(grid).all()))
