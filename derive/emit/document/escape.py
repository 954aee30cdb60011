"""A user's text as LaTeX that shows it, in ASCII and with no package."""

import re
import unicodedata

from derive.language.names import GREEK

# Capitals that look Latin, and omicron, have no command of their own.
_LOOKALIKES = {GREEK[greek]: latin for greek, latin in zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo")}
GREEK_LETTERS = {
    name: rf"\mathrm{{{_LOOKALIKES[name]}}}" if name in _LOOKALIKES else f"\\{name}"
    for name in [*GREEK.values(), "varepsilon", "vartheta", "varphi", "varrho", "ell"]
}


def _table(entries: str) -> dict[str, str]:
    return {entry[0]: entry[1:] for entry in entries.split()}


MATH_SIGNS = {letter: GREEK_LETTERS[name] for letter, name in GREEK.items()} | _table(
    r"""<< >> || $\$ \\backslash ~\sim {\{ }\} §\S ¶\P †\dagger ‡\ddagger −- ±\pm ∓\mp ×\times
    ÷\div ·\cdot ⋅\cdot •\bullet ≤\le ≥\ge ≠\ne ≈\approx ≃\simeq ≡\equiv ∼\sim ∝\propto ∞\infty
    →\to ←\leftarrow ↔\leftrightarrow ⇒\Rightarrow ⇔\Leftrightarrow ↦\mapsto ∈\in ∉\notin
    ⊂\subset ∪\cup ∩\cap ∅\emptyset ∀\forall ∃\exists ∂\partial ∇\nabla ∑\sum ∏\prod ∫\int
    √\surd °^\circ ′' ″'' ℓ\ell ℝ\mathbb{R} ℕ\mathbb{N} ℤ\mathbb{Z} ≪\ll ≫\gg ✓\checkmark"""
)
_TEXT_SIGNS = _table(
    r"""#\# %\% &\& _\_ ^\^{} `\`{} [{[} ]{]} *{*} –-- —--- ‐- ‑- ‘` ’' “`` ”'' „,, …\dots{}
    ß\ss{} æ\ae{} Æ\AE{} œ\oe{} Œ\OE{} ø\o{} Ø\O{} ł\l{} Ł\L{} ı\i{} ¡!` ¿?` £\pounds{} ⁄/
    ©\copyright{} ®\textregistered{} €\texteuro{}"""
) | {
    sign: rf"{{\fontencoding{{T1}}\selectfont\{command}}}"
    for sign, command in _table("ðdh ÐDH þth ÞTH đdj ĐDJ «guillemotleft »guillemotright").items()
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c", "`'^~=u.\"rHv")
) | {"\u0323": "d", "\u0326": "c", "\u0327": "c", "\u0328": "k", "\u0331": "b"}
_UNBROKEN = 18  # a longer word may be broken anywhere, since it may not fit a column


def escape(text: str) -> str:
    """A character that TeX's standard fonts lack is shown as its code point."""
    text = re.sub(r"\s+", " ", unicodedata.normalize("NFC", text))
    text = re.sub(r'(^|(?<=[ (\[]))"', "“", text).replace('"', "”")
    return re.sub(r"\S+", lambda word: _word(word[0]), text)


def in_ascii(latex: str) -> str:
    """A printed formula, with the accents of its words as commands."""
    return "".join(c if c.isascii() else _character(c) for c in latex)


def _word(word: str) -> str:
    if len(word) <= _UNBROKEN:
        return "".join(map(_character, word))
    breaks = (rf"\penalty{9000 if c.isalnum() else 100}{{}}" for c in word[:-1])
    return "".join(_character(c) + gap for c, gap in zip(word, [*breaks, ""]))


def _character(character: str) -> str:
    if character in MATH_SIGNS:
        return rf"\ensuremath{{{MATH_SIGNS[character]}}}"
    if character in _TEXT_SIGNS or " " <= character <= "~":
        return _TEXT_SIGNS.get(character, character)
    if unicodedata.category(character) in ("Cf", "Cc"):
        return ""
    parts = unicodedata.normalize("NFKD", character)
    base, rest = parts[0], parts[1:]
    kind = unicodedata.decomposition(character).partition(" ")[0]
    if kind in ("<sub>", "<super>"):
        return rf"\text{kind[1:-1]}script{{{escape(parts)}}}"
    if rest and all(mark in _ACCENTS for mark in rest):
        shown = r"\i" if base == "i" and rest[0] < "\u0320" else _character(base)
        for mark in rest:
            shown = rf"\{_ACCENTS[mark]}{{{shown}}}"
        return rf"{{\fontencoding{{T1}}\selectfont{shown}}}" if "\u0328" in rest else shown
    plain = unicodedata.normalize("NFKC", character)  # `escape` would join a syllable's parts again
    return escape(plain) if plain != character else f"{{[}}U+{ord(character):04X}{{]}}"
