"""One spelling for each name and sign, however it was typed or pasted."""

import keyword
import re
import unicodedata

from derive.errors import InputError

GREEK = {
    chr(code): name.capitalize() if "CAPITAL" in words else name
    for code in [*range(0x391, 0x3A2), *range(0x3A3, 0x3AA), *range(0x3B1, 0x3CA)]
    for words in [unicodedata.name(chr(code)).split()]
    for name in [words[-1].lower().replace("lamda", "lambda")]
}
KEYWORDS = frozenset({"and", "or", "not", "if", "else", "where", "oo"})

_SIGNS = str.maketrans(
    {
        **dict.fromkeys("−–‐‑", "-"),
        **dict.fromkeys("×·⋅∗", "*"),
        **dict.fromkeys("′’", "'"),
        **dict.fromkeys("≈≃", "~="),
        **dict.fromkeys("\u200b\ufeff\u2060", ""),
        **{"≤": "<=", "≥": ">=", "≠": "!=", "∞": "oo", "÷": "/", "∣": "|", "⁄": "/"},
        **GREEK,
    }
)
_SUBSCRIPT = re.compile("_?([₀-₉ₐ-ₜᵢⱼ]+)")
_SUPERSCRIPT = re.compile("[⁰¹²³⁴-⁹⁺⁻ⁿⁱ]+")
_PRIMED = re.compile(r"([A-Za-z][A-Za-z0-9]*)('+)(_\w+)?")
_NAME = re.compile(r"[^\W\d_]\w*")


def plain(text: str) -> str:
    """Pasted text as it would be typed: `α₁² − β′` is `alpha_1^(2) - beta_prime`."""
    text = _SUPERSCRIPT.sub(r"^(\g<0>)", _SUBSCRIPT.sub(r"_\1", text))
    text = unicodedata.normalize("NFKC", text).translate(_SIGNS)
    text = re.sub(r"(_[A-Za-z0-9]+)('+)", r"\2\1", text)
    return _PRIMED.sub(lambda m: m[1] + (m[3] or "") + "_prime" * len(m[2]), text)


def canonical(name: str) -> str:
    """The one spelling of a name that is being declared."""
    spelled = plain(name).strip()
    if not _NAME.fullmatch(spelled) or not spelled.isidentifier():
        raise InputError(f"{name!r} is not a name: use letters, digits and _, with a letter first")
    if spelled in KEYWORDS:
        raise InputError(f"{name!r} is a word of the language, so it cannot be declared")
    return spelled


def python_name(name: str) -> str:
    """The name as a Python argument: `lambda_` for `lambda`."""
    return name + "_" if keyword.iskeyword(name) else name


def from_python(name: str) -> str:
    """The declared name of an argument, in any spelling: `lambda` for `lambda_` or `λ`."""
    return name[:-1] if name.endswith("_") and keyword.iskeyword(name[:-1]) else canonical(name)
