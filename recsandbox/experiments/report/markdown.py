"""A short summary of a run in Markdown, for a pull request."""

import re

from recsandbox.experiments.results.findings import Findings, Table

MOST_TABLES, MOST_ROWS = 2, 12
MARKS = {"good": "✅ ", "bad": "❌ ", "unsure": "⚠️ ", "": ""}


def render(findings: Findings) -> str:
    """The verdict with its points, the first headline tables, and the cautions."""
    points = [
        f"- {MARKS[point.tone]}**{_text(point.label)}.** {_text(point.text)}"
        for point in findings.points
    ]
    notes = [
        f"- {_text(note)}"
        for note in (findings.subtitle and f"{findings.subtitle}.", *findings.cautions)
        if note
    ]
    blocks = [
        f"### {_text(findings.title)}",
        f"**{_text(findings.answer)}**",
        "\n".join(points),
        *map(_table, findings.headline_tables[:MOST_TABLES]),
        "\n".join(
            ["<details><summary>How far to believe it</summary>", "", *notes, "", "</details>"]
            * bool(notes)
        ),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(table: Table) -> str:
    def line(cells: list[str], mark: str = "") -> str:
        return f"| {mark}{' | '.join(map(_text, cells))} |"

    marks = [MARKS[tone] for tone in table.tones] or [""] * len(table.rows)
    lines = [
        line(table.columns),
        "|---" * len(table.columns) + "|",
        *map(line, table.rows[:MOST_ROWS], marks),
    ]
    more = [f"\nThe report has {len(table.rows) - MOST_ROWS} more rows."] * (
        len(table.rows) > MOST_ROWS
    )
    return "\n".join([f"**{_text(table.name)}**", "", *lines, *more])


def _text(text: str) -> str:
    """With no markup, link or mention. Code hosts find the last two even after a backslash."""
    escaped = re.sub(
        r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split())
    )
    return re.sub(r"@(?=\D)|[#!](?=\d)|:(?=//)|\bwww(?=\.)", r"\g<0>&#8203;", escaped)
