"""Figures: `declared` reads one, `charts` computes its numbers, and `drawing` lays it out."""

from derive.emit.document.figures.spot import plot, plotting

__all__ = ["plot", "plotting"]
