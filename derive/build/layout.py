"""Which documents the given paths hold, and where each one's files go."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from derive.emit.document.blocks import natural
from derive.errors import InputError
from derive.language.source import inside

_NOT_DERIVATIONS = ("pyproject.toml", "ruff.toml")


@dataclass(frozen=True)
class Document:
    name: str
    sources: tuple[Path, ...]
    folder: Path  # within the output
    root: str | None  # the name of the folder that was asked for; None for a file given alone


def documents(paths: Sequence[Path]) -> list[Document]:
    """One folder is mirrored at the top of the output; several are, each under its own name."""
    for path in paths:
        if not os.path.exists(path):  # unlike `Path`, it takes a name too long, or a loop of links
            raise InputError("there is no such file or folder", str(path))
    paths = list({path.resolve(): path for path in paths}.values())
    several = sum(path.is_dir() for path in paths) > 1
    found = []
    for path in paths:
        if not path.is_dir():
            found.append(Document(path.stem, (path,), Path(), None))
        elif inner := list(_inside(path, several)):
            found += inner
        else:
            raise InputError("this folder holds no derivation file (*.toml)", str(path))
    return found


def _inside(root: Path, named: bool) -> Iterator[Document]:
    top = root.resolve().name
    for place, folders, names in os.walk(root):
        folders[:] = sorted((name for name in folders if name[0] != "."), key=natural)
        names = [n for n in names if n.lower().endswith(".toml") and n[0] != "."]
        names = [n for n in names if n not in _NOT_DERIVATIONS]
        if names:
            folder = Path(place)
            sources = tuple(
                inside(folder, name) for name in sorted(names, key=lambda n: natural(n[:-5]))
            )
            within = Path(top if named else "") / folder.relative_to(root)
            yield Document(folder.resolve().name, sources, within, top)
