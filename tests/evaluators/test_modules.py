"""A generated module as a file: it stands alone, is clean, and works with other libraries."""

import importlib.util
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from support import ROOT

import derive
from derive.emit import python

pytestmark = pytest.mark.filterwarnings("error")

LEARNER = {
    "title": "A learner",
    "parameters": {
        "alpha": "[0, 1]",
        "lambda": "(0, 1]",
        "p_1": "[0, 1]",
        "N": "1..oo",
        "k": "0..N",
    },
    "assume": ["p_1 + lambda <= 1.3"],
    "model": {
        "start": {"p": "p_1"},
        "draw": {"y": "Bernoulli(lambda)"},
        "update": {"p": "alpha*p + (1 - alpha)*y"},
    },
    "results": {
        "mean": {"ask": "E(p[n])", "gradient": ["alpha", "p_1"]},
        "explicit": "p[n]",
        "share": "k/N",
        "half": "1/2",
        "step": "recurrence(E(p[n]))",
    },
}


def source_of(tables, target="numpy"):
    workbook = derive.define(**tables).workbook
    results = map(workbook.result, workbook.derivation.results)
    return python.module_source(workbook.derivation, results, target)


def imported(source, path):
    path.write_text(source, "utf-8")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    sys.modules[path.stem] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def assert_clean(path):
    for command in (["check"], ["format", "--check"]):
        options = ["--no-cache", "--config", ROOT / "pyproject.toml", path]
        run = subprocess.run(
            [sys.executable, "-m", "ruff", *command, *options], capture_output=True
        )
        assert run.returncode == 0, run.stdout.decode()


@pytest.fixture(scope="module", params=["numpy", "numba"])
def learner(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("modules") / f"learner_{request.param}.py"
    return imported(source_of(LEARNER, request.param), path)


def mean(alpha, rate, p_1, n):
    return rate - alpha ** (n - 1) * (rate - p_1)


def test_it_is_clean_and_has_one_function_for_each_number(learner):
    assert_clean(learner.__file__)
    assert learner.__all__ == ["explicit", "half", "mean", "mean_gradient", "share"]
    assert "`step` has no function" in learner.__doc__
    assert "alpha^(n - 1)" in learner.mean.__doc__ and "lambda_ in (0, 1]" in learner.mean.__doc__


def test_it_needs_neither_sympy_nor_derive_and_does_not_depend_on_the_hash_seed(tmp_path):
    (tmp_path / "alone.py").write_text(source := source_of(LEARNER))
    use = "import sys; sys.modules.update(sympy=None, derive=None, scipy=None); import alone;"
    use += "assert alone.mean_gradient(1, .5, .25, 3)[0] == -.5"
    subprocess.run([sys.executable, "-c", use], cwd=tmp_path, check=True)
    again = "from evaluators.test_modules import *; print(source_of(LEARNER), end='')"
    run = subprocess.run(
        [sys.executable, "-c", again],
        cwd=ROOT / "tests",
        env={"PYTHONHASHSEED": "7", "PYTHONPATH": str(ROOT)},
        capture_output=True,
    )
    assert run.stdout.decode() == source


@pytest.mark.parametrize("size", [0, 1, 5, 300, 40_000])
def test_arrays_of_any_size_and_layout_broadcast(learner, size):
    alpha, n = np.linspace(0, 1, 2 * size)[::-2, None], np.arange(1, 4, dtype=np.uint8)
    found = learner.mean(alpha, lambda_=0.75, p_1=[0.5], n=n)
    assert found.shape == (size, 3)
    np.testing.assert_allclose(found, mean(alpha, 0.75, 0.5, n), rtol=1e-12)


def test_scalars_of_any_type_give_a_float(learner):
    for alpha in (1, True, 1.0, np.float32(1), np.array(1)):
        assert type(value := learner.mean(alpha, 0.5, 0.25, 3)) is float and value == 0.25
    assert learner.half() == 0.5


def test_a_history_has_trials_on_its_last_axis(learner):
    y = np.random.default_rng(0).integers(0, 2, (40, 6))
    p = [np.full(40, 0.25)]
    for outcome in y.T:
        p.append(0.9 * p[-1] + 0.1 * outcome)
    found = learner.explicit(alpha=0.9, p_1=0.25, y=y[:, None], n=np.arange(1, 8))
    np.testing.assert_allclose(found, np.transpose(p), rtol=1e-12)
    assert learner.explicit(0.9, 0.25, [], 1) == 0.25
    with pytest.raises(ValueError, match="y must have at least n - 1 trials"):
        learner.explicit(0.9, 0.25, y, 8)
    with pytest.raises(ValueError, match="y must be a whole number in 0..1"):
        learner.explicit(0.9, 0.25, [0, 2], 3)


@pytest.mark.parametrize("size", [None, 100, 20_000])
@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("alpha", 1.5, r"alpha must be in \[0, 1\], but is 1.5"),
        ("alpha", np.nan, "alpha must be in"),
        ("lambda_", 0, r"lambda_ must be in \(0, 1\]"),
        ("n", 2.5, "n must be a whole number"),
        ("n", np.inf, "n must be a whole number"),
        ("p_1", 0.9, "lambda_ and p_1 must satisfy"),
        ("p_1", "0.5", "p_1 must be a real number"),
    ],
)
def test_an_argument_outside_its_domain_is_named(learner, size, name, value, message):
    arguments = {"alpha": 0.5, "lambda_": 0.5, "p_1": 0.5, "n": 3}
    arguments[name] = [arguments[name]] * size + [value] if size else value
    with pytest.raises(ValueError, match=message):
        learner.mean(**arguments)


def test_domains_that_depend_on_other_arguments(learner):
    assert learner.mean(0, 0.1 + 0.2, 1, 1) == 1  # their sum exceeds 1.3 only by rounding
    with pytest.raises(ValueError, match="k <= N"):
        learner.share(N=3, k=4)


def test_memory_does_not_grow_with_the_number_of_points(learner):
    alpha, n = np.linspace(0, 1, 5000)[:, None], np.arange(1, 2001)
    learner.mean(alpha[:50], 0.5, 0.25, n)
    tracemalloc.start()
    values = learner.mean(alpha, 0.5, 0.25, n)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - values.nbytes < 4e6


def test_functions_pickle(learner):
    assert pickle.loads(pickle.dumps(learner.mean)) is learner.mean
    loose = derive.define(**LEARNER).ask("mean").function()
    assert pickle.loads(pickle.dumps(loose))(0.5, 0.75, p_1=0.25, n=2) == 0.5


def test_scipy_fits_a_curve_with_the_gradient(learner):
    from scipy.optimize import least_squares

    n = np.arange(1, 30)
    fit = least_squares(
        lambda x: learner.mean(x[0], 0.6, x[1], n) - mean(0.9, 0.6, 0.1, n),
        [0.5, 0.5],
        lambda x: learner.mean_gradient(x[0], 0.6, x[1], n).T,
        bounds=(0, [1, 0.7]),
    )
    assert fit.x == pytest.approx([0.9, 0.1], rel=1e-6)


def test_xarray_and_dask(learner):
    import dask.array
    import xarray

    alpha = xarray.DataArray(np.linspace(0, 1, 90), dims="alpha")
    n = xarray.DataArray(np.arange(1, 50), dims="n")
    for rates in (alpha, alpha.chunk(30)):
        found = xarray.apply_ufunc(
            learner.mean, rates, 0.6, 0.1, n, dask="parallelized", output_dtypes=[float]
        )
        xarray.testing.assert_allclose(found.compute(), mean(alpha, 0.6, 0.1, n), rtol=1e-12)
    blocks = dask.array.map_blocks(
        learner.mean, dask.array.from_array(alpha.data, 30), 0.6, 0.1, 5, dtype=float
    )
    np.testing.assert_allclose(blocks.compute(), mean(alpha.data, 0.6, 0.1, 5), rtol=1e-12)


def test_compiled_code_can_call_it_and_still_gets_the_net():
    import numba

    function = (
        derive.define(parameters={"z": "[0, 1]"}).ask("(exp(z) - 1 - z)/z^2").function("numba")
    )
    assert numba.njit(lambda z: function(z) + function(0))(1.0) == pytest.approx(
        np.e - 1.5, rel=1e-12
    )


@pytest.mark.parametrize("target", ["numpy", "numba"])
def test_no_name_or_text_of_the_user_disturbs_the_code(tmp_path, target):
    text = 'ends """ with \\ and \\N{x} \t 学習 ' * 12 + '"'
    arguments = ["float", "abs", "type", "v1", "v2", "live", "log", "class", "min", "Any"]
    results = [
        "np",
        "math",
        "exp",
        "range",
        "len",
        "ValueError",
        "max",
        "numba",
        "def",
        "value",
        "ArrayLike",
    ]
    formula = f"sum(({' + '.join(arguments)})^j/factorial(j), j, 0, oo)"
    tables = {
        "title": text,
        "source": text,
        "parameters": dict.fromkeys(arguments, {"domain": "[0, 1]", "about": text}),
        "results": {
            name: {"ask": "float^v1" if name != "value" else formula, "about": text}
            for name in results
        },
    }
    module = imported(source_of(tables, target), tmp_path / f"names_{target}.py")
    assert_clean(module.__file__)
    assert module.value(*[0.1] * 10) == pytest.approx(np.e, rel=1e-12)
    assert module.def_(float=0.25, v1=0.5) == pytest.approx(0.5)
    assert module.np(np.full(50, 0.25), 0.5) == pytest.approx(0.5)
    assert '""" with \\ and \\N{x}' in " ".join(module.len.__doc__.split())
    with pytest.raises(ValueError, match="v1 must be"):
        module.ValueError(0.5, 2)
