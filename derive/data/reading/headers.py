"""Which row names the columns, and what the names say."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from derive.data.reading.cells import number
from derive.data.reading.sheets import Sheet, text_of
from derive.language.names import plain

NO_HEADER = "if the table has no header, and a row for each sequence, pass --no-header"
SUBJECT = re.compile(
    r"(anon.?)?(subj?(ect)?|participant|student|user|animal|rat|dog|mouse|name|)"
    r"[ _.]?(id|idx|no|nr|num|number)?"
)

_TITLE_ROWS = 100
_SHORT = 5  # so many values may count upwards by chance
_NUMBERED = re.compile(r"([^\d.,]*\.?)(\d+)(?:[.,]0+)?([^\d.,]*)")

Runs = dict[str, dict[int, int]]


def folded(name: str) -> str:
    return " ".join(plain(name).casefold().split())


def numbered_columns(header: Sequence[str]) -> Runs:
    """The columns that are numbered, as `1, 2` or `x1, x2`: by name, each trial's position."""
    runs: dict[str, list[tuple[int, int]]] = {}
    for position, name in enumerate(header):
        if match := _NUMBERED.fullmatch(name):
            parts = (part.strip(" _.-[]()") for part in (match[1], match[3]))
            stem = folded("_".join(filter(None, parts)))
            runs.setdefault(stem, []).append((int(match[2]), position))

    def counts_trials(stem: str, trials: list[int]) -> bool:
        orderly = trials == sorted(trials) or max(trials) - min(trials) < len(trials)
        return 1 < len(set(trials)) == len(trials) and bool(stem or (orderly and min(trials) < 2))

    return {
        stem: dict(sorted(run))
        for stem, run in runs.items()
        if counts_trials(stem, [trial for trial, _ in run])
    }


def likeliest(sheet: Sheet, wanted: Collection[str]) -> tuple[tuple[int, bool], int]:
    """The first row that holds the most of the names wanted, after how good a header it is."""

    def merit(row: int) -> tuple[int, bool, int]:
        cells = list(map(text_of, sheet.rows[row]))
        named = len(set(map(folded, cells)).intersection(wanted))
        runs = numbered_columns(cells)
        numbered = sum(map(len, runs.values()))
        wide = numbered > len(cells) / 2
        # A row of group names may stand above the numbers; a row of data may hold one more.
        return (
            named,
            wide,
            numbered - ("" in runs) if wide else 0 if named else sum(map(bool, cells)),
        )

    top = max(range(min(len(sheet.rows), _TITLE_ROWS)), key=merit)
    return merit(top)[:2], top


def may_be_data(sheet: Sheet, top: int) -> bool:
    """Whether a row of bare trial numbers could as well be a subject's values."""
    header, body = list(map(text_of, sheet.rows[top])), sheet.rows[top + 1 :]
    run = numbered_columns(header).get("")
    if not run:
        return False
    others = [(cell, body[0][k]) for k, cell in enumerate(header[: len(body[0])])]
    others = [pair for k, pair in enumerate(others) if k not in run.values()]
    if any(SUBJECT.fullmatch(folded(a)) or _shape(a) != _shape(b) for a, b in others):
        return False
    if any(sum(number(cell) is None for cell in row) < len(row) / 2 for row in sheet.rows[:top]):
        return True  # what stands above it is no title
    values = {number(row[k]) for row in body for k in run.values() if k < len(row)}
    known = [value for value in values if value is not None and value == value]
    if not known or not all(value.is_integer() for value in known):
        return False
    counting = sorted(run, key=run.__getitem__) == list(range(min(run), max(run) + 1))
    if max(known) <= 1:
        return max(run) <= 1
    return not counting or (len(run) <= _SHORT and max(run) <= max(known) + 2)


def has_row_names(sheet: Sheet, top: int) -> bool:
    """R writes each row's name first, and no heading for it. But a last column may lack one too."""
    header, body = list(map(text_of, sheet.rows[top])), sheet.rows[top + 1 :]
    if max(map(len, body)) != sheet.widths[top] + 1 or min(map(len, body)) < 2:
        return False
    names, firsts = ([number(row[k]) for row in body] for k in (0, 1))
    if len({text_of(row[0]) for row in body}) < len(body):
        return False
    if sheet.quoted and min(map(len, body)) > len(header) and sheet.delimiter == " ":
        return True
    runs, counting = numbered_columns(header), names == list(range(1, len(body) + 1))
    if any(0 in run.values() for run in runs.values()):
        return counting or set(names) == {None}
    if None in names:
        return False
    return set(firsts) == {None} or (counting and not runs and len(header) > 2)


def _shape(cell: Any) -> tuple[bool, bool]:
    text = text_of(cell)
    return any(map(str.isalpha, text)), any(map(str.isdigit, text))
