"""Products of earlier builds, kept in the user's cache folder and never in the output."""

import hashlib
import os
import pickle
import sys
import time
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import derive
from derive import writing
from derive.build.records import Product, Recipe, digest
from derive.errors import InputError

_LIBRARIES = ("sympy", "python-flint", "mpmath", "numpy", "lark", "jinja2", "ruff")
_KEPT_SECONDS = 30 * 24 * 3600


def load(path: Path, recipe: Recipe) -> Product | None:
    """The product of this file, unless it or anything that it reads has changed."""
    with suppress(OSError, pickle.UnpicklingError, EOFError):
        kept: Product = pickle.loads(_place(path.name, digest(path), recipe).read_bytes())
        if all(digest(path.parent / name) == old for name, old in kept.inputs.items()):
            return kept
    return None


def store(path: Path, recipe: Recipe, product: Product) -> None:
    """A cache that cannot be written only makes the next build slower."""
    place = _place(path.name, product.inputs[path.name], recipe)
    with suppress(OSError, InputError):
        place.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        writing.write(place, pickle.dumps(product))


def forget_old() -> None:
    with suppress(OSError):
        for old in _folder().glob("*.pickle"):
            if old.stat().st_mtime < time.time() - _KEPT_SECONDS:
                old.unlink()


def _place(name: str, content: str, recipe: Recipe) -> Path:
    key = hashlib.sha256(repr((_code(), name, content, recipe)).encode()).hexdigest()
    return _folder() / f"{key}.pickle"


def _folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "derive")


@cache
def _code() -> str:
    code = hashlib.sha256(repr([sys.version, *map(version, _LIBRARIES)]).encode())
    for file in sorted(Path(derive.__file__).parent.rglob("*.*")):
        if file.suffix in (".py", ".j2", ".jinja", ".lark"):
            code.update(file.read_bytes())
    return code.hexdigest()
