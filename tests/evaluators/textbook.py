"""The results that have reference values, with the arguments of those values."""

from functools import cache

from support import ROOT

import derive

STERNBERG = ROOT / "derivations" / "sternberg"
UNIT = "[0, 1]"

_SWITCHING = {
    "parameters": {"lam": "(0, oo)", "q": UNIT, "U": "[0, oo)", "k": "0..oo"},
    "model": {
        "start": {"X": "0"},
        "clocks": {
            "sample": {"rate": "lam", "draw": {"s": "Bernoulli(1 - q)"}, "update": {"X": "s"}}
        },
    },
    "results": {"it": "P(changes(X, 0, U) == k)"},
}
_ROOT = {
    "parameters": {"pi": UNIT, "gamma": "(0, oo)"},
    "results": {
        "it": "(2*pi - 1 - 2*pi*gamma + sqrt((2*pi - 1)^2 + 4*pi*(1 - pi)*gamma^2))"
        "/(2*(2*pi - 1)*(1 - gamma))"
    },
}
_MOMENT = {
    "parameters": {"a": UNIT, "b": UNIT, "p_1": UNIT, "m": "1..oo"},
    "model": {
        "start": {"p": "p_1"},
        "draw": {"x": "Bernoulli(p)"},
        "update": {"p": "b*p if x == 1 else a*p"},
    },
    "results": {"it": "E(p[n]^m)"},
}

# Each reference function: where its result is, and the reference's names for the arguments.
SOURCES = {
    "mean_curve": ("prediction", "mean", "alpha pi v1 n"),
    "summed_curve": ("prediction", "total_responses", "alpha pi v1 N"),
    "asymptote_approx": (_ROOT, "it", "pi gamma"),
    "moment": (_MOMENT, "it", "alpha1 alpha2 p1 m n"),
    "total_errors": ("commuting_operators", "total_errors", "alpha1 alpha2 p1"),
    "trials_before_success": ("single_operator", "trials_before_success", "alpha"),
    "beta_absorption": ("beta_two_barriers", "absorption", "b L"),
    "switch_pmf": (_SWITCHING, "it", "lam q U k"),
    "four_event_asymptote": ("open_four_events", "asymptote", "alpha1 alpha2 pi"),
    "linear_absorption": ("open_absorption", "absorption", "alpha1 alpha2 p"),
}


@cache
def result(name):
    source, asked, _ = SOURCES[name]
    is_file = isinstance(source, str)
    study = derive.load(STERNBERG / f"{source}.toml") if is_file else derive.define(**source)
    return study.workbook.result(asked)
