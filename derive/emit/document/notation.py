"""How a name is printed: in the user's own notation, once checked, or else by its spelling."""

import re
from collections.abc import Mapping
from functools import lru_cache

from derive.emit.document.escape import GREEK_LETTERS, MATH_SIGNS
from derive.errors import InputError
from derive.language.scope import Scope

TOKEN = re.compile(r"\\[A-Za-z]+|\\.|\S")

_FONTS = r"math(?:rm|it|bf|sf|tt|cal|bb|frak)|boldsymbol"
_WORDS = r"text(?:rm|it|bf)?|operatorname"
_ACCENTS = r"bar|(?:wide)?(?:hat|tilde)|d?dot|vec|check|breve|overline|underline|sqrt"
_TAKES_ARGUMENT = re.compile(rf"\\(?:{_FONTS}|{_WORDS}|{_ACCENTS}|frac)")
_SIGN = re.compile(
    r"[-()\[\],.;:+*/=!?']|\\(?:[,;!:|#_]|varpi|varsigma|prime|star|ast|circ|mid|[lgn]eq|top|perp"
    r"|rightarrow|[lr]angle|[lc]?dots|max|min|log|ln|exp|lim|Pr)"
)
_LETTERS = {*GREEK_LETTERS.values(), *MATH_SIGNS.values()}
_SYNONYMS = {r"\bm": r"\boldsymbol", r"\mbox": r"\text", r"\left": "", r"\right": ""}


def symbol(name: str, scope: Scope) -> str:
    known = scope.declarations.get(name)
    if known and known.latex:
        return checked(known.latex)
    twin = re.sub(r"(?<=[A-Za-z])(\d+)$", r"_\1", name)  # `alpha1` is printed like `alpha_1`
    return _spelled(name if twin in scope.declarations else twin)


def upright(name: str) -> str:
    """A word inside a formula."""
    word = re.sub(r"[^\w.,/()\[\]]", "", name).replace("_", r"\_")
    return rf"\mathrm{{{word}}}" if word.isascii() else rf"\text{{{word}}}"


def _spelled(name: str) -> str:
    numbered = re.fullmatch(r"([A-Za-z]{2,})_(\d+)", name)
    if numbered and numbered[1] not in GREEK_LETTERS:
        return f"{upright(numbered[1])}_{group(numbered[2])}"
    head, *tail = [part for part in name.split("_") if part] or ["x"]
    if not name.isidentifier() or not (head in GREEK_LETTERS or re.fullmatch("[A-Za-z]", head)):
        return upright(name)
    shown, indices, primes = GREEK_LETTERS.get(head, head), [], ""
    for part in tail:
        if part == "prime":
            primes += "'"
        elif part in ("bar", "hat", "tilde"):
            shown = rf"\{part}{{{shown}}}"
        else:
            plain = part.isascii() and (len(part) == 1 or part.isdigit())
            indices.append(part if plain else GREEK_LETTERS.get(part) or upright(part))
    return shown + primes + (f"_{group(','.join(indices))}" if indices else "")


def group(latex: str) -> str:
    """As the argument of `_` or `^`."""
    return latex if len(latex) == 1 else f"{{{latex}}}"


@lru_cache(maxsize=1024)
def checked(written: str) -> str:
    """The user's notation, rebuilt from its tokens. Only what can name a quantity is allowed."""
    spelled = "".join(
        f"{MATH_SIGNS[c]} " if c in MATH_SIGNS and not c.isascii() else c
        for c in written.strip().strip("$")
    )
    spelled = re.sub(
        r"(?<=\w) +(?=\w)(?=[\w ]*\})", "~", re.sub(r"(\\[A-Za-z]+) +", "\\1\n", spelled)
    )
    tokens = [t for token in TOKEN.findall(spelled) if (t := _SYNONYMS.get(token, token))][::-1]

    def refuse(cause: str) -> InputError:
        return InputError(f"the notation {written} cannot be printed: {cause}")

    def sequence(words: bool) -> str:
        text, scripts = "", ""
        while tokens and tokens[-1] != "}":
            if tokens[-1] in ("_", "^") and not words:
                if (sign := tokens.pop()) in scripts:
                    raise refuse(f"it has {sign} twice on one symbol")
                text, scripts = f"{text}{sign}{group(argument(words))}", scripts + sign
            elif tokens[-1] == "'":
                if "^" in scripts:
                    raise refuse("a prime follows a superscript")
                text += tokens.pop()
            else:
                new = f"{{{argument(words)}}}" if tokens[-1] == "{" else item(words)
                gap = " " if re.search(r"\\[A-Za-z]+$", text) and new[:1].isalpha() else ""
                text, scripts = text + gap + new, ""
        return text

    def argument(words: bool) -> str:
        if not tokens or tokens[-1] != "{":
            return item(words)
        tokens.pop()
        inner = sequence(words)
        if not tokens:
            raise refuse("a brace is never closed")
        tokens.pop()
        return inner

    def item(words: bool) -> str:
        if not tokens:
            raise refuse("it ends too early")
        token = tokens.pop()
        if token == "~":
            return " " if words else ""
        sign = token in tuple("-.,()") if words else token in _LETTERS or _SIGN.fullmatch(token)
        if sign or (token.isascii() and token.isalnum()):
            return token
        if _TAKES_ARGUMENT.fullmatch(token) and not words:
            inner, count = bool(re.fullmatch(_WORDS, token[1:])), 1 + (token == r"\frac")
            return token + "".join(f"{{{argument(inner)}}}" for _ in range(count))
        raise refuse(f"{token} is not allowed there; use letters, accents, fonts and scripts")

    if len(tokens) > 200:
        raise refuse("it is too long")
    result = sequence(False)
    if tokens:
        raise refuse("a brace is never opened")
    return re.sub(r"^(E|Var|Cov)(?=[(\[])", r"\\operatorname{\1}", result)


def subscripted(latex: str, index: str) -> str:
    """`v_A` at n is `v_{A,n}`."""
    found = re.fullmatch(r"([^_]*)_(?:(\w)|\{((?:[^{}]|\{[^{}]*\})*)\})", latex)
    if found:
        return f"{found[1]}_{{{found[2] or found[3]},{index}}}"
    return f"{{{latex}}}_{group(index)}" if "_" in latex else f"{latex}_{group(index)}"


def filled(template: str, values: Mapping[str, str]) -> tuple[str, set[str]]:
    """Put values in the slots of a symbol such as `V_{m,n}`. Also gives the slots it has."""
    slots = "|".join(map(re.escape, sorted(values, key=len, reverse=True))) or "(?!)"
    used = set()

    def put(found: re.Match[str]) -> str:
        if not found[1] or found.start() == 0:
            return found[0]
        used.add(found[1])
        value = values[found[1]]
        before, after = template[found.start() - 1], template[found.end() :][:1]
        if before in "_^":
            return group(value)
        alone = before in "{(,;[" and after in "}),;]"
        return value if alone or value == found[1] or value.isalnum() else f"({value})"

    pattern = rf"\\(?:{_FONTS}|{_WORDS})\{{[^{{}}]*\}}|({slots})(?![_'])|\\[A-Za-z]+"
    return re.sub(pattern, put, template), used
