"""What would be fitted as a subject, and is none: a summary, a remark, or a second spelling."""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from derive.data.reading.cells import Column, is_missing, number, ranks
from derive.data.reading.headers import SUBJECT, folded
from derive.data.reading.sequences import Rows, counting
from derive.data.reading.sheets import text_of
from derive.data.reading.tables import Table
from derive.errors import InputError

TRIALS = 24  # so many of a sequence's first values are enough to show that it is a summary
_EDGE = 6  # a summary is among so many rows at either end
_COUNT = re.compile("0|[1-9][0-9]*")
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")  # as a spreadsheet saves it
_SUMMARY = re.compile(
    r"\b((sub|grand)?totals?|totale|totaal|sum|summe|gesamt|mean|average|avg|median|mittelwert"
    r"|moyenne|overall|stdev|std)\b|合計|合计|平均|итого|Σ",
    re.IGNORECASE,
)


def check(values: Mapping[str, np.ndarray], rows: Rows, words: Column | None = None) -> None:
    """`words` may say what a row is, where no column names the subjects."""
    _check_last_row(values, rows)
    counted = all(_COUNT.fullmatch(name) for n, _ in rows.labels.values() for name in n)
    if counted:
        _check_joins(rows)
    if counted and not words and all(map(_is_binary, values.values())):
        return
    order, sizes = np.argsort(rows.owner, kind="stable"), np.bincount(rows.owner)
    firsts = order[np.cumsum(sizes) - sizes]
    keys = rows.keys(firsts)
    if not counted:
        trials = np.split(rows.when[order], np.cumsum(sizes)[:-1]) if rows.numbered else None
        _check_labels(keys, trials, lambda k: rows.place(firsts[k]))
        _check_joins(rows)
    step = np.empty_like(order)
    step[order] = counting(sizes)
    step = ranks(rows.when)[1] if rows.numbered else step
    early, standing = step < TRIALS, np.argsort(firsts)

    def label(k: int) -> str:
        if words:
            return text_of(words.cells[firsts[standing[k]]])
        # Beside a subject's name, a word such as `mean` may well be a condition or a skill.
        return next(iter(keys.values()))[standing[k]] if len(keys) == 1 and not counted else ""

    for column in values.values():
        grid = np.full((len(sizes), step[early].max() + 1), np.nan)
        grid[rows.owner[early], step[early]] = column[early]
        check_summaries(grid[standing], label, lambda k: rows.place(firsts[standing[k]]), "subject")


def check_wide(table: Table, used: Collection[int], trials: Sequence[int], trial: str) -> None:
    """Refuse numbered columns that may not be the trials, or not all of them."""
    low, high, names = min(used), max(used), table.names
    odd = [names[k] for k in range(low, high) if k not in used]
    counter, stem = table.find(trial), folded(names[low].rstrip("0123456789 _."))
    after = table.column(high + 1).cells if names[high + 1 : high + 2] == [""] else ()
    if 0 < len(odd) == trials[-1] - trials[0] + 1 - len(trials):
        cause = f"the column {odd[0]!r} stands between {names[low]} and {names[high]}, unnumbered"
    elif (counter and 1 < len(set(counter.cells)) == len(counter.cells)) or (
        len(stem) > 2 and SUBJECT.fullmatch(stem)
    ):
        cause = "the rows seem to be trials, and the columns subjects; transpose the table"
    elif any(number(cell) is not None and not is_missing(cell) for cell in after):
        cause = f"the column after {names[high]} holds numbers, but has no name"
    elif len(used) == len(names) and _counts_rows(table.column(0).cells):
        cause = f"the column {names[0]} seems to number the subjects; pass --subject {names[0]}"
    else:
        return
    raise InputError(cause, table.source)


def _counts_rows(cells: Sequence[Any]) -> bool:
    """Whether a column rises as the subjects' numbers would, and as chance would not."""
    values = np.array(list(map(number, cells)), float)
    steps = np.diff(values)
    serial = len(cells) >= 5 or (len(cells) >= 3 and values[0] >= 100)
    return bool((serial and (steps == 1).all()) or (len(cells) >= 12 and (steps > 0).all()))


def _is_binary(values: np.ndarray) -> bool:
    if values.dtype.kind != "f":
        return values.min() >= 0 and values.max() <= 1
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def _check_last_row(values: Mapping[str, np.ndarray], rows: Rows) -> None:
    """One row may summarise all the trials of a long table."""
    last, sequences = len(rows.owner) - 1, rows.owner.max() + 1
    alone = last >= 2 * (sequences - 1) > 0 and (rows.owner[:last] != rows.owner[last]).all()
    if not alone and (sequences > 1 or last < 6):
        return
    for column in [*values.values(), *([rows.when] if rows.numbered else [])]:
        others, own = column[:last][column[:last] == column[:last]], float(column[last])
        total, many = others.sum(), np.count_nonzero(others) > (1 if alone else 5)
        mean = alone and own % 1 and abs(own - others.mean()) <= _rounding(np.array([own]))
        if many and (mean or abs(own - total) < 1e-9 * abs(total)):
            cause = f"the row looks like the {'mean' if mean else 'sum'} of those above; remove it"
            raise InputError(cause, rows.place(last))


def _check_joins(rows: Rows) -> None:
    """A label that changes within a subject's run of trials, which both labels together make."""
    owner, when = rows.owner, rows.when
    joins = np.flatnonzero(owner[1:] != owner[:-1])
    joins = joins[np.abs(when[joins + 1] - when[joins]) == 1]
    if not (rows.numbered and len(rows.labels) == 1 and len(joins)):
        return
    first, sizes = when.min(), np.bincount(owner)
    if (when == first).sum() < 2:  # the numbers run on from one subject to the next
        return
    latest, sums = np.zeros(len(sizes), np.int64), np.bincount(owner, when - first)
    np.maximum.at(latest, owner, when - first)
    a, b = owner[joins], owner[joins + 1]
    count = sizes[a] + sizes[b]
    whole = (np.maximum(latest[a], latest[b]) == count - 1) & (
        sums[a] + sums[b] == count * (count - 1) / 2
    )
    # Where many sequences lack their first trials, such a pair is no surprise.
    for row in joins[whole][: int((latest >= sizes).sum() <= 3 * whole.sum())]:
        ((old, new),) = rows.keys(np.array([row, row + 1])).values()
        raise InputError(
            f"the trials of {old!r} go on under the name {new!r}; spell them alike if they are "
            "one subject, and part their rows if they are two",
            rows.place(row + 1),
        )


def _check_labels(
    keys: Mapping[str, Sequence[str]],
    trials: Sequence[np.ndarray] | None,
    place: Callable[[int], str],
) -> None:
    """Labels that are nearly the same are two subjects only if both have some one trial."""
    first = min(numbers.min() for numbers in trials) if trials else 0
    for name, column in keys.items():
        marked = not all(label.startswith("#") for label in column)
        absent = set(filter(is_missing, set(column)))
        for k, label in enumerate(column):
            initials = label == "NA" and trials and trials[k].max() - first < len(trials[k]) > 1
            if (marked and label.startswith("#")) or (label in absent and not initials):
                raise InputError(f"the cell of {name} holds {label!r}, which is no name", place(k))
            if trials is None and _ROUNDED.fullmatch(label):
                cause = f"the cell of {name} holds {label!r}, a long number that has lost digits"
                raise InputError(cause, place(k))
    seen: dict[tuple, list[int]] = {}
    for k, own in enumerate(zip(*keys.values())):
        alike = seen.setdefault(tuple(map(_spelling, own)), [])
        for other in alike:
            if trials is None or not np.isin(trials[k], trials[other]).any():
                a, b = (", ".join(column[j] for column in keys.values()) for j in (other, k))
                raise InputError(
                    f"{b!r} may be another spelling of {a!r}, at {place(other)}; spell them "
                    "alike if they are one subject, and further apart if they are two",
                    place(k),
                )
        alike.append(k)


def _spelling(label: str) -> tuple[str, ...]:
    """Without letter case, accents, leading zeros, or what only separates."""
    bare = re.sub("[\u0300-\u036f'’\"]", "", unicodedata.normalize("NFKD", label).casefold())
    bare = re.sub(r"(?<=\w)[ _.\-–]+(?=[^\W\d])|(?<=[^\W\d])[ _.\-–]+(?=\d)|[.,;]$", "", bare)
    return tuple(re.sub(r"^0+(?=\d)", "", part) for part in re.findall(r"\d+|\D+", bare))


def check_summaries(
    grid: np.ndarray, label: Callable[[int], str], place: Callable[[int], str], what: str
) -> None:
    """Refuse a row near either end that summarises the others. NaN is no value."""
    binary = _is_binary(grid)  # then a match is too easily one by chance
    for order in (np.arange(len(grid)), np.arange(len(grid))[::-1]):
        rows = grid[order].astype(float)
        for k in range(max(len(rows) - _EDGE, 1), len(rows)):
            word = _SUMMARY.search(label(order[k]))
            apart = _is_word(label(order[k])) and not any(
                _is_word(label(i)) for i in order[:k][:_EDGE]
            )
            found = (
                "summary"
                if word
                else ""
                if binary or k < 2
                else _summarised(rows[:k], rows[k], apart)
            )
            if found:
                named = f" {label(order[k])!r}" * bool(label(order[k]))
                raise InputError(
                    f"the {what}{named} looks like the {found} of others, not like data; remove "
                    f"it, or if it is data, {'rename' if word else 'move'} it",
                    place(order[k]),
                )


def _is_word(label: str) -> bool:
    """As against a code such as S1, 17 or AB."""
    return len(label) > 2 and not any(map(str.isdigit, label))


def _summarised(others: np.ndarray, row: np.ndarray, apart: bool) -> str:
    """Which statistic of the others the row is, if chance would not explain that.

    Less evidence is needed of a row whose label stands `apart` from the others.
    """
    kept = ~np.isnan(row) & ~np.isnan(others).all(axis=0)
    others, row = others[:, kept], row[kept]
    if not len(row) or (np.nanmin(others, axis=0) == np.nanmax(others, axis=0)).all():
        twice = len(row) > 1 and row.any() and (row == np.nansum(others, axis=0)).all()
        return "sum" if twice else ""
    rounding = _rounding(row) + 1e-9 * np.abs(row)
    novel = int((others != row).all(axis=0).sum())
    for name, least, values in _statistics(others):
        misses = np.abs(values - row)
        for k in np.flatnonzero((misses <= rounding).all(axis=1))[:1]:
            close = (row % 1).any() or (misses[k] < 1e-9).all()
            as_near = (np.abs(others - values[k]) <= rounding).sum(axis=0)
            chance = np.prod((as_near + 1) / (len(others) + 1))
            if (close and (apart or (novel and novel + len(row) >= least))) or chance < 1e-7:
                return name
    return ""


def _rounding(row: np.ndarray) -> float:
    """Half a unit in the last decimal that is shown."""
    return 0.5 * 10.0 ** -next((d for d in range(9) if np.allclose(row, row.round(d), 1e-12, 0)), 9)


def _statistics(others: np.ndarray) -> list[tuple[str, int, np.ndarray]]:
    """Each with how much evidence a match needs, and the rows that it could be."""
    with np.errstate(all="ignore"):
        counts = np.cumsum(~np.isnan(others[::-1]), axis=0)
        sums = np.nancumsum(others[::-1], axis=0)  # of the nearest rows, as a subtotal is
        count, mean = counts[-1:], sums[-1:] / counts[-1:]
        squares = np.nansum((others - mean) ** 2, axis=0)
        variances = np.vstack([squares / count, squares / (count - 1)])
        ranked = np.sort(others, axis=0)
        low, high, most = (
            np.take_along_axis(ranked, k, axis=0) for k in ((count - 1) // 2, count // 2, count - 1)
        )
        return [
            ("sum", 4 if len(others) < 20 else 2, sums[-1:]),
            ("mean", 5, mean),
            ("sum", 9, sums[1:]),
            ("mean", 9, sums[1:] / counts[1:]),
            ("spread", 6, np.vstack([variances, variances**0.5, (variances / count) ** 0.5])),
            ("median", 6, (low + high) / 2),
            ("extreme", 6, np.vstack([ranked[:1], most])),
            ("count", 7, count),
        ]
