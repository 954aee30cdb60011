from pathlib import Path

import pytest
from click.testing import CliRunner

import derive
from derive.cli import main

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def bundled():
    """Loads one of the project's own files, once."""
    loaded = {}

    def load(name):
        if name not in loaded:
            (path,) = (ROOT / "derivations").glob(f"*/{name}.toml")
            loaded[name] = derive.load(path)
        return loaded[name]

    return load


@pytest.fixture(scope="session")
def model():
    """Builds a model of trials from its tables."""

    def build(parameters, start, draw, update=None, **tables):
        own = {"start": start, "draw": draw, "update": update or {}}
        return derive.define(parameters=parameters, model=own, **tables)

    return build


@pytest.fixture(scope="session")
def public():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("it needs the public data, in ../shared/data")
    return folder


@pytest.fixture
def run(monkeypatch):
    """Runs the command from the checkout. A traceback fails the test."""
    monkeypatch.chdir(ROOT)
    return lambda *words: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
