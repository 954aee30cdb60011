import pytest

import derive

UNIT, RATE, POSITIVE = "[0, 1]", "[0, 1)", "(0, oo)"
RESPONSE = {"x": "Bernoulli(p)"}
PREDICTION = {"x": "Bernoulli(p)", "y": "Bernoulli(pi)"}
RATES = {"a": RATE, "b": RATE, "p_1": UNIT}
ODDS = {"p": "v/(1 + v)"}
LOGIT = {"p": "1/(1 + exp(-L))"}


def model(parameters, start, draw, update, define=None):
    tables = {"start": start, "draw": draw, "update": update}
    return {"parameters": parameters, "define": define or {}, "model": tables}


def linear(update, draw=RESPONSE, **parameters):
    return model({**RATES, "pi": UNIT, **parameters}, {"p": "p_1"}, draw, {"p": update})


def beta(update, draw=RESPONSE, **parameters):
    return model({**parameters, "v_1": POSITIVE}, {"v": "v_1"}, draw, {"v": update}, ODDS)


FOUR_EVENTS = "p + (1 - (a if x == y else b))*(y - p)"
MODELS = {
    "four_events": linear(FOUR_EVENTS, PREDICTION),
    "closed_four_events": linear(FOUR_EVENTS, PREDICTION, a=UNIT, b=UNIT),
    "two_barriers": linear("a*p + 1 - a if x == 1 else b*p"),
    "secondary": linear("p + (1 - (a if x == y else b))*(x - p)", PREDICTION),
    "four_rates": linear(
        "p + (1 - ((a if x == 1 else b) if y == 1 else (c if x == 1 else d)))*(y - p)",
        PREDICTION,
        c=RATE,
        d=RATE,
    ),
    "commuting": linear("b*p if x == 1 else a*p"),
    "flipping": linear("a*(1 - p) if x == 1 else 1 - b*p"),
    "beta": beta("b*v if x == 1 else a*v", a="(0, 1)", b="(0, 1]"),
    "symmetric_beta": beta("b*v if x == 1 else v/b", b="(1, oo)"),
    "beta_prediction": beta("b*v if y == 1 else v/b", PREDICTION, b="(1, oo)", pi=UNIT),
    "luce": beta("v*(a if x == y else b)^(2*y - 1)", PREDICTION, a="[1, oo)", b="[1, oo)", pi=UNIT),
    "beta_in_p": linear("b*p/(1 - p + b*p) if x == 1 else p/(p + b*(1 - p))", b="(1, oo)"),
    "logit": model(
        {"a": POSITIVE, "b": POSITIVE, "L_1": "(-oo, oo)"},
        {"L": "L_1"},
        RESPONSE,
        {"L": "L + a if x == 1 else L - b"},
        LOGIT,
    ),
    "urn": model(
        {"r": POSITIVE, "a": POSITIVE, "b": POSITIVE, "w_1": "[0, oo)"},
        {"w": "w_1"},
        RESPONSE,
        {"w": "w + b if x == 1 else w + a"},
        {"p": "r/(r + w)"},
    ),
    "two_colours": model(
        {"a": POSITIVE, "b": POSITIVE, "pi": UNIT},
        {"R": "1", "W": "2"},
        PREDICTION,
        {"R": "R + a*y", "W": "W + b*(1 - y)"},
        {"p": "R/(R + W)"},
    ),
    "softmax": model(
        {"a": "(0, 1)", "k": POSITIVE, "pi": "(0, 1)"},
        {"V": "0"},
        PREDICTION,
        {"V": "V + a*x*(2*y - 1 - V)"},
        {"p": "expit(k*V)"},
    ),
    "schedule": model(
        RATES,
        {"p": "p_1", "s": "1"},
        {"x": "Bernoulli(p)", "y": "Bernoulli(0.9 if s == 1 else 0.3)"},
        {"p": FOUR_EVENTS, "s": "y"},
    ),
    "two_arms": model(
        {"a": "(0, 1)", "k": POSITIVE},
        {"A": "0", "B": "0"},
        {"x": "Bernoulli(expit(k*(A - B)))", "y": "Bernoulli(0.8 if x == 1 else 0.3)"},
        {"A": "A + a*x*(y - A)", "B": "B + a*(1 - x)*(y - B)"},
    ),
}


@pytest.fixture(scope="session")
def studies():
    return {name: derive.define(**tables) for name, tables in MODELS.items()}
