"""Blocks as LaTeX, HTML or Markdown, through templates that a user may replace."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup

from derive.emit.document.blocks import Block, Display, Figure, Paragraph, Shape, Table
from derive.emit.document.escape import escape, in_ascii
from derive.emit.document.lines import breakable
from derive.emit.document.mathml import mathml
from derive.errors import InputError

_OWN = Path(__file__).with_name("templates")


def render(template: str, blocks: Sequence[Block], folder: Path | None = None, **more: Any) -> str:
    """A template in `folder` takes the place of derive's own, which stays `derive/NAME`."""
    try:
        text = (
            _environment(folder)
            .get_template(template)
            .render(blocks=blocks, numbers=_numbers(blocks), **more)
        )
    except jinja2.TemplateSyntaxError as error:
        raise InputError(
            f"broken template: {error.message}", f"{error.filename}:{error.lineno}"
        ) from None
    except jinja2.TemplateError as error:
        raise InputError(f"the template {template} failed: {error}", str(folder)) from None
    return re.sub(r"\n{3,}", "\n\n", re.sub(r" +\n", "\n", text)).strip() + "\n"


@cache
def _environment(folder: Path | None) -> jinja2.Environment:
    own = jinja2.FileSystemLoader(_OWN)
    loaders = [
        *([jinja2.FileSystemLoader(folder)] if folder else []),
        own,
        jinja2.PrefixLoader({"derive": own}),
    ]
    environment = SandboxedEnvironment(
        # Jinja's usual braces are LaTeX's too.
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        comment_start_string="<#",
        comment_end_string="#>",
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        autoescape=jinja2.select_autoescape(["html.j2"]),
        loader=jinja2.ChoiceLoader(loaders),
    )
    environment.filters |= {
        "kind": lambda record: type(record).__name__,
        "tex": escape,
        "ascii": in_ascii,
        "breakable": breakable,
        "markdown": lambda text: re.sub(
            r"[\\`*_\[\]<>|$&#~]", r"\\\g<0>", re.sub(r"\s+", " ", text)
        ),
        "mathml": lambda *arguments: Markup(mathml(*arguments)),
        "short": _length,
        "pdf_path": lambda shape: "\n".join(_pdf_path(shape)),
        "svg_path": _svg_path,
    }
    return environment


def _numbers(blocks: Sequence[Block]) -> dict[str, int]:
    """The number of each equation, table and figure, for the formats that do not count."""
    spans = (span for block in blocks if isinstance(block, Paragraph) for span in block.text)
    equations = [e for span in spans if isinstance(span, Display) for e in span.equations]
    tables = [block.label for block in blocks if isinstance(block, Table)]
    figures = [block.label for block in blocks if isinstance(block, Figure)]
    kinds = (filter(None, labels) for labels in ([e.label for e in equations], tables, figures))
    return {label: number for labels in kinds for number, label in enumerate(labels, 1)}


def _length(value: float) -> str:
    return f"{round(value, 2) + 0.0:g}"


def _pdf_path(shape: Shape) -> Iterator[str]:
    colour = " ".join(_length(int(shape.colour[i : i + 2], 16) / 255) for i in (1, 3, 5))
    dashes = " ".join(map(_length, shape.dashes))
    yield f"{colour} RG {shape.thickness:g} w [{dashes}] 0 d" if shape.thickness else f"{colour} rg"
    for path in shape.paths:
        steps = [f"{_length(x)} {_length(y)} {'l' if i else 'm'}" for i, (x, y) in enumerate(path)]
        yield from (" ".join(steps[i : i + 6]) for i in range(0, len(steps), 6))
    yield "S" if shape.thickness else "f*"


def _svg_path(shape: Shape) -> str:
    return "".join("M" + " ".join(f"{_length(x)},{_length(y)}" for x, y in p) for p in shape.paths)
