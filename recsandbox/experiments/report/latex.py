"""A table as LaTeX, ready for `\\input`."""

import re

from recsandbox.experiments.results.findings import Table
from recsandbox.experiments.results.formatting import figure_columns

_ESCAPES = str.maketrans({mark: f"\\{mark}" for mark in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": "$<$", ">": "$>$", "±": r"$\pm$\,", "→": r"$\to$", "τ": r"$\tau$", "×": r"$\times$",
    "≥": r"$\geq$", "≤": r"$\leq$", "−": "$-$", "[": "{[}", "]": "{]}", "*": "{*}",
})  # fmt: skip
LONG_CELL, PAGE_WIDTH = 45, 85
"""In characters."""


def latex(table: Table, label: str, context: str) -> str:
    """A table's LaTeX source, with `label` and with `context` in its caption."""
    columns = [[row[at] for row in table.rows] for at in range(len(table.columns))]
    lengths = [
        max(map(len, [name, *cells])) for name, cells in zip(table.columns, columns, strict=True)
    ]
    kinds = "".join(
        "r" if is_figure else "p{7cm}" if length > LONG_CELL else "l"
        for is_figure, length in zip(figure_columns(table), lengths, strict=True)
    )
    margins = "± is the half-width of a 95% interval." * any(
        "±" in cell for row in table.rows for cell in row
    )
    caption = " ".join(
        filter(
            None,
            [
                table.name + "." * (not table.name.endswith("?")),
                table.caption,
                margins,
                context and f"{context}.",
            ],
        )
    )
    body = [
        f"\\begin{{tabular}}{{{kinds}}}",
        r"\toprule",
        _line(table.columns),
        r"\midrule",
        *map(_line, table.rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    if sum(min(length, LONG_CELL) + 2 for length in lengths) > PAGE_WIDTH:
        body = [r"\resizebox{\linewidth}{!}{%", *body, "}"]
    head = [
        r"% Needs \usepackage{booktabs,graphicx}.",
        r"\begin{table}",
        r"\centering",
        f"\\caption{{{_text(caption)}}}",
        f"\\label{{tab:{label}}}",
    ]
    return "\n".join([*head, *body, "\\end{table}\n"])


def _line(cells: list[str]) -> str:
    return " & ".join(map(_text, cells)) + r" \\"


def _text(cell: str) -> str:
    return re.sub(r"(?<!\w)-(?=\d)", "−", " ".join(cell.split())).translate(_ESCAPES)
