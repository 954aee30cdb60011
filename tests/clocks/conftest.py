import pytest
from support import ROOT

import derive


@pytest.fixture(scope="session", params=[1, 2], ids=["model_1", "model_2"])
def sampling(request):
    """A model's number and its file. Each result is derived once for all the tests."""
    path = ROOT / "derivations" / "stimulus_sampling" / f"model_{request.param}.toml"
    return request.param, derive.load(path)
