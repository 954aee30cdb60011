"""The LaTeX that this package writes, as the MathML Core that browsers draw.

General converters get too much of it wrong: sized brackets, q-binomials and bold digits.
"""

import re
import unicodedata
from collections import deque
from contextlib import suppress
from html import escape

from derive.emit.document.escape import MATH_SIGNS

_TOKEN = re.compile(
    r"\\(?:begin|end|text(?:rm|it|bf)?|operatorname)\{[^{}]*\}|\\mathrm\{(?:[\w.]|\\_)*\}"
    r"|\\[A-Za-z]+|\\.|(?<![_^])\d+(?:\.\d+)?|\S"
)
_SIGNS = {latex: sign for sign, latex in reversed(MATH_SIGNS.items()) if latex[0] == "\\"} | {
    f"\\{name}": sign
    for sign, name in re.findall(
        r"(\S)(\S+)",
        """σsigma ςvarsigma ϵepsilon εvarepsilon ϕphi φvarphi ϑvartheta ϱvarrho ϖvarpi ∼sim ⋅cdot
        ∣mid |lvert |rvert ⌊lfloor ⌋rfloor ⌈lceil ⌉rceil ⟨langle ⟩rangle …dots …ldots ⋯cdots ′prime
        ⋆star ∗ast ∘circ ≤leq ≥geq ≠neq →rightarrow ⊤top ⊥perp ‖| ## __""",
    )
}
_SPACES = {r"\,": 0.17, r"\:": 0.22, r"\;": 0.28, r"\!": 0.0, r"\quad": 1.0}
_ACCENTS = {"bar": "¯", "overline": "‾", "hat": "^", "tilde": "~", "dot": "˙", "ddot": "¨"}
_ACCENTS |= {"vec": "→", "check": "ˇ", "breve": "˘", "widehat": "^", "widetilde": "~"}
_FONTS = {"mathbf": "BOLD", "boldsymbol": "BOLD", "mathcal": "SCRIPT", "mathbb": "DOUBLE-STRUCK"}
_FONTS |= {"mathfrak": "FRAKTUR", "mathsf": "SANS-SERIF", "mathtt": "MONOSPACE"}
_OPENERS = ("(", "[", r"\{", r"\lvert", r"\lfloor", r"\lceil")
_CLOSERS = (")", "]", r"\}", r"\rvert", r"\rfloor", r"\rceil")
_SIZE = re.compile(r"\\bigg?[lr]?")


def mathml(latex: str, display: bool = False) -> str:
    tokens = deque(_TOKEN.findall(latex))
    style = ' displaystyle="true"' if display else ""
    return f"<math{style}>{_row(tokens)[0]}</math>"


def _row(tokens: deque[str]) -> tuple[str, str]:
    """The markup up to the end of a group or cell, and the token that ends it."""
    items: list[str] = []
    while tokens:
        if tokens[0] in ("}", "&", "\\\\") or tokens[0].startswith(r"\end"):
            return "".join(items), tokens.popleft()
        limits = tokens[0] in (r"\sum", r"\prod", r"\lim")
        base, scripts = _item(tokens), dict[str, str]()
        while tokens and tokens[0] in ("_", "^", "'"):
            sign = tokens.popleft()
            key, script = ("^", "<mo>′</mo>") if sign == "'" else (sign, _item(tokens))
            scripts[key] = scripts.get(key, "") + script
        names = {"_": "under", "^": "over"} if limits else {"_": "sub", "^": "sup"}
        tag = "m" + "".join(names[key] for key in names if key in scripts)
        parts = "".join(f"<mrow>{scripts[key]}</mrow>" for key in names if key in scripts)
        items.append(f"<{tag}>{base}{parts}</{tag}>" if scripts else base)
    return "".join(items), ""


def _item(tokens: deque[str]) -> str:
    token = tokens.popleft() if tokens else ""
    name, _, word = token.lstrip("\\").rstrip("}").partition("{")
    if token == "{":
        return f"<mrow>{_row(tokens)[0]}</mrow>"
    if _SIZE.fullmatch(token):
        return _bracket(tokens.popleft(), "2.4em" if "bigg" in token else "1.2em")
    if token in (*_OPENERS, *_CLOSERS, "/"):
        return _bracket(token, "")
    if token in _SPACES:
        return f'<mspace width="{_SPACES[token]}em"></mspace>'
    if name == "begin":
        return _array(word, tokens)
    if word:
        text = word.replace("\\", "").replace(" ", "\u00a0")
        return f"<mtext>{escape(text)}</mtext>"
    if token in _SIGNS or token[:1] != "\\":
        return _sign(_SIGNS.get(token, token.replace("-", "−")))
    return _command(name, tokens)


def _command(name: str, tokens: deque[str]) -> str:
    if name == "frac":
        return f"<mfrac>{_item(tokens)}{_item(tokens)}</mfrac>"
    if name in ("binom", "genfrac"):
        *_, top, bottom = [_item(tokens) for _ in range(2 if name == "binom" else 6)]
        left, right = "()" if name == "binom" else "[]"
        stack = f'<mfrac linethickness="0">{top}{bottom}</mfrac>'
        return f"<mrow><mo>{left}</mo>{stack}<mo>{right}</mo></mrow>"
    if name == "sqrt":
        return f"<msqrt>{_item(tokens)}</msqrt>"
    if name in _ACCENTS:
        return f'<mover accent="true">{_item(tokens)}<mo>{_ACCENTS[name]}</mo></mover>'
    if name == "underline":
        return f"<munder>{_item(tokens)}<mo>_</mo></munder>"
    if name in _FONTS:
        return re.sub(r"(?<=>)\w+(?=<)", lambda m: _in_font(m[0], _FONTS[name]), _item(tokens))
    if name.startswith(("math", "text")):
        return _item(tokens)
    if name in ("lim", "bmod"):
        return f'<mo lspace="0.17em" rspace="0.17em" movablelimits="true">{name[-3:]}</mo>'
    return f"<mi>{escape(name)}</mi>"  # log, Pr and the like


def _sign(text: str) -> str:
    kind = "mn" if text[:1].isdigit() else "mi" if text.isalpha() or text in "∞#…" else "mo"
    return f"<{kind}>{escape(text)}</{kind}>"


def _bracket(token: str, size: str) -> str:
    """It keeps the size that LaTeX gives it, since its partner may be on another line."""
    form = "prefix" if token in _OPENERS else "postfix"
    sized = f'"true" symmetric="true" minsize="{size}" maxsize="{size}"' if size else '"false"'
    spacing = f'form="{form}" lspace="0" rspace="0"'
    return f"<mo {spacing} stretchy={sized}>{escape(_SIGNS.get(token, token))}</mo>"


def _array(kind: str, tokens: deque[str]) -> str:
    cells, end = "", "&"
    while end in ("&", "\\\\"):
        cell, end = _row(tokens)
        cells += f"<mtd>{cell}</mtd>" + "</mtr><mtr>" * (end == "\\\\")
    left, right = ("{", "") if kind == "cases" else "()"
    table = f'<mtable class="{kind}"><mtr>{cells}</mtr></mtable>'
    return f"<mrow><mo>{left}</mo>{table}<mo>{right}</mo></mrow>"


def _in_font(text: str, font: str) -> str:
    """MathML Core has no fonts but Unicode's mathematical alphabets."""

    def letter(character: str) -> str:
        name = re.sub("LATIN |GREEK |LETTER ", "", unicodedata.name(character))
        for prefix in ("MATHEMATICAL ", ""):
            with suppress(KeyError):
                return unicodedata.lookup(f"{prefix}{font} {name}")
        return character

    return "".join(map(letter, text))
