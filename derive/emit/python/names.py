"""Users' names and text inside generated Python."""

import builtins
import keyword
import re
import textwrap

_KERNEL_WORDS = re.compile(
    r"(v|step)\d+|np|live|Any|exp|expm1|log|log1p|sqrt|floor|erf|erfc|gamma|lgamma"
)


def local_name(name: str) -> str:
    """A symbol's name inside a kernel, where it must not hide anything that the kernel uses."""
    stem = name.rstrip("_")
    taken = keyword.iskeyword(stem) or hasattr(builtins, stem) or _KERNEL_WORDS.fullmatch(stem)
    return name + "_" if taken else name


def paragraph(text: str, indent: str = "", hanging: str = "", width: int = 88) -> str:
    """Text as wrapped lines of a docstring. Nothing in it can end the string."""
    shown = "".join(c if c.isprintable() else " " for c in " ".join(text.split()))
    # A wide character fills two columns, and a backslash or a quote is about to become two.
    crowded = sum(ord(c) > 0x1100 or c in '\\"' for c in shown) > 4
    lines = textwrap.wrap(
        shown,
        width // 2 if crowded else width,
        initial_indent=indent,
        subsequent_indent=indent + hanging,
        break_on_hyphens=False,
    )
    return "\n".join(lines).replace("\\", "\\\\").replace('"', '\\"')


def docstring(text: str) -> str:
    """A user's text, safe to put between triple quotes."""
    return "\n\n".join(paragraph(part) for part in re.split(r"\n\s*\n", text.strip()))


def literal(text: str) -> str:
    """A string constant, in pieces that fit on a line."""
    pieces = re.findall(r".{1,60}(?: |$)|.{1,60}", text, re.DOTALL) or [""]
    return repr(text) if len(pieces) == 1 else f"({' '.join(map(repr, pieces))})"
