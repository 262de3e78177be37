"""The headline of a run's findings, for the terminal."""

from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from recsandbox.experiments.results.findings import Findings, Table

COLOURS = {"good": "green", "bad": "red", "unsure": "yellow", "": ""}


def show(findings: Findings, report: Path) -> None:
    """Print the headline tables, the verdict, the cautions and the report's path."""
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 160
    for table in findings.headline_tables:
        console.print(grid(table, console.width), "")
    console.print(findings.answer, style="bold", soft_wrap=True)
    for point in findings.points:
        console.print(
            Text.assemble((f"{point.label}: ", f"bold {COLOURS[point.tone]}"), point.text),
            soft_wrap=True,
        )
    for caution in findings.cautions:
        console.print(caution, soft_wrap=True)
    console.print(f"\nReport: {report}", soft_wrap=True)


def grid(table: Table, width: int) -> Grid:
    """A table for a terminal of this `width`. If it is narrow, each margin goes under its value."""
    widths = [max(map(len, column)) + 2 for column in zip(table.columns, *table.rows, strict=True)]
    mark = " ±" if sum(widths) < width else "\n±"
    shown = Grid(
        box=box.SIMPLE_HEAD,
        title=Text(table.name),
        title_justify="left",
        padding=(0, int(mark == " ±"), 0, 0),
        show_edge=False,
    )
    for column in table.columns:
        shown.add_column(Text(column), overflow="fold")
    for row, tone in zip(table.rows, table.tones or [""] * len(table.rows), strict=True):
        shown.add_row(*(Text(cell.replace(" ±", mark)) for cell in row), style=COLOURS[tone])
    return shown
