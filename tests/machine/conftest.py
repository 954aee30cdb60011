import os
import subprocess
import sys

import pytest
from support import ROOT


@pytest.fixture
def python(tmp_path):
    """Runs Python in an empty folder, as on Windows: see `tests/elsewhere`."""
    path = os.pathsep.join(map(str, [ROOT / "tests" / "elsewhere", ROOT / "tests", ROOT]))
    environment = os.environ | {"PYTHONPATH": path, "XDG_CACHE_HOME": str(tmp_path / "cache")}

    def run(*arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, encoding="utf-8", timeout=200, **options
        )

    return run
