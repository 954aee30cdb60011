"""Joining pieces of Python into one module, with the runtime helpers that they use."""

import ast
import builtins
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

_RUNTIME = ("arithmetic", "matrices", "precise", "driver", "compiled")
_WORD = re.compile(r"(?<![\w.])[^\W\d]\w*")


@dataclass(frozen=True)
class Definition:
    """A top-level statement."""

    name: str
    text: str
    needs: frozenset[str]
    is_import: bool = False


@lru_cache(maxsize=64)
def definitions(source: str) -> tuple[Definition, ...]:
    lines, found, end = source.splitlines(), [], 0
    for node in ast.parse(source).body:
        start, end = end, node.end_lineno or end
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = getattr(node, "module", None)
            if not (module or "").startswith(("derive.", "__future__")):
                head = f"from {module} import " if module else "import "
                found += [
                    Definition(
                        a.asname or a.name.split(".")[0], head + ast.unparse(a), frozenset(), True
                    )
                    for a in node.names
                ]
        elif not isinstance(node, ast.Expr) or not isinstance(node.value, ast.Constant):
            names = [n for n in ast.walk(node) if isinstance(n, ast.Name)]
            stored = (n.id for n in names if isinstance(n.ctx, ast.Store))
            name = getattr(node, "name", None) or next(stored, ast.unparse(node))
            text = "\n".join(lines[start:end]).strip("\n")
            found.append(Definition(name, text, frozenset(n.id for n in names)))
    return tuple(found)


def _runtime() -> list[Definition]:
    folder = Path(__file__).with_name("runtime")
    return [d for name in _RUNTIME for d in _read(folder / f"{name}.py")]


@lru_cache(maxsize=len(_RUNTIME))
def _read(path: Path) -> tuple[Definition, ...]:
    return definitions(path.read_text("utf-8"))


def link(code: str, libraries: Iterable[str] = (), extras: Iterable[str] = ()) -> tuple[str, str]:
    """The imports and the body of a module: `code`, all of the extras, and what those need."""
    available = {known.name: known for known in _runtime()}

    def add(source: str) -> tuple[Definition, ...]:
        """A helper whose name already means something else is renamed throughout its source."""
        for new in definitions(source):
            if available.get(new.name, new).text != new.text and not new.is_import:
                return add(re.sub(rf"(?<![\w.]){new.name}\b", f"{new.name}_", source))
        available.update({new.name: new for new in definitions(source)})
        return definitions(source)

    for source in dict.fromkeys(libraries):
        add(source)
    wanted = [new for source in extras for new in add(source)]
    own = dict.fromkeys(d.name for d in wanted if not d.is_import)
    used, pending = set[str](), [*_WORD.findall(code), *own]
    while pending:
        if (name := pending.pop()) in available and name not in used:
            used.add(name)
            pending += available[name].needs
    kept = [d for d in available.values() if d.name in used]
    helpers = [d.text for d in kept if not d.is_import and d.name not in own]
    body = [*_spaced(helpers), code, *_spaced([available[name].text for name in own])]
    return _import_block([d.text for d in kept if d.is_import]), "\n".join(body)


def _spaced(texts: Sequence[str]) -> list[str]:
    return [f"\n\n{text}\n\n" if "\n" in text else text for text in texts]


def _import_block(lines: Iterable[str]) -> str:
    """The standard library first. The formatter does the rest."""
    ordered = sorted(set(lines))
    standard = [
        line for line in ordered if line.split()[1].split(".")[0] in sys.stdlib_module_names
    ]
    return "\n".join([*standard, "", *(line for line in ordered if line not in standard)])


def make_room(source: str, name: str, stand_in: str) -> str:
    """Give `stand_in` the public name, and rename the import or the built-in that had it."""
    tree, alias, lines = ast.parse(source), f"_{name}_", source.encode().splitlines()
    edits = [
        (node.lineno - 1, node.col_offset, alias)
        for node in ast.walk(tree)
        if isinstance(node, ast.Name | ast.arg)
        if (node.id if isinstance(node, ast.Name) else node.arg) == name
    ]
    for row, column, text in sorted(edits, reverse=True):
        lines[row] = lines[row][:column] + text.encode() + lines[row][column + len(name.encode()) :]
    imports = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    for node in imports:
        if (node.names[0].asname or node.names[0].name) == name:
            node.names[0].asname = alias
            lines[node.lineno - 1] = ast.unparse(node).encode()
            break
    else:
        if hasattr(builtins, name):
            lines.insert(imports[0].lineno - 1, f"from builtins import {name} as {alias}".encode())
    return re.sub(rf"\b{stand_in}\b", name, b"\n".join(lines).decode())


def is_taken(name: str, extras: Iterable[str] = ()) -> bool:
    """Whether a function of this name would hide something that a module may need."""
    known = [*_runtime(), *(d for source in extras for d in definitions(source))]
    return hasattr(builtins, name) or any(d.is_import and d.name == name for d in known)
