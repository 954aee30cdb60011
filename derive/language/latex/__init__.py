"""Reading LaTeX as it is pasted from a paper."""

from derive.language.latex.statement import Statement

__all__ = ["Statement"]
