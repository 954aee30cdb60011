"""All that a build makes of one derivation file."""

import os
from dataclasses import replace
from pathlib import Path

from sympy.core.cache import clear_cache

from derive import limits
from derive.build.records import Product, Recipe
from derive.data import module_extras
from derive.emit.document.sections import section
from derive.emit.document.sections.setting import check_notation
from derive.emit.python import module_source
from derive.errors import InternalError, NoMethod
from derive.language.file import read_file
from derive.language.source import recording
from derive.verify.claims import check_file, report
from derive.verify.workbook import Workbook


def product(path: Path, recipe: Recipe) -> Product:
    clear_cache()  # a product must not depend on what was built before it
    with recording() as digests:
        made = _made(path, recipe)
    inputs = {os.path.relpath(read, path.parent): digest for read, digest in digests.items()}
    return replace(made, inputs=inputs)


def _made(path: Path, recipe: Recipe) -> Product:
    with limits.time_limit(max(recipe.seconds, limits.READING_SECONDS)):
        file = read_file(path)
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
    )
