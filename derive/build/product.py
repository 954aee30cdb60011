"""All that a build makes of one derivation file."""

import os
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

from sympy.core.cache import clear_cache

from derive import limits, solve
from derive.build.records import Product, Recipe, digest
from derive.data import module_extras
from derive.emit.document.sections import section
from derive.emit.document.sections.setting import check_notation
from derive.emit.python import module_source
from derive.errors import InternalError, NoMethod
from derive.language.derivation import Derivation
from derive.language.file import read_file
from derive.verify.claims import check_file, files_read, report
from derive.verify.workbook import Workbook


def product(path: Path, recipe: Recipe) -> Product:
    with limits.time_limit(max(recipe.seconds, limits.SECONDS)):
        file = read_file(path)
    inputs = {os.path.relpath(read, path.parent): digest(read) for read in _reads(file)}
    for one in file.files:
        check_notation(one)
    workbook = Workbook(file, recipe.seconds)
    results = []
    for name in file.results:
        try:
            results.append(workbook.result(name))
        except (NoMethod, InternalError) as error:
            error.add_note(f"{file.source.place('results', name)}: {name}")
            raise
    verdicts = check_file(workbook, corrected=False)
    with limits.time_limit(recipe.seconds * (1 + len(results))):
        module = module_source(file, results, recipe.target, module_extras(file, recipe.target))
    return Product(
        file.title,
        file.model is not None,
        module,
        section(workbook, verdicts, path.stem, recipe.width / 10),
        len(results),
        tuple("\n".join(report.lines(v)) for v in verdicts if not v.as_expected),
        inputs,
    )


def rehearse(recipe: Recipe) -> None:
    """Load once, before the workers are forked, what each would otherwise load for itself."""
    for module in walk_packages(solve.__path__, f"{solve.__name__}."):
        import_module(module.name)
    import_module("derive.verify.generator")
    product(Path(__file__).with_name("rehearsal.toml"), replace(recipe, seconds=limits.SECONDS))
    clear_cache()  # a product must not depend on what was built before it


def _reads(file: Derivation) -> Iterator[Path]:
    for one in file.files:
        yield from filter(None, [one.source.path, *files_read(one)])
