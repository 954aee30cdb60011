"""Derivation speed beside Polar (probing-lab/polar), on a sample of its programs and on ours.

    python benchmarks/polar.py CHECKOUT --python POLARS_PYTHON [--sample 40] [--seed 0] [--ours]

Each tool gets a new process for each workload, and first solves a trivial program there, so that
imports do not count. The time is the CPU time of the workload after that: for derive, reading the
file, solving, the proof and the oracle, with no worker process to hide any of it.
"""

import argparse
import json
import re
import resource
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

import sympy as sp
from polar_programs import own, translated, variables

GALLERY = Path(__file__).parent.parent / "derivations" / "gallery"
TRIVIAL = "x = 0\nwhile true:\nx = x + 1\nend\n"
PASSES = 9  # after which the two answers are compared

TIMING = """
solve(sys.argv[1], sys.argv[2])
began = time.process_time()
answer = solve(sys.argv[3], sys.argv[4])
print(json.dumps([time.process_time() - began, report(answer)]))
"""
DERIVE = f"""
import json, sys, time
from pathlib import Path
from derive.language.file import read_derivation
from derive.language.source import read_source
from derive.verify.workbook import Workbook

def solve(path, question):
    return Workbook(read_derivation(read_source(Path(path))), None).ask(question)

def report(result):
    assert result.status == "proved"
    return str(result.form)
{TIMING}"""
POLAR = f"""
import contextlib, io, json, sys, time
import polar

def solve(path, goal):
    kept, sys.argv = sys.argv, ["polar.py", path, "--goals", goal]
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        polar.main()
    sys.argv = kept
    return printed.getvalue()

def report(printed):
    return next(line for line in printed.splitlines() if " = " in line).split(" = ")[1]
{TIMING}"""

ONE_RATE = """
parameters = { a = "[0, 1]", b = "[0, 1]", q = "[0, 1]", p_1 = "[0, 1]" }
model.start.p = "p_1"
model.draw = { x = "Bernoulli(p)", y = "Bernoulli(q)" }
model.update.p = "a*p + (1 - a)*y"
"""
TWO_RATES = ONE_RATE.replace("a*p + (1 - a)*y", "a*p + 1 - a if y == 1 else b*p")
COMMUTING = ONE_RATE.replace("a*p + (1 - a)*y", "b*p if x == 1 else a*p")


@dataclass(frozen=True)
class Workload:
    name: str
    file: str
    question: str
    program: str  # the same model for Polar
    goal: str


def written(name: str, file: str, question: str, start: str, body: str, goal: str) -> Workload:
    lines = [*start.split("; "), "while true:", *body.split("; "), "end"]
    return Workload(name, file, question, "\n".join(lines) + "\n", goal)


def gallery(name: str) -> str:
    return (GALLERY / f"{name}.toml").read_text()


one_rate = "y = Bernoulli(q); p = a*p + (1 - a)*y"
two_rates = "y = Bernoulli(q); p = y*(a*p + 1 - a) + (1 - y)*b*p"
two_cues = (
    "b = Bernoulli(q); r = Bernoulli(pz + b*(po - pz)); d = r - va - b*vb; "
    "va = va + aa*d; vb = vb + ab*b*d"
)
WORKLOADS = [
    *(
        written(f"one rate, m={m}", ONE_RATE, f"E(p[n]^{m})", "p = p1", one_rate, f"E(p**{m})")
        for m in (1, 2, 3, 4, 6, 8)
    ),
    *(
        written(f"two rates, m={m}", TWO_RATES, f"E(p[n]^{m})", "p = p1", two_rates, f"E(p**{m})")
        for m in (2, 4, 6)
    ),
    written(
        "variance of responses", ONE_RATE, "Var(sum(x[j], j, 1, n))",
        "p = p1; s = 0", f"x = Bernoulli(p); s = s + x; {one_rate}", "c2(s)",
    ),
    written(
        "all-or-none, variance", gallery("all_or_none"), "errors_variance", "l = 0; s = 0",
        "x = Bernoulli((1 - l)*(1 - g)); s = s + x; u = Bernoulli(c); l = l + (1 - l)*u", "c2(s)",
    ),
    written(
        "pattern model, m=2", gallery("pattern_model"), "E(k[n]^2)", "k = k1",
        "x = Bernoulli(k/m); y = Bernoulli(q); u = Bernoulli(c); k = k + u*(y - x)", "E(k**2)",
    ),
    written(
        "gradient descent, m=4", gallery("gradient_descent"), "fourth_moment", "w = w1",
        "z = Normal(0, v); w = w - eta*(h*w + z)", "E(w**4)",
    ),
    written(
        "three stages, variance", gallery("two_stage"), "Var(sum(x[j], j, 1, n))",
        "f = 1; g = 0; s = 0",
        "x = Bernoulli(f + q*g); s = s + x; u = Bernoulli(a); v = Bernoulli(b); "
        "g = f*u + g*(1 - v); f = f*(1 - u)", "c2(s)",
    ),
    written(
        "Friedman's urn", gallery("friedman_urn"), "white_balls", "w = w1; r = r1",
        "x = Bernoulli(w/(w + r)); w = w + a*x + b*(1 - x); r = r + b*x + a*(1 - x)", "E(w)",
    ),
    *(
        written(f"two cues, m={m}", gallery("rescorla_wagner"), f"E(V_A[n]^{m})",
                 "va = 0; vb = 0", two_cues, f"E(va**{m})")
        for m in (1, 2)
    ),
    written(
        "commuting, mean", COMMUTING, "E(p[n])", "p = p1",
        "x = Bernoulli(p); p = x*b*p + (1 - x)*a*p", "E(p)",
    ),
]  # fmt: skip


@dataclass(frozen=True)
class Timing:
    seconds: float
    formula: str


def sampled(checkout: Path, count: int, seed: int) -> Iterator[Workload]:
    """Programs at random, each with the first or second moment of a variable at random."""
    folders = [checkout / "benchmarks", checkout / "tests" / "benchmarks"]
    found, random = (p for folder in folders for p in folder.rglob("*.prob")), Random(seed)
    paths = sorted(p for p in found if re.search(r"(?m)^\s*while\b", p.read_text("utf-8")))
    for path in random.sample(paths, count):
        program = path.read_text("utf-8")
        name, order = random.choice(variables(program)), random.choice([1, 2])
        goal, question = f"E({name}**{order})", f"E({own(name)}[n + 1]^{order})"
        title = f"{path.relative_to(checkout)} {goal}"
        yield Workload(title, translated(program), question, program, goal)


def timed(command: list[str | Path], limit: int, folder: Path | None = None) -> Timing | None:
    """None after a failure, or past the limit."""

    def capped() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (limit, limit))

    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=capped, cwd=folder)
    return None if done.returncode else Timing(*json.loads(done.stdout.splitlines()[-1]))


def agree(ours: str, theirs: str) -> bool:
    """Whether the formulas have one value at a point, which tests the translation."""

    def value(text: str) -> sp.Expr:
        def number(word: re.Match[str]) -> str:
            share = Random(word[0].removeprefix(own(""))).randrange(100, 300)
            return {"n": str(PASSES), "pi": "pi"}.get(word[0], f"({share}/997)")

        return sp.N(sp.sympify(re.sub(r"(?<![\w.])[a-z_]\w*\b(?!\()", number, text)).doit(), 30)

    a, b = value(ours), value(theirs.split(";")[-1])  # Polar lists the first passes apart
    return bool(a.is_finite and b.is_finite and abs(a - b) <= 1e-9 * abs(b) + 1e-25)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="the folder that holds polar.py")
    parser.add_argument("--python", required=True, help="a Python that has Polar's requirements")
    parser.add_argument("--sample", type=int, default=40, help="how many of Polar's programs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--ours", action="store_true", help="our own workloads instead")
    parser.add_argument("--limit", type=int, default=20, help="CPU seconds for each process")
    options = parser.parse_args()
    works = WORKLOADS if options.ours else sampled(options.checkout, options.sample, options.seed)
    outcomes, ratios = Counter[str](), []
    print("| workload | derive | Polar | solved by |")
    print("|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:

        def saved(name: str, text: str) -> Path:
            (path := Path(folder) / name).write_text(text, "utf-8")
            return path

        derive = [sys.executable, "-c", DERIVE, saved("idle.toml", translated(TRIVIAL))]
        polar = [options.python, "-c", POLAR, saved("idle.prob", TRIVIAL), "E(x)"]
        for work in works:
            asked = [f"E({own('x')}[n])", saved("model.toml", work.file), work.question]
            ours = timed([*derive, *asked], options.limit)
            asked = [saved("model.prob", work.program), work.goal]
            theirs = timed([*polar, *asked], options.limit, options.checkout)
            outcome = "derive alone" if ours else "Polar alone" if theirs else "neither"
            if ours and theirs:
                # Our own workloads name their symbols and count their trials differently.
                same = options.ours or agree(ours.formula, theirs.formula)
                outcome = "both" if same else "both, not shown equal"
                ratios += [theirs.seconds / ours.seconds] * same
            outcomes[outcome] += 1
            cells = [f"{t.seconds:.3f}" if t else "" for t in (ours, theirs)]
            print(f"| {work.name} | {' | '.join(cells)} | {outcome} |", flush=True)
    print("\nSolved by", ", ".join(f"{outcome}: {n}" for outcome, n in outcomes.most_common()))
    mean, median = statistics.geometric_mean(ratios), statistics.median(ratios)
    print(
        f"Polar's time over ours: geometric mean {mean:.1f}, median {median:.1f},"
        f" from {min(ratios):.2f} to {max(ratios):.0f}"
    )


if __name__ == "__main__":
    main()
