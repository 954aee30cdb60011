"""The rows of a block that one of its labels names."""

import re
from contextlib import suppress

from derive.errors import InputError
from derive.language.latex.display import carries_on
from derive.language.latex.spelling import typed
from derive.language.latex.syntax import RELATIONS, Row, has, read_atoms
from derive.language.latex.tex import LABEL, Display, expand

_BLOCK = re.compile(r"(\\begin\{[^}]*\}(?:\{(?:\d+|[rclRCL]+)\})?)(.*)(\\end\{[^}]*\})", re.DOTALL)
_BREAK = re.compile(r"\\\\\*?(?:\[\s*[\d.-]+\s*[a-z]{2}\])?|\\(?:begin|end)\b|\\.|[{}]", re.DOTALL)
_DEPTHS = {"{": 1, "}": -1, r"\begin": 1, r"\end": -1}
_LASTING = re.compile(r"\\(global|[gx]def|if(?!f\b))")  # these act beyond their row


def chain_with(label: str, display: Display) -> str:
    """Of a block with several labels, the row with this one, and those that are joined to it."""
    block = _BLOCK.fullmatch(display.text)
    if not block or len(LABEL.findall(display.text)) == 1 or _LASTING.search(display.text):
        return display.text
    chains: list[str] = []
    before: Row | None = None
    for row in _rows(block[2]):
        atoms = _atoms(row, display)
        if before is None or atoms is None:
            # Rows that cannot be read stay together, unless each has its own number.
            starts = re.match(
                r"\s*(\\label\s*\{[^}]*\}\s*)?[^&\s].*&\s*(=|\\[lg]e)", row, re.DOTALL
            )
            joined = bool(chains) and not (starts and LABEL.search(chains[-1]))
        else:
            joined = not (has(before, *RELATIONS) and has(atoms, *RELATIONS))
            joined = joined or carries_on(before, atoms)
        if joined and chains:
            chains[-1] += rf"\\{row}"
            before = None if atoms is None else (*(before or ()), *atoms)
        else:
            chains.append(row)
            before = atoms
    return next(chain for chain in chains if label in LABEL.findall(chain))


def _rows(body: str) -> list[str]:
    rows, start, depth = [], 0, 0
    for found in _BREAK.finditer(body):
        depth += _DEPTHS.get(found[0], 0)
        if found[0].startswith(r"\\") and not depth:
            rows.append(body[start : found.start()])
            start = found.end()
    return [row for row in [*rows, body[start:]] if row.strip()]


def _atoms(row: str, display: Display) -> Row | None:
    with suppress(InputError):
        return read_atoms(typed(expand(row, display.macros)))
    return None
