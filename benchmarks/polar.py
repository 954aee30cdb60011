"""Derivation speed, beside Polar (probing-lab/polar) when given a command that runs it.

    python benchmarks/polar.py [--polar "python /path/to/polar.py"]

Times are CPU seconds. "Solving" is load, ask, proof and oracle in a warm process with nothing
cached; for Polar it is the whole process less one that solves a trivial program.
"""

import argparse
import json
import resource
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from sympy.core.cache import clear_cache

import derive

GALLERY = Path(__file__).parent.parent / "derivations" / "gallery"
LIMIT = 60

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
    start: str  # the same model for Polar
    body: str
    goal: str

    @property
    def program(self) -> str:
        lines = [*self.start.split("; "), "while true:", *self.body.split("; "), "end"]
        return "\n".join(lines) + "\n"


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
        Workload(f"one rate, m={m}", ONE_RATE, f"E(p[n]^{m})", "p = p1", one_rate, f"E(p**{m})")
        for m in (1, 2, 3, 4, 6, 8)
    ),
    *(
        Workload(f"two rates, m={m}", TWO_RATES, f"E(p[n]^{m})", "p = p1", two_rates, f"E(p**{m})")
        for m in (2, 4, 6)
    ),
    Workload(
        "variance of responses", ONE_RATE, "Var(sum(x[j], j, 1, n))",
        "p = p1; s = 0", f"x = Bernoulli(p); s = s + x; {one_rate}", "c2(s)",
    ),
    Workload(
        "all-or-none, variance", gallery("all_or_none"), "errors_variance", "l = 0; s = 0",
        "x = Bernoulli((1 - l)*(1 - g)); s = s + x; u = Bernoulli(c); l = l + (1 - l)*u", "c2(s)",
    ),
    Workload(
        "pattern model, m=2", gallery("pattern_model"), "E(k[n]^2)", "k = k1",
        "x = Bernoulli(k/m); y = Bernoulli(q); u = Bernoulli(c); k = k + u*(y - x)", "E(k**2)",
    ),
    Workload(
        "gradient descent, m=4", gallery("gradient_descent"), "fourth_moment", "w = w1",
        "z = Normal(0, v); w = w - eta*(h*w + z)", "E(w**4)",
    ),
    Workload(
        "three stages, variance", gallery("two_stage"), "Var(sum(x[j], j, 1, n))",
        "f = 1; g = 0; s = 0",
        "x = Bernoulli(f + q*g); s = s + x; u = Bernoulli(a); v = Bernoulli(b); "
        "g = f*u + g*(1 - v); f = f*(1 - u)", "c2(s)",
    ),
    Workload(
        "Friedman's urn", gallery("friedman_urn"), "white_balls", "w = w1; r = r1",
        "x = Bernoulli(w/(w + r)); w = w + a*x + b*(1 - x); r = r + b*x + a*(1 - x)", "E(w)",
    ),
    *(
        Workload(f"two cues, m={m}", gallery("rescorla_wagner"), f"E(V_A[n]^{m})",
                 "va = 0; vb = 0", two_cues, f"E(va**{m})")
        for m in (1, 2)
    ),
    Workload(
        "commuting, mean", COMMUTING, "E(p[n])", "p = p1",
        "x = Bernoulli(p); p = x*b*p + (1 - x)*a*p", "E(p)",
    ),
]  # fmt: skip


def process(command: list[str]) -> tuple[float, str | None]:
    """CPU seconds, and the output, which is None after a failure or past the limit."""

    def spent() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def capped() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (LIMIT, LIMIT))

    before = spent()
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=capped)
    return spent() - before, None if done.returncode else done.stdout


def solving(path: Path, question: str) -> float:
    clear_cache()
    began = time.process_time()
    status = derive.load(path).ask(question).status
    assert status == "proved", status
    return time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--polar", type=shlex.split, help="the command that runs Polar")
    polar = parser.parse_args().polar
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder) / "model.toml", Path(folder) / "model.prob"
        theirs.write_text("x = 0\nwhile true:\nx = x + 1\nend\n")
        idle = polar and min(process([*polar, str(theirs), "--goals", "E(x)"])[0] for _ in range(3))
        print("| workload | solving | process | Polar solving | Polar process | ratios |")
        print("|---|---|---|---|---|---|")
        ratios = []
        for work in WORKLOADS:
            ours.write_text(work.file)
            theirs.write_text(work.program)
            inside = statistics.median(solving(ours, work.question) for _ in range(5))
            command = [sys.executable, "-m", "derive", "ask", str(ours), work.question, "--json"]
            whole, output = min(process(command) for _ in range(3))
            assert output and json.loads(output)["status"] == "proved"
            cells = ["", "", ""]
            if polar:
                peer, output = process([*polar, str(theirs), "--goals", work.goal])
                cells[1] = f"over {LIMIT}" if peer > LIMIT - 1 else "fails"
                if output:
                    ratios.append(((peer - idle) / inside, peer / whole))
                    cells = [
                        f"{peer - idle:.2f}",
                        f"{peer:.1f}",
                        "{:.0f}, {:.1f}".format(*ratios[-1]),
                    ]
            print(f"| {work.name} | {inside:.3f} | {whole:.2f} | {' | '.join(cells)} |", flush=True)
    if ratios:
        print(f"\nSolving, geometric mean: {statistics.geometric_mean(r[0] for r in ratios):.0f}")
        print(f"Whole process, worst row: {min(r[1] for r in ratios):.1f}")


if __name__ == "__main__":
    main()
