"""Polar's probabilistic loops, translated to derivation files as the benchmark runs.

A pass through the loop is a trial, so Polar's E(x) after n passes is E(x[n + 1]). The body is run
on symbols: each random choice becomes a draw, and each variable's last value its update.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

NAME = re.compile(r"(?<![\w.])[a-z_]\w*")
NUMBER = re.compile(r"(?<![\w.])\.(?=\d)")
CONNECTIVES = {"&&": " and ", "||": " or ", "!": " not ", "/=": "!="}
CONSTANTS = {"pi": "Pi", "true": "(0 == 0)", "false": "(0 == 1)"}
# The laws whose name or arguments differ. Polar's second argument of Normal is the variance.
LAWS = {"Normal": "Normal({}, sqrt({}))", "DistExp": "Exponential({})"}
FUNCTIONS = ("Sin", "Cos", "Exp")


def own(name: str) -> str:
    """Apart from `n`, `t` and Python's keywords."""
    return f"v_{name}"


def split(text: str) -> list[str]:
    """At the commas that are not inside brackets."""
    parts, depth = [""], 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts]


@dataclass
class Run:
    """Statements run on symbols. `values` has the text of each variable that has been assigned."""

    prefix: str
    constants: set[str]
    unassigned: str  # the form of the name of a variable that has not
    values: dict[str, str] = field(default_factory=dict)
    draws: dict[str, str] = field(default_factory=dict)
    assumed: list[str] = field(default_factory=list)

    def read(self, name: str) -> str:
        plain = own(name) if name in self.constants else own(self.unassigned.format(name))
        return CONSTANTS.get(name) or self.values.get(name, plain)

    def formula(self, text: str) -> str:
        text = NAME.sub(lambda name: self.read(name[0]), NUMBER.sub("0.", text))
        return "(" + re.sub(r"&&|\|\||!(?!=)|/=", lambda sign: CONNECTIVES[sign[0]], text) + ")"

    def draw(self, law: str) -> str:
        self.draws[name := f"{self.prefix}_{len(self.draws)}"] = law
        return name

    def require(self, text: str, test: str) -> None:
        """Polar takes it for granted that a constant is fit for its place."""
        names = set(NAME.findall(text))
        if names and names <= self.constants:
            self.assumed.append(test.format(self.formula(text)))

    def right_side(self, text: str) -> str:
        if call := re.fullmatch(r"([A-Z]\w*)\s*\((.*)\)", text):
            law, arguments = call[1], split(call[2])
            for argument in arguments if law in ("Bernoulli", "Categorical") else ():
                self.require(argument, "0 <= {0} and {0} <= 1")
            if law == "Categorical":
                self.require(" + ".join(arguments), "{} == 1")
            if law == "Normal":
                self.require(arguments[1], "{} > 0")
            given = list(map(self.formula, arguments))
            if law in FUNCTIONS:
                return f"{law.lower()}{given[0]}"
            return self.draw(
                LAWS[law].format(*given) if law in LAWS else f"{law}({', '.join(given)})"
            )
        parts = [part for part in re.split(r"[{}]", text) if part.strip()]
        options, chances = parts[::2], parts[1::2]
        if not chances:
            return self.formula(text)
        chances = chances[: len(options) - 1]
        chances.append("1 - " + " - ".join(f"({chance})" for chance in chances))
        chosen = self.right_side(f"Categorical({', '.join(chances)})")
        *first, last = map(self.formula, options)
        return f"({''.join(f'{x} if {chosen} == {i} else ' for i, x in enumerate(first))}{last})"

    def block(self, lines: Iterator[str]) -> str:
        """Run up to the line that ends the block, and give that line."""
        for line in lines:
            if re.match(r"(end|else|elif|while)\b", line):
                return line
            if re.match(r"if\b", line):
                self.choice(line, lines)
            else:
                left, right = line.split("=", 1)
                self.values |= dict(zip(split(left), list(map(self.right_side, split(right)))))
        return "end"

    def choice(self, heading: str, lines: Iterator[str]) -> None:
        test, before = self.formula(re.sub(r"^\w+|:$", "", heading)), dict(self.values)
        ending = self.block(lines)
        taken, self.values = self.values, dict(before)
        if ending.startswith("elif"):
            self.choice(ending, lines)
        elif ending.startswith("else"):
            self.block(lines)
        for name in {**taken, **self.values}:
            other = self.read(name)
            value = taken.get(name) or own(self.unassigned.format(name))
            self.values[name] = value if value == other else f"({value} if {test} else {other})"


def statements(program: str) -> list[str]:
    text = re.sub(r"(?s)^\s*types\b.*?\bend\b", "", re.sub(r"#.*", "", program))
    return [line.strip() for line in text.splitlines() if line.strip()]


def assigned(lines: list[str]) -> list[str]:
    targets = (re.match(r"([\w\s,]+)=(?!=)", line) for line in lines)
    return list(dict.fromkeys(name for left in targets if left for name in split(left[1])))


def variables(program: str) -> list[str]:
    """Those that the loop changes."""
    lines = statements(program)
    return assigned(lines[[line.startswith("while") for line in lines].index(True) :])


def translated(program: str) -> str:
    """The derivation file. As in Polar, a variable `x` without a first value starts at `x0`."""
    lines, changing = statements(program), variables(program)
    words = {word for line in lines for word in NAME.findall(line)}
    constants = words - {*assigned(lines), *CONSTANTS, "while", "if", "elif", "else", "end"}
    rest, opening = iter(lines), Run("first", constants, "{}0")
    guard = opening.block(rest)
    fixed = {name: value for name, value in opening.values.items() if name not in changing}
    loop = Run("draw", constants, "{}", fixed)
    if re.fullmatch(r"while\s+true\s*:", guard):
        loop.block(rest)
    else:
        loop.choice(guard, rest)
    start = opening.draws | {own(name): opening.read(name) for name in changing}
    update = {own(name): loop.read(name) for name in changing}
    used = re.findall(
        r"\bv_\w+", " ".join([*start.values(), *loop.draws.values(), *update.values()])
    )
    tables = {
        "parameters": {name: "(-oo, oo)" for name in used if name not in start},
        "model.start": start,
        "model.draw": loop.draws,
        "model.update": update,
    }
    text = [f"assume = {json.dumps(list(dict.fromkeys(opening.assumed + loop.assumed)))}"]
    for heading, table in tables.items():
        text += [f"[{heading}]", *(f"{key} = {json.dumps(value)}" for key, value in table.items())]
    return "\n".join(text) + "\n"
