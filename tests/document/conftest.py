from pathlib import Path

import pytest

from derive.build.driver import Options, build
from derive.build.layout import documents
from derive.build.records import Recipe


@pytest.fixture(scope="package")
def showcase(tmp_path_factory):
    """The output of building showcase.toml at a width, as a folder; each is built once."""
    root = tmp_path_factory.mktemp("showcase")
    (root / "source").mkdir()
    (root / "source" / "show.toml").write_bytes(
        Path(__file__).with_name("showcase.toml").read_bytes()
    )

    def built(width=345):
        folder = root / str(width)
        if not folder.exists():
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("XDG_CACHE_HOME", str(root))
                report = build(
                    documents([root / "source"]), folder, Options(Recipe(width=width), html=True)
                )
            assert report.status == 0, report.problems
        return folder

    return built
