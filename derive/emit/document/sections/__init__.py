"""One derivation file as a section of an appendix.

It opens with the `setting`, and goes on to the `results` with their `proofs`, then the `tables` and
figures. `verdicts` words its claims for the errata.
"""

from collections.abc import Sequence

from derive import limits
from derive.emit.document.blocks import Block, Heading, Paragraph, Section, label
from derive.emit.document.figures.declared import declared_figure
from derive.emit.document.sections.results import derivations
from derive.emit.document.sections.setting import folds, setting
from derive.emit.document.sections.tables import declared_table
from derive.emit.document.sections.verdicts import entry
from derive.emit.document.typesetter import Typesetter
from derive.verify.claims.verdict import Verdict
from derive.verify.workbook import Workbook


def section(workbook: Workbook, verdicts: Sequence[Verdict], stem: str, room: float) -> Section:
    """`stem` makes its labels unique; `room` is the width of the text, in ems."""
    file = workbook.derivation
    pen = Typesetter(file.scope, room, folds=folds(file))
    results = [workbook.result(name) for name in file.results]
    with limits.time_limit(workbook.seconds and workbook.seconds * (1 + len(results))):
        blocks: list[Block] = [
            Heading(1, file.title, label("sec", stem)),
            *setting(workbook, pen),
            *derivations(results, stem, pen),
        ]
    for name in file.table.tables:
        blocks += declared_table(workbook, name, stem, pen)
    blocks += [declared_figure(workbook, name, stem, pen) for name in file.table.figures]
    if len(blocks) == 1 and verdicts:
        blocks.append(Paragraph(["The verdicts on these claims are given below."]))
    return Section(blocks, [entry(verdict, pen) for verdict in verdicts])
