"""`derive describe`."""

from pathlib import Path
from textwrap import fill
from typing import Any

import click

from derive.cli import options

_WORDS = {True: "yes", False: "no", None: "unknown"}


@click.command("describe")
@click.argument("file", type=options.PATH)
@options.time_limit
@options.as_json
def command(file: Path, seconds: float, as_json: bool) -> None:
    """Show a model's operators and its properties, each with a reason."""
    found = options.on_study(_described, file, seconds)
    if as_json:
        options.print_json(found)
        return
    click.echo(found["title"])
    for operator in found["operators"]:
        click.echo("\n" + "\n".join(_operator_lines(operator)))
    for known in found["properties"].values():
        reason = known["reason"]
        if known["witness"]:
            reason += f" Take {', '.join(f'{s} = {v}' for s, v in known['witness'].items())}."
        click.echo(f"\n{known['heading']}: {_WORDS.get(known['value'], known['value'])}")
        click.echo(fill(reason, 100, initial_indent="  ", subsequent_indent="  "))


def _operator_lines(operator: dict[str, Any]) -> list[str]:
    clock = operator["clock"]
    when = [f"on {clock}"] if clock else []
    when += [f"if {operator['outcomes']}"] if operator["outcomes"] else []
    chance = (
        f"at rate {operator['rate']}" if clock else f"with probability {operator['probability']}"
    )
    lines = [f"{operator['name']} {', '.join([*when, chance])}"]
    for state, value in operator["update"].items():
        lines.append(f"  {state} -> {value}")
        if state in operator["fixed_points"]:
            lines.append(
                f"    fixed points: {', '.join(operator['fixed_points'][state]) or 'none'}"
            )
        for limit in operator["limit_points"].get(state, []):
            provided = f" if {limit['condition']}" if limit["condition"] else ""
            lines.append(f"    limit point: {limit['point']}{provided}")
    return lines


def _described(study: Any) -> dict[str, Any]:
    from derive.language.printer import to_text
    from derive.model.properties import PROPERTIES

    derivation, description = study.workbook.derivation, study.describe()

    def condition(test: Any) -> str | None:
        return to_text(test) if test.free_symbols else None

    operators = [
        {
            "name": f"Q_{number}",
            "clock": operator.name or None,
            "outcomes": condition(operator.outcomes),
            "rate" if operator.name else "probability": to_text(operator.chance),
            "update": {str(state): to_text(value) for state, value in operator.update.items()},
            "fixed_points": {str(s): list(map(to_text, ps)) for s, ps in operator.fixed.items()},
            "limit_points": {
                str(state): [{"point": to_text(p), "condition": condition(c)} for p, c in points]
                for state, points in operator.limits.items()
            },
        }
        for number, operator in enumerate(description.operators, 1)
    ]
    properties = {
        name: {
            "heading": PROPERTIES[name],
            "value": known.value,
            "reason": known.reason.format(*map(to_text, known.inline)),
            "witness": {str(symbol): str(value) for symbol, value in known.witness.items()},
        }
        for name, known in description.properties.items()
    }
    return {"title": derivation.title, "operators": operators, "properties": properties}
