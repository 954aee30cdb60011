"""What goes to a worker and what comes back. A build with nothing to derive loads no more."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from derive import limits
from derive.emit.document.blocks import Section


@dataclass(frozen=True)
class Recipe:
    """The options on which a product depends."""

    target: str = "numpy"
    width: float = 345.0  # of a line of text, in points: that of LaTeX's plain article
    seconds: float = limits.SECONDS


@dataclass(frozen=True)
class Product:
    title: str
    has_model: bool
    module: str
    section: Section
    results: int
    complaints: tuple[str, ...]  # the report on each claim whose verdict is not the expected one
    # Each file that was read, from the source's folder, and the digest of the bytes that it had.
    inputs: Mapping[str, str] = field(default_factory=dict)
