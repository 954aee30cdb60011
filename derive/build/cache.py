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
from derive.build.records import Product, Recipe
from derive.errors import InputError
from derive.language.source import ABSENT, digest

_LIBRARIES = ("sympy", "python-flint", "mpmath", "numpy", "scipy", "lark", "jinja2", "ruff")
_KEPT_SECONDS = 30 * 24 * 3600


def load(path: Path, recipe: Recipe) -> Product | None:
    """The product of this file, unless it or anything that it reads has changed."""
    with suppress(OSError):
        place = _place(path.name, digest(path.read_bytes()), recipe)
        seal, _, packed = place.read_bytes().partition(b"\n")
        if seal != _seal(place, packed):
            return None
        kept: Product = pickle.loads(packed)
        paths = {name: path.parent / name for name in kept.inputs}
        now = {name: digest(p.read_bytes()) if p.is_file() else ABSENT for name, p in paths.items()}
        if now == kept.inputs:
            return kept
    return None


def store(path: Path, recipe: Recipe, product: Product) -> None:
    """A cache that cannot be written only makes the next build slower."""
    place = _place(path.name, product.inputs[path.name], recipe)
    with suppress(OSError, InputError):
        place.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        packed = pickle.dumps(product)
        writing.write(place, _seal(place, packed) + b"\n" + packed)


def forget_old() -> None:
    with suppress(OSError):
        for old in _folder().glob("*.pickle"):
            if old.stat().st_mtime < time.time() - _KEPT_SECONDS:
                old.unlink()


def _seal(place: Path, packed: bytes) -> bytes:
    """A damaged entry may still unpickle, and so may one that has been moved to another's place."""
    return digest(place.name.encode() + packed).encode()


def _place(name: str, content: str, recipe: Recipe) -> Path:
    key = digest(repr((_code(), name, content, recipe)).encode())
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
