"""A build, from the paths to the output folder."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from derive import workers
from derive.build import cache, output, pdf
from derive.build.layout import Document
from derive.build.records import Product, Recipe
from derive.emit.document.blocks import Block, capitalised
from derive.emit.document.errata import errata
from derive.emit.document.render import render
from derive.errors import DeriveError, InputError


@dataclass(frozen=True)
class Options:
    recipe: Recipe = Recipe()
    check: bool = False  # write nothing, and trust no cache
    pdf: bool = False
    html: bool = False
    templates: Path | None = None
    jobs: int | None = None


@dataclass(frozen=True)
class Report:
    status: int  # the exit status; unless it is 0, nothing was written
    problems: Sequence[str] = ()
    changed: Sequence[Path] = ()
    results: int = 0
    claims: int = 0


def build(
    documents: Sequence[Document],
    folder: Path,
    options: Options,
    done: Callable[[Path], None] = lambda _: None,
) -> Report:
    """`done` is told of each source file as it is finished."""
    if options.pdf:
        pdf.require_tex()
    _refuse_clashes(documents)
    sources = [source for document in documents for source in document.sources]
    made = dict(_products(sources, options, done))
    products = {path: one for path in sources if isinstance(one := made[path], Product)}
    errors = {path: one for path in sources if isinstance(one := made[path], DeriveError)}
    problems = [_placed(error, path) for path, error in errors.items()]
    problems += [complaint for one in products.values() for complaint in one.complaints]
    if problems:
        status = min((error.exit_status for error in errors.values()), default=1)
        return Report(status, list(dict.fromkeys(problems)))
    files: dict[Path, bytes] = {}
    listed: dict[str, list[Path]] = {}
    for document in documents:
        own, extra, faults = _files(document, products, options)
        files |= own | extra
        problems += faults
        if document.root is not None:
            listed.setdefault(document.root, []).extend(own)
    pending = output.changes(folder, files, listed)
    if not options.check:
        output.apply(folder, pending)
    stale = [f"{folder / path}: stale" for path in pending if options.check]
    return Report(
        1 if options.check and (stale or problems) else 0,
        problems + stale,
        [folder / path for path in pending],
        sum(one.results for one in products.values()),
        sum(len(one.section.entries) for one in products.values()),
    )


def _placed(error: DeriveError, path: Path) -> str:
    if isinstance(error, InputError) and error.place:
        return str(error)
    return ": ".join([*getattr(error, "__notes__", [str(path)]), str(error)])


def _refuse_clashes(documents: Sequence[Document]) -> None:
    """Names that differ only in case clash too, as they would on some systems."""
    owners = {
        f"{d.folder}/appendix".lower(): "the appendix" for d in documents if d.root is not None
    }
    for document in documents:
        for source in document.sources:
            if (key := f"{document.folder}/{source.stem}".lower()) in owners:
                cause = f"its output would take the place of that of {owners[key]}; rename it"
                raise InputError(cause, str(source))
            owners[key] = str(source)


def _products(
    sources: Sequence[Path], options: Options, done: Callable[[Path], None]
) -> Iterator[tuple[Path, Product | DeriveError]]:
    recipe = options.recipe
    kept = {p: found for p in sources if not options.check and (found := cache.load(p, recipe))}
    for path, one in kept.items():
        done(path)
        yield path, one
    # The longest first, so that no core is left to finish a long one alone.
    rest = sorted((p for p in sources if p not in kept), key=lambda p: -p.stat().st_size)
    if not rest:
        return
    if not options.check:
        cache.forget_old()
    with workers.each(partial(_product, recipe=recipe), rest, options.jobs) as fresh:
        for path, made in fresh:
            if isinstance(made, Product) and not (options.check or made.complaints):
                cache.store(path, recipe, made)
            done(path)
            yield path, made


def _product(path: Path, recipe: Recipe) -> Product:
    from derive.build.product import product  # it loads SymPy, which only the worker needs

    return product(path, recipe)


def _files(
    document: Document, products: Mapping[Path, Product], options: Options
) -> tuple[dict[Path, bytes], dict[Path, bytes], list[str]]:
    """The files of every build, those that an option adds, and TeX's complaints."""
    room, alone = options.recipe.width / 10, document.root is None
    # Models come before the files that only use them.
    sources = sorted(document.sources, key=lambda path: not products[path].has_model)
    title = products[sources[0]].title if alone else capitalised(document.name.replace("_", " "))

    def rendered(name: str, template: str, blocks: Sequence[Block]) -> dict[Path, bytes]:
        text = render(template, blocks, options.templates, title=title, width=10 * room)
        return {document.folder / name: output.with_banner(Path(name), text)}

    files = {}
    for path in sources:
        section, module = products[path].section, document.folder / f"{path.stem}.py"
        files[module] = output.with_banner(module, products[path].module)
        verdicts = list(errata(section.entries, room, path.stem, 2))
        files |= rendered(f"{path.stem}.tex", "fragment.tex.j2", [*section.blocks, *verdicts])
    entries = [entry for path in sources for entry in products[path].section.entries]
    verdicts = list(errata(entries, room, "", 1))
    blocks = [*(block for path in sources for block in products[path].section.blocks), *verdicts]
    name = document.name if alone else "appendix"
    appendix = rendered(f"{name}.tex", "appendix.tex.j2", blocks)
    if not alone:
        files |= appendix | (rendered("errata.md", "errata.md.j2", verdicts) if entries else {})
    extra = rendered(f"{name}.html", "appendix.html.j2", blocks) if options.html else {}
    if not options.pdf:
        return files, extra, []
    ((tex, source),) = appendix.items()
    book = pdf.compiled(source, str(tex))
    extra |= {} if options.check else {tex.with_suffix(".pdf"): book.pdf}
    return files, extra, [f"{tex}: {fault}" for fault in book.faults]
