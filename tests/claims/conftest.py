import json

import pytest

from derive.language.file import read_file
from derive.verify.claims import check_file
from derive.verify.workbook import Workbook


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {as_toml(item)}' for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


@pytest.fixture
def saved(tmp_path):
    """Writes a file that begins with some text and ends with one claim, given by its keys."""

    def save(head, **claim):
        path = tmp_path / "file.toml"
        entries = "".join(f"{key} = {as_toml(value)}\n" for key, value in claim.items())
        path.write_text(f"{head}\n[[claims]]\n{entries}", encoding="utf-8")
        return path

    return save


@pytest.fixture
def check(saved):
    def verdict(head, suggest=False, **claim):
        return check_file(Workbook(read_file(saved(head, **claim))), suggest=suggest)[-1]

    return verdict
