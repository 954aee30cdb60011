import pytest
from support import LINEAR

import derive


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"draw": {"x": "Bernoulli(p)", "y": "Bernoulli(3/2)"}}, "3/2 <= 1"),
        ({"draw": {"x": "Categorical(1/2, 1/3)", "y": "Bernoulli(q)"}}, "sum to 5/6"),
        ({"update": {"p": "a*p + y"}}, r"p <= 1.*on trial 2 with p = "),
        ({"update": {"p": "p - 1/40"}}, "p >= 0"),
        ({"start": {"p": "Normal(0, 1)"}}, r"Bernoulli\(p\) is not valid"),
    ],
)
def test_a_model_that_is_none_is_refused(change, message):
    with pytest.raises(derive.InputError, match=message):
        derive.define(**LINEAR | change)


def test_an_assumption_makes_a_model_valid():
    tables = LINEAR | {"update": {"p": "a*p + q*x"}}
    with pytest.raises(derive.InputError, match="assume"):
        derive.define(**tables)
    assert derive.define(**tables, assume=["a + q <= 1"]).ask("E(p[n])").conditions == []


def test_validity_that_is_not_settled_is_a_condition():
    tables = LINEAR | {"start": {"p": 0}, "update": {"p": "p + y/1000"}}
    assert derive.define(**tables).ask("E(p[n])").conditions == ["p[n] <= 1"]


def test_a_negative_rate_is_refused():
    clocks = {"fall": {"rate": "3 - k", "update": {"k": "k + 2"}}}
    with pytest.raises(derive.InputError, match="rate of fall"):
        derive.define(start={"k": 0}, clocks=clocks)
