"""The page of a source's verdicts: how many of each, then every error with its evidence."""

from collections import Counter
from collections.abc import Iterator, Sequence

from derive.emit.document.blocks import (
    Block,
    Entry,
    Heading,
    Lead,
    Paragraph,
    Span,
    Table,
    Text,
    label,
    natural,
)
from derive.emit.document.columns import fitted

_ERRORS = ("refuted", "malformed")
_CAUTION = "Another copy may differ. A claim is shown as it was read, perhaps rearranged."
_MEANINGS = {
    "proved": "true on the whole stated domain, by a checked proof",
    "supported": "not proved, but true at every point tried",
    "approximate": "within its stated tolerance wherever tried",
    "refuted": "false at the point given",
    "malformed": "without a meaning as printed",
    "undecided": "neither confirmed nor refuted",
    "unchecked": "not checked, for the reason given; not counted as verified",
}


def errata(entries: Sequence[Entry], room: float, name: str, level: int) -> Iterator[Block]:
    """`level` is that of the heading: a document has a section, and a fragment a subsection."""
    if not entries:
        return
    entries = sorted(entries, key=lambda entry: natural(entry.label))
    counts = Counter(entry.outcome for entry in entries)
    errors = [e for e in entries if e.outcome in _ERRORS]
    yield Heading(level, "Verdicts and errata", label("errata", name))
    found = (
        f"{len(errors)} {'is' if len(errors) == 1 else 'are'}" if errors else "none is shown to be"
    )
    claims = f"{len(entries)} claim{'s' * (len(entries) > 1)}"
    yield Paragraph(
        [
            f"Of {claims}, {found} in error in the copy checked. ",
            _CAUTION if errors else "",
        ]
    )
    rows: list[list[Text]] = [
        [[o], [str(counts[o])], [text]] for o, text in _MEANINGS.items() if counts[o]
    ]
    yield from fitted(room, Table([["Verdict"], ["Claims"], ["Meaning"]], rows))
    if errors:
        yield Heading(level + 1, "Errors")
        yield from (Paragraph([Lead(f"{e.label}: {e.outcome}."), " ", *e.account]) for e in errors)
    others = [outcome for outcome in _MEANINGS if counts[outcome] and outcome not in _ERRORS]
    if others:
        yield Heading(level + 1, "The other claims" if errors else "The claims")
    for outcome in others:
        alike: dict[Text, list[str]] = {}
        for e in entries:
            if e.outcome == outcome:
                alike.setdefault(e.account, []).append(e.label)
        lead: list[Span] = [Lead(f"{outcome.capitalize()}."), " "]
        for account, labels in sorted(alike.items(), key=lambda pair: bool(pair[0])):
            yield Paragraph([*lead, "; ".join(labels), ": " if account else ".", *account])
            lead = []
