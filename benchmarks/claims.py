"""Sets `derive check` beside SymPy's `simplify` and `equals`, on the same pairs of formulas.

Each true claim of the test corpus that needs no model is also made false in two ways. SymPy is
told which symbols are positive or whole, and may first do the sums, products and limits.
"""

import statistics
import time
import tomllib
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import sympy as sp
from sympy.core.cache import clear_cache

from derive import limits
from derive.algebra.nodes import LimitOf
from derive.errors import TimeLimit
from derive.language.file import read_derivation
from derive.language.plain import parse_chain
from derive.language.source import Source
from derive.verify.claims import check_file
from derive.verify.workbook import Workbook

CORPUS = Path(__file__).parent.parent / "tests" / "claims" / "true"
SECONDS = 10
VARIANTS = {"true": "", "off by 1e-40": " + 1e-40", "true to n = 20": " + binomial(n - 1, 20)"}
ASSUMED = {
    **{sp.Symbol(name): sp.Symbol(name, positive=True) for name in "abu"},
    **{sp.Symbol(name): sp.Symbol(name, positive=True, integer=True) for name in "mn"},
    sp.Symbol("g"): sp.Symbol("g", real=True),
}


def checked(file: dict[str, Any], says: str) -> str:
    workbook = Workbook(read_derivation(Source(file | {"claims": [{"says": says}]})), SECONDS)
    return check_file(workbook, suggest=False)[0].outcome.value


def sides(file: dict[str, Any], says: str) -> list[sp.Expr]:
    chain = parse_chain(says, read_derivation(Source(file)).scope)
    return [side.xreplace(ASSUMED).replace(LimitOf, sp.Limit).doit() for side in chain.sides]


def simplified(file: dict[str, Any], says: str) -> str:
    left, right = sides(file, says)
    gap = sp.simplify(left - right)
    return "zero" if gap == 0 else "not zero" if gap.is_number else "open"


def compared(file: dict[str, Any], says: str) -> str:
    left, right = sides(file, says)
    return {True: "equal", False: "unequal", None: "open"}[left.equals(right)]


def timed(work: Callable[[], str]) -> tuple[str, float]:
    clear_cache()
    began = time.process_time()
    try:
        with limits.time_limit(SECONDS):
            answer = work()
    except TimeLimit:
        answer = "too slow"
    except (ArithmeticError, AttributeError, NotImplementedError, TypeError, ValueError):
        answer = "error"
    return answer, time.process_time() - began


def row(name: str, tool: Callable[..., str], file: dict[str, Any], added: str = "") -> None:
    runs = [timed(partial(tool, file, claim["says"] + added)) for claim in file["claims"]]
    counts = ", ".join(f"{n} {answer}" for answer, n in Counter(a for a, _ in runs).most_common())
    times = [seconds for _, seconds in runs]
    print(
        f"  {name:<16}{statistics.median(times):7.3f}{max(times):7.2f}{sum(times):7.2f}  {counts}"
    )


def main() -> None:
    files = {path.stem: tomllib.loads(path.read_text()) for path in sorted(CORPUS.glob("*.toml"))}
    tools = {"derive": checked, "simplify": simplified, "equals": compared}
    for tool in tools.values():
        tool(files["algebra"], "a*(a + 1) == a^2 + a")  # imports are not timed
    print(f"{'seconds of CPU':<18} median   most    all")
    for variant, added in VARIANTS.items():
        print(variant)
        for name, tool in tools.items():
            row(name, tool, files["algebra"], added)
    print("true claims about a model, each derived afresh")
    for name in sorted(files.keys() - {"algebra"}):
        row(name, checked, files[name])


if __name__ == "__main__":
    main()
