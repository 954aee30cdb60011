"""How wide TeX sets a formula or a text, in ems of Computer Modern, erring a little wide."""

import re
from collections.abc import Iterator
from functools import lru_cache

_TOKEN = re.compile(
    r"\\(?:begin|end|text\w*|math(?:rm|it)|operatorname)\{[^{}]*\}|\\[A-Za-z]+|\\.|\S"
)
RELATION = re.compile(r"[=<>]|\\(?:le|ge|ne|simeq|approx|sim|in|to|mapsto|mid)")
BINARY = re.compile(r"[-+]|\\(?:times|cdot|bmod)")
_OPERATORS = {r"\sum": 1.45, r"\prod": 1.28, r"\lim": 1.39, r"\int": 1.0}
_SCRIPT = 0.82  # smaller type is relatively wider

_WIDTHS = {
    token: width
    for width, tokens in {
        -0.16: r"\!",
        0.0: r"\mathbf \boldsymbol \mathcal \mathbb \mathsf \bar \hat \tilde \overline \left \right"
        r" \displaystyle \bigr \Bigr \biggr \big",
        0.17: r"\, \bigl",
        0.28: r", ; . ! [ ] | ' \; \mid \lvert \rvert",
        0.35: r"i l \iota \ ",
        0.39: r"( ) t",
        0.45: r"c \epsilon \lfloor \rfloor \lceil \rceil",
        0.5: r"0 1 2 3 4 5 6 7 8 9 / \{ \} b e j o p q r s z g \theta \xi \Bigl",
        0.6: r"a d f h k n u v x y I \lambda \mu \pi \gamma \delta \eta \nu \rho \tau \kappa",
        0.66: r"\alpha \beta \sigma \phi \omega \psi \chi J S",
        0.76: r"w A B L T Z \biggl",
        0.8: r"+ - = < > \le \ge \ne \times \to \simeq \sim C D E F G O P Q R U V Y",
        0.92: r"m H K N X",
        1.1: r"M W \infty \quad \Pr \mapsto",
        1.9: r"\exp \log \min \max \bmod",
        2.0: r"\qquad",
    }.items()
    for token in tokens.split()
}


def text_width(text: str) -> float:
    return sum(
        0.33 if c in " .,;:!'()ijlft" else 0.84 if c.isupper() or c in "mw" else 0.51 for c in text
    )


@lru_cache(maxsize=1 << 14)
def width(latex: str, display: bool = True) -> float:
    return _row(iter(_TOKEN.findall(latex)), 0 if display else 1)[0]


def _row(tokens: Iterator[str], style: int) -> tuple[float, str]:
    """The width up to the end of a group or cell, and the token that ends it.

    The style is 0 in a display, 1 in text and 2 in a script.
    """
    total = script = 0.0
    limits = False
    for token in tokens:
        if token in ("}", "&", "\\\\") or token.startswith(r"\end"):
            return total + script, token
        if token in ("_", "^"):
            extent = _item(next(tokens, ""), tokens, 2) * (_SCRIPT if style < 2 else 0.87) + 0.05
            script = max(script, extent - 1.28 * limits)  # limits stand above and below
        else:
            total += script + _item(token, tokens, style)
            script, limits = 0.0, style == 0 and token in _OPERATORS and token != r"\int"
    return total + script, ""


def _item(token: str, tokens: Iterator[str], style: int) -> float:
    def argument(inner: int) -> float:
        return _item(next(tokens, ""), tokens, inner)

    if token == "{":
        return _row(tokens, style)[0]
    if token in (r"\frac", r"\binom", r"\genfrac"):
        for _ in range(4 if token == r"\genfrac" else 0):
            argument(style)
        widest = max(argument(style + 1), argument(style + 1)) * (_SCRIPT if style else 1)
        return widest + (0.3 if token == r"\frac" else 1.5)
    if token == r"\sqrt":
        return argument(style) + 1.0
    if token.startswith(r"\begin"):
        return _array(tokens) + (1.2 if "cases" in token else 2.0)
    if token.endswith("}"):
        return text_width(token.partition("{")[2][:-1].replace("\\", "")) + 0.17
    if token in _OPERATORS:
        return _OPERATORS[token] + 0.34
    space = 0.56 if RELATION.fullmatch(token) else 0.45 if BINARY.fullmatch(token) else 0.0
    space += 0.17 * (token in (",", ";"))
    return _WIDTHS.get(token, 0.8) + (space if style < 2 else 0.0)


def _array(tokens: Iterator[str]) -> float:
    columns: dict[int, float] = {}
    column, end = 0, "&"
    while end in ("&", "\\\\"):
        cell, end = _row(tokens, 1)
        columns[column] = max(columns.get(column, 0.0), cell)
        column = column + 1 if end == "&" else 0
    return sum(columns.values()) + len(columns) - 1
