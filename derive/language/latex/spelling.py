"""A formula's text before it is parsed: pasted characters as commands, and remarks taken out."""

import re
import unicodedata
from itertools import groupby

from derive.errors import InputError
from derive.language.names import GREEK

_PASTED = str.maketrans(
    {
        **dict.fromkeys("−–‐‑", "-"),
        **dict.fromkeys("×·⋅∗", "*"),
        **dict.fromkeys("′’", "'"),
        **dict.fromkeys("\u200b\ufeff\u2060", ""),
        **{"≤": "<=", "≥": ">=", "≠": r"\ne ", "∣": "|", "∞": r"\infty ", "→": r"\to "},
        **{"≈": r"\approx ", "≃": r"\simeq ", "∑": r"\sum ", "∏": r"\prod ", "≐": r"\doteq "},
        **{letter: f"\\{name} " for letter, name in GREEK.items()},
    }
)
_BRACED = r"\{(?:[^{}]|\{[^{}]*\})*\}"
_SPACER = r"(?:(?<!\\)\\[ ;:]|~|\\enspace\b)\s*"
# A reason in the margin, as in `&& \text{by symmetry}`.
_REASON = (
    r"(&\s*&|\\q?quad)\s*\\text\s*(?=\{\s*\(?(?i:by|since|because|using|from)\b)"
    rf"{_BRACED}(?=\s*($|\\\\|\\(end|label|tag|nonumber|notag)))"
)
_REMARK = re.compile(rf"{_REASON}|\\(tag\*?|(short)?intertext)\s*{_BRACED}")
_CONDITIONAL = re.compile(
    r"(?i)\b(if|when(ever)?|provided|unless|assuming|suppos\w+|for( all| every| any)?)\b"
    r"[^$]{0,12}\$[^$]*([<>=]|\\([lgn]eq?|in)\b)"
)
_REWRITES = {
    _REMARK.pattern: "",
    r"\\\\\*?\[\s*[\d.-]+\s*[a-z]{2}\]": r"\\\\",
    r"(?<!\\)\.( ?\.)+": r"\\dots ",
    r"\\not\s*=": r"\\ne ",
    r"(?<=[^\s!])!=": "! =",  # as TeX prints it
    r"(?<=\d)\{,\}(?=\d{3}(?!\d))": "",
    r"\{\s*\\(rm|sf|bf)\b\s*([A-Za-z]+|\{[A-Za-z]+\})\s*\}": r"{\\math\1{\2}}",
    rf"\\hspace\*?\{{(?!-|\.|0|\d(pt|mu))[^{{}}]*\}}|\\hfill\b|(?:{_SPACER}){{2,}}": r"\\quad ",
}
_REFUSED = {
    r"=\s*\d+\(\d+\)\w": r"this could be a product or a list with its step; write \cdot or \dots",
    r"\s!=": r"this could be a factorial or an inequality; write \ne, or no space before the !",
    r"\d\{,\}\d|\d,0\d\d": "a comma inside a number is not read; write 1000 or 0.5",
    r"(?<![\^_])\d[eE][-+]?\d": r"this could be a power of ten or a product; write \times 10^{...}",
}


def typed(text: str) -> str:
    """With mathematics moved out of `\\text{... $x$ ...}` too."""
    if any(_CONDITIONAL.search(remark[0]) for remark in _REMARK.finditer(text)):
        raise InputError("a remark seems to state a condition; put that into `given` instead")
    text = "".join(_scripted(mark, "".join(run)) for mark, run in groupby(text, _script_mark))
    text = unicodedata.normalize("NFKC", text).translate(_PASTED)
    for pattern, replacement in _REWRITES.items():
        text = re.sub(pattern, replacement, text)
    for pattern, cause in _REFUSED.items():
        if found := re.search(pattern, text):
            raise InputError(f"{cause} (character {found.start() + 1}, at `{found[0].strip()}`)")

    def split(found: re.Match[str]) -> str:
        pieces = re.split(r"(\$[^$]*\$|[()])", found[1])
        return "".join(p if i % 2 else rf"\text{{{p}}}" for i, p in enumerate(pieces) if p)

    text = re.sub(r"\\(?:(?:eq|auto|[cC])?ref|cite[pt]?)\s*\{[^{}]*\}", r"$\\ref $", text)
    return re.sub(r"\\(?:text|mbox)\s*\{((?:[^{}$]|\$[^$]*\$)*)\}", split, text)


def _script_mark(character: str) -> str:
    kind = unicodedata.decomposition(character).partition(" ")[0]
    return {"<sub>": "_", "<super>": "^"}.get(kind, "")


def _scripted(mark: str, run: str) -> str:
    return mark + "{" + run.replace("ᵀ", r"\top ") + "}" if mark else run
