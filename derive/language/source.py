"""A TOML file's data, and the line on which each key stands."""

import hashlib
import io
import os
import re
import tomllib
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from derive import limits
from derive.errors import InputError

Key = tuple[str | int, ...]
Shape = TypeVar("Shape")

_QUOTES = "put LaTeX in single quotes, where a backslash is just a backslash"
_PASTED = re.compile("[\u00a0\u2000-\u200b\u202f\u2018\u2019\u201c\u201d]")
_CLOSING = re.compile("\"{3}|'{3}|]")

ABSENT = "absent"  # in place of the digest of a file that was looked for

_digests: ContextVar[dict[Path, str] | None] = ContextVar("digests", default=None)


class Table(msgspec.Struct, forbid_unknown_fields=True):
    """The base of every table's schema."""


@dataclass(frozen=True, eq=False)
class Source:
    data: dict[str, Any]
    path: Path | None = None  # None for a model built in Python
    text: str = ""

    def place(self, *key: str | int) -> str:
        """`file:line` of a key, or of the nearest table around it."""
        while key and not _has(self.data, key):
            key = key[:-1]
        if self.path is None:
            return ".".join(map(str, key))
        # The parser keeps no positions, so find the longest beginning that lacks the key.
        lines = self.text.split("\n")
        low, high = 0, len(lines) if key else 0
        while high - low > 1:
            middle = (low + high) // 2
            end, data = _beginning(lines, middle)
            low, high = (low, middle) if _has(data, key) else (end, high)
        return f"{self.path}:{low + 1}"

    @contextmanager
    def at(self, *key: str | int) -> Iterator[None]:
        """Give any bad input found in the block the place of this key."""
        try:
            yield
        except InputError as error:
            error.place = error.place or self.place(*key)
            raise

    def convert(self, value: Any, shape: type[Shape], *key: str | int) -> Shape:
        """Check the value at a key against its schema."""
        try:
            return msgspec.convert(value, shape)
        except msgspec.ValidationError as error:
            cause, _, path = str(error).partition(" - at `$")
            inner = [int(k) if k.isdigit() else k for k in re.findall(r"\w+", path.split("...")[0])]
            cause = cause.replace("`object`", "a table").replace("`str`", "text in quotes")
            cause = cause.replace("Object missing required field", "this table needs the key")
            if unknown := re.fullmatch("Object contains unknown field `(.*)`", cause):
                known = "" if inner else ", ".join(shape.__struct_encode_fields__)  # type: ignore[attr-defined]
                cause = f"unknown key `{unknown[1]}`" + (known and f"; the keys here are {known}")
                inner.append(unknown[1])
            elif key or inner:
                cause = f"{'.'.join(map(str, [*key, *inner]))}: {cause[0].lower()}{cause[1:]}"
            raise InputError(cause, self.place(*key, *inner)) from None


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@contextmanager
def recording() -> Iterator[dict[Path, str]]:
    """The digest of each file that the block reads; empty if it changed between two readings."""
    digests: dict[Path, str] = {}
    token = _digests.set(digests)
    try:
        yield digests
    finally:
        _digests.reset(token)


def read_text(path: Path) -> str:
    """A user's text file, with or without a byte-order mark, and with any line ending."""
    try:
        with path.open("rb") as file:
            content = file.read(limits.FILE_BYTES + 1)
        if len(content) > limits.FILE_BYTES:
            raise InputError(f"a file may have at most {limits.FILE_BYTES} bytes", str(path))
        if (digests := _digests.get()) is not None:
            key, now = Path(os.path.abspath(path)), digest(content)
            digests[key] = now if digests.get(key, now) == now else ""
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", str(path)) from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise InputError("this is not UTF-8 text; save it as UTF-8", f"{path}:{line}") from None


def read_source(path: Path) -> Source:
    text = read_text(path)
    try:
        source = Source(tomllib.loads(text), path, text)
    except RecursionError:
        raise InputError("the TOML nests too deeply", f"{path}:1") from None
    except ValueError as error:
        cause, _, position = str(error).partition(" (at ")
        found = re.match(r"line (\d+)", position)
        line = int(found[1]) if found else text.rstrip().count("\n") + 1
        hint = f"; {_QUOTES}" if "\\" in cause or "hex" in cause else ""
        unquoted = text.split("\n")[line - 1].partition('"')[0].partition("'")[0]
        if pasted := _PASTED.search(unquoted):
            hint = f"; retype the {unicodedata.name(pasted[0]).lower()}"
        elif unquoted.lstrip().startswith("```"):
            hint = "; delete the lines of ```, which belong to Markdown"
        raise InputError(f"broken TOML: {cause}{hint}", f"{path}:{line}") from None
    if not source.data:
        raise InputError("the file is empty; `derive new NAME` writes a starter", f"{path}:1")
    for key, value in _strings(source.data, ()):
        if found := re.search(r"[\x00-\x08\x0b-\x1f]|\t(?=au|ag|heta|ext|imes|o\b|frac)", value):
            cause = f"the text holds the control character {found[0]!r}; {_QUOTES}"
            raise InputError(cause, source.place(*key))
    return source


def inside(folder: Path, name: str) -> Path:
    """The path of a file that a document refers to. It may not leave the document's folder."""
    path = folder / name
    if "\0" in name or not Path(os.path.realpath(path)).is_relative_to(folder.resolve()):
        raise InputError(f"{name} lies outside the document's folder")
    if not os.path.isfile(path):  # unlike `Path`, it takes a name too long, or a loop of links
        if (digests := _digests.get()) is not None:  # a manuscript reads it once it is there
            digests[Path(os.path.abspath(path))] = ABSENT
        raise InputError(f"there is no file {name} in {folder}")
    return path


def _beginning(lines: list[str], end: int) -> tuple[int, dict[str, Any]]:
    """The shortest beginning, of at least `end` lines, that is a whole TOML document."""
    while True:
        try:
            return end, tomllib.loads("\n".join(lines[:end]))
        except tomllib.TOMLDecodeError:
            # Only a line that closes something can end an unfinished value.
            end = next((i for i in range(end, len(lines)) if _CLOSING.search(lines[i])), end) + 1


def _has(data: Any, key: Key) -> bool:
    try:
        for part in key:
            data = data[part]
    except (LookupError, TypeError):
        return False
    return True


def _strings(data: Any, key: Key) -> Iterator[tuple[Key, str]]:
    if isinstance(data, str):
        yield key, data
    elif isinstance(data, dict | list):
        for part, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _strings(value, (*key, part))
