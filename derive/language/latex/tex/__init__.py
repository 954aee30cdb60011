"""As much of TeX as decides what a display prints.

`tokens` reads the text, `commands` holds each command's meaning group by group, `defining` sets
those meanings, and `machine` expands them. `formula` writes one formula out, and `manuscript`
follows a whole document to find its displays. `standard` lists what LaTeX itself provides.

What cannot be followed is never guessed: the commands that it may change become uncertain, and a
formula that uses one is refused.
"""

from derive.language.latex.tex.commands import Macros, overlaid
from derive.language.latex.tex.formula import definitions, expand
from derive.language.latex.tex.manuscript import LABEL, Display, Manuscript, read_manuscript

__all__ = [
    "LABEL",
    "Display",
    "Macros",
    "Manuscript",
    "definitions",
    "expand",
    "overlaid",
    "read_manuscript",
]
