"""What the commands have in common on the way out."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any


def show(result: Mapping[str, Any], as_json: bool, *for_people: Any) -> None:
    """The result as JSON, or else lines and tables."""
    if as_json:
        from xaigate.steps.folders import to_json

        print(to_json(result), end="")
        return
    from rich.console import Console

    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    for part in for_people:
        console.print(part, soft_wrap=isinstance(part, str))


def table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> Any:
    from rich import box
    from rich.table import Table
    from rich.text import Text

    drawn = Table(box=box.SIMPLE_HEAD)
    for column in columns:
        drawn.add_column(Text(column), overflow="fold")
    for row in rows:
        drawn.add_row(*(Text(number(cell) if cell is None or isinstance(cell, float) else str(cell)) for cell in row))
    return drawn


def number(value: float | None, digits: int = 3) -> str:
    return "–" if value is None else f"{value:.{digits}f}"


def interval(figures: Mapping[str, Any], digits: int = 2) -> str:
    if figures["low"] is None:
        return number(figures["mean"], digits)
    return "{} ({} to {})".format(*(number(figures[part], digits) for part in ("mean", "low", "high")))
